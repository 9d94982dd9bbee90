import pytest
from helpers import crop_waveform

import pyannote_birelnet as birelnet
from pyannote_birelnet.audio.encoding import write_wav

SPEECH_STARTS = {"sheila": 22.0, "diane": 11.1}  # seconds into the sample; each then speaks alone


@pytest.fixture(autouse=True)
def working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def write_clip(tmp_path, waveform):
    def write(name, seconds=2.0, speaker="sheila", offset=0.0):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        start = SPEECH_STARTS[speaker] + offset
        write_wav(path, crop_waveform(waveform, start, start + seconds))
        return path

    return write


@pytest.fixture
def list_redone(pipeline):
    """Diarize into out/, and return the stems of the recordings that were not up to date."""

    def diarize(audio, pipeline=pipeline, **options):
        results = birelnet.diarize(audio, "out", pipeline, **options)
        return [result.audio.stem for result in results if result.document]

    return diarize
