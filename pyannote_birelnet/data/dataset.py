"""Open directories and pyannote.database protocols as datasets, and complete their splits."""

import math
import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
from scipy.cluster.hierarchy import DisjointSet

from pyannote_birelnet.annotations.turns import list_speakers
from pyannote_birelnet.data.directory import DirectoryReader
from pyannote_birelnet.data.recording import Recording
from pyannote_birelnet.data.splits import normalize_split
from pyannote_birelnet.errors import BirelnetError, collect_errors, raise_errors

if TYPE_CHECKING:
    from pyannote.database import Protocol

# Names such as SPEAKER_00, spk1, A, 2 or agent identify a speaker within one recording only.
LOCAL_NAME = re.compile(
    r"[\W_]*(speaker|spkr?|sp|talker|voice|person|agent|caller|customer|host|guest|interviewer"
    r"|interviewee|doctor|patient|teacher|student|male|female|unknown|[a-z])?[\W_]*(\d{0,2}|[a-z])",
    re.IGNORECASE,
)


@dataclass
class Dataset:
    name: str
    recordings: list[Recording]
    weight: float | None = None  # the sampling weight in training; by default, the duration
    problems: list[str] = field(default_factory=list)

    def subset(self, split: str) -> list[Recording]:
        """Return the recordings of "train", "dev", "test" or "all", under any of their names."""
        split = normalize_split(split)
        return [recording for recording in self.recordings if split in (recording.split, "all")]


DatasetSource: TypeAlias = "str | Path | Protocol | Dataset"
DatasetLike: TypeAlias = "DatasetSource | Sequence[DatasetSource] | Mapping[DatasetSource, float]"


def parse_weights(datasets: DatasetLike) -> list[tuple[DatasetSource, float | None]]:
    """Pair each dataset with its weight. A name may end in `=WEIGHT`."""
    if isinstance(datasets, Mapping):
        pairs: list[tuple[DatasetSource, float | None]] = list(datasets.items())
    else:
        sources: Any = datasets if isinstance(datasets, list | tuple) else [datasets]
        pairs = [_parse_weight(source) for source in sources]
    if not pairs:
        raise BirelnetError("no dataset was given")
    weights = [weight for _, weight in pairs if weight is not None]
    if 0 < len(weights) < len(pairs) or not all(0 < weight < math.inf for weight in weights):
        raise BirelnetError(
            f"every dataset or none must have a weight above 0, got {[pair[1] for pair in pairs]}"
        )
    return pairs


def _parse_weight(source: DatasetSource) -> tuple[DatasetSource, float | None]:
    match = isinstance(source, str) and re.fullmatch(r"(.+)=(\d*\.?\d+)", source)
    if match and not os.path.exists(match[0]):
        return match[1], float(match[2])
    return source, source.weight if isinstance(source, Dataset) else None


def open_datasets(
    datasets: DatasetLike,
    channel: int | None = None,
    database: str | Path | None = None,
    strict: bool = True,
    *,
    results: Path | None = None,
    read_uems: bool = True,
) -> list[Dataset]:
    """Read the labels of directories and protocols.

    Args:
        database: The database.yml that defines a protocol.
        strict: Raise the problems as one error, instead of returning them in `Dataset.problems`.
        results, read_uems: See `DirectoryReader`.
    """
    opened = []
    for source, weight in parse_weights(datasets):
        if isinstance(source, Dataset):
            dataset = source
        elif isinstance(source, str | Path) and os.path.isdir(source):
            reader = DirectoryReader(Path(source), results, read_uems)
            dataset = Dataset(str(source), reader.recordings, problems=reader.problems)
        else:
            dataset = _open_protocol(source, Path(database) if database else None)
        recordings = [
            replace(recording, channel=recording.channel if channel is None else channel)
            for recording in dataset.recordings
        ]
        opened.append(replace(dataset, recordings=recordings, weight=weight))
    if strict:
        raise_errors([problem for dataset in opened for problem in dataset.problems])
    return opened


def _open_protocol(protocol: "str | Path | Protocol", database: Path | None) -> Dataset:
    # pyannote.database imports pandas and loads the user's database.yml files.
    from pyannote_birelnet.data.protocol import find_protocol, read_protocol

    find_audio = None
    if isinstance(protocol, str | Path):
        protocol, find_audio = find_protocol(str(protocol), database)
    dataset = Dataset(getattr(protocol, "name", "protocol"), [])
    with collect_errors(dataset.problems):
        dataset.recordings = read_protocol(protocol, find_audio)
        if not dataset.recordings:
            raise BirelnetError(f"{dataset.name}: the protocol lists no files")
    return dataset


def complete_split(dataset: Dataset, ratios: Mapping[str, float], seed: int) -> Dataset:
    """Fill each split in `ratios` that `dataset` lacks with that ratio of its training recordings.

    Recordings without a split count as training recordings, of which at least one remains. Those
    that share a speaker stay in one split, unless that leaves it less than half full.
    """
    recordings = [replace(one, split=one.split or "train") for one in dataset.recordings]
    dataset = replace(dataset, recordings=recordings)
    rng = np.random.default_rng(seed)
    training_count = len(dataset.subset("train"))
    for split, ratio in ratios.items():
        pool = dataset.subset("train")
        if dataset.subset(split) or len(pool) < 2:
            continue
        target_count = min(max(1, round(ratio * training_count)), len(pool) - 1)
        selected = _sample_groups(_group_by_speaker(pool), target_count, rng)
        if 2 * len(selected) < target_count + 1:
            selected = _sample_groups([[recording] for recording in pool], target_count, rng)
        for recording in selected:
            recording.split = normalize_split(split)
    return dataset


def _sample_groups(
    groups: list[list[Recording]], max_count: int, rng: np.random.Generator
) -> list[Recording]:
    selected: list[Recording] = []
    for index in rng.permutation(len(groups)):
        if len(selected) + len(groups[index]) <= max_count:
            selected += groups[index]
    return selected


def _group_by_speaker(recordings: list[Recording]) -> list[list[Recording]]:
    """Return the connected components of the recordings that share a speaker's name."""
    groups = DisjointSet(range(len(recordings)))
    first_indices: dict[str, int] = {}
    for index, recording in enumerate(recordings):
        for speaker in list_speakers(recording.turns):
            if not LOCAL_NAME.fullmatch(speaker):
                groups.merge(index, first_indices.setdefault(speaker, index))
    return [[recordings[index] for index in sorted(group)] for group in groups.subsets()]
