"""Measure the equal error rate of 1.6 s excerpts within real recordings, as clustering meets it."""

import argparse
from pathlib import Path

import numpy as np
from pyannote.metrics.binary_classification import det_curve

import pyannote_birelnet as birelnet
from pyannote_birelnet.data.dataset import open_datasets
from pyannote_birelnet.data.recording import Chunk
from pyannote_birelnet.inference.clustering.vectors import l2_normalize
from pyannote_birelnet.training.plda import embed_labelled

EXCERPT_DURATION = 1.6  # seconds

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("datasets", nargs="+", type=Path)
parser.add_argument("--pipeline")
arguments = parser.parse_args()

model = birelnet.load(arguments.pipeline).embedding_model
for dataset in open_datasets(arguments.datasets):
    is_target = []
    scores = []
    for recording in dataset.recordings:
        chunk = Chunk(recording.read(), recording.turns)
        embeddings, labels = embed_labelled(model, [chunk], EXCERPT_DURATION)
        points = l2_normalize(embeddings)
        first, second = np.triu_indices(len(labels), 1)
        is_target.append(labels[first] == labels[second])
        scores.append((points @ points.T)[first, second])
    rate = det_curve(np.concatenate(is_target), np.concatenate(scores))[3]
    print(f"{dataset.name}: EER {rate:.1%}")
