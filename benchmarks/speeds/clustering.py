"""Clustering and reconstruction alone, from synthetic outputs of community-1's networks."""

import resource

import numpy as np
import torch
from pyannote.audio.pipelines import SpeakerDiarization
from scipy.ndimage import uniform_filter1d
from speeds import models
from speeds.clock import time_call

import pyannote_birelnet as birelnet
from pyannote_birelnet.annotations.turns import Turn, from_annotation
from pyannote_birelnet.audio import SAMPLE_RATE
from pyannote_birelnet.metrics.scoring import Comparison
from pyannote_birelnet.simulation.patterns import sample_pattern

DURATION = 4 * 3600
NUM_SPEAKERS = 20


def benchmark_four_hours():
    rng = np.random.default_rng(1)
    model = models.build_pyannet()
    stock = SpeakerDiarization(
        segmentation=model, embedding=models.build_resnet(), plda=models.build_plda(0.7)
    )
    accelerated = birelnet.accelerate(stock.instantiate(stock.default_parameters()))
    reference = sample_pattern(rng, DURATION, NUM_SPEAKERS)
    layout = accelerated.create_layout(DURATION * SAMPLE_RATE)
    speakers, active = models.compute_oracle_segmentation(reference, layout, model)
    # Overlapping chunks have correlated noise, which is larger for less speech.
    noise = rng.standard_normal((layout.num_chunks, NUM_SPEAKERS, 256), np.float32)
    noise = uniform_filter1d(noise, 10, axis=0)
    durations = active.sum(1)[..., None] * layout.frame_step
    noise = noise[np.arange(layout.num_chunks)[:, None], speakers] * 3 / np.sqrt(durations + 0.02)
    means = rng.normal(size=(NUM_SPEAKERS, 256))
    embeddings = ((means[speakers] + noise) * (durations > 0)).astype(np.float32)

    def run_accelerated():
        outputs = accelerated.restore_network_outputs(
            layout.num_samples, active, active, embeddings
        )
        return accelerated.diarize_outputs(outputs, "conversation")

    stock.training = True  # so that it takes the networks' outputs from its cache
    file = {"uri": "conversation", "waveform": torch.zeros(1, 1), "sample_rate": SAMPLE_RATE}
    file["training_cache/segmentation"] = layout.wrap_chunks(active.astype("f4"))
    file["training_cache/embeddings"] = {"embeddings": np.where(durations > 0, embeddings, 1)}
    times = []
    for name, run in (("accelerated", run_accelerated), ("stock", lambda: stock.apply(file))):
        seconds, output = time_call(run)
        turns = from_annotation(output.speaker_diarization)
        score = Comparison(reference, turns, [Turn(0, DURATION, "")]).score()
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
        summary = f"DER {score.der:.2f}, {score.found_speakers} speakers"
        print(f"  {name}: {seconds:.1f} s, {summary}; the process's peak so far {peak:.1f} GB")
        times.append(seconds)
    print(f"  ratio {times[1] / times[0]:.0f}")
