"""Fit what speaker identification stores for the bundled embedding model.

Run it from the repository root whenever that model changes:

    python -m tools.fit_identification CORPUS --previous BUNDLED_DIRECTORY_OF_THE_LAST_RELEASE

It writes the model's score calibration and, with --previous, the linear map that keeps voice files
of the previous model working. Maps of older models lead to that one, and are composed on reading.
"""

import argparse
from collections import defaultdict
from pathlib import Path

import numpy as np
import torch

import pyannote_birelnet as birelnet
from benchmarks.voice_trials import create_trials, find_threshold, simulate_recordings
from pyannote_birelnet.audio import SAMPLE_RATE
from pyannote_birelnet.audio.decoding import read_audio
from pyannote_birelnet.audio.loudness import normalize_loudness
from pyannote_birelnet.identification.scoring import SpeakerScorer, get_calibration_path
from pyannote_birelnet.identification.voices import describe_embedding_model
from pyannote_birelnet.inference.clustering.vectors import l2_normalize
from pyannote_birelnet.migrations.voices import MAP_DIRECTORY
from pyannote_birelnet.simulation.corpus import SpeechCorpus

MONOLOGUE_SECONDS = 8
EXCERPT_LENGTH = 2 * SAMPLE_RATE
MONOLOGUES_PER_SPEAKER = 3
MIN_SOURCE_SECONDS = 5
MAX_SOURCE_SECONDS = 20
SHRINKAGE = 1.0  # times the mean eigenvalue; 0.3 to 3 perform alike in benchmarks/voices.py
RIDGE = 0.01  # of the embedding map's least squares, for unit-length embeddings
# Half of the documented 1%, because strangers who share a real channel score higher than simulated.
WRONG_NAME_RATE = 0.005


def embed_monologues(corpus: Path, count: int, models: list) -> tuple[list[str], list[np.ndarray]]:
    """Return the speaker of each simulated monologue, and each model's (count, dimension)."""
    speech = SpeechCorpus(corpus / "speech", "train")
    waveforms = []
    for name in np.random.default_rng(0).permutation(speech.names).tolist():
        waveform = read_audio(speech.files[name][0])
        if len(waveform) >= MIN_SOURCE_SECONDS * SAMPLE_RATE:
            waveforms.append(waveform[: MAX_SOURCE_SECONDS * SAMPLE_RATE].copy())
        if len(waveforms) >= count // MONOLOGUES_PER_SPEAKER:
            break
    speakers = []
    embeddings = [[] for _ in models]
    options = {"count": count, "duration": MONOLOGUE_SECONDS, "speakers": (1, 1)}
    for path, turns in simulate_recordings(corpus, waveforms, **options):
        waveform = normalize_loudness(read_audio(path))
        spans = [
            slice(int(turn.start * SAMPLE_RATE), int(turn.end * SAMPLE_RATE)) for turn in turns
        ]
        samples = np.concatenate([waveform[:0], *(waveform[span] for span in spans)])
        if len(samples) < EXCERPT_LENGTH:
            continue
        excerpts = torch.from_numpy(samples).unfold(0, EXCERPT_LENGTH, EXCERPT_LENGTH)[:, None]
        speakers.append(turns[0].speaker)
        for model, rows in zip(models, embeddings, strict=True):
            with torch.inference_mode():
                rows.append(l2_normalize(model(excerpts).numpy()).mean(0))
    return speakers, [l2_normalize(np.array(rows)) for rows in embeddings]


def fit_projection(speakers: list[str], embeddings: np.ndarray) -> np.ndarray:
    """Return the (dimension, dimension) whitening of the shrunk within-speaker covariance."""
    groups = defaultdict(list)
    for speaker, embedding in zip(speakers, embeddings, strict=True):
        groups[speaker].append(embedding)
    residuals = np.concatenate([rows - np.mean(rows, 0) for rows in groups.values()])
    eigenvalues, eigenvectors = np.linalg.eigh(residuals.T @ residuals)
    return eigenvectors / np.sqrt(eigenvalues / eigenvalues.mean() + SHRINKAGE)


def fit_embedding_map(source: np.ndarray, target: np.ndarray) -> np.ndarray:
    """Return the ridge regression from (count, source_dimension) to (count, target_dimension)."""
    return np.linalg.solve(source.T @ source + RIDGE * np.eye(source.shape[1]), source.T @ target)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path, help="a directory with speech/ and noise/")
    parser.add_argument("--previous", help="the bundled directory of the last release")
    parser.add_argument("--monologues", type=int, default=1500)
    parser.add_argument("--conversations", type=int, default=40)
    arguments = parser.parse_args()

    pipelines = [birelnet.load(device="cpu", precision="float32")]
    if arguments.previous:
        pipelines.append(birelnet.load(arguments.previous, device="cpu"))
    digests = [describe_embedding_model(pipeline).digest for pipeline in pipelines]
    models = [pipeline.get_models()["embedding"].eval() for pipeline in pipelines]
    speakers, embeddings = embed_monologues(arguments.corpus, arguments.monologues, models)

    if digests[-1] != digests[0]:
        target, source = embeddings
        split_index = len(source) // 5
        matrix = fit_embedding_map(source[split_index:], target[split_index:])
        cosines = (l2_normalize(source[:split_index] @ matrix) * target[:split_index]).sum(1)
        path = MAP_DIRECTORY / f"{digests[-1]}.npz"
        matrix = fit_embedding_map(source, target).astype(np.float16)
        np.savez(path, matrix=matrix, target=digests[0])
        print(f"{path}: mean cosine {cosines.mean():.2f} on held-out monologues", flush=True)

    projection = fit_projection(speakers, embeddings[0]).astype(np.float16)
    trials = create_trials(arguments.corpus, "dev", arguments.conversations, pipelines[0])
    scorer = SpeakerScorer(projection.astype(np.float32))
    operating_point = find_threshold(trials, scorer, WRONG_NAME_RATE)
    path = get_calibration_path(digests[0])
    np.savez(path, projection=projection, operating_point=operating_point)
    print(f"{path}: operating point {operating_point:.3f}")


if __name__ == "__main__":
    main()
