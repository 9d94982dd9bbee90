"""Describe a dataset and list its problems."""

from pathlib import Path

from pyannote_birelnet.data.dataset import DatasetLike
from pyannote_birelnet.data.validation import DatasetReport, validate_datasets


def check(
    dataset: DatasetLike,
    channel: int | None = None,
    database: str | Path | None = None,
    progress: bool = False,
) -> DatasetReport:
    """Read every label file and decode every recording of `dataset`."""
    return validate_datasets(dataset, channel, database, progress)
