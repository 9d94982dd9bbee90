"""Render planned mixtures with torch, a batch at a time, on the CPU or on a GPU."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache
from itertools import groupby
from typing import NamedTuple

import numpy as np
import torch
from scipy.fft import next_fast_len
from torch import Tensor
from torch.nn import functional as F

from pyannote_birelnet.annotations.turns import Turn
from pyannote_birelnet.audio import SAMPLE_RATE
from pyannote_birelnet.simulation.acoustics import (
    FREQUENCIES,
    MAX_RESPONSE_LENGTH,
    SPEED_DENOMINATOR,
    add_at,
    change_speed,
)
from pyannote_birelnet.simulation.channel import Channel
from pyannote_birelnet.simulation.plan import SpeakerTrack

BLOCK_SIZE = 30 * SAMPLE_RATE  # samples of a long mixture rendered at a time
RESAMPLING_CONTEXT = 16  # source samples on each side of a polyphase frame
COMPRESSION_FRAME_SIZE = 800  # samples


class PositionedTrack(NamedTuple):
    track: SpeakerTrack
    impulse_response: np.ndarray
    gains: np.ndarray  # one for each of FREQUENCIES


@dataclass(frozen=True)
class MixturePlan:
    """A conversation with every random choice made, except the samples of its noise floor."""

    tracks: list[PositionedTrack]
    background: np.ndarray  # (num_samples,): unlabelled sounds
    channel: Channel
    turns: list[Turn]
    gain: float
    audible_range: tuple[int, int]  # samples; digital silence lies outside
    noise_seed: int


class MixtureBatch(NamedTuple):
    """Plans as tensors. Tracks are sorted by speed."""

    dry_tracks: dict[int, Tensor]  # for each speed numerator, (num_tracks, source samples)
    impulse_responses: Tensor  # (num_tracks, MAX_RESPONSE_LENGTH)
    track_gains: Tensor  # (num_tracks, num_frequencies)
    mixture_indices: Tensor  # (num_tracks,)
    backgrounds: Tensor  # (batch, num_samples)
    channel_gains: Tensor  # (3, batch, num_frequencies): noise, input and output
    nonlinearities: Tensor  # (num_effects, batch, 1)
    gains: Tensor  # (batch, 1)
    audible_ranges: Tensor  # (2, batch, 1)
    noise_seed: int


def collate_plans(
    plans: Sequence[MixturePlan], first_sample: int = 0, sample_count: int | None = None
) -> MixtureBatch:
    """Copy the source audio of equally long plans into tensors.

    `first_sample`, a multiple of `SPEED_DENOMINATOR`, and `sample_count` select a block.
    """
    sample_count = sample_count or len(plans[0].background)
    frame_count = -(-sample_count // SPEED_DENOMINATOR)
    tracks = [(index, track) for index, plan in enumerate(plans) for track in plan.tracks]
    tracks.sort(key=lambda pair: pair[1].track.speed_numerator)
    dry_tracks = {}
    for numerator, group in groupby((x.track for _, x in tracks), lambda x: x.speed_numerator):
        start = first_sample // SPEED_DENOMINATOR * numerator - RESAMPLING_CONTEXT
        length = frame_count * numerator + 2 * RESAMPLING_CONTEXT
        dry_tracks[numerator] = _stack_half([x.assemble(start, length) for x in group], length)
    backgrounds = np.zeros((len(plans), sample_count), np.float32)
    for background, plan in zip(backgrounds, plans, strict=True):
        add_at(background, plan.background, -first_sample)
    track_gains = np.reshape([track.gains for _, track in tracks], (-1, len(FREQUENCIES)))
    channel_gains = np.stack([plan.channel[:3] for plan in plans], axis=1)
    return MixtureBatch(
        dry_tracks,
        _stack_half([track.impulse_response for _, track in tracks], MAX_RESPONSE_LENGTH),
        torch.from_numpy(track_gains).float(),
        torch.tensor([index for index, _ in tracks], dtype=torch.long),
        torch.from_numpy(backgrounds).half(),
        torch.from_numpy(channel_gains).float(),
        torch.tensor([plan.channel.nonlinearities for plan in plans]).float().T[..., None],
        torch.tensor([[plan.gain] for plan in plans]).float(),
        torch.tensor([plan.audible_range for plan in plans]).T[..., None] - first_sample,
        plans[0].noise_seed + abs(first_sample),
    )


def _stack_half(rows: Sequence[np.ndarray], length: int) -> Tensor:
    """Stack zero-padded rows in float16, which halves the transfer to the device."""
    stacked = torch.zeros(len(rows), length, dtype=torch.float16)
    for index, row in enumerate(rows):
        stacked[index, : len(row)] = torch.from_numpy(row)
    return stacked


@cache
def _get_polyphase_kernel(speed_numerator: int, device: torch.device) -> Tensor:
    """Return the matrix that maps one frame of source samples to `SPEED_DENOMINATOR` samples."""
    size = speed_numerator + 2 * RESAMPLING_CONTEXT
    impulses = np.eye(size, 3 * speed_numerator, speed_numerator - RESAMPLING_CONTEXT, np.float32)
    speed = speed_numerator / SPEED_DENOMINATOR
    responses = np.stack([change_speed(impulse, speed) for impulse in impulses])
    with torch.inference_mode(False):
        return torch.tensor(responses[:, SPEED_DENOMINATOR : 2 * SPEED_DENOMINATOR], device=device)


def resample_tracks(dry_tracks: Tensor, speed_numerator: int) -> Tensor:
    """Apply `change_speed` to (num_tracks, samples) with `RESAMPLING_CONTEXT` at each end."""
    kernel = _get_polyphase_kernel(speed_numerator, dry_tracks.device)
    return (dry_tracks.float().unfold(1, len(kernel), speed_numerator) @ kernel).flatten(1)


@torch.no_grad()
def render_batch(batch: MixtureBatch) -> Tensor:
    """Return (batch, num_samples) float32, on the device of `batch`."""
    device = batch.backgrounds.device
    mixture_count, sample_count = batch.backgrounds.shape
    fft_size = next_fast_len(sample_count + MAX_RESPONSE_LENGTH, real=True)

    def transform(waveforms: Tensor) -> Tensor:
        return torch.fft.rfft(waveforms.float(), fft_size)

    def expand(gains: Tensor) -> Tensor:
        return F.interpolate(gains[None], fft_size // 2 + 1, mode="linear", align_corners=True)[0]

    with torch.autocast(device.type, enabled=False):
        noise_gains, input_gains, output_gains = map(expand, batch.channel_gains)
        generator = torch.Generator(device).manual_seed(batch.noise_seed)
        noise = torch.randn(
            noise_gains.shape, generator=generator, dtype=torch.complex64, device=device
        )
        spectra = transform(batch.backgrounds) + noise * (noise_gains * fft_size**0.5)
        if batch.dry_tracks:
            groups = [resample_tracks(tracks, speed) for speed, tracks in batch.dry_tracks.items()]
            speech = transform(torch.cat(groups)) * transform(batch.impulse_responses)
            speech *= expand(batch.track_gains)
            mixtures = torch.arange(mixture_count, device=device)
            membership = (mixtures[:, None] == batch.mixture_indices).float()
            torch.view_as_real(spectra).flatten(1).addmm_(
                membership, torch.view_as_real(speech).flatten(1)
            )
        overdrive, mu_law, *distortions = batch.nonlinearities
        waveforms = torch.fft.irfft(spectra * input_gains, fft_size)
        waveforms = torch.where(
            overdrive > 0, overdrive * (waveforms / overdrive).tanh(), waveforms
        )
        waveforms = torch.where(
            mu_law > 0, mu_law * _quantize_mu_law(waveforms / mu_law), waveforms
        )
        waveforms = torch.fft.irfft(transform(waveforms) * output_gains, fft_size)
        waveforms = _distort(waveforms[:, :sample_count], *distortions)
        indices = torch.arange(sample_count, device=device)
        is_audible = (indices >= batch.audible_ranges[0]) & (indices < batch.audible_ranges[1])
        return waveforms * batch.gains * is_audible


def _quantize_mu_law(waveforms: Tensor) -> Tensor:
    scale = 127 / np.log(256)
    codes = (scale * (255 * waveforms.abs().clamp(max=1)).log1p()).round()
    return ((codes / scale).expm1() / 255).copysign(waveforms)


def _distort(
    waveforms: Tensor, limit: Tensor, step: Tensor, exponent: Tensor, floor: Tensor
) -> Tensor:
    waveforms = torch.where(limit > 0, waveforms.clamp(-limit, limit), waveforms)
    waveforms = torch.where(step > 0, (waveforms / step).round() * step, waveforms)
    power = F.avg_pool1d(waveforms.square(), COMPRESSION_FRAME_SIZE, ceil_mode=True)
    gains = (F.avg_pool1d(power, 5, 1, 2) + floor) ** -exponent
    return waveforms * F.interpolate(gains[None], waveforms.shape[1], mode="linear")[0]


def render_mixture(plan: MixturePlan) -> np.ndarray:
    """Render one plan of any length on the CPU, in overlapping blocks."""
    sample_count = len(plan.background)
    if sample_count <= BLOCK_SIZE:
        return render_batch(collate_plans([plan]))[0].numpy()
    waveform = np.empty(sample_count, np.float32)
    margin = MAX_RESPONSE_LENGTH
    for start in range(0, sample_count, BLOCK_SIZE):
        block = waveform[start : start + BLOCK_SIZE]
        times = (start - 2 * margin) / SAMPLE_RATE, (start + len(block) + margin) / SAMPLE_RATE
        batch = collate_plans(
            [_select_tracks(plan, *times)], start - margin, len(block) + 2 * margin
        )
        block[:] = render_batch(batch)[0, margin:-margin]
    return waveform


def _select_tracks(plan: MixturePlan, start: float, end: float) -> MixturePlan:
    """Drop the tracks that are silent from `start` to `end`."""
    tracks = [
        positioned
        for positioned in plan.tracks
        if any(turn.start < end and turn.end > start for turn in positioned.track.turns)
    ]
    return replace(plan, tracks=tracks)
