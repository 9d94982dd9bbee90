"""The interface between network outputs and turns."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar, NamedTuple, Protocol

import numpy as np
from scipy import sparse

from pyannote_birelnet.annotations.turns import Turn
from pyannote_birelnet.inference.binarization import MIN_TURN_DURATION, select_top_speakers
from pyannote_birelnet.inference.bounds import UNBOUNDED, SpeakerBounds
from pyannote_birelnet.inference.chunks import ChunkLayout
from pyannote_birelnet.inference.exclusive import remove_flicker, select_exclusive_runs
from pyannote_birelnet.inference.hyperparameters import HyperparameterValues
from pyannote_birelnet.inference.runs import RunLengthEncoding


class ClusterTurn(NamedTuple):
    start: float  # seconds
    end: float
    cluster: int  # a row of `ClusteringResult.centroids`


@dataclass(frozen=True)
class ClusteringResult:
    """Frame-level speaker scores, and the turns that follow from them."""

    min_duration: ClassVar[float] = MIN_TURN_DURATION  # of turns and pauses, in seconds

    layout: ChunkLayout
    speaker_count: np.ndarray  # (num_frames,)
    scores: sparse.csr_array  # (num_frames, num_speakers)
    centroids: np.ndarray  # (num_speakers, dimension)
    hyperparameters: HyperparameterValues
    compute_frame_confidence: Callable[[int], np.ndarray]  # a cluster's (num_frames,), in [0, 1]
    min_speakers: int = 0  # that `padding` and `min_duration_on` must leave

    def select_speakers(self) -> RunLengthEncoding:
        """Binarize the scores."""
        return select_top_speakers(self.scores, self.speaker_count)

    @property
    def min_gap(self) -> int:
        """The length of the shortest pause within a speaker's turns, in frames."""
        duration = max(self.hyperparameters["min_duration_off"], self.min_duration)
        return max(1, self.layout.seconds_to_frames(duration))

    @cached_property
    def runs(self) -> RunLengthEncoding:
        """The turns in frames: short pauses filled, padding applied, short turns removed."""
        padding = self.hyperparameters["padding"]
        frame_step = self.layout.frame_step
        min_length = self.layout.seconds_to_frames(self.min_duration)
        unpadded = self.select_speakers().fill_gaps(self.min_gap).remove_short(min_length)
        runs = unpadded
        if padding:
            padding_frames = round(padding, 3) / frame_step  # times stay whole milliseconds
            runs = runs.pad(padding_frames, self.layout.num_frames).fill_gaps(self.min_gap)
        min_duration_on = self.hyperparameters["min_duration_on"]
        runs = runs.remove_short(max(min_length, min_duration_on / frame_step))
        return runs.restore_speakers(unpadded, self.min_speakers)

    @cached_property
    def exclusive_runs(self) -> RunLengthEncoding:
        """Exactly one speaker wherever `runs` has any."""
        min_length = self.layout.seconds_to_frames(self.min_duration)
        return remove_flicker(select_exclusive_runs(self.runs, self.scores), self.runs, min_length)

    def get_activity(self) -> np.ndarray:
        """Return the (num_frames, num_speakers) binary diarization."""
        return self.runs.to_matrix(self.scores.shape).toarray()

    def get_cluster_turns(self, exclusive: bool = False) -> list[ClusterTurn]:
        """Return the turns in chronological order."""
        runs = self.exclusive_runs if exclusive else self.runs
        starts = self.layout.frames_to_times(runs.start).tolist()
        ends = self.layout.frames_to_times(runs.end).tolist()
        turns = map(ClusterTurn, starts, ends, runs.speaker.tolist())
        return sorted(turn for turn in turns if turn.end > turn.start)

    def get_turns(self, exclusive: bool = False) -> list[Turn]:
        """Return the turns for scoring, labelled with their cluster indices."""
        turns = self.get_cluster_turns(exclusive)
        return [Turn(start, end, str(cluster)) for start, end, cluster in turns]

    def order_clusters(self, turns: Sequence[ClusterTurn]) -> list[int]:
        """Return the clusters in the order of their output labels: by first appearance."""
        return list(dict.fromkeys(turn.cluster for turn in turns))

    def compute_confidence(self, turns: Sequence[ClusterTurn]) -> np.ndarray:
        """Return the mean frame confidence of each turn."""
        frame_times = self.layout.frames_to_times(np.arange(len(self.speaker_count)))
        spans = np.searchsorted(frame_times, np.reshape([turn[:2] for turn in turns], (-1, 2)))
        clusters = np.array([turn.cluster for turn in turns])
        means = np.zeros(len(turns))
        for cluster in np.unique(clusters):
            frame_confidence = self.compute_frame_confidence(cluster)
            cumulative = np.append(0, np.cumsum(frame_confidence, dtype=np.float64))
            is_member = clusters == cluster
            start, end = spans[is_member].T
            means[is_member] = (cumulative[end] - cumulative[start]) / (end - start).clip(min=1)
        return means.clip(0, 1)


class NetworkOutputs(Protocol):
    """Everything that the networks compute for a recording. No hyperparameter affects it."""

    def to_arrays(self) -> tuple[np.ndarray, ...]:
        """Return the arrays that a pipeline's `restore_network_outputs` takes."""

    def cluster_speakers(
        self, hyperparameters: HyperparameterValues, bounds: SpeakerBounds = UNBOUNDED
    ) -> ClusteringResult:
        """Find the speakers and their activity, given a value for every hyperparameter."""
