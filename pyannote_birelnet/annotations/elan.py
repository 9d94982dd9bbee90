"""Read ELAN annotation files (.eaf)."""

from pathlib import Path
from xml.etree import ElementTree

from pyannote_birelnet.annotations.labels import Label, read_label_text
from pyannote_birelnet.annotations.tiers import SPEECH_MARK, Interval, Tier, convert_tiers
from pyannote_birelnet.errors import BirelnetError


def read_elan(path: Path) -> list[Label]:
    """Read the independent tiers. The speaker is a tier's participant, or else its name."""
    try:
        document = ElementTree.fromstring(read_label_text(path))
    except ElementTree.ParseError as error:
        raise BirelnetError(f"{path}: not a complete ELAN file: {error}") from error
    if document.tag != "ANNOTATION_DOCUMENT":
        raise BirelnetError(f"{path}: not an ELAN file: expected <ANNOTATION_DOCUMENT>")
    times = {
        slot.get("TIME_SLOT_ID"): f"{slot.get('TIME_VALUE')}e-3"  # from milliseconds
        for slot in document.iter("TIME_SLOT")
        if "TIME_VALUE" in slot.attrib
    }
    tiers = []
    for element in document.iter("TIER"):
        if "PARENT_REF" in element.attrib:
            continue
        intervals = []
        for annotation in element.iter("ALIGNABLE_ANNOTATION"):
            location = f"{path}:{' '.join(annotation.get('ANNOTATION_ID', '').split())}"
            start = times.get(annotation.get("TIME_SLOT_REF1"))
            end = times.get(annotation.get("TIME_SLOT_REF2"))
            if start is None or end is None:
                raise BirelnetError(f"{location}: the annotation is not aligned with the audio")
            # Unlike Praat, ELAN stores no intervals for silence: an empty one is untranscribed.
            text = annotation.findtext("ANNOTATION_VALUE", "").strip() or SPEECH_MARK
            intervals.append(Interval(start, end, text, location))
        tiers.append(Tier(element.get("TIER_ID", ""), intervals, element.get("PARTICIPANT", "")))
    return convert_tiers(tiers, path)
