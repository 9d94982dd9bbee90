"""Clustering and reconstruction by the rules of pyannote's SpeakerDiarization."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations
from typing import ClassVar

import numpy as np
from pyannote.audio.pipelines.clustering import AgglomerativeClustering
from scipy import sparse
from sklearn.cluster import KMeans

from pyannote_birelnet.audio import SAMPLE_RATE
from pyannote_birelnet.inference.aggregation import FrameAggregator, one_hot
from pyannote_birelnet.inference.bounds import UNBOUNDED, SpeakerBounds
from pyannote_birelnet.inference.clustering.assignment import HARD_CONSTRAINT
from pyannote_birelnet.inference.clustering.vbx import REFERENCE_STEP_RATIO
from pyannote_birelnet.inference.clustering.vectors import l2_normalize
from pyannote_birelnet.inference.exclusive import select_exclusive_runs
from pyannote_birelnet.inference.hyperparameters import HyperparameterValues
from pyannote_birelnet.inference.result import ClusteringResult, ClusterTurn
from pyannote_birelnet.inference.runs import RunLengthEncoding
from pyannote_birelnet.inference.vector_clustering import VectorClusteringOutputs

BLOCK_FRAMES = 2**16  # frames of scores that are dense at a time


@dataclass(frozen=True)
class StockClusteringResult(ClusteringResult):
    """Keeps short turns, and fills each frame's speaker count even with scores of zero."""

    min_duration: ClassVar[float] = 0.0

    @cached_property
    def ranking(self) -> np.ndarray:
        """(num_frames, max_count) best clusters, with ties broken as by pyannote's dense sort."""
        max_count = self.speaker_count.max()
        starts = range(0, len(self.speaker_count), BLOCK_FRAMES)
        blocks = (self.scores[start : start + BLOCK_FRAMES].toarray() for start in starts)
        return np.concatenate([np.argsort(-block)[:, :max_count].copy() for block in blocks])

    def _select_ranked(self, speaker_count: np.ndarray) -> RunLengthEncoding:
        frames, ranks = np.nonzero(np.arange(self.ranking.shape[1]) < speaker_count[:, None])
        return RunLengthEncoding.from_frames(frames, self.ranking[frames, ranks])

    def select_speakers(self) -> RunLengthEncoding:
        return self._select_ranked(self.speaker_count)

    @cached_property
    def exclusive_runs(self) -> RunLengthEncoding:
        if self.hyperparameters["padding"] or self.hyperparameters["min_duration_on"]:
            return select_exclusive_runs(self.runs, self.scores)  # pyannote has neither
        return self._select_ranked(self.speaker_count.clip(max=1)).fill_gaps(self.min_gap)

    def order_clusters(self, turns: Sequence[ClusterTurn]) -> list[int]:
        """Sort as `Annotation.labels` does."""
        return sorted({turn.cluster for turn in turns}, key=str)


@dataclass
class StockOutputs(VectorClusteringOutputs):
    """`plda` is None for agglomerative clustering."""

    tuned_step: float = 0.1  # the step ratio that the hyperparameters were tuned for
    method: str = "centroid"
    min_cluster_size: int = 12

    def cluster_speakers(
        self, hyperparameters: HyperparameterValues, bounds: SpeakerBounds = UNBOUNDED
    ) -> ClusteringResult:
        speaker_count = np.rint(self.expected_speaker_count).clip(max=bounds.max_speakers)
        speaker_count = speaker_count.astype(np.int8)
        centroids, is_constrained = self._cluster(hyperparameters, bounds)
        num_clusters = max(len(centroids), int(speaker_count.max()))
        scores = self.memo.get(
            "assignment",
            (centroids.tobytes(), is_constrained, num_clusters),
            lambda: self._reconstruct(centroids, is_constrained, num_clusters),
        )
        centroids = np.pad(centroids, ((0, num_clusters - len(centroids)), (0, 0)))
        confidence = self.create_confidence_function(centroids, speaker_count, self.chunk_count)
        # pyannote's turns start at the middle of a frame.
        layout = self.segmentation.layout
        layout = replace(layout, frame_duration=layout.frame_duration + layout.frame_step)
        return StockClusteringResult(
            layout,
            speaker_count,
            scores,
            centroids,
            hyperparameters,
            confidence,
            bounds.min_speakers,
        )

    @cached_property
    def aggregator(self) -> FrameAggregator:
        """Uniform weights, with the floating-point rounding of pyannote's `closest_frame`."""
        layout = self.segmentation.layout
        start_times = np.arange(layout.num_chunks) * (layout.step_size / SAMPLE_RATE)
        half_frame = layout.frame_duration / 2
        start_frames = np.rint((start_times + half_frame - half_frame) / layout.frame_step)
        aggregator = FrameAggregator.from_segmentation(self.segmentation, hamming=False)
        return replace(aggregator, start_frames=start_frames.astype(int))

    @cached_property
    def contributions(self) -> sparse.csr_array:
        matrix = self.aggregator.build_matrix(self.segmentation.active, normalize=False)
        return matrix[:, np.flatnonzero(self.local_speakers.is_active)]

    @cached_property
    def chunk_count(self) -> np.ndarray:
        """(num_frames,) number of chunks that contain each frame, at least 1."""
        return self.aggregator.total_weight.clip(min=1).astype(np.float32)

    @cached_property
    def expected_speaker_count(self) -> np.ndarray:
        return self.aggregator.average(self.segmentation.active.sum(2, np.float32))

    def _cluster(
        self, hyperparameters: HyperparameterValues, bounds: SpeakerBounds
    ) -> tuple[np.ndarray, bool]:
        """Return the centroids, and whether a chunk's local speakers need different clusters."""
        if not self.local_speakers.is_active.any():
            return np.zeros((0, self.embeddings.shape[2])), False
        training = self.select_training_embeddings(1)
        num_embeddings = len(training.embeddings)
        weight = training.step_ratio / self.tuned_step
        training = replace(
            training, durations=np.ones(num_embeddings), step_ratio=weight * REFERENCE_STEP_RATIO
        )
        training = self.memo.get("unweighted_embeddings", None, lambda: training)
        min_clusters = min(max(1, bounds.min_speakers), num_embeddings)
        max_clusters = int(min(bounds.max_speakers, num_embeddings))
        if num_embeddings == 1 or (max_clusters == 1 and self.plda is None):
            return training.compute_centroids(np.ones((num_embeddings, 1))), False
        if self.plda is None:
            parameters = {
                "threshold": hyperparameters["threshold"],
                "method": self.method,
                "min_cluster_size": max(1, round(self.min_cluster_size / weight)),
            }
            clustering = AgglomerativeClustering().instantiate(parameters)
            exact_count = min_clusters if min_clusters == max_clusters else None
            labels = self.memo.get(
                "linkage",
                (hyperparameters["threshold"], min_clusters, max_clusters),
                lambda: clustering.cluster(
                    training.embeddings.copy(), min_clusters, max_clusters, exact_count
                ),
            )
        else:
            responsibilities = self.run_vbx(training, 1, hyperparameters)
            num_clusters = int(np.clip(responsibilities.shape[1], min_clusters, max_clusters))
            if num_clusters == responsibilities.shape[1]:
                return training.compute_centroids(responsibilities), True
            kmeans = KMeans(num_clusters, n_init=3, random_state=42)
            labels = kmeans.fit_predict(l2_normalize(training.embeddings))
        return training.compute_centroids(labels[:, None] == np.unique(labels)), False

    def _reconstruct(
        self, centroids: np.ndarray, is_constrained: bool, num_clusters: int
    ) -> sparse.csr_array:
        """Count the chunks in which each cluster is active: (num_frames, num_clusters)."""
        if is_constrained:
            labels = self.local_speakers.assign_hard(centroids, HARD_CONSTRAINT)
            return self.contributions @ one_hot(labels[self.local_speakers.is_active], num_clusters)
        # Local speakers of one chunk that share a cluster count once.
        labels = self.local_speakers.assign_hard(centroids, 0)
        active = self.segmentation.active.copy()
        for first, second in combinations(range(labels.shape[1]), 2):
            is_same_cluster = labels[:, [first]] == labels[:, [second]]
            active[..., second] &= ~(active[..., first] & is_same_cluster)
        matrix = self.aggregator.build_matrix(active, normalize=False)
        return matrix @ one_hot(labels.ravel(), num_clusters)
