"""Token times from Whisper's cross-attention, by dynamic time warping."""

import numpy as np
from scipy.ndimage import median_filter

MEDIAN_FILTER_WIDTH = 7  # frames, as in openai/whisper's timing.py


def compute_alignment_costs(attention: np.ndarray) -> np.ndarray:
    """Reduce (num_heads, num_tokens, num_frames) attention to (num_tokens, num_frames) costs."""
    standardized = attention - attention.mean(1, keepdims=True)
    standardized /= attention.std(1, keepdims=True) + 1e-10
    # One long signal, because scipy's median filter is much faster in one dimension.
    margin = MEDIAN_FILTER_WIDTH // 2
    padded = np.pad(standardized, [(0, 0), (0, 0), (margin, margin)], mode="reflect")
    filtered = median_filter(padded.ravel(), MEDIAN_FILTER_WIDTH).reshape(padded.shape)
    return -filtered[..., margin:-margin].mean(0)


def find_token_starts(costs: np.ndarray) -> np.ndarray:
    """Return each token's first frame on the cheapest monotonic path through `costs`.

    The path leads from the first to the last cell of (num_tokens, num_frames) `costs`, and each
    step advances the token, the frame or both.
    """
    num_tokens, num_frames = costs.shape
    frames = np.arange(num_frames)
    entry_frames = np.zeros(costs.shape, int)  # where the best path to a cell enters its row
    is_diagonal = np.zeros(costs.shape, bool)  # whether a path enters at this cell diagonally
    totals = np.cumsum(costs[0], dtype=np.float64)
    for token in range(1, num_tokens):
        diagonal_totals = np.append(np.inf, totals[:-1])
        is_diagonal[token] = diagonal_totals <= totals
        cumulative_costs = np.cumsum(costs[token], dtype=np.float64)
        entry_costs = np.minimum(diagonal_totals, totals) + costs[token] - cumulative_costs
        best_entry_costs = np.minimum.accumulate(entry_costs)
        entry_frames[token] = np.maximum.accumulate(frames * (entry_costs == best_entry_costs))
        totals = best_entry_costs + cumulative_costs
    starts = np.zeros(num_tokens, int)
    frame = num_frames - 1
    for token in range(num_tokens - 1, 0, -1):
        starts[token] = entry_frames[token, frame]
        frame = starts[token] - is_diagonal[token, starts[token]]
    return starts
