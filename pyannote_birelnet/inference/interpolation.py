"""Interpolate a chunk's segmentation from its two neighbours, where they agree.

At a step of a quarter of a chunk or less, the neighbours cover the chunk between them, and both
cover its central half.
"""

import numpy as np
from scipy.optimize import linear_sum_assignment

MAX_STEP_RATIO = 0.25
# Both were chosen on real calls, meetings and broadcasts; benchmarks/speed.py measures their DER.
MAX_DISAGREEMENT = 0.08  # mean over the common frames of the summed probability differences
MIN_COMMON_RATIO = 0.1  # of the common frames, for a speaker to be matched between the neighbours


def interpolate_chunk(
    previous: np.ndarray, following: np.ndarray, previous_lag: int, following_lag: int
) -> np.ndarray | None:
    """Return the middle chunk's probabilities, or None if the model must compute them.

    Args:
        previous, following: (chunk_frames, num_local_speakers) probabilities of the neighbours.
        previous_lag, following_lag: Frames between each neighbour's start and the middle chunk's.
    """
    # Crop both to the middle chunk. They have its frames from `following_lag` on in common.
    previous = previous[previous_lag:].astype(np.float32)
    following = following[:-following_lag].astype(np.float32)
    common_count = len(previous) - following_lag
    previous_common = previous[following_lag:]
    costs = np.abs(previous_common[:, :, None] - following[:common_count, None]).mean(0)
    rows, permutation = linear_sum_assignment(costs)
    if costs[rows, permutation].sum() > MAX_DISAGREEMENT:
        return None
    following = following[:, permutation]
    is_matched = previous_common.mean(0) >= MIN_COMMON_RATIO
    # Unmatched speakers on the two sides may or may not be one person.
    if all((side[:, ~is_matched] > 0.5).any() for side in (previous, following)):
        return None
    weights = np.linspace(0, 1, common_count, dtype=np.float32)[:, None]
    common = previous_common + weights * (following[:common_count] - previous_common)
    return np.concatenate([previous[:following_lag], common, following[common_count:]])
