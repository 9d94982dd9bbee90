"""Select a recording's reference among the label files that describe it."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from pyannote_birelnet.annotations.labels import MAX_SECONDS, Label
from pyannote_birelnet.annotations.readers import check_reference, get_label_suffix
from pyannote_birelnet.annotations.turns import Turn
from pyannote_birelnet.data.recording import Recording
from pyannote_birelnet.errors import BirelnetError
from pyannote_birelnet.metrics.scoring import Comparison

ROUNDING_TOLERANCE = 0.011  # seconds; label files store times with at least two decimals


class LabelSource(NamedTuple):
    """The labels of one recording in one file."""

    path: Path
    labels: list[Label]


def select_reference(recording: Recording, sources: Sequence[LabelSource]) -> None:
    """Give `recording` the labels of the first of `sources`, which must all agree."""
    for source in sources:
        check_reference(source.labels)
    first, *others = sources
    for other in others:
        if get_label_suffix(other.path) == ".rttm":
            raise BirelnetError(
                f"{other.path}: {recording.audio.name} is labelled in {first.path} too; "
                "keep only one of them in the dataset"
            )
        if not _have_same_turns(first.labels, other.labels):
            raise BirelnetError(
                f"{first.path} and {other.path} disagree about {recording.audio.name}; "
                "keep only one of them in the dataset"
            )
    recording.set_labels(first.labels)


def _have_same_turns(first: list[Label], second: list[Label]) -> bool:
    """Compare turns up to rounding and the speakers' names."""
    first_turns, second_turns = (
        [label.turn for label in labels if label.turn.speaker] for labels in (first, second)
    )
    regions = [Turn(0, 2 * MAX_SECONDS, "")]
    return Comparison(first_turns, second_turns, regions, ROUNDING_TOLERANCE).score().der < 1e-6
