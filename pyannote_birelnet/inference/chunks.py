"""The positions of chunks and frames in a recording."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from pyannote.audio import Model
from pyannote.core import SlidingWindow, SlidingWindowFeature

from pyannote_birelnet.audio import SAMPLE_RATE


@dataclass(frozen=True)
class ChunkLayout:
    """A sliding window over a recording. The last chunk is zero-padded."""

    num_samples: int  # in the recording
    chunk_size: int  # samples
    step_size: int  # samples between the starts of consecutive chunks
    frame_step: float  # seconds
    frame_duration: float  # seconds

    @classmethod
    def from_model(cls, model: Model, num_samples: int, step_ratio: float) -> "ChunkLayout":
        """Lay out chunks of the model's duration, with a step of `step_ratio` times that."""
        chunk_size = round(model.specifications.duration * SAMPLE_RATE)
        step_size = round(step_ratio * chunk_size)
        field = model.receptive_field
        return cls(num_samples, chunk_size, step_size, field.step, field.duration)

    @property
    def num_chunks(self) -> int:
        return 1 + max(0, math.ceil((self.num_samples - self.chunk_size) / self.step_size))

    @property
    def num_frames(self) -> int:
        """The number of frames that start within the recording."""
        return self.seconds_to_frames(self.num_samples / SAMPLE_RATE)

    @property
    def frame_hop(self) -> int:
        """`frame_step` in samples."""
        return round(self.frame_step * SAMPLE_RATE)

    @property
    def disjoint_lag(self) -> int:
        """The smallest difference of chunk indices at which two chunks share no audio."""
        return math.ceil(self.chunk_size / self.step_size)

    @cached_property
    def start_frames(self) -> np.ndarray:
        """(num_chunks,) index of each chunk's first frame in the recording."""
        start_times = np.arange(self.num_chunks) * self.step_size / SAMPLE_RATE
        return np.rint(start_times / self.frame_step).astype(int)

    def seconds_to_frames(self, seconds: float) -> int:
        """Convert a duration to a number of frames, rounding up."""
        return math.ceil(seconds / self.frame_step)

    def frames_to_times(self, frames: np.ndarray) -> np.ndarray:
        """Convert frame indices to start times, clipped to the recording's last millisecond."""
        offset = (self.frame_duration - self.frame_step) / 2
        times = np.round(frames * self.frame_step + offset, 9)
        return np.minimum(times, self.num_samples * 1000 // SAMPLE_RATE / 1000)

    def wrap_chunks(self, data: np.ndarray) -> SlidingWindowFeature:
        """Wrap (num_chunks, ...) data as pyannote's hooks expect."""
        chunks = SlidingWindow(self.chunk_size / SAMPLE_RATE, self.step_size / SAMPLE_RATE)
        return SlidingWindowFeature(data, chunks)

    def wrap_frames(self, data: np.ndarray) -> SlidingWindowFeature:
        """Wrap (num_frames, ...) data as pyannote's hooks expect."""
        return SlidingWindowFeature(data, SlidingWindow(self.frame_duration, self.frame_step))
