"""List the recordings of a batch: files, the contents of directories, and waveforms."""

import hashlib
import logging
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import torch

from pyannote_birelnet.audio import SAMPLE_RATE
from pyannote_birelnet.audio.decoding import SUFFIXES, find_audio_files
from pyannote_birelnet.errors import BirelnetError
from pyannote_birelnet.identity import DIGEST_LENGTH, hash_file
from pyannote_birelnet.pipelines.inputs import arrange_channels

log = logging.getLogger(__name__)

# A path, {"waveform": (channels, samples), "sample_rate": ..., "uri": ...}, or samples at 16 kHz.
AudioLike = str | os.PathLike[str] | Mapping[str, Any] | np.ndarray | torch.Tensor
DEFAULT_WAVEFORM_URI = "waveform"
MAX_LISTED_FILES = 20
_NON_AUDIO_EXTENSIONS = """csv docx eaf html jpeg jpg json lab lst md pdf png rttm srt stm textgrid
tsv txt uem voice vtt xlsx xml yaml yml"""
# Labels, transcripts, outputs and documents, which a directory scan skips without a warning.
NON_AUDIO_SUFFIXES = frozenset(f".{extension}" for extension in _NON_AUDIO_EXTENSIONS.split())


@dataclass
class AudioInput:
    """One recording: a file, or a waveform in memory."""

    path: Path  # of a waveform, its uri
    subdirectories: tuple[str, ...] = ()  # between the scanned directory and the file
    waveform: np.ndarray | None = None  # (num_channels, num_samples), float or PCM
    sample_rate: int | None = None  # of a waveform; `read_waveform` validates it

    @property
    def stem(self) -> str:
        return self.path.stem if self.waveform is None else self.path.name

    @cached_property
    def source(self) -> str:
        """The key under which an output manifest records this recording."""
        if self.waveform is None:
            return os.path.abspath(self.path)
        return f"waveform:{self.digest}:{self.path}"

    @cached_property
    def digest(self) -> str | None:
        """The hash of the content, or None if it is unreadable or a pipe, which is read once."""
        if self.waveform is not None:
            content_hash = hashlib.sha256(repr((self.waveform.shape, self.sample_rate)).encode())
            content_hash.update(self.waveform.reshape(-1).data)
            return content_hash.hexdigest()[:DIGEST_LENGTH]
        try:
            return hash_file(self.path) if self.path.is_file() else None
        except OSError:  # decoding reports it
            return None


def list_inputs(audio: AudioLike | Sequence[AudioLike]) -> list[AudioInput]:
    """Expand directories, and drop recordings that are given twice."""
    is_single = isinstance(audio, str | bytes | Mapping | np.ndarray | torch.Tensor)
    items: Any = [audio] if is_single or not hasattr(audio, "__iter__") else audio
    inputs: dict[str, AudioInput] = {}
    for item in items:
        if not isinstance(item, str | os.PathLike):
            found = [_convert_waveform(item)]
        elif os.path.isdir(item):
            found = _scan_directory(Path(item))
        else:
            found = [AudioInput(Path(item))]
        for audio_input in found:
            inputs.setdefault(audio_input.source, audio_input)
    if not inputs:
        raise BirelnetError("audio is empty; expected files, directories or waveforms")
    return list(inputs.values())


def _scan_directory(directory: Path) -> list[AudioInput]:
    paths = find_audio_files(directory)
    depth = len(directory.parts)
    ignored_suffixes = SUFFIXES | NON_AUDIO_SUFFIXES
    skipped = sorted(
        str(path.relative_to(directory))
        for path in directory.rglob("*")
        if path.suffix.lower() not in ignored_suffixes
        and not any(part.startswith(".") for part in path.parts[depth:])
        and path.is_file()
    )
    if skipped:
        log.warning(
            "%s: skipped %d file(s) with no known audio suffix, which are read only if given by "
            "name: %s",
            directory,
            len(skipped),
            ", ".join(skipped[:MAX_LISTED_FILES] + ["..."] * (len(skipped) > MAX_LISTED_FILES)),
        )
    if not paths:
        raise BirelnetError(f"{directory}: found no audio files")
    return [AudioInput(path, path.parts[depth:-1]) for path in paths]


def _convert_waveform(item: Any) -> AudioInput:
    if isinstance(item, np.ndarray | torch.Tensor):
        item = {"waveform": item, "sample_rate": SAMPLE_RATE}
    if not isinstance(item, Mapping) or "waveform" not in item:
        raise BirelnetError(
            "audio must be a path, an array at 16 kHz, or a mapping with 'waveform' and "
            f"'sample_rate', got {type(item).__name__}"
        )
    uri = str(item.get("uri") or DEFAULT_WAVEFORM_URI).replace("/", "_").replace("\\", "_")
    try:
        samples = arrange_channels(item["waveform"])
    except BirelnetError as error:
        raise BirelnetError(f"{uri}: {error}") from error
    if isinstance(channel := item.get("channel"), int):
        if not 0 <= channel < len(samples):
            raise BirelnetError(f"{uri}: there is no channel {channel}; it has {len(samples)}")
        samples = samples[channel : channel + 1]
    return AudioInput(Path(uri), (), np.ascontiguousarray(samples), item.get("sample_rate"))


def format_path(path: str | Path) -> str:
    """Convert a path to valid Unicode. Bytes that are not UTF-8 become escapes such as \\xe9."""
    return os.fsencode(path).decode("utf-8", "backslashreplace")
