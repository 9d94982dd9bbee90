"""The names of dataset splits."""

from pyannote_birelnet.errors import BirelnetError

SPLIT_NAMES = {
    **dict.fromkeys(["train", "training"], "train"),
    **dict.fromkeys(["dev", "development", "val", "valid", "validation"], "dev"),
    **dict.fromkeys(["test", "eval"], "test"),
}


def normalize_split(split: str) -> str:
    """Return "train", "dev", "test" or "all" for any of their names, such as "development"."""
    name = str(split).lower()
    if name != "all" and name not in SPLIT_NAMES:
        raise BirelnetError(f"split must be train, dev, test or all, got {split!r}")
    return SPLIT_NAMES.get(name, name)
