"""Convert entries of `.birelnet.jsonl`, the manifest of an output directory."""

from typing import Any


def migrate_manifest_entry(entry: dict[str, Any]) -> dict[str, Any]:
    """Convert an entry to format 2.

    Format 1 has no `format_version`. Its "job" identifies a result of algorithm version 1, which is
    never up to date, so it is dropped. The file keeps its name, and may be replaced if unedited.
    """
    if "format_version" in entry:
        return entry
    return {"format_version": 2, **{key: entry[key] for key in ("file", "hash", "source")}}
