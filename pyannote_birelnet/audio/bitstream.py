"""Estimate the duration of damage in MP3, ADTS and AC-3 streams, which store no timestamps."""

import re
from typing import IO

import av

ID3_HEADER = re.compile(rb"ID3[\x02-\x04]\x00")
MAX_SEARCH_BYTES = 2**24


class BitstreamTracker:
    """Follows the byte offsets of decoded packets, and converts skipped bytes to seconds."""

    def __init__(self, file: IO[bytes]) -> None:
        self.file = file
        self.next_offset: int | None = None  # the end of the latest decoded packet
        self.decoded_byte_count = 0
        self.frame_sizes: dict[bytes, int] = {}

    def is_partial(self, packet: av.Packet) -> bool:
        """Tell whether `packet` is shorter than an earlier MP3 frame with the same header."""
        return packet.size < self.frame_sizes.setdefault(bytes(packet)[:3], packet.size)

    def estimate_lost_duration(self, packet: av.Packet, decoded_duration: float) -> float:
        """Return the seconds lost before the decodable `packet`, at the mean bit rate so far."""
        data = bytes(packet).lstrip(b"\0")  # the MP3 decoder skips leading zeros
        offset = (packet.pos or 0) + packet.size - len(data)
        lost_duration = 0.0
        if self.next_offset is not None and self.decoded_byte_count:
            is_tag = False
            if self.file.seekable():
                skipped = self._read_until(data, self.next_offset)
                offset = self.next_offset + len(skipped)
                is_tag = bool(ID3_HEADER.search(skipped))  # between concatenated files
            if not is_tag:
                lost_byte_count = offset - self.next_offset
                lost_duration = lost_byte_count * decoded_duration / self.decoded_byte_count
        self.next_offset = offset + len(data)
        self.decoded_byte_count += len(data)
        return lost_duration

    def _read_until(self, data: bytes, start: int) -> bytes:
        """Return the bytes from `start` to the next occurrence of `data`.

        `Packet.pos` does not count the bytes that the ADTS demuxer skips as it resynchronizes.
        """
        demuxer_offset = self.file.tell()
        size = len(data)
        while True:
            self.file.seek(start)
            content = self.file.read(size)
            index = content.find(data)
            if index >= 0 or len(content) < size or size > MAX_SEARCH_BYTES:
                break
            size *= 8
        self.file.seek(demuxer_offset)
        return content[: max(index, 0)]
