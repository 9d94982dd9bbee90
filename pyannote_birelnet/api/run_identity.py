"""The inputs that identify a `train`, `adapt` or `tune` run, and the audio that it has seen."""

from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Any

from pyannote_birelnet.audio.decoding import SUFFIXES
from pyannote_birelnet.data.dataset import Dataset
from pyannote_birelnet.data.provenance import read_seen_audio
from pyannote_birelnet.errors import collect_errors, raise_errors
from pyannote_birelnet.files import compute_digest, find_files
from pyannote_birelnet.pipelines.base import BasePipeline
from pyannote_birelnet.tuning.objective import identify_recording


class DatasetDigests:
    """The content hashes of the recordings of some datasets, each computed once."""

    def __init__(self, datasets: Sequence[Dataset]) -> None:
        self.datasets = datasets
        self.digests: dict[Path, str] = {}
        problems: list[str] = []
        for dataset in datasets:
            for recording in dataset.recordings:
                with collect_errors(problems):
                    self.digests[recording.audio] = recording.hash_audio()
        raise_errors(problems)

    def describe(self) -> list[Any]:
        """Return each dataset's weight and recording identifiers, for `identity.identify_run`."""
        return [
            (
                dataset.weight,
                [identify_recording(r, self.digests[r.audio]) for r in dataset.recordings],
            )
            for dataset in self.datasets
        ]

    def get_audio_digests(self, splits: Collection[str]) -> set[str]:
        return {
            self.digests[recording.audio]
            for dataset in self.datasets
            for recording in dataset.recordings
            if recording.split in splits
        }


def describe_corpus(directory: Path) -> str:
    """Hash the relative paths and sizes of a corpus's files, which are too many to read."""
    paths = find_files(directory, SUFFIXES)
    return compute_digest([(p.relative_to(directory).as_posix(), p.stat().st_size) for p in paths])


def describe_networks(pipeline: BasePipeline) -> dict[str, Any]:
    """Describe the starting networks without their precision, so that runs can change machines."""
    return {"options": pipeline.get_options(), "models": pipeline.describe_models()}


def read_inherited_audio(pipeline: Any, pipeline_directory: str | Path | None) -> set[str]:
    """Return the digests of the audio that the starting pipeline was trained or tuned on."""
    source = pipeline if isinstance(pipeline, str | Path) else pipeline_directory
    return set() if source is None else read_seen_audio(source)
