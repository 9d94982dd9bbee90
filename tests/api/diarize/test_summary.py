import csv
from pathlib import Path

import numpy as np
import pytest

import pyannote_birelnet as birelnet
from pyannote_birelnet.annotations.turns import Turn, compute_activity, merge_turns
from pyannote_birelnet.api.summary import compute_speaker_rows
from pyannote_birelnet.audio.encoding import write_wav


@pytest.mark.parametrize("seed", range(5))
def test_rows_equal_a_count_of_frames(seed):
    rng = np.random.default_rng(seed)
    turns = merge_turns(
        Turn(start, start + int(rng.integers(1, 9)), "abc"[rng.integers(3)])
        for start in rng.integers(90, size=25).tolist()
    )
    activity = compute_activity(turns, np.arange(100) + 0.5).astype(bool)
    for row, active in zip(compute_speaker_rows(turns), activity.T, strict=True):
        durations = [turn.end - turn.start for turn in turns if turn.speaker == row[0]]
        overlap = (active & (activity.sum(1) > 1)).sum()
        share = active.sum() / activity.sum()
        expected = [active.sum(), share, len(durations), max(durations), overlap]
        assert row[1:] == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize("path", ["talk.csv", "out/talk.csv"])
def test_the_summary_includes_files_that_are_up_to_date(list_redone, write_clip, path):
    write_clip("=a.wav")
    write_wav(Path("silent.wav"), np.zeros(16000))
    list_redone("=a.wav", summary=path)
    assert list_redone(["=a.wav", "silent.wav"], summary=path) == ["silent"]
    speech, silence = csv.DictReader(Path(path).read_text().splitlines())
    assert (speech["file"], speech["speaker"], speech["share"]) == ("'=a.wav", "SPEAKER_00", "1.0")
    assert (silence["speaker"], silence["turns"]) == ("", "0")
    Path(path).write_text("edited")
    with pytest.raises(birelnet.BirelnetError, match="--overwrite"):
        list_redone("=a.wav", summary=path)


def test_the_summary_cannot_be_the_output_of_a_recording(list_redone, write_clip):
    with pytest.raises(birelnet.BirelnetError, match="also the output file"):
        list_redone(write_clip("a.wav"), format="csv", summary=Path("out/a.csv").absolute())
