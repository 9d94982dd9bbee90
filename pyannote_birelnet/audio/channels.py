"""Channel selection and downmixing."""

import numpy as np

from pyannote_birelnet.errors import BirelnetError

# Averaging two equally loud channels with this correlation costs 3 dB more than averaging
# independent ones. Inverting an independent channel by mistake is harmless.
MAX_INVERTED_CORRELATION = -0.5
# The polarity reference is the first channel whose amplitude is at least this ratio of the largest.
MIN_REFERENCE_AMPLITUDE_RATIO = 0.25


def downmix(channels: np.ndarray, channel: int | None, name: object) -> np.ndarray:
    """Reduce (num_channels, num_samples) to (num_samples,).

    Args:
        channel: The zero-based channel to select. None averages all channels, after negating those
            with inverted polarity, which would cancel the others.
        name: The source's name in error messages.
    """
    if channel is not None and not 0 <= channel < len(channels):
        raise BirelnetError(
            f"{name}: there is no channel {channel}; it has {len(channels)}, counted from 0"
        )
    selected = channels if channel is None else channels[channel : channel + 1]
    if not np.isfinite(selected).all():
        raise BirelnetError(f"{name}: some samples are NaN or infinite")
    if len(selected) == 1:
        return selected[0]
    is_inverted = _find_inverted_channels(selected)
    if is_inverted.any():
        selected = np.where(is_inverted[:, None], -selected, selected)
    return selected.mean(0)


def _find_inverted_channels(channels: np.ndarray) -> np.ndarray:
    """Return a (num_channels,) mask of the channels that are anticorrelated with the reference."""
    means = channels.mean(1)
    covariance = channels @ channels.T / channels.shape[1] - np.outer(means, means)
    amplitudes = np.sqrt(covariance.diagonal().clip(min=0))
    reference = (amplitudes >= MIN_REFERENCE_AMPLITUDE_RATIO * amplitudes.max()).argmax()
    return covariance[reference] < MAX_INVERTED_CORRELATION * amplitudes[reference] * amplitudes
