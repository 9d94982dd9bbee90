"""The output of a pipeline."""

import copy
import itertools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Self

import numpy as np
from pyannote.audio.pipelines.speaker_diarization import DiarizeOutput
from pyannote.core import Annotation

from pyannote_birelnet.annotations.turns import Turn, to_annotation
from pyannote_birelnet.audio import SAMPLE_RATE
from pyannote_birelnet.inference.result import ClusteringResult, ClusterTurn
from pyannote_birelnet.metrics.scoring import Comparison


@dataclass
class Diarization(DiarizeOutput):
    """pyannote's output, with the recording's duration and a confidence for each turn."""

    duration: float = 0.0  # seconds
    # In [0, 1], in the order of `turns()` and of `turns(exclusive=True)`.
    confidence: list[float] = field(default_factory=list)
    exclusive_confidence: list[float] = field(default_factory=list)

    def turns(self, exclusive: bool = False) -> list[Turn]:
        """List the annotation's tracks in chronological order, including any edits to it."""
        annotation = self.exclusive_speaker_diarization if exclusive else self.speaker_diarization
        tracks = annotation.itertracks(yield_label=True)
        return [Turn(segment.start, segment.end, label) for segment, _, label in tracks]

    def rename_speakers(self, names: Mapping[str, str]) -> Self:
        """Return a copy with labels replaced by `names`. The resulting labels must be distinct."""
        mapping = {label: names.get(label, label) for label in self.speaker_diarization.labels()}
        rows = {name: row for row, name in enumerate(mapping.values())}
        output = copy.copy(self)
        output.speaker_diarization = self.speaker_diarization.rename_labels(mapping)
        exclusive = self.exclusive_speaker_diarization.rename_labels(mapping)
        output.exclusive_speaker_diarization = exclusive
        order = [rows[name] for name in output.speaker_diarization.labels()]
        output.speaker_embeddings = self.speaker_embeddings[order]
        return output


def build_diarization(
    result: ClusteringResult, uri: str, reference: Sequence[Turn] | None
) -> Diarization:
    """Label the clusters, and build the annotations and confidences."""
    turns = result.get_cluster_turns()
    exclusive_turns = result.get_cluster_turns(exclusive=True)
    duration = result.layout.num_samples / SAMPLE_RATE
    labels = _label_clusters(result, result.order_clusters(turns), reference or (), duration)
    confidence = result.compute_confidence(turns + exclusive_turns).tolist()

    def annotate(cluster_turns: Sequence[ClusterTurn]) -> Annotation:
        labelled = (Turn(start, end, labels[cluster]) for start, end, cluster in cluster_turns)
        return to_annotation(labelled, uri)

    return Diarization(
        annotate(turns),
        annotate(exclusive_turns),
        result.centroids[sorted(labels, key=labels.__getitem__)].astype(np.float32),
        duration,
        confidence[: len(turns)],
        confidence[len(turns) :],
    )


def _label_clusters(
    result: ClusteringResult, clusters: Sequence[int], reference: Sequence[Turn], duration: float
) -> dict[int, str]:
    """Give each cluster its matching `reference` speaker's name, or else the next SPEAKER_nn."""
    matches = {}
    if reference and clusters:
        matches = Comparison(reference, result.get_turns(), [Turn(0, duration, "")]).mapping
    reference_names = {turn.speaker for turn in reference}
    numbered_names = (f"SPEAKER_{number:02d}" for number in itertools.count())
    unused_names = (name for name in numbered_names if name not in reference_names)
    return {cluster: matches.get(str(cluster)) or next(unused_names) for cluster in clusters}
