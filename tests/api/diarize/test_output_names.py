from pathlib import Path

import numpy as np
import pytest

from pyannote_birelnet.annotations.rttm import read_rttm
from pyannote_birelnet.api.inputs import AudioInput
from pyannote_birelnet.api.manifest import ManifestEntry
from pyannote_birelnet.api.output_names import assign_output_names, normalize_name


def test_files_are_named_after_their_recordings(command, write_clip):
    for name in ("in/Team call.MP3", "in/réunion.wav", "in/x/a.wav", "in/y/a.wav", "in/y/A.flac"):
        write_clip(name)
    assert command("diarize", "in", "-o", "out")[0] == 0
    uris = {path.name: read_rttm(path)[0].uri for path in Path("out").glob("*.rttm")}
    assert uris == {
        "Team call.rttm": "Team_call",
        "réunion.rttm": "réunion",
        "x_a.rttm": "x_a",
        "a_2.rttm": "a_2",
        "A_flac.rttm": "A_flac",
    }


@pytest.mark.parametrize("seed", range(20))
def test_names_are_unique_and_stable_when_recordings_are_added(seed):
    rng = np.random.default_rng(seed)
    choices = (["p", "q"], ["x", "y"], ["a", "A", "x_a", "a_2", "a b", "a_b"], ["wav", "mp3"])
    paths = dict.fromkeys("{}/{}/{}.{}".format(*map(rng.choice, choices)) for _ in range(20))
    inputs = [AudioInput(Path(path)) for path in paths]
    first_names = assign_output_names(inputs[:6])
    entries = [
        ManifestEntry(f"{name}.rttm", "", item.source, "digest")
        for name, item in zip(first_names, inputs, strict=False)
    ]
    names = assign_output_names(inputs, entries)
    assert names[:6] == first_names
    assert len(set(map(normalize_name, names))) == len(inputs)
