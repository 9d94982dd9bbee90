"""Split the recordings of each domain into folds that share no named speaker."""

from pathlib import Path

from scipy.cluster.hierarchy import DisjointSet

from pyannote_birelnet.annotations.turns import list_speakers
from pyannote_birelnet.data.dataset import open_datasets

FOLD_COUNT = 3
GLOBAL_NAME_DOMAINS = ("meetings", "calls")  # the others name speakers only within a recording


def assign_folds(domain_directory: Path) -> dict:
    """Return the fold index of each recording."""
    recordings = open_datasets(domain_directory)[0].recordings
    groups = DisjointSet(range(len(recordings)))
    first_index = {}
    for index, recording in enumerate(recordings):
        for name in list_speakers(recording.turns):
            if domain_directory.name in GLOBAL_NAME_DOMAINS:
                groups.merge(index, first_index.setdefault(name, index))
    folds = [[] for _ in range(FOLD_COUNT)]
    for group in sorted(map(sorted, groups.subsets()), key=lambda group: (-len(group), group)):
        min(folds, key=len).extend(group)
    return {recordings[index]: fold for fold, indices in enumerate(folds) for index in indices}
