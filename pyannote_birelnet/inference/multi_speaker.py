"""Diarization with a multi-speaker embedding model alone (Thienpondt and Demuynck 2026)."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np
import torch

from pyannote_birelnet.annotations.turns import Turn, compute_activity
from pyannote_birelnet.audio import SAMPLE_RATE
from pyannote_birelnet.audio.spooling import Waveform
from pyannote_birelnet.inference.aggregation import one_hot
from pyannote_birelnet.inference.batches import Progress, run_in_batches
from pyannote_birelnet.inference.binarization import MIN_TURN_DURATION
from pyannote_birelnet.inference.bounds import UNBOUNDED, SpeakerBounds
from pyannote_birelnet.inference.chunks import ChunkLayout
from pyannote_birelnet.inference.clustering.spectral import cluster_spectral, compute_unit_centroids
from pyannote_birelnet.inference.clustering.vectors import compute_posteriors, l2_normalize
from pyannote_birelnet.inference.embedding import encode_frames
from pyannote_birelnet.inference.hyperparameters import HyperparameterValues
from pyannote_birelnet.inference.memo import StageMemo
from pyannote_birelnet.inference.result import ClusteringResult
from pyannote_birelnet.inference.runs import RunLengthEncoding
from pyannote_birelnet.models.multi_speaker import MultiSpeakerModel
from pyannote_birelnet.nn.frozen import fuse_batch_norm

# All in seconds.
CHUNK_DURATION = 2.0
CHUNK_STEP = 1.0
MIN_PAUSE_DURATION = 0.4  # a shorter pause does not end a detected speech region
MIN_SPLIT_DURATION = 0.3  # of each speaker of a chunk, for the chunk to be split
BLOCK_DURATION = 30  # encoded at a time

EMBEDDINGS_PER_CHUNK = 3  # of the whole chunk, and of each of two speakers


def create_layout(model: MultiSpeakerModel, num_samples: int) -> ChunkLayout:
    hop = model.encoder.hop
    chunk_size = round(CHUNK_DURATION * SAMPLE_RATE / hop) * hop
    step_size = round(CHUNK_STEP * SAMPLE_RATE / hop) * hop
    return ChunkLayout(num_samples, chunk_size, step_size, hop / SAMPLE_RATE, hop / SAMPLE_RATE)


def iterate_chunk_spans(
    speech: RunLengthEncoding, chunk_frames: int, step_frames: int
) -> Iterator[tuple[int, int]]:
    """Cover each speech region with (start, end) frame spans, the last aligned with its end."""
    for region_start, region_end in zip(speech.start.tolist(), speech.end.tolist(), strict=True):
        for start in range(region_start, region_end - chunk_frames, step_frames):
            yield start, start + chunk_frames
        yield max(region_start, region_end - chunk_frames), region_end


@dataclass
class MultiSpeakerOutputs:
    """The `NetworkOutputs` of a multi-speaker embedding model."""

    layout: ChunkLayout
    spans: np.ndarray  # (num_chunks, 2) start and end frames, sorted
    embeddings: np.ndarray  # (num_chunks, EMBEDDINGS_PER_CHUNK, dimension)
    is_second_speaker: np.ndarray  # (num_chunks, chunk_frames): the second one is more active
    memo: StageMemo = field(default_factory=StageMemo, init=False, repr=False)

    def to_arrays(self) -> tuple[np.ndarray, ...]:
        return self.spans, self.embeddings, self.is_second_speaker

    def cluster_speakers(
        self, hyperparameters: HyperparameterValues, bounds: SpeakerBounds = UNBOUNDED
    ) -> ClusteringResult:
        embeddings = l2_normalize(self.embeddings)
        frame_rows = self._select_embeddings(embeddings, hyperparameters["split_distance"])
        is_speech = frame_rows >= 0
        used_rows, frame_rows[is_speech] = np.unique(frame_rows[is_speech], return_inverse=True)
        points = embeddings.reshape(-1, embeddings.shape[2])[used_rows]
        frame_labels = frame_rows.copy()
        centroids = points
        if len(points):
            neighbour_ratio = hyperparameters["neighbours"]
            labels = self.memo.get(
                "spectral",
                (used_rows.tobytes(), neighbour_ratio, bounds),
                lambda: cluster_spectral(points, neighbour_ratio, bounds),
            )
            frame_labels[is_speech] = labels[frame_rows[is_speech]]
            centroids = compute_unit_centroids(points, labels)

        def compute_confidence(speaker: int) -> np.ndarray:
            return compute_posteriors(points @ centroids.T)[frame_rows, speaker] * is_speech

        speaker_count = is_speech.astype(np.int8)
        scores = one_hot(frame_labels, len(centroids))
        return ClusteringResult(
            self.layout,
            speaker_count,
            scores,
            centroids,
            hyperparameters,
            compute_confidence,
            bounds.min_speakers,
        )

    def _select_embeddings(self, embeddings: np.ndarray, split_distance: float) -> np.ndarray:
        """Return each frame's row in the flattened unit `embeddings`, or -1 for non-speech."""
        starts, ends = self.spans.T
        second_frames = self.is_second_speaker.sum(1)
        minority_frames = np.minimum(second_frames, ends - starts - second_frames)
        distances = 1 - (embeddings[:, 1] * embeddings[:, 2]).sum(1)
        is_split = distances > split_distance
        is_split &= minority_frames * self.layout.frame_step >= MIN_SPLIT_DURATION
        # Overlapping chunks meet at the midpoint of their overlap.
        midpoints = (starts[1:] + ends[:-1]) // 2
        crop_starts = np.maximum(starts, np.append(0, midpoints))
        crop_ends = ends.copy()
        crop_ends[:-1] = np.minimum(ends[:-1], midpoints)
        frame_rows = np.full(self.layout.num_frames, -1)
        for chunk, (start, end) in enumerate(zip(crop_starts, crop_ends, strict=True)):
            is_second = self.is_second_speaker[chunk, start - starts[chunk] : end - starts[chunk]]
            frame_rows[start:end] = EMBEDDINGS_PER_CHUNK * chunk + (1 + is_second) * is_split[chunk]
        return frame_rows


@torch.inference_mode()
def run_multi_speaker_model(
    model: MultiSpeakerModel,
    waveform: Waveform,
    oracle_speech: list[Turn] | None,
    speech_margin: float,
    progress: Progress,
    dtype: torch.dtype,
) -> MultiSpeakerOutputs:
    """Detect speech, unless `oracle_speech` gives it, and embed chunks of it."""
    layout = create_layout(model, len(waveform))
    encoder = fuse_batch_norm(model.encoder, dtype)
    frame_rate = 1 / layout.frame_step
    chunk_frames = layout.chunk_size // layout.frame_hop
    step_frames = layout.step_size // layout.frame_hop
    frame_times = (np.arange(layout.num_frames) + 0.5) / frame_rate
    is_labelled = compute_activity(oracle_speech or [], frame_times).any(1)
    embeddings: dict[tuple[int, int], np.ndarray] = {}
    masks: dict[tuple[int, int], np.ndarray] = {}

    def find_speech(block: slice, frames: torch.Tensor) -> RunLengthEncoding:
        if oracle_speech is not None:
            return _encode_mask(np.asarray(is_labelled)[block])
        is_speech = frames[:, -1] > model.speech_logit + speech_margin
        speech = _encode_mask(is_speech.cpu().numpy())
        speech = speech.fill_gaps(round(MIN_PAUSE_DURATION * frame_rate))
        return speech.remove_short(round(MIN_TURN_DURATION * frame_rate))

    def run_block(block: slice) -> None:
        frames = encode_frames(model, encoder, waveform, block.start, block.stop, dtype)
        speech = find_speech(block, frames)
        starts_by_length = defaultdict(list)
        for start, end in iterate_chunk_spans(speech, chunk_frames, step_frames):
            starts_by_length[end - start].append(start)
        for length, starts in starts_by_length.items():
            batch = torch.stack([frames[start : start + length] for start in starts])
            speaker_embeddings, activity = model.forward_speakers(batch)
            outputs = torch.cat([model.forward_embedding(batch)[:, None], speaker_embeddings], 1)
            is_second = (activity[:, 1] > activity[:, 0]).cpu().numpy()
            is_second = np.pad(is_second, ((0, 0), (0, chunk_frames - length)))
            spans = [(block.start + start, block.start + start + length) for start in starts]
            embeddings.update(zip(spans, outputs.cpu().numpy(), strict=True))
            masks.update(zip(spans, is_second, strict=True))

    run_in_batches(layout.num_frames, round(BLOCK_DURATION * frame_rate), run_block, progress)
    spans = sorted(embeddings)
    stacked = np.array([embeddings[span] for span in spans], np.float32)
    return MultiSpeakerOutputs(
        layout,
        np.array(spans, int).reshape(-1, 2),
        stacked.reshape(-1, EMBEDDINGS_PER_CHUNK, model.dimension),
        np.array([masks[span] for span in spans], bool).reshape(-1, chunk_frames),
    )


def _encode_mask(is_speech: np.ndarray) -> RunLengthEncoding:
    frames = np.flatnonzero(is_speech)
    return RunLengthEncoding.from_frames(frames, np.zeros_like(frames))
