"""Hold a decoded recording of any length in bounded memory."""

import weakref
from collections.abc import Iterable, Iterator
from tempfile import SpooledTemporaryFile
from typing import Protocol

import numpy as np

from pyannote_birelnet.audio import SAMPLE_RATE

IN_MEMORY = 2**27  # bytes, or 35 minutes; a longer recording goes to a temporary file
BLOCK_SIZE = 600 * SAMPLE_RATE  # samples processed at a time


class Waveform(Protocol):
    """Mono audio at 16 kHz that can be sliced, such as an array."""

    def __len__(self) -> int: ...

    def __getitem__(self, span: slice, /) -> np.ndarray: ...


class SpooledWaveform:
    """float32 samples, written once and read in slices, in an anonymous temporary file."""

    def __init__(self, blocks: Iterable[np.ndarray]) -> None:
        self.file = SpooledTemporaryFile(IN_MEMORY)  # noqa: SIM115
        weakref.finalize(self, self.file.close)
        self.sample_count = 0
        for block in blocks:
            self.file.write(np.ascontiguousarray(block, np.float32).data)
            self.sample_count += len(block)

    def __len__(self) -> int:
        return self.sample_count

    def __getitem__(self, span: slice, /) -> np.ndarray:
        start, stop, _ = span.indices(self.sample_count)
        samples = np.empty(max(0, stop - start), np.float32)
        self.file.seek(start * samples.itemsize)
        self.file.readinto(samples.data)
        return samples


def iterate_blocks(waveform: Waveform) -> Iterator[np.ndarray]:
    return (waveform[start : start + BLOCK_SIZE] for start in range(0, len(waveform), BLOCK_SIZE))
