import pytest
from dataset_files import CSV, make_rttm, write_files

from pyannote_birelnet.annotations.turns import Turn
from pyannote_birelnet.data.dataset import complete_split, open_datasets, parse_weights
from pyannote_birelnet.errors import BirelnetError


@pytest.mark.parametrize("seed", range(4))
def test_split_is_seeded_and_keeps_named_speakers_together(tmp_path, seed):
    for index in range(12):
        turns = [Turn(0, 1, f"person-of-pair-{index // 2}"), Turn(1, 2, "SPEAKER_00")]
        name = f"{index:02}"
        write_files(tmp_path, {f"{name}.wav": "", f"{name}.rttm": make_rttm(name, turns)})
    (dataset,) = open_datasets(tmp_path)
    first, second = (
        [one.split for one in complete_split(dataset, {"dev": 0.2, "test": 0.3}, seed).recordings]
        for _ in range(2)
    )
    assert first == second
    assert first[::2] == first[1::2]
    assert [first.count(split) for split in ("train", "dev", "test")] == [6, 2, 4]


def test_subset_accepts_every_name_of_a_split(tmp_path):
    files = {"val/a.wav": "", "val/a.csv": CSV, "b.wav": "", "b.csv": CSV}
    (dataset,) = open_datasets(write_files(tmp_path, files))
    assert [recording.name for recording in dataset.subset("Development")] == ["val/a"]
    assert len(dataset.subset("all")) == 2
    with pytest.raises(BirelnetError, match="got 'tset'"):
        dataset.subset("tset")


def test_weights_are_given_for_all_datasets_or_none():
    assert parse_weights(["a=2", "b=.5"]) == [("a", 2), ("b", 0.5)]
    for datasets in (["a=2", "b"], {"a": 0}, []):
        with pytest.raises(BirelnetError, match="dataset"):
            parse_weights(datasets)
