import json
import re
import stat
import sys
from pathlib import Path

import numpy as np
import pytest
from helpers import crop_waveform

import pyannote_birelnet as birelnet
from pyannote_birelnet.annotations.turns import list_speakers
from pyannote_birelnet.identification.scoring import get_calibration_path
from pyannote_birelnet.identification.voices import describe_embedding_model

RELEASED = Path(__file__).parents[2] / "released"


def get_speakers_at(turns, time):
    return [turn.speaker for turn in turns if turn.start < time < turn.end]


def read_embedding(path):
    return np.array(json.loads(Path(path).read_text())["embedding"])


def test_the_bundled_model_is_calibrated(pipeline):
    path = get_calibration_path(describe_embedding_model(pipeline).digest)
    assert path.is_file(), "run tools/fit_identification.py"


def test_an_enrolled_speaker_is_named_with_a_score(command, write_clip):
    path = write_clip("sheila.wav", seconds=5.8)
    assert command("enroll", "Sheila O'Neil", path, "-o", "voices")[0] == 0
    assert "exists" in command("enroll", "Sheila O'Neil", path, "-o", "voices")[2]
    _, stdout, stderr = command("diarize", "--sample", "--voices", "voices", "--format", "json")
    content = json.loads(stdout)
    speakers = {t["speaker"] for t in content["turns"] if t["start"] < 16 < t["end"]}
    assert speakers == set(content["matches"]) == {"Sheila O'Neil"}
    assert any(speaker.startswith("SPEAKER_") for speaker in content["speakers"])
    score = float(re.search(r"matched Sheila O'Neil with score (.*)", stderr)[1])
    assert 0.6 < score <= 1
    assert score == pytest.approx(content["matches"]["Sheila O'Neil"], abs=0.006)


@pytest.mark.parametrize("version", ["0.1.0", "5c51e4a"])
def test_voice_files_of_earlier_bundled_models_name_their_speaker(pipeline, version):
    voice_path = RELEASED / version / "Ann.voice"
    (result,) = birelnet.diarize(birelnet.sample(), pipeline=pipeline, voices=voice_path)
    assert get_speakers_at(result.document.turns, 25) == ["Ann"]


def test_a_two_party_call_needs_a_speaker_or_a_span(command, output):
    status, _, stderr = command("enroll", "Ann", birelnet.sample())
    assert status == 1
    assert "no speaker dominates" in stderr
    assert not Path("Ann.voice").exists()

    stderr = command("enroll", "span", birelnet.sample(), "--span", "0:22-0:27.5")[2]
    start, end = map(float, re.search(r"used .* at ([\d.]+)-(?:.*-)?([\d.]+)$", stderr).groups())
    assert 22 <= start < end <= 27.5
    similarities = {}
    for time in (12, 25):
        (label,) = get_speakers_at(output.turns(), time)
        assert command("enroll", label, birelnet.sample(), "--speaker", label)[0] == 0
        similarities[time] = read_embedding(f"{label}.voice") @ read_embedding("span.voice")
    assert similarities[25] > similarities[12] + 0.1


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"span": "3-1"}, "start < end"),
        ({"span": "3"}, "START-END"),
        ({"span": "a-b"}, "span 'a-b'"),
        ({"span": (50, 60)}, "ends at 4.0 s"),
        ({"span": [(0, 1), "0.5-1.5"]}, "a voice needs 2 s"),
        ({"speaker": "SPEAKER_09"}, "no speaker 'SPEAKER_09'; found SPEAKER_00"),
        ({"speaker": "SPEAKER_00", "span": "0-3"}, "not both"),
        ({"channel": "each"}, "channel must be an index"),
    ],
)
def test_invalid_selections_are_refused(pipeline, waveform, options, message):
    with pytest.raises(birelnet.BirelnetError, match=message):
        birelnet.enroll("Ann", crop_waveform(waveform, 22, 26), pipeline=pipeline, **options)


def test_silence_cannot_be_enrolled(pipeline):
    with pytest.raises(birelnet.BirelnetError, match="no speech"):
        birelnet.enroll("Ann", np.zeros(48000, np.float32), pipeline=pipeline)


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX file modes")
def test_a_voice_file_is_private_and_stays_in_its_directory(pipeline, waveform):
    path = birelnet.enroll("../Ann", crop_waveform(waveform, 22, 26), "voices", pipeline)
    assert path.parent == Path("voices")
    assert stat.S_IMODE(path.stat().st_mode) == 0o600


def test_link_gives_a_person_one_label_across_recordings(pipeline, write_clip, monkeypatch):
    def link(paths, **options):
        results = birelnet.diarize(paths, "out", pipeline, link=True, **options)
        return [result.document and list_speakers(result.document.turns) for result in results]

    paths = [write_clip("a.wav", 3, "diane"), write_clip("b.wav", 5), write_clip("c.wav", 4)]
    options = {"voice_threshold": 0.8}  # all the clips share one channel
    assert link(paths[:2], **options) == [["SPEAKER_00"], ["SPEAKER_01"]]
    assert link(paths, **options) == [None, None, ["SPEAKER_01"]]
    assert not any("embedding" in path.read_text() for path in Path("out").iterdir())
    monkeypatch.setattr(type(pipeline), "compute_network_outputs", None)  # the cache must serve
    assert link(paths[1:], **options) == [["SPEAKER_00"], ["SPEAKER_00"]]
