from concurrent.futures import ThreadPoolExecutor

import pytest

from pyannote_birelnet import BirelnetError
from pyannote_birelnet.api import run_directory
from pyannote_birelnet.api.run_directory import open_run


@pytest.fixture
def output_directory(tmp_path, monkeypatch):
    monkeypatch.setattr(run_directory, "SETUP_TIMEOUT", 0.1)
    return tmp_path / "output"


def open_in_other_thread(output_directory, run_id="a", overwrite=False, only=None):
    def open_and_close():
        with open_run(output_directory, run_id, [], overwrite, only=only) as run:
            return run.stored_run_id

    with ThreadPoolExecutor(1) as executor:
        return executor.submit(open_and_close).result()


@pytest.mark.parametrize(
    ("first", "second"),
    [(None, None), (None, "embedding"), ("embedding", None), ("embedding", "embedding")],
)
@pytest.mark.parametrize("overwrite", [False, True])
def test_a_second_writer_is_refused(output_directory, first, second, overwrite):
    with (
        open_run(output_directory, "a", [], False, only=first),
        pytest.raises(BirelnetError, match="locked"),
    ):
        open_in_other_thread(output_directory, overwrite=overwrite, only=second)
    assert open_in_other_thread(output_directory, only=second) == "a"


def test_two_processes_may_train_different_models_of_the_same_run(output_directory):
    with open_run(output_directory, "a", [], False, only="embedding"):
        assert open_in_other_thread(output_directory, only="segmentation") == "a"
        with pytest.raises(BirelnetError, match="locked"):
            open_in_other_thread(output_directory, "b", only="segmentation")


def test_other_distributed_ranks_take_no_lock(output_directory, monkeypatch):
    with open_run(output_directory, "a", [], False):
        monkeypatch.setattr(run_directory, "is_global_zero", lambda: False)
        assert open_in_other_thread(output_directory, overwrite=True) == "a"


def test_another_run_replaces_one_without_results_only(output_directory):
    open_in_other_thread(output_directory, "a")
    with open_run(output_directory, "b", [], False) as run:
        run.journal_path.write_text("trials")
    with pytest.raises(BirelnetError, match="not empty"):
        open_in_other_thread(output_directory, "c")
    open_in_other_thread(output_directory, "c", overwrite=True)
    assert not run.journal_path.exists()


def test_an_unrelated_run_subdirectory_is_never_deleted(output_directory):
    (output_directory / "run").mkdir(parents=True)
    (output_directory / "run/notes.txt").write_text("mine")
    with pytest.raises(BirelnetError, match="not written by an earlier run"):
        open_in_other_thread(output_directory, overwrite=True)
    assert (output_directory / "run/notes.txt").read_text() == "mine"


def test_a_config_that_is_edited_during_the_run_is_kept(output_directory, pipeline):
    with open_run(output_directory, "a", [], False) as run:
        (output_directory / "config.yaml").write_text("mine: 1")
        with pytest.raises(BirelnetError, match="was edited"):
            run.finish(pipeline, [])
    assert (output_directory / "config.yaml").read_text() == "mine: 1"
