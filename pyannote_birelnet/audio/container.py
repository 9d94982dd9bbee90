"""Open a media container and select one of its audio tracks."""

import io
import logging
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import IO, Any, NamedTuple, TypeAlias

import av
from av.audio.stream import AudioStream
from av.container import InputContainer

from pyannote_birelnet.errors import BirelnetError

logger = logging.getLogger(__name__)

AudioSource: TypeAlias = str | Path | IO[bytes]

DEFAULT_DISPOSITION = 1  # AV_DISPOSITION_DEFAULT
# FFmpeg gets an open file and no protocol, so neither a file name nor a playlist can make it open
# a URL or another file.
OPEN_ARGUMENTS: dict[str, Any] = {"options": {"protocol_whitelist": "none"}}
if int(av.__version__.partition(".")[0]) < 19:  # these versions raise on tags that are not UTF-8
    OPEN_ARGUMENTS["metadata_errors"] = "ignore"


class Media(NamedTuple):
    """An open container, the file that it reads, and its name in messages."""

    container: InputContainer
    file: IO[bytes]
    name: str


@contextmanager
def open_media(source: AudioSource) -> Iterator[Media]:
    """Open `source` from its first byte. FFmpeg and I/O errors become `BirelnetError`."""
    is_path = isinstance(source, str | Path)
    name = str(source if is_path else getattr(source, "name", "audio stream"))
    try:
        with open(source, "rb") if isinstance(source, str | Path) else nullcontext(source) as file:
            if file.seekable():
                if not file.seek(0, io.SEEK_END):
                    raise BirelnetError(f"{name}: the file is empty")
                file.seek(0)
            with av.open(file, "r", **OPEN_ARGUMENTS) as container:
                if not container.streams.audio:
                    raise BirelnetError(f"{name}: has no audio stream")
                yield Media(container, file, name)
    except av.FFmpegError as error:
        raise BirelnetError(f"{name}: not audio, or damaged ({error.strerror})") from error
    except OSError as error:
        raise BirelnetError(f"{name}: {error.strerror}") from error


def select_track(media: Media, track: int | None) -> AudioStream:
    """Return the audio stream with zero-based index `track`, or the one that a player selects."""
    streams = media.container.streams.audio
    if track is None:
        track = next((index for index, stream in enumerate(streams) if _is_default(stream)), 0)
    if not 0 <= track < len(streams):
        raise BirelnetError(
            f"{media.name}: there is no audio track {track}; it has {len(streams)}, counted from 0"
        )
    if streams[track].codec_context is None:
        raise BirelnetError(f"{media.name}: there is no decoder for audio track {track}")
    return streams[track]


def warn_about_skipped_tracks(media: Media, selected: AudioStream) -> None:
    descriptions = {
        stream.index: _describe_track(track, stream)
        for track, stream in enumerate(media.container.streams.audio)
    }
    selected_description = descriptions.pop(selected.index)
    if descriptions:
        logger.warning(
            "%s: reading audio %s and skipping %s; `diarize --track N` selects a track",
            media.name,
            selected_description,
            ", ".join(descriptions.values()),
        )


def _is_default(stream: AudioStream) -> bool:
    disposition = getattr(stream, "disposition", 0)  # absent from early versions of PyAV
    return bool(getattr(disposition, "value", disposition) & DEFAULT_DISPOSITION)


def _describe_track(track: int, stream: AudioStream) -> str:
    title = stream.metadata.get("title") or stream.language
    return f"track {track}" if title in (None, "und") else f"track {track} ({title!r})"
