"""Compare a multi-speaker embedding model with the single-speaker one that it starts from."""

import numpy as np
import torch
from claims.data import compute_single_speaker_der, simulate_dataset
from pyannote.metrics.binary_classification import det_curve

import pyannote_birelnet as birelnet
from pyannote_birelnet.models.checkpoint import load_model
from pyannote_birelnet.simulation.render import render_batch
from pyannote_birelnet.training.budget import TimeBudget
from pyannote_birelnet.training.data import TrainingData
from pyannote_birelnet.training.recipe import load_recipe
from pyannote_birelnet.training.speakers import SpeakerTask
from pyannote_birelnet.training.stages import StageRunner, build_embedding_model
from pyannote_birelnet.tuning.search import search

CROP_COUNT = 560
CROP_DURATION = 4  # seconds
COLLAR = 0.25  # as in the paper, which also uses oracle speech


def compute_equal_error_rate(model, waveforms, labels):
    with torch.no_grad():
        embeddings = torch.cat([model(waveform[None, None]) for waveform in waveforms])
    points = torch.nn.functional.normalize(embeddings)
    pairs = np.triu_indices(len(labels), 1)
    return 100 * det_curve(labels[pairs[0]] == labels[pairs[1]], (points @ points.T)[pairs])[3]


def compare_embeddings(name, seed, corpus, output_directory, cache_directory):
    recipe = load_recipe(name, {"seed": seed})
    data = TrainingData([], [(corpus, None)], cache=cache_directory)
    run_directory = output_directory / f"{name}-{seed}"
    runner = StageRunner(recipe, data, run_directory, TimeBudget(None), 0, ("embedding",))
    multi_speaker_model = runner.train_embedding()
    single_speaker_model = load_model(runner.get_model_path("embedding", 1))
    dev, test = (
        simulate_dataset(data, output_directory / "data", split, recipe.segmentation.conditions)
        for split in ("dev", "test")
    )
    simulator = data.make_simulator(corpus, "test", recipe.embedding.conditions)
    crops = SpeakerTask(simulator, simulator, CROP_DURATION).collate_validation_batch(
        range(CROP_COUNT)
    )
    waveforms = render_batch(crops["plans"])
    metrics = {}
    for title, model in (("single", single_speaker_model), ("multi", multi_speaker_model)):
        pipeline = birelnet.MultiSpeakerPipeline(model, oracle_speech=True)
        pipeline.freeze({"min_duration_off": 0, "min_duration_on": 0, "padding": 0})
        if title == "single":
            pipeline.freeze({"split_distance": 2})
        _, selection = search(birelnet.Objective(pipeline, dev, collar=COLLAR), recipe.trials, seed)
        pipeline = pipeline.with_hyperparameters(selection.hyperparameters)
        metrics[f"{title} confusion"] = birelnet.Objective(pipeline, test, collar=COLLAR)()[
            "confusion"
        ]
        metrics[f"{title} EER"] = compute_equal_error_rate(model, waveforms, crops["y"].numpy())
    metrics["der"] = birelnet.evaluate(test, pipeline.copy(oracle_speech=False)).der
    if seed == 0:
        untrained = birelnet.MultiSpeakerPipeline(build_embedding_model(recipe.embedding))
        metrics["untrained DER"] = birelnet.evaluate(test, untrained).der
        metrics["one-speaker DER"] = compute_single_speaker_der(test)
    return metrics
