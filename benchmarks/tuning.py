"""Measure `birelnet tune`.

der: the DER before and after, on recordings that `tune` never saw, by cross-validation.

speed: trials a second, against pyannote's Optimizer on the stock pipeline. Both have the same
models and recordings, and cached network outputs. Each searches its own hyperparameters. The stock
pipeline runs at our segmentation step, and at its default one.
"""

import argparse
import tempfile
import time
from pathlib import Path

import numpy as np
import torch
from cross_validation import add_fold_arguments, iterate_folds
from pyannote.audio.pipelines import SpeakerDiarization
from pyannote.core import Segment, Timeline
from pyannote.pipeline import Optimizer

import pyannote_birelnet as birelnet
from pyannote_birelnet.annotations.turns import to_annotation
from pyannote_birelnet.audio import SAMPLE_RATE
from pyannote_birelnet.data.dataset import open_datasets
from pyannote_birelnet.metrics.scoring import Score
from pyannote_birelnet.tuning.search import search

STOCK_STEP = 0.1


def measure_der(dataset, pipeline, arguments):
    options = {"cache": arguments.cache, "trials": arguments.trials}
    folds = [
        (fitted, birelnet.Objective(pipeline, scored, cache=arguments.cache))
        for _, fitted, scored in iterate_folds(dataset, arguments)
    ]
    before = Score.total(score for _, objective in folds for score in objective.score_recordings())
    for seed in range(arguments.seeds):
        scores = []
        for fitted, objective in folds:
            study = birelnet.tune(fitted, None, pipeline, seed=seed, **options)
            scores += objective.score_recordings(study.user_attrs["settings"])
        after = Score.total(scores)
        change = f"{before.der:.2f} to {after.der:.2f} ({after.der - before.der:+.2f})"
        print(f"{dataset.name}, seed {seed}: DER {change}", flush=True)


def create_stock_file(cached, pipeline):
    """Fill the stock pipeline's training cache from our networks, which are not timed."""
    waveform = cached.recording.read()
    outputs = pipeline.compute_network_outputs(waveform)
    segmentation = outputs.segmentation
    embeddings = np.where(outputs.embeddings.any(2, keepdims=True), outputs.embeddings, 1)
    return {
        "uri": cached.recording.name,
        "waveform": torch.from_numpy(waveform)[None],
        "sample_rate": SAMPLE_RATE,
        "annotation": to_annotation(cached.reference),
        "annotated": Timeline([Segment(region.start, region.end) for region in cached.regions]),
        "training_cache/segmentation": segmentation.layout.wrap_chunks(
            segmentation.active.astype(np.float32)
        ),
        "training_cache/embeddings": {"embeddings": embeddings},
    }


def measure_speed(dataset, pipeline, arguments):
    objective = birelnet.Objective(pipeline, dataset, cache=arguments.cache)
    objective()
    with tempfile.TemporaryDirectory() as directory:
        start_time = time.perf_counter()
        search(objective, arguments.trials, storage=Path(directory, "study.journal"))
        rate = arguments.trials / (time.perf_counter() - start_time)
    print(f"{dataset.name}: {rate:.1f} trials a second, with the journal and cross-validation")

    for step in (pipeline.segmentation_step, STOCK_STEP):
        # The Optimizer's metric needs an Annotation, which `legacy` gives.
        stock = SpeakerDiarization(legacy=True, **pipeline.get_parts(), segmentation_step=step)
        networks = pipeline.copy(segmentation_step=step, excerpt_seconds=None)
        files = [create_stock_file(cached, networks) for cached in objective.recordings]
        start_time = time.perf_counter()
        Optimizer(stock, seed=0).tune(files, arguments.stock_trials, show_progress=False)
        stock_rate = arguments.stock_trials / (time.perf_counter() - start_time)
        print(f"stock at step {step}: {stock_rate:.2f} a second; ratio {rate / stock_rate:.1f}")


def main():
    measurements = {"der": measure_der, "speed": measure_speed}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("measurement", choices=measurements)
    add_fold_arguments(parser)
    parser.add_argument("--trials", type=int, default=200)
    parser.add_argument("--stock-trials", type=int, default=10)
    parser.add_argument("--seeds", type=int, default=1, help="repetitions of the DER measurement")
    parser.add_argument("--cache", help="a directory that keeps the network outputs")
    arguments = parser.parse_args()

    pipeline = birelnet.load(arguments.pipeline)
    with tempfile.TemporaryDirectory() as directory:
        arguments.cache = arguments.cache or directory
        for dataset in open_datasets(arguments.datasets):
            measurements[arguments.measurement](dataset, pipeline, arguments)


if __name__ == "__main__":
    main()
