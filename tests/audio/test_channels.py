import numpy as np
import pytest
from media import encode_media

from pyannote_birelnet.audio.decoding import read_audio

TONE = 0.5 * np.sin(np.arange(16000) * 0.2) * np.hanning(16000)


@pytest.mark.parametrize(
    ("codec", "sample_rate", "gains"),
    [
        ("pcm_u8", 16000, [1]),
        ("pcm_s16le", 8000, [1, -1]),
        ("pcm_s24le", 96000, [1, 0]),
        ("pcm_s32le", 22050, [0.01, -0.5, 1, 1, -1, 1, 1, 1]),
        ("pcm_f64le", 44100, np.linspace(0.5, 1, 16)),
    ],
)
def test_downmix_keeps_the_mean_amplitude(tmp_path, codec, sample_rate, gains):
    path = encode_media(tmp_path / "a.wav", np.outer(gains, TONE), codec, sample_rate)
    expected = np.abs(gains).mean() * np.abs(TONE)
    np.testing.assert_allclose(np.abs(read_audio(path)), expected, atol=0.01)
