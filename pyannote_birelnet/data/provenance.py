"""Read what this package recorded about its own output files and adapted pipelines."""

import json
from collections import defaultdict
from contextlib import suppress
from pathlib import Path
from typing import Any

from pyannote_birelnet.errors import BirelnetError
from pyannote_birelnet.files import read_text
from pyannote_birelnet.identity import hash_file

MANIFEST_NAME = ".birelnet.jsonl"
SEEN_AUDIO_PATH = Path("run", "recordings.json")  # in a pipeline directory


class OutputIndex:
    """Recognizes the unedited outputs of `diarize` through the manifest in their directory."""

    def __init__(self) -> None:
        self._entries: dict[Path, dict[str, list[dict[str, Any]]]] = {}  # by directory and hash

    def find_entry(self, path: Path) -> dict[str, Any] | None:
        """Return the manifest entry of `path`, or None if it was edited or is not an output."""
        with suppress(OSError, RuntimeError):  # the label reader reports an unreadable file
            path = path.resolve()
            if path.parent not in self._entries:
                self._entries[path.parent] = _read_manifest(path.parent / MANIFEST_NAME)
            if entries_by_hash := self._entries[path.parent]:
                entries = entries_by_hash.get(hash_file(path), [])
                matches = [entry for entry in entries if entry["file"] == path.name]
                if not matches and path.stat().st_size:  # a renamed output
                    matches = entries
                return matches[-1] if matches else None
        return None


def _read_manifest(path: Path) -> dict[str, list[dict[str, Any]]]:
    entries_by_hash = defaultdict(list)
    for line in path.read_bytes().splitlines() if path.is_file() else []:
        with suppress(KeyError, TypeError, ValueError, RecursionError):  # truncated by a crash
            entry = json.loads(line)
            if entry["file"]:
                entries_by_hash[entry["hash"]].append(entry)
    return dict(entries_by_hash)


def read_seen_audio(pipeline_directory: str | Path) -> set[str]:
    """Return the `hash_file` digests of the audio that a pipeline was trained or tuned on."""
    path = Path(pipeline_directory, SEEN_AUDIO_PATH)
    if not path.is_file():
        return set()
    text = read_text(path)
    try:
        return set(json.loads(text)["audio_digests"])
    except (KeyError, TypeError, ValueError) as error:
        raise BirelnetError(f'{path}: expected {{"audio_digests": [...]}}') from error
