"""Fit or adapt the PLDA model that VBx needs, in pyannote's format."""

import time
from collections.abc import Iterable
from io import BytesIO

import numpy as np
from pyannote.audio import Model
from pyannote.audio.utils.vbx import l2_norm, vbx_setup
from scipy.linalg import eigh

from pyannote_birelnet.annotations.turns import compute_activity
from pyannote_birelnet.audio import SAMPLE_RATE
from pyannote_birelnet.data.recording import Chunk
from pyannote_birelnet.errors import BirelnetError
from pyannote_birelnet.inference.chunks import ChunkLayout
from pyannote_birelnet.inference.embedding import extract_embeddings
from pyannote_birelnet.inference.plda import StoredPLDA
from pyannote_birelnet.inference.segmentation import Segmentation

MAX_DIMENSION = 128  # that pyannote reads
DEFAULT_CHUNK_DURATION = 10.0  # seconds
FRAME_STEP = 0.04  # seconds
MIN_ACTIVE_RATIO = 0.2  # of a chunk, without overlap
MIN_ADAPTATION_SPEAKERS = 20
PRIOR_SPEAKER_COUNT = 100  # the weight of the initial PLDA in adaptation


def embed_labelled(
    model: Model,
    conversations: Iterable[Chunk],
    chunk_duration: float | None,
    timeout: float | None = None,
) -> tuple[np.ndarray, np.ndarray]:
    """Embed each speaker in each chunk, as the pipeline would with an oracle segmentation.

    Returns the embeddings and their labels. A speaker has a new label in each conversation, since
    clustering only meets the variation within one. Stops early after `timeout` seconds.
    """
    embeddings = [np.empty((0, model.dimension))]
    labels = [np.empty(0, int)]
    deadline = time.monotonic() + (np.inf if timeout is None else timeout)
    label_count = 0
    frame_count = round((chunk_duration or DEFAULT_CHUNK_DURATION) / FRAME_STEP)
    chunk_size = round(frame_count * FRAME_STEP * SAMPLE_RATE)
    for waveform, turns, _ in (chunk for chunk in conversations if chunk.turns):
        layout = ChunkLayout(len(waveform), chunk_size, chunk_size, FRAME_STEP, FRAME_STEP)
        times = (np.arange(layout.num_chunks * frame_count) + 0.5) * FRAME_STEP
        active = np.stack(np.split(compute_activity(turns, times).astype(bool), layout.num_chunks))
        segmentation = Segmentation(layout, active, active)
        extracted = extract_embeddings(model, waveform, segmentation, None, lambda *_: None)
        is_usable = (segmentation.alone.mean(1) >= MIN_ACTIVE_RATIO) & extracted.any(2)
        embeddings.append(extracted[is_usable])
        labels.append(label_count + np.nonzero(is_usable)[1])
        label_count += active.shape[2]
        if time.monotonic() > deadline and label_count > MIN_ADAPTATION_SPEAKERS:
            break
    return np.concatenate(embeddings), np.concatenate(labels)


def estimate_covariances(x: np.ndarray, labels: np.ndarray, sphericity: float) -> list[np.ndarray]:
    """Return the within-class and between-class covariances, each shrunk towards a sphere."""
    _, labels, class_sizes = np.unique(labels, return_inverse=True, return_counts=True)
    class_count = len(class_sizes)
    if class_count < 2 or len(x) == class_count:
        raise BirelnetError("a PLDA needs at least 2 speakers, and one with several embeddings")
    dimension = x.shape[1]
    means = np.zeros((class_count, dimension))
    np.add.at(means, labels, x / class_sizes[labels, None])
    covariances = []
    for deviations, degrees_of_freedom in (
        (x - means[labels], len(x) - class_count),
        (means - x.mean(0), class_count - 1),
    ):
        covariance = deviations.T @ deviations / degrees_of_freedom
        sphere = np.trace(covariance) / dimension * np.eye(dimension)
        shrinkage = max(sphericity, dimension / (degrees_of_freedom + dimension))
        covariances.append((1 - shrinkage) * covariance + shrinkage * sphere)
    return covariances


def fit_plda(embeddings: np.ndarray, labels: np.ndarray, sphericity: float = 0.0) -> StoredPLDA:
    """Fit a two-covariance model to (num_embeddings, dimension) embeddings and their speakers.

    A `sphericity` of 1 treats all directions alike, which transfers best to other domains.
    """
    mean1 = embeddings.mean(0) if len(embeddings) else np.zeros(embeddings.shape[1])
    x = np.sqrt(len(mean1)) * l2_norm(embeddings - mean1)
    within, between = estimate_covariances(x, labels, sphericity)
    lda = eigh(between, within)[1][:, ::-1][:, :MAX_DIMENSION]
    mean2 = (x @ lda).mean(0)
    x = np.sqrt(lda.shape[1]) * l2_norm(x @ lda - mean2)
    transform = _serialize_arrays(mean1=mean1, mean2=mean2, lda=lda)
    model = _serialize_model(x.mean(0), *estimate_covariances(x, labels, sphericity))
    return StoredPLDA(transform, model)


def adapt_plda(plda: StoredPLDA, embeddings: np.ndarray, labels: np.ndarray) -> StoredPLDA | None:
    """Interpolate a PLDA's mean and covariances with a domain's. None with too few speakers."""
    speaker_count = int((np.bincount(labels) > 1).sum())
    if speaker_count < MIN_ADAPTATION_SPEAKERS:
        return None
    project, _, _ = vbx_setup(*map(BytesIO, plda.contents))
    x = project(embeddings)
    stored = np.load(BytesIO(plda.contents[1]))
    inverse = np.linalg.inv(stored["tr"])
    initial = stored["mu"], inverse @ inverse.T, inverse * stored["psi"] @ inverse.T
    estimated = x.mean(0), *estimate_covariances(x, labels, 0.0)
    weight = speaker_count / (speaker_count + PRIOR_SPEAKER_COUNT)
    pairs = zip(initial, estimated, strict=True)
    interpolated = [(1 - weight) * prior + weight * estimate for prior, estimate in pairs]
    return StoredPLDA(plda.contents[0], _serialize_model(*interpolated))


def _serialize_model(mean: np.ndarray, within: np.ndarray, between: np.ndarray) -> bytes:
    psi, basis = eigh(between, within)
    return _serialize_arrays(mu=mean, tr=basis.T[::-1], psi=psi[::-1])


def _serialize_arrays(**arrays: np.ndarray) -> bytes:
    buffer = BytesIO()
    np.savez(buffer, allow_pickle=False, **arrays)
    return buffer.getvalue()
