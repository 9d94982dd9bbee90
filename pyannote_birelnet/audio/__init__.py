"""Audio decoding, loudness normalization, spooling and encoding. Waveforms are mono float32."""

SAMPLE_RATE = 16000  # Hz
