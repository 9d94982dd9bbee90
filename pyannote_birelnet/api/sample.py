"""The labelled recording that ships with pyannote.audio."""

from importlib.metadata import distribution
from pathlib import Path

from pyannote_birelnet.audio import SAMPLE_RATE
from pyannote_birelnet.audio.decoding import read_audio
from pyannote_birelnet.audio.encoding import write_wav
from pyannote_birelnet.simulation.acoustics import change_speed

# Where each of its two speakers talks alone, in seconds.
SINGLE_SPEAKER_SPANS = {
    "first": [(8.4, 9.9), (11.1, 14.4), (18.7, 21.4)],
    "second": [(14.8, 17.9), (21.8, 27.8)],
}


def sample() -> Path:
    """Return the path of a 30 s call between two people. Its RTTM file lies beside it."""
    # Importing pyannote.audio.sample would decode the file, which needs a system FFmpeg.
    return Path(str(distribution("pyannote.audio").locate_file("pyannote/audio/sample/sample.wav")))


def sample_speech(folder: str | Path) -> Path:
    """Write ten speaker directories for trying out `simulate`: the sample's two, at five speeds."""
    waveform = read_audio(sample())
    for name, spans in SINGLE_SPEAKER_SPANS.items():
        for speed in (0.8, 0.9, 1.0, 1.1, 1.2):
            speaker_directory = Path(folder, f"{name}-{speed}")
            speaker_directory.mkdir(parents=True, exist_ok=True)
            for index, (start, end) in enumerate(spans):
                excerpt = waveform[round(start * SAMPLE_RATE) : round(end * SAMPLE_RATE)]
                write_wav(speaker_directory / f"{index}.wav", change_speed(excerpt, speed))
    return Path(folder)
