"""The batched renderer equals plain signal processing."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from lightning.pytorch.utilities import move_data_to_device
from scipy import signal

from pyannote_birelnet.simulation import acoustics, render
from pyannote_birelnet.simulation.channel import Nonlinearities
from pyannote_birelnet.simulation.conditions import Conditions
from pyannote_birelnet.simulation.simulator import Simulator

needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")


def plan_linear_mixture(corpus, seed, duration=3):
    """Plan a mixture without a noise floor, whose samples depend on the batch."""
    conditions = Conditions(room=0.7, telephone=0, microphones=0.5, real_turns=0)
    simulator = replace(Simulator.from_directory(corpus, None, conditions), speaker_count=2)
    plan = simulator.sample_chunk(np.random.default_rng(seed), duration)
    channel = plan.channel._replace(
        noise_gains=0 * plan.channel.noise_gains, nonlinearities=Nonlinearities()
    )
    return replace(plan, channel=channel, audible_range=(0, len(plan.background)))


def render_with_scipy(plan):
    sample_count = len(plan.background)
    mixture = plan.background.copy()
    for track, response, gains in plan.tracks:
        speed = track.speed_numerator / acoustics.SPEED_DENOMINATOR
        dry = acoustics.change_speed(track.assemble(0, round(sample_count * speed)), speed)
        mixture += acoustics.apply_equalizer(signal.fftconvolve(dry, response), gains)[
            :sample_count
        ]
    return plan.gain * acoustics.apply_equalizer(mixture, plan.channel.input_gains)


def compute_relative_error(actual, expected):
    return np.linalg.norm(actual - expected) / np.linalg.norm(expected)


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=needs_gpu)])
def test_a_batch_equals_scipy_for_each_plan(corpus, device):
    plans = [plan_linear_mixture(corpus, seed) for seed in range(6)]
    batch = move_data_to_device(render.collate_plans(plans), torch.device(device))
    for waveform, plan in zip(render.render_batch(batch).cpu().numpy(), plans, strict=True):
        # The equalizers interpolate differently between their 129 frequencies.
        assert compute_relative_error(waveform, render_with_scipy(plan)) < 0.1


def test_blocks_equal_one_pass(corpus, monkeypatch):
    plan = plan_linear_mixture(corpus, 0, duration=9)
    expected = render.render_mixture(plan)
    monkeypatch.setattr(render, "BLOCK_SIZE", 40000)
    assert compute_relative_error(render.render_mixture(plan), expected) < 0.01


def test_clipping_and_quantization_apply_only_to_their_own_mixture(corpus):
    plan = replace(plan_linear_mixture(corpus, 1), gain=1.0)
    effects = (
        Nonlinearities(),
        Nonlinearities(clipping_limit=0.5),
        Nonlinearities(quantization_step=0.25),
    )
    plans = [replace(plan, channel=plan.channel._replace(nonlinearities=x)) for x in effects]
    clean, clipped, quantized = render.render_batch(render.collate_plans(plans)).numpy()
    np.testing.assert_allclose(clipped, clean.clip(-0.5, 0.5), atol=1e-4)
    assert np.abs(quantized - clean).max() < 0.126 and np.abs(quantized % 0.25).max() == 0
