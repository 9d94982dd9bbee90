import pickle

import numpy as np
import pytest
from dataset_files import TURNS, make_rttm, open_recordings, write_files

from pyannote_birelnet.annotations.turns import Turn
from pyannote_birelnet.data.recording import Recordings, WeightedSources


@pytest.fixture
def sources(tmp_path):
    files = {"a.wav": 3, "a.rttm": make_rttm("a"), "b.wav": 9, "b.rttm": "NOSCORE b 1 2 1"}
    recordings = open_recordings(write_files(tmp_path, files))
    return [Recordings([recording], tmp_path / "cache") for recording in recordings.values()]


def test_short_recording_is_padded(sources):
    waveform, turns, _ = sources[0].sample_chunk(np.random.default_rng(0), 5)
    assert turns == TURNS
    assert waveform[:48000].std() > 0.01
    assert not waveform[48000:].any()


def test_sources_are_sampled_by_weight(sources):
    rng = np.random.default_rng(0)
    mixture = WeightedSources(sources, [3, 1])
    ratio = np.mean([bool(mixture.sample_chunk(rng, 5).turns) for _ in range(400)])
    assert ratio == pytest.approx(0.75, abs=0.06)


def test_chunks_join_the_regions_around_noscore(tmp_path):
    rttm = "NOSCORE b 1 2 1\nSPEAKER b 1 3.5 1 <NA> <NA> Ann <NA> <NA>"
    (recording,) = open_recordings(write_files(tmp_path, {"b.wav": 9, "b.rttm": rttm})).values()
    first, second = Recordings([recording]).tile_chunks(4, 10)
    expected = np.delete(recording.read(), np.s_[32000:48000])
    np.testing.assert_array_equal(np.concatenate([first.waveform, second.waveform]), expected)
    assert (first.turns, second.turns) == ([Turn(2.5, 3.5, "Ann")], [])


def test_source_pickles_without_its_waveforms(sources):
    content = pickle.dumps(sources[1])
    assert len(content) < 10000
    copy = pickle.loads(content)
    first, second = (
        source.sample_chunk(np.random.default_rng(1), 2) for source in (sources[1], copy)
    )
    np.testing.assert_array_equal(first.waveform, second.waveform)
