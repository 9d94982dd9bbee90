"""WAV and MP3 encoding."""

import io
import wave
from pathlib import Path

import av
import numpy as np

from pyannote_birelnet.audio import SAMPLE_RATE
from pyannote_birelnet.audio.spooling import Waveform, iterate_blocks

MP3_BIT_RATE = 24000  # bit/s
MP3_OPTIONS = {"compression_level": "9"}  # the fastest


def to_int16(waveform: np.ndarray) -> np.ndarray:
    return np.clip(np.rint(waveform * 32768), -32768, 32767).astype(np.int16)


def write_wav(path: Path, waveform: np.ndarray) -> None:
    with wave.open(str(path), "wb") as file:
        file.setparams((1, 2, SAMPLE_RATE, 0, "NONE", ""))
        file.writeframes(to_int16(waveform).tobytes())


def encode_mp3(waveform: Waveform) -> bytes:
    """Encode at a constant bit rate, which every browser plays and can seek in."""
    buffer = io.BytesIO()
    with av.open(buffer, "w", format="mp3") as container:
        stream = container.add_stream("mp3", SAMPLE_RATE, options=MP3_OPTIONS, layout="mono")
        stream.codec_context.bit_rate = MP3_BIT_RATE
        for block in iterate_blocks(waveform):
            frame = av.AudioFrame.from_ndarray(to_int16(block)[None], "s16p", "mono")
            frame.sample_rate = SAMPLE_RATE
            container.mux(stream.encode(frame))
        container.mux(stream.encode(None))
    return buffer.getvalue()
