"""Diarization by clustering the embeddings of local speakers."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache, cached_property

import numpy as np
from pyannote.audio.core.plda import PLDA
from scipy import sparse

from pyannote_birelnet.inference.aggregation import MIN_SCORE, FrameAggregator
from pyannote_birelnet.inference.binarization import (
    MIN_TURN_DURATION,
    enforce_min_speakers,
    estimate_speaker_count,
)
from pyannote_birelnet.inference.bounds import UNBOUNDED, SpeakerBounds
from pyannote_birelnet.inference.clustering.assignment import LocalSpeakers
from pyannote_birelnet.inference.clustering.cluster_count import enforce_speaker_bounds
from pyannote_birelnet.inference.clustering.constraints import PairwiseConstraints
from pyannote_birelnet.inference.clustering.merging import merge_clusters
from pyannote_birelnet.inference.clustering.training_embeddings import TrainingEmbeddings
from pyannote_birelnet.inference.clustering.vbx import cluster_vbx
from pyannote_birelnet.inference.clustering.vectors import compute_posteriors
from pyannote_birelnet.inference.hyperparameters import GROUPS, HyperparameterValues
from pyannote_birelnet.inference.memo import StageMemo
from pyannote_birelnet.inference.result import ClusteringResult
from pyannote_birelnet.inference.segmentation import Segmentation


@dataclass
class VectorClusteringOutputs:
    """The `NetworkOutputs` of a segmentation model and an embedding model.

    Each stage of `cluster_speakers` is reused while its inputs stay the same.
    """

    segmentation: Segmentation  # determines the speaker count
    excerpts: Segmentation  # determine the speakers: the same chunks, or shorter ones
    embeddings: np.ndarray  # (num_excerpts, num_local_speakers, dimension)
    plda: PLDA
    min_training_duration: float  # seconds of non-overlapped speech in a training embedding
    memo: StageMemo = field(default_factory=StageMemo, init=False, repr=False)

    def to_arrays(self) -> tuple[np.ndarray, ...]:
        return self.segmentation.active, self.segmentation.probability, self.embeddings

    def cluster_speakers(
        self, hyperparameters: HyperparameterValues, bounds: SpeakerBounds = UNBOUNDED
    ) -> ClusteringResult:
        layout = self.segmentation.layout
        speaker_count = self.count_speakers(hyperparameters)
        centroids = self.find_centroids(hyperparameters, bounds)
        scores = self.aggregate_scores(centroids, hyperparameters["cannot_link"])
        min_length = layout.seconds_to_frames(MIN_TURN_DURATION)
        scores = enforce_min_speakers(scores, speaker_count, bounds.min_speakers, min_length)
        confidence = self.create_confidence_function(centroids, speaker_count)
        return ClusteringResult(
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
        return FrameAggregator.from_segmentation(self.segmentation)

    @cached_property
    def expected_speaker_count(self) -> np.ndarray:
        """(num_frames,) aggregated sum of the local speakers' probabilities."""
        probability = self.segmentation.probability
        sums = np.where(probability >= MIN_SCORE, probability, 0).sum(2, np.float32)
        return self.aggregator.average(sums)

    @cached_property
    def local_speakers(self) -> LocalSpeakers:
        return LocalSpeakers.from_embeddings(self.embeddings)

    @cached_property
    def contributions(self) -> sparse.csr_array:
        """(num_frames, num_active) contribution of each active local speaker to each frame."""
        aggregator = FrameAggregator.from_segmentation(self.excerpts)
        matrix = aggregator.build_matrix(self.excerpts.probability)
        return matrix[:, np.flatnonzero(self.local_speakers.is_active)]

    def count_speakers(self, hyperparameters: HyperparameterValues) -> np.ndarray:
        """Return the (num_frames,) number of active speakers."""
        if "detection" in hyperparameters:
            detection = hyperparameters["detection"]
            return self.memo.get("count", detection, lambda: self._count_detections(detection))
        thresholds = (hyperparameters["speech"], hyperparameters["overlap"])
        return self.memo.get(
            "count",
            thresholds,
            lambda: estimate_speaker_count(self.expected_speaker_count, *thresholds),
        )

    def _count_detections(self, threshold: float) -> np.ndarray:
        counts = (self.segmentation.probability > threshold).sum(2, np.float32)
        return estimate_speaker_count(self.aggregator.average(counts))

    def select_training_embeddings(self, min_count: int) -> TrainingEmbeddings:
        return self.memo.get(
            "training_embeddings",
            min_count,
            lambda: TrainingEmbeddings.select(
                self.embeddings, self.excerpts, self.plda, self.min_training_duration, min_count
            ),
        )

    def run_vbx(
        self, training: TrainingEmbeddings, min_count: int, hyperparameters: HyperparameterValues
    ) -> np.ndarray:
        """Return the VBx responsibilities of the training embeddings for `min_count`."""
        threshold = hyperparameters["threshold"]
        fa = hyperparameters["Fa"]
        fb = hyperparameters["Fb"]
        labels = self.memo.get(
            "linkage", (min_count, threshold), lambda: training.cut_dendrogram(threshold)
        )
        key = (min_count, labels.tobytes(), fa, fb)
        return self.memo.get("vbx", key, lambda: cluster_vbx(training, labels, fa, fb))

    def find_centroids(
        self, hyperparameters: HyperparameterValues, bounds: SpeakerBounds
    ) -> np.ndarray:
        """Return (num_speakers, dimension) centroids: linkage, VBx, merging, then the bounds."""
        if not self.local_speakers.is_active.any():
            return np.zeros((0, self.embeddings.shape[2]))
        min_count = max(1, bounds.min_speakers)
        training = self.select_training_embeddings(min_count)

        def compute_centroids() -> np.ndarray:
            responsibilities = self.run_vbx(training, min_count, hyperparameters)
            responsibilities = self._merge(training, responsibilities, min_count, hyperparameters)
            responsibilities = enforce_speaker_bounds(training, responsibilities, bounds)
            return training.compute_centroids(responsibilities)

        names = (name for name in GROUPS["clustering"] if name != "cannot_link")
        key = (bounds, *map(hyperparameters.get, names))
        return self.memo.get("centroids", key, compute_centroids)

    def _merge(
        self,
        training: TrainingEmbeddings,
        responsibilities: np.ndarray,
        min_count: int,
        hyperparameters: HyperparameterValues,
    ) -> np.ndarray:
        if not hyperparameters["merge_distance"] and not hyperparameters["merge_seconds"]:
            return responsibilities
        constraints = self.memo.get(
            "constraints",
            min_count,
            lambda: PairwiseConstraints.from_embeddings(training, self.segmentation, self.excerpts),
        )
        return merge_clusters(training, responsibilities, constraints, hyperparameters, min_count)

    def aggregate_scores(self, centroids: np.ndarray, cannot_link: float) -> sparse.csr_array:
        """Assign the local speakers, and return (num_frames, num_speakers) aggregated scores."""
        return self.memo.get(
            "assignment",
            (centroids.tobytes(), cannot_link),
            lambda: self.contributions @ self.local_speakers.assign_soft(centroids, cannot_link),
        )

    def create_confidence_function(
        self, centroids: np.ndarray, speaker_count: np.ndarray, total_weight: np.ndarray | int = 1
    ) -> Callable[[int], np.ndarray]:
        """Return a lazy function from a cluster to its (num_frames,) confidence.

        That is the cluster's aggregated posterior, times the confidence of `speaker_count`.
        `total_weight` normalizes `contributions`, if those are sums.
        """

        @cache
        def compute_factors() -> tuple[np.ndarray, np.ndarray]:
            posteriors = compute_posteriors(self.local_speakers.compute_similarity(centroids))
            count_error = np.abs(self.expected_speaker_count - speaker_count)
            return posteriors, (1 - count_error).clip(min=0)

        def compute_frame_confidence(cluster: int) -> np.ndarray:
            posteriors, count_confidence = compute_factors()
            aggregated = self.contributions @ posteriors[:, cluster] / total_weight
            return aggregated.clip(max=1) * count_confidence

        return compute_frame_confidence
