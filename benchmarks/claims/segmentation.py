"""Train segmentation recipes on one fixed set of chunks, whose features are computed once."""

import shutil

import numpy as np
import torch
from claims.data import compute_single_speaker_der, simulate_dataset

import pyannote_birelnet as birelnet
from pyannote_birelnet.data.recording import Chunk
from pyannote_birelnet.simulation.render import render_mixture
from pyannote_birelnet.training.data import TrainingData
from pyannote_birelnet.training.features import FeatureCache
from pyannote_birelnet.training.fit import fit
from pyannote_birelnet.training.recipe import load_recipe
from pyannote_birelnet.training.stages import build_segmentation_model

TRAINING_CHUNK_COUNTS = {"small": 2000, "small-eend-ci": 4000}
TEST_CHUNK_COUNT = 300
DETECTION_THRESHOLDS = np.arange(0.3, 0.71, 0.05)  # tried on the dev conversations
LOGGED_METRICS = {"DiarizationErrorRate": "chunk DER", "PMR": "PMR", "ASR": "ASR", "ESR": "ESR"}
SCORED_METRICS = ("der", "missed", "false_alarm", "confusion", "missed_overlap")


class Experiment:
    """The data of the recipes that inherit from `base`. A seed sets the weights and the order."""

    def __init__(self, base, corpus, output_directory, cache_directory):
        config = load_recipe(base).segmentation
        data = TrainingData([], [(corpus, None)], cache=cache_directory)
        options = config.conditions, config.simulated_speakers

        def simulate_chunks(split, count):
            simulator = data.make_simulator(corpus, split, *options)
            rng = np.random.default_rng(0)
            plans = (simulator.sample_chunk(rng, config.duration) for _ in range(count))
            return [Chunk(render_mixture(x), x.turns, (split, n)) for n, x in enumerate(plans)]

        self.output_directory = output_directory
        self.training_chunks = simulate_chunks("train", TRAINING_CHUNK_COUNTS[base])
        self.test_chunks = simulate_chunks("test", TEST_CHUNK_COUNT)
        self.dev = simulate_dataset(data, output_directory / "data", "dev", *options)
        self.test = simulate_dataset(data, output_directory / "data", "test", *options)
        self.feature_cache = FeatureCache(4)

    def sample_chunk(self, rng, duration):
        return self.training_chunks[rng.integers(len(self.training_chunks))]

    def score_model(self, recipe, model, tune=True):
        if recipe.system == "end-to-end":
            pipeline = birelnet.EndToEndPipeline(model, **recipe.pipeline)
        else:  # all have the bundled clustering, and a powerset model has no threshold to tune
            pipeline = birelnet.load(segmentation=model).copy(**recipe.pipeline)
        if "detection" not in pipeline.get_search_space():
            chosen = {"speech": 0.5, "overlap": 0.5}
        elif tune:
            dev = birelnet.Objective(pipeline, self.dev)
            chosen = min(
                ({"detection": x} for x in DETECTION_THRESHOLDS), key=lambda x: dev(x)["der"]
            )
        else:
            chosen = {}
        return birelnet.Objective(pipeline, self.test)(chosen)

    def run_recipe(self, name, seed):
        recipe = load_recipe(name)
        config = recipe.segmentation
        (stage,) = config.stages
        torch.manual_seed(seed)
        model = build_segmentation_model(config)
        metrics = {}
        if seed == 0:
            metrics["untrained DER"] = self.score_model(recipe, model, tune=False)["der"]
            metrics["one-speaker DER"] = compute_single_speaker_der(self.test)
        task = birelnet.PowersetTask(
            self,
            self.test_chunks,
            config.duration,
            config.max_speakers_per_chunk,
            config.get_powerset_max_classes(),
            stage.batch_size,
            stage.epoch_size,
            seed=seed,
            sigma=config.get_pit_sigma(),
        )
        task.feature_cache = self.feature_cache
        directory = self.output_directory / f"{name}-{seed}"
        shutil.rmtree(directory, ignore_errors=True)
        logged = fit(model, task, stage, recipe.machine, directory).callback_metrics
        metrics |= {
            title: 100 * float(logged[key])
            for key, title in LOGGED_METRICS.items()
            if key in logged
        }
        summary = self.score_model(recipe, model)
        return metrics | {key: summary[key] for key in SCORED_METRICS}
