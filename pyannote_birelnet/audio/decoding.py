"""Decode audio and video files to mono float32 waveforms at `SAMPLE_RATE`."""

from collections.abc import Callable, Iterable, Iterator
from itertools import chain, groupby
from pathlib import Path
from typing import cast

import av
import numpy as np

from pyannote_birelnet.audio import SAMPLE_RATE
from pyannote_birelnet.audio.channels import downmix
from pyannote_birelnet.audio.container import (
    AudioSource,
    open_media,
    select_track,
    warn_about_skipped_tracks,
)
from pyannote_birelnet.audio.timeline import TrackDecoder
from pyannote_birelnet.errors import BirelnetError
from pyannote_birelnet.files import find_files

MAX_HOURS = 24
MAX_CHANNELS = 64
DECODED_BLOCK_SIZE = 10 * SAMPLE_RATE  # samples
_EXTENSIONS = """3g2 3ga 3gp 3gpp aac ac3 adts aif aifc aiff amr ape asf au avi awb bwf caf dss dts
dv eac3 ec3 f4a f4v flac flv g722 gsm m2t m2ts m4a m4b m4r m4v mka mkv mov mp2 mp3 mp4 mpa mpc mpeg
mpg mpga mts mxf nist nut oga ogg ogv oma opus qt ra rf64 rm rmvb shn snd sph spx ts tta vob voc w64
wav wave weba webm wma wmv wv"""
SUFFIXES = frozenset(f".{extension}" for extension in _EXTENSIONS.split())


def find_audio_files(directory: Path) -> list[Path]:
    return find_files(directory, SUFFIXES)


def count_tracks(source: AudioSource) -> int:
    """Count the audio tracks of a path or a seekable file object."""
    with open_media(source) as media:
        return len(media.container.streams.audio)


def count_channels(source: AudioSource, track: int | None = None) -> int:
    """Count the channels of an audio track of a path or a seekable file object."""
    with open_media(source) as media:
        return select_track(media, track).codec_context.channels


def read_blocks(
    source: AudioSource,
    channel: int | None = None,
    progress: Callable[[float, float], None] | None = None,
    track: int | None = None,
) -> Iterator[np.ndarray]:
    """Decode `source` in (num_samples,) blocks, on the timeline that a player shows.

    Skipped tracks, and spans that are missing or damaged, are logged as warnings.

    Args:
        channel: The zero-based channel. None downmixes all channels.
        progress: Called with the decoded seconds and the seconds that the header states, or 0.
        track: The zero-based audio track. None selects the container's default track.
    """
    sample_count = 0
    with open_media(source) as media:
        stream = select_track(media, track)
        if track is None:
            warn_about_skipped_tracks(media, stream)
        decoder = TrackDecoder(media, stream)
        _check_limits(decoder.stated_duration, stream.codec_context.channels, media.name)
        for block in _render_blocks(decoder, channel):
            sample_count += len(block)
            if progress:
                progress(sample_count / SAMPLE_RATE, decoder.stated_duration)
            yield block
    if not sample_count:
        raise BirelnetError(f"{media.name}: has no audio samples: not audio, or damaged")


def read_audio(
    source: AudioSource, channel: int | None = None, track: int | None = None
) -> np.ndarray:
    """Decode `source` to (num_samples,). See `read_blocks`."""
    return np.concatenate(list(read_blocks(source, channel, track=track)))


def _check_limits(duration: float, channel_count: int, name: str) -> None:
    if duration > MAX_HOURS * 3600:
        raise BirelnetError(f"{name}: longer than the limit of {MAX_HOURS} hours")
    if channel_count > MAX_CHANNELS:
        raise BirelnetError(f"{name}: has {channel_count} channels; the limit is {MAX_CHANNELS}")


def _get_frame_format(item: av.AudioFrame | float) -> tuple[int, str, str] | None:
    if isinstance(item, float):
        return None
    return item.sample_rate, item.layout.name, item.format.name


def _resample(frames: Iterable[av.AudioFrame]) -> Iterator[np.ndarray]:
    """Convert frames of one format to (num_channels, num_samples) blocks at `SAMPLE_RATE`."""
    resampler = av.AudioResampler("flt", rate=SAMPLE_RATE, frame_size=DECODED_BLOCK_SIZE)
    for frame in chain(frames, [None]):  # None flushes the resampler
        for block in resampler.resample(frame):
            yield block.to_ndarray().reshape(block.samples, -1).T


def _render_blocks(decoder: TrackDecoder, channel: int | None) -> Iterator[np.ndarray]:
    """Yield the mono blocks of a track. Concatenated files can change the frame format."""
    name = decoder.media.name
    sample_count = 0
    for frame_format, items in groupby(decoder.decode(), _get_frame_format):
        if frame_format is None:
            for _ in items:
                _check_limits(decoder.position, 1, name)
                end = round(decoder.position * SAMPLE_RATE)
                while sample_count < end:
                    silence = np.zeros(min(end - sample_count, DECODED_BLOCK_SIZE), np.float32)
                    sample_count += len(silence)
                    yield silence
            continue
        for block in _resample(cast(Iterator[av.AudioFrame], items)):
            _check_limits(decoder.position, len(block), name)
            sample_count += block.shape[1]
            yield downmix(block, channel, name)
