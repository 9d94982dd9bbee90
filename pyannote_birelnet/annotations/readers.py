"""Select the reader of a label file, and validate a recording's labels."""

import logging
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

from pyannote_birelnet.annotations.audacity import read_audacity
from pyannote_birelnet.annotations.elan import read_elan
from pyannote_birelnet.annotations.labels import Label, quote_value, to_rttm_field
from pyannote_birelnet.annotations.rttm import read_rttm_records
from pyannote_birelnet.annotations.table import read_table
from pyannote_birelnet.annotations.textgrid import read_textgrid
from pyannote_birelnet.errors import BirelnetError

logger = logging.getLogger(__name__)

MAX_SPEAKERS = 1000  # in one recording
# By lowercase suffix, in order of precedence among files that agree.
READERS: dict[str, Callable[[Path], list[Label]]] = {
    ".rttm": read_rttm_records,
    ".textgrid": read_textgrid,
    ".eaf": read_elan,
    ".csv": read_table,
    ".tsv": read_table,
    ".txt": read_audacity,
    ".lab": read_audacity,
}


def get_label_suffix(path: Path) -> str:
    """Return the lowercase suffix. Kaldi's file `rttm` has none, and counts as ".rttm"."""
    return ".rttm" if path.name == "rttm" else path.suffix.lower()


def group_by_uri(labels: Iterable[Label]) -> dict[str, list[Label]]:
    groups = defaultdict(list)
    for label in labels:
        groups[label.uri].append(label)
    return dict(groups)


def check_speaker_count(labels: Sequence[Label]) -> None:
    """Refuse one recording's labels if they have more than `MAX_SPEAKERS` speakers."""
    speaker_count = len({label.turn.speaker for label in labels} - {""})
    if speaker_count > MAX_SPEAKERS:
        raise BirelnetError(
            f"{labels[0].file}: {labels[0].uri} has {speaker_count} speakers; "
            f"the limit is {MAX_SPEAKERS}"
        )


def check_reference(labels: Sequence[Label]) -> None:
    """Refuse one recording's labels if they cannot be its reference."""
    check_speaker_count(labels)
    speakers = {label.turn.speaker for label in labels} - {""}
    active_speakers = {label.turn.speaker for label in labels if label.turn.end > label.turn.start}
    if speakers and speakers.isdisjoint(active_speakers):
        raise BirelnetError(
            f"{labels[0].location}: these labels are points and have no length; "
            "each turn needs a start and a later end"
        )
    if point_speakers := sorted(speakers - active_speakers):
        names = ", ".join(map(quote_value, point_speakers))
        logger.warning("%s: skipping labels that have no length: %s", labels[0].file, names)
    _warn_about_similar_names(active_speakers, labels)


def _warn_about_similar_names(speakers: set[str], labels: Sequence[Label]) -> None:
    """Log names that differ only in case, character width, underscores or a final period."""
    first_names: dict[str, str] = {}
    for speaker in sorted(speakers):
        key = to_rttm_field(unicodedata.normalize("NFKC", speaker)).casefold().rstrip(".")
        first_name = first_names.setdefault(key, speaker)
        if first_name != speaker:
            names = f"{quote_value(first_name)} and {quote_value(speaker)}"
            logger.warning("%s: %s count as two speakers", labels[0].file, names)
