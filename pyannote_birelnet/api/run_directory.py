"""The output directory of `train`, `adapt` and `tune`: its locks, its state and its pipeline."""

import json
import os
import shutil
import time
from collections.abc import Collection, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

from lightning.pytorch.utilities import rank_zero_only

from pyannote_birelnet import identity
from pyannote_birelnet.cache import get_cache_directory
from pyannote_birelnet.data.provenance import SEEN_AUDIO_PATH
from pyannote_birelnet.errors import BirelnetError
from pyannote_birelnet.files import (
    compute_digest,
    list_directory,
    lock_directory,
    prepare_output_directory,
    read_text,
    read_yaml,
    translate_write_errors,
    write_text,
)
from pyannote_birelnet.migrations import runs as released_runs
from pyannote_birelnet.pipelines.base import BasePipeline
from pyannote_birelnet.pipelines.directory import save
from pyannote_birelnet.tuning.network_cache import CACHE_NAME

MODEL_NAMES = ("segmentation", "embedding")
RUN_ID_NAME = "job"
FINISHED_NAME = "finished"
CONFIG_DIGEST_NAME = "config.digest"  # of the config.yaml that the run may replace
RECIPE_NAME = "recipe.yaml"
JOURNAL_NAME = "study.journal"
# Seconds that a `train --only` process waits while its partner sets up the directory.
SETUP_TIMEOUT = 3.0


def is_global_zero() -> bool:
    """Return False in all but the first process of a distributed run."""
    return getattr(rank_zero_only, "rank", 0) == 0


@dataclass
class RunDirectory:
    """A pipeline directory whose `run` subdirectory holds checkpoints, logs and the study.

    Nothing in it contains audio, embeddings, recording names or absolute paths. An embedding
    model's checkpoints, which `finish` deletes, contain unnamed class centres.
    """

    output_directory: Path
    stored_run_id: str | None = None  # of the run that is being resumed

    @property
    def path(self) -> Path:
        return self.output_directory / "run"

    @property
    def journal_path(self) -> Path:
        return self.path / JOURNAL_NAME

    @property
    def audio_directory(self) -> Path:
        """The directory for decoded and simulated audio, which is deleted when the run finishes."""
        return get_cache_directory("runs") / compute_digest(os.path.realpath(self.output_directory))

    def finish(self, pipeline: BasePipeline, audio_digests: Iterable[str]) -> None:
        """Save `pipeline`, with the digests of the audio that it was trained or tuned on."""
        self._check_config()
        recordings_path = self.output_directory / SEEN_AUDIO_PATH
        save(pipeline, self.output_directory, overwrite=True)
        write_text(self.path / CONFIG_DIGEST_NAME, self._hash_config())
        write_text(recordings_path, json.dumps({"audio_digests": sorted(set(audio_digests))}))
        write_text(self.path / FINISHED_NAME, "")
        # Lightning's checkpoints only serve to resume, and hold the training speakers' centroids.
        for checkpoint_path in self.path.glob("*/*/*.ckpt"):
            checkpoint_path.unlink()
        shutil.rmtree(self.audio_directory, ignore_errors=True)

    def _hash_config(self) -> str:
        config_path = self.output_directory / "config.yaml"
        return identity.hash_file(config_path) if config_path.is_file() else ""

    def _check_config(self) -> None:
        """Refuse to replace a config.yaml that the user has edited."""
        config_path = self.output_directory / "config.yaml"
        digest_path = self.path / CONFIG_DIGEST_NAME
        if not config_path.is_file():
            return
        if digest_path.is_file():
            is_edited = read_text(digest_path) != self._hash_config()
        else:
            is_edited = released_runs.is_config_edited(read_yaml(config_path), self.journal_path)
        if is_edited:
            raise BirelnetError(
                f"{config_path} was edited, and this run would replace it; move it away, choose "
                "another directory, or start again with --overwrite (overwrite=True)"
            )

    def _has_results(self) -> bool:
        """Return whether the directory holds more than a run that failed before its first step."""
        metadata_names = {RUN_ID_NAME, CONFIG_DIGEST_NAME, RECIPE_NAME}
        return list_directory(self.output_directory) != [self.path] or any(
            path.is_file() and path.stat().st_size and path.name not in metadata_names
            for path in self.path.rglob("*")
            if path.parent.name != "audio"
        )

    def resume(self, run_id: str) -> None:
        """Continue the stored run, whose identifier is `run_id`."""
        self.stored_run_id = run_id
        self._check_config()
        write_text(self.path / CONFIG_DIGEST_NAME, self._hash_config())

    def restart(self, run_id: str, overwrite: bool) -> None:
        """Discard the stored run, if permitted. The stored pipeline stays until `finish`."""
        has_run = (self.path / RUN_ID_NAME).is_file()
        is_disposable = has_run and not self._has_results()
        prepare_output_directory(self.output_directory, overwrite or is_disposable)
        entries = [path for path in list_directory(self.path) if path.name != SEEN_AUDIO_PATH.name]
        if self.path.is_file() or (entries and not has_run):
            raise BirelnetError(f"{self.path} exists, and was not written by an earlier run")
        with translate_write_errors(self.path):
            for path in sorted(entries, key=lambda path: path.name == RUN_ID_NAME):
                if path.is_dir() and not path.is_symlink():
                    shutil.rmtree(path)
                else:
                    path.unlink()
        write_text(self.path / RUN_ID_NAME, run_id)
        write_text(self.path / CONFIG_DIGEST_NAME, self._hash_config())


@contextmanager
def open_run(
    output: str | Path,
    run_id: str,
    released_run_ids: Collection[str],
    overwrite: bool,
    extendable: bool = False,
    only: str | None = None,
) -> Iterator[RunDirectory]:
    """Lock `output`, and resume the run `run_id` in it or else start that run.

    Only the first process of a distributed run locks and writes.

    Args:
        released_run_ids: The identifiers that release 0.1.0 could have given to the same run.
        extendable: Whether a finished run can be resumed.
        only: Locks only this model's subdirectory, so that another process can train the other.
    """
    run = RunDirectory(Path(output))
    run_id_path = run.path / RUN_ID_NAME
    if not is_global_zero():
        run.stored_run_id = read_text(run_id_path) if run_id_path.is_file() else None
        yield run
        return

    with ExitStack() as directory_lock, ExitStack() as model_lock:
        _acquire_lock(directory_lock, run.output_directory, SETUP_TIMEOUT if only else 0.0)
        stored_run_id = read_text(run_id_path) if run_id_path.is_file() else ""
        is_finished = (run.path / FINISHED_NAME).exists() and not extendable
        can_resume = stored_run_id in (run_id, *released_run_ids) and not (overwrite or is_finished)
        if not (can_resume and only):
            _check_models_unlocked(run.path)
        if can_resume:
            run.resume(stored_run_id)
        else:
            run.restart(run_id, overwrite)
        with translate_write_errors(run.path):
            released_runs.remove_private_files(run.path, get_cache_directory(CACHE_NAME))
        if only:
            model_lock.enter_context(lock_directory(run.path / only))
            directory_lock.close()
        try:
            yield run
        except BirelnetError:
            if not only:
                shutil.rmtree(run.audio_directory, ignore_errors=True)
            raise


def _acquire_lock(stack: ExitStack, directory: Path, timeout: float) -> None:
    deadline = time.monotonic() + timeout
    while True:
        try:
            stack.enter_context(lock_directory(directory))
            return
        except BirelnetError:
            if time.monotonic() >= deadline:
                raise
            time.sleep(0.05)


def _check_models_unlocked(run_path: Path) -> None:
    """Raise a `BirelnetError` if a `train --only` process is writing to `run_path`."""
    for name in MODEL_NAMES:
        if (run_path / name).is_dir():
            with lock_directory(run_path / name):
                continue
