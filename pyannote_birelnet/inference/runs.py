"""Run-length encoding of speaker activity."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

POSITION_DECIMALS = 6  # of fractional frame indices, so that equal times compare equal
TOLERANCE = 1e-7  # frames


class RunLengthEncoding(NamedTuple):
    """Runs of active frames, sorted by speaker and then by time. Each field is (num_runs,)."""

    start: np.ndarray  # frame indices, which are fractional after `pad`
    end: np.ndarray  # exclusive
    speaker: np.ndarray

    @classmethod
    def from_frames(cls, frames: np.ndarray, speakers: np.ndarray) -> "RunLengthEncoding":
        """Encode active (frame, speaker) pairs, which are sorted by frame."""
        small_type = np.min_scalar_type(speakers.max(initial=0))  # selects NumPy's radix sort
        order = np.argsort(speakers.astype(small_type), kind="stable")
        frames = frames[order]
        return cls(frames, frames + 1, speakers[order]).fill_gaps(1)

    def fill_gaps(self, min_gap: float) -> "RunLengthEncoding":
        """Join a speaker's runs across gaps of fewer than `min_gap` frames."""
        is_boundary = np.ones(len(self.start) + 1, bool)
        is_boundary[1:-1] = self.start[1:] - self.end[:-1] >= min_gap - TOLERANCE
        is_boundary[1:-1] |= self.speaker[1:] != self.speaker[:-1]
        is_first = is_boundary[:-1]
        is_last = is_boundary[1:]
        return RunLengthEncoding(self.start[is_first], self.end[is_last], self.speaker[is_first])

    def remove_short(self, min_length: float) -> "RunLengthEncoding":
        """Drop the runs of fewer than `min_length` frames."""
        return self.select(self.end - self.start >= min_length - TOLERANCE)

    def pad(self, padding: float, num_frames: int) -> "RunLengthEncoding":
        """Move both ends of each run outward by `padding` frames. Runs may then overlap."""
        start = np.round(self.start - padding, POSITION_DECIMALS).clip(0, num_frames)
        end = np.round(self.end + padding, POSITION_DECIMALS).clip(0, num_frames)
        return RunLengthEncoding(start, end, self.speaker).select(end > start)

    def restore_speakers(
        self, source: "RunLengthEncoding", min_speakers: int
    ) -> "RunLengthEncoding":
        """Add absent speakers' longest runs from `source`, until `min_speakers` are present."""
        present = np.unique(self.speaker)
        if len(present) >= min_speakers:
            return self
        absent = source.select(~np.isin(source.speaker, present))
        absent = absent.select(np.argsort(absent.start - absent.end, kind="stable"))
        longest = np.sort(np.unique(absent.speaker, return_index=True)[1])
        added = absent.select(longest[: min_speakers - len(present)])
        combined = RunLengthEncoding(*map(np.concatenate, zip(self, added, strict=True)))
        return combined.select(np.argsort(combined.speaker, kind="stable"))

    def select(self, index: np.ndarray) -> "RunLengthEncoding":
        return RunLengthEncoding(self.start[index], self.end[index], self.speaker[index])

    def to_matrix(self, shape: tuple[int, int]) -> sparse.csr_array:
        """Decode to a binary (num_frames, num_speakers) matrix, rounding to whole frames."""
        start, end = np.rint([self.start, self.end]).astype(int)
        lengths = end - start
        frames = np.arange(lengths.sum()) + np.repeat(end - np.cumsum(lengths), lengths)
        speakers = np.repeat(self.speaker, lengths)
        return sparse.csr_array((np.ones(len(frames), np.float32), (frames, speakers)), shape)
