"""Read a transcript file."""

import json
from pathlib import Path

from pyannote_birelnet.errors import BirelnetError
from pyannote_birelnet.files import read_text
from pyannote_birelnet.transcripts.cues import Cue
from pyannote_birelnet.transcripts.recognizer_results import parse_recognizer_result
from pyannote_birelnet.transcripts.subtitles import parse_subtitles

SUFFIXES = (".json", ".srt", ".vtt")  # in order of preference: JSON has word times
MAX_FILE_SIZE = 2**28  # bytes; 24 hours of indented JSON with word times take about 50 MB


def read_transcript(path: Path) -> list[Cue]:
    """Read SRT, WebVTT or a recognizer's JSON. Every cue and word has a positive duration."""
    suffix = path.suffix.lower()
    if suffix not in SUFFIXES:
        raise BirelnetError(f"{path}: a transcript must end in one of {', '.join(SUFFIXES)}")
    if path.is_file() and path.stat().st_size > MAX_FILE_SIZE:
        raise BirelnetError(f"{path}: a transcript must be at most {MAX_FILE_SIZE // 2**20} MiB")
    content = read_text(path)
    try:
        if suffix == ".json":
            return parse_recognizer_result(json.loads(content, strict=False))
        return parse_subtitles(content, is_vtt=suffix == ".vtt")
    except json.JSONDecodeError as error:
        raise BirelnetError(f"{path}:{error.lineno}: not JSON ({error.msg})") from error
    except (RecursionError, ValueError) as error:  # BirelnetError, or a limit of `json`
        raise BirelnetError(f"{path}: {error}") from error
