"""Decode an audio stream into frames positioned on the player's timeline."""

import io
import logging
import re
from collections.abc import Iterator
from itertools import chain

import av
from av.audio.stream import AudioStream

from pyannote_birelnet.audio.bitstream import BitstreamTracker
from pyannote_birelnet.audio.container import Media
from pyannote_birelnet.errors import BirelnetError

logger = logging.getLogger(__name__)

TIMESTAMP_TOLERANCE = 0.04  # seconds of rounding and jitter that do not count as a gap
MAX_OVERLAP = 1.0  # seconds; a larger backward jump is the start of a concatenated file
DURATION_TOLERANCE = 0.5  # seconds by which a complete file may be shorter than its header states
MAX_DEMUX_ERRORS = 100
MAX_LISTED_GAPS = 3
MAX_PADDING_BYTES = 1024  # after the audio data of a complete file
MIN_PLACEHOLDER_SIZE = 0x7FFF0000  # streaming WAV writers state a data size of 2 or 4 GB

# FFmpeg's demuxer names.
ZERO_BASED_FORMATS = {"mov", "matroska"}  # the timeline starts at 0, not at the first packet
UNTIMED_FORMATS = {"mp3", "aac", "ac3", "eac3"}  # no timestamps are stored; FFmpeg counts frames
SIZED_FORMATS = {"wav", "aiff", "au", "caf"}  # FFmpeg stops at the data size in the header
METADATA_HEADER = re.compile(
    rb"\0?(?:ID3|TAG|APETAGEX|(?!RIFF)[A-Za-z_][\w ]{3}(?:\0|...\0))", re.S
)


class TrackDecoder:
    """Decodes one stream. Late starts, timestamp gaps and damaged packets become silence."""

    def __init__(self, media: Media, stream: AudioStream) -> None:
        self.media = media
        self.stream = stream
        self.format_name = media.container.format.name.partition(",")[0]
        self.stated_duration = (media.container.duration or 0) / av.time_base
        self.origin = (media.container.start_time or 0) / av.time_base
        if self.format_name in ZERO_BASED_FORMATS and self.origin < self.stated_duration:
            self.origin = 0.0
        self.position = 0.0  # seconds returned so far, silence included
        self.gaps: list[tuple[float, float]] = []
        self.demuxed_end = 0.0  # the latest timestamp in any stream
        self.first_packet: av.Packet | None = None
        self.last_packet: av.Packet | None = None
        self.has_damage = False  # since the latest decoded frame
        self.is_last_packet_partial = False
        self.decoded_duration = 0.0  # seconds, silence excluded
        self.bitstream = BitstreamTracker(media.file)

    def decode(self) -> Iterator[av.AudioFrame | float]:
        """Yield frames, and the seconds of silence to insert between them."""
        for packet in chain(self._demux(), self._read_past_stated_size(), [None]):
            try:
                frames = self.stream.codec_context.decode(packet)
            except av.FFmpegError:
                frames = []
                self.has_damage = True
            if self.format_name in UNTIMED_FORMATS and packet is not None:
                self.is_last_packet_partial |= self.bitstream.is_partial(packet)
                if frames:
                    duration = self.bitstream.estimate_lost_duration(packet, self.decoded_duration)
                    yield from self._insert_silence(duration)
            for frame in frames:
                yield from self._position_frame(frame)
        if self.decoded_duration:
            self._check_duration()
            if self.has_damage and self.format_name not in UNTIMED_FORMATS and self.last_packet:
                yield from self._insert_silence(self._get_end(self.last_packet) - self.position)
            self._warn_about_gaps()

    def _demux(self) -> Iterator[av.Packet]:
        """Yield the stream's packets. After an error, the demuxer resynchronizes."""
        for _ in range(MAX_DEMUX_ERRORS):
            try:
                for packet in self.media.container.demux():
                    if not packet.size:
                        continue
                    self.demuxed_end = max(self.demuxed_end, self._get_end(packet))
                    if packet.stream_index == self.stream.index:
                        if self.first_packet is None:
                            self.first_packet = packet
                        self.last_packet = packet
                        self.is_last_packet_partial = packet.is_corrupt
                        yield packet
                return
            except av.FFmpegError:
                self.has_damage = True
            except IndexError:  # PyAV's final flush, when a stream appeared after the header
                return
        raise BirelnetError(f"{self.media.name}: damaged after {self.position:.1f} s")

    def _read_past_stated_size(self) -> Iterator[av.Packet]:
        """Yield the audio that a recorder wrote after its last update of the header."""
        file = self.media.file
        if self.format_name not in SIZED_FORMATS or not file.seekable():
            return
        if self.first_packet is None or self.last_packet is None:
            return
        offset = (self.last_packet.pos or 0) + self.last_packet.size
        byte_count = file.seek(0, io.SEEK_END) - offset
        file.seek(offset)
        if byte_count <= MAX_PADDING_BYTES or METADATA_HEADER.match(file.read(16)):
            return
        logger.warning(
            "%s: %d bytes lie past the end at %.1f s that its header states; reading them as audio",
            self.media.name,
            byte_count,
            self.position,
        )
        file.seek(offset)
        while data := file.read(self.first_packet.size):  # a multiple of the codec's block size
            yield av.Packet(data)

    def _get_end(self, packet: av.Packet) -> float:
        if packet.pts is None or not packet.time_base:
            return 0.0
        time_base = packet.time_base
        end = (packet.pts + (packet.duration or 0)) * time_base.numerator / time_base.denominator
        return end - self.origin

    def _position_frame(self, frame: av.AudioFrame) -> Iterator[av.AudioFrame | float]:
        duration = frame.samples / frame.sample_rate
        time_base = self.stream.time_base
        if frame.pts is not None and time_base and self.format_name not in UNTIMED_FORMATS:
            start = frame.pts * time_base.numerator / time_base.denominator - self.origin
            offset = start - self.position
            is_corrupt_timestamp = 0 < self.stated_duration < offset - DURATION_TOLERANCE
            if offset < -MAX_OVERLAP or is_corrupt_timestamp:
                self.origin += offset
            elif offset < -max(TIMESTAMP_TOLERANCE, duration) and self.decoded_duration:
                return  # this time span has been filled already
            elif offset > TIMESTAMP_TOLERANCE or self.has_damage:
                yield from self._insert_silence(offset)
        self.has_damage = False
        self.position += duration
        self.decoded_duration += duration
        yield frame

    def _insert_silence(self, duration: float) -> Iterator[float]:
        if duration < 0.001:
            return
        if self.decoded_duration or self.has_damage:  # a late start loses nothing
            self.gaps.append((self.position, self.position + duration))
        self.position += duration
        yield duration

    def _get_header_duration(self) -> float:
        """Return the duration in the header, or 0 where FFmpeg only estimates it."""
        if self.format_name == "wav":  # FFmpeg clamps the duration to the file size
            offset = self.first_packet.pos if self.first_packet is not None else None
            bit_rate = self.stream.codec_context.bit_rate
            if not offset or not bit_rate or not self.media.file.seekable():
                return 0.0
            self.media.file.seek(offset - 4)
            data_size = int.from_bytes(self.media.file.read(4), "little")
            is_truncated = self.media.file.seek(0, io.SEEK_END) < offset + data_size
            if is_truncated and data_size < MIN_PLACEHOLDER_SIZE:
                return 8 * data_size / bit_rate
            return 0.0
        # Only a Xing header gives an MP3 file a start time: the encoder delay.
        if self.format_name in UNTIMED_FORMATS and not self.stream.start_time:
            return 0.0
        return self.stated_duration

    def _check_duration(self) -> None:
        """Compare the decoded duration with the header's.

        Complete files misstate their duration too, so a file is refused only if it also ends inside
        a packet, or if its header states a size in bytes.
        """
        header_duration = self._get_header_duration()
        if max(self.position, self.demuxed_end) >= header_duration - DURATION_TOLERANCE:
            return
        message = (
            f"{self.media.name}: the audio ends at {self.position:.1f} s, "
            f"but the header states {header_duration:.1f} s"
        )
        if self.has_damage or self.is_last_packet_partial or self.format_name in SIZED_FORMATS:
            raise BirelnetError(f"{message}; the file is truncated or damaged")
        logger.warning("%s; the file may be truncated", message)

    def _warn_about_gaps(self) -> None:
        if not self.gaps:
            return
        spans = [f"{start:.2f}-{end:.2f} s" for start, end in self.gaps[:MAX_LISTED_GAPS]]
        if len(self.gaps) > MAX_LISTED_GAPS:
            spans.append(f"and {len(self.gaps) - MAX_LISTED_GAPS} more")
        logger.warning(
            "%s: %.2f s of audio are missing or damaged, and read as silence (%s)",
            self.media.name,
            sum(end - start for start, end in self.gaps),
            ", ".join(spans),
        )
