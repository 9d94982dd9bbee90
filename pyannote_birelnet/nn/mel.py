"""Mel spectrograms."""

import torch
from torch import Tensor, nn
from torchaudio.functional import melscale_fbanks


def compute_power_spectrum(waveforms: Tensor, window: Tensor, hop: int) -> Tensor:
    """Map (batch, samples) to (batch, samples // hop, bins), in float32."""
    spectrum = torch.stft(waveforms.float(), len(window), hop, window=window, return_complex=True)
    spectrum = spectrum.mT[:, :-1]
    return spectrum.real.square() + spectrum.imag.square()


class MelPower(nn.Module):
    """Map (batch, samples) at 16 kHz to (batch, mels, samples // hop), always in float32.

    Frame n is centred on sample n * hop. The filters are Slaney's, as Whisper's are.
    """

    window: Tensor
    filters: Tensor

    def __init__(self, mels: int, size: int, hop: int, max_frequency: float = 8000) -> None:
        super().__init__()
        self.hop = hop
        filters = melscale_fbanks(size // 2 + 1, 0, max_frequency, mels, 16000, "slaney", "slaney")
        self.register_buffer("window", torch.hann_window(size), persistent=False)
        self.register_buffer("filters", filters, persistent=False)

    def forward(self, waveforms: Tensor, pitch: Tensor | None = None) -> Tensor:
        """`pitch` (batch,) multiplies each example's pitch, and leaves its formants."""
        with torch.autocast(waveforms.device.type, enabled=False):
            power = compute_power_spectrum(waveforms, self.window, self.hop)
            return ((power if pitch is None else shift_pitch(power, pitch)) @ self.filters).mT


def shift_pitch(power: Tensor, factors: Tensor, terms: int = 32) -> Tensor:
    """Stretch the harmonics of spectra (batch, frames, bins) under their envelopes.

    An envelope is the first `terms` terms of the cepstrum: at 16 kHz, 32 keep pitches below 500 Hz
    out of it.
    """
    count = power.shape[-1]
    bins = torch.arange(count, device=power.device)
    cosines = torch.cos(torch.pi * (bins[:, None] + 0.5) * bins[:terms] / count)
    cosines = nn.functional.normalize(cosines, dim=0)
    log_power = (power + 1e-12).log()
    envelope = log_power @ cosines @ cosines.T
    source = (bins / factors[:, None, None]).clamp(max=count - 1.001)
    lower_bins = source.long().expand_as(power)
    harmonics = log_power - envelope
    stretched = harmonics.gather(2, lower_bins).lerp(
        harmonics[..., 1:].gather(2, lower_bins), source.frac()
    )
    return (envelope + stretched).exp()
