"""Optuna storage: a database URL, or a journal file whose lock dies with its process."""

import logging
from pathlib import Path

import filelock
import optuna
from optuna.storages import BaseStorage, JournalStorage, RDBStorage
from optuna.storages.journal import JournalFileBackend
from sqlalchemy.exc import SQLAlchemyError

from pyannote_birelnet.errors import BirelnetError
from pyannote_birelnet.files import translate_write_errors

StorageLike = str | Path | BaseStorage | None


def open_storage(storage: StorageLike) -> BaseStorage | None:
    """Open a database URL or a journal file. None means in-memory storage."""
    if storage is None or isinstance(storage, BaseStorage):
        return storage
    if "://" not in str(storage):
        return _open_journal(Path(storage).absolute())
    try:
        return RDBStorage(str(storage))
    except (ImportError, SQLAlchemyError) as error:
        cause = str(error.__cause__ or error).splitlines()[0]  # the URL may hold a password
        raise BirelnetError(f"the storage could not be opened: {cause}") from error


def open_study(storage: BaseStorage, name: str) -> optuna.Study:
    """Create or load the study `name`, without Optuna's log line about it."""
    verbosity = logging.getLogger("optuna").level
    optuna.logging.set_verbosity(max(verbosity, logging.WARNING))
    try:
        return optuna.create_study(storage=storage, study_name=name, load_if_exists=True)
    finally:
        optuna.logging.set_verbosity(verbosity)


def _open_journal(path: Path) -> JournalStorage:
    # Optuna's own locks are files or symbolic links that outlive a killed process.
    lock = filelock.FileLock(path.with_name(f".{path.name}.lock"))
    with translate_write_errors(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        with lock, path.open("a+b") as file:
            file.seek(0)
            content = file.read()
            if content and not content.startswith(b'{"op_code"'):
                raise BirelnetError(f"storage {path} is not an Optuna journal file")
            if not content.endswith(b"\n"):  # a write was interrupted
                file.truncate(content.rfind(b"\n") + 1)
    try:
        return JournalStorage(JournalFileBackend(str(path), lock))  # type: ignore[arg-type]
    except (KeyError, ValueError) as error:
        raise BirelnetError(f"storage {path} is a damaged Optuna journal: {error}") from error
