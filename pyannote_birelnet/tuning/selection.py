"""Select hyperparameters from finished trials by cross-validation over recordings."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from scipy import stats

from pyannote_birelnet.metrics.scoring import Score
from pyannote_birelnet.tuning.blocks import Block, compute_lower_bound, count_folds, get_fold_mask
from pyannote_birelnet.tuning.objective import Objective
from pyannote_birelnet.tuning.significance import DERChange, compare_scores, get_error_seconds

SHRINKAGE_RATIOS = (0.5, 1.0)  # of the way from the starting values to the best trial
# The one-sided confidence, by Student's t, that a block's cross-validated gain must reach. A change
# of clustering affects few recordings by a lot, so it needs the one-standard-error rule. Chosen on
# random splits of 29 recordings from HarperValleyBank, Sarawak Malay, AMI and VoxConverse.
MIN_CONFIDENCE = {"segmentation": 0.6, "clustering": 0.84}
# Seconds of error that a block's best trial must save in total. On the same recordings, smaller
# gains came from a few turn boundaries, and did not carry over.
MIN_GAIN = 3.0
# A single recording cannot be cross-validated, so its gain in seconds must reach this instead.
MIN_SINGLE_RECORDING_GAIN = 5.0


@dataclass(frozen=True)
class Selection:
    hyperparameters: dict[str, float]  # all of the pipeline's
    in_sample: DERChange
    cross_validated: DERChange | None  # None for a single recording


def select_hyperparameters(
    objective: Objective, blocks: Sequence[Block], start_scores: Sequence[Score]
) -> Selection:
    """Move each block toward its best trial as far as cross-validation supports.

    The starting values are returned if the combination of the blocks is worse, either on the
    validation folds or on all recordings.
    """
    ratios = [_select_shrinkage(objective, block, start_scores) for block in blocks]

    def combine_blocks(fold: int | None) -> dict[str, float]:
        changes: dict[str, float] = {}
        for block, ratio in zip(blocks, ratios, strict=True):
            if ratio:
                changes |= block.shrink(block.rank_trials(fold)[0], ratio)
        return changes

    if any(ratios):
        changes = combine_blocks(None)
        in_sample = compare_scores(objective, start_scores, objective.score_recordings(changes))
        cross_validated = None
        if len(objective) > 1:
            fold_scores = _score_out_of_fold(objective, combine_blocks)
            cross_validated = compare_scores(objective, start_scores, fold_scores)
        if all(change.after < change.before for change in (in_sample, cross_validated) if change):
            return Selection(objective.resolve_hyperparameters(changes), in_sample, cross_validated)
    return keep_start(objective, start_scores)


def keep_start(objective: Objective, start_scores: Sequence[Score]) -> Selection:
    """Return the selection that changes nothing."""
    unchanged = compare_scores(objective, start_scores, start_scores)
    start = objective.resolve_hyperparameters(None)
    return Selection(start, unchanged, unchanged if len(objective) > 1 else None)


def _select_shrinkage(objective: Objective, block: Block, start_scores: Sequence[Score]) -> float:
    """Return the ratio with the highest lower confidence bound on the gain, or 0 if none gains."""
    best_values = block.rank_trials()[0]
    start_errors = get_error_seconds(start_scores)
    if (start_errors - get_error_seconds(objective.score_recordings(best_values))).sum() < MIN_GAIN:
        return 0.0
    weights = objective.compute_recording_weights(start_scores)

    def compute_bound(ratio: float) -> float:
        if len(objective) == 1:
            errors = get_error_seconds(objective.score_recordings(block.shrink(best_values, ratio)))
            return float((start_errors - errors).sum()) - MIN_SINGLE_RECORDING_GAIN
        scores = _score_out_of_fold(
            objective, lambda fold: block.shrink(block.rank_trials(fold)[0], ratio)
        )
        gains = weights * (start_errors - get_error_seconds(scores))
        standard_errors = stats.t.ppf(MIN_CONFIDENCE[block.group], len(objective) - 1)
        return float(compute_lower_bound(gains, standard_errors))

    bounds = {0.0: 0.0} | {ratio: round(compute_bound(ratio), 6) for ratio in SHRINKAGE_RATIOS}
    return max(bounds, key=bounds.__getitem__)


def _score_out_of_fold(
    objective: Objective, select_without_fold: Callable[[int], dict[str, float]]
) -> list[Score]:
    """Score each recording with hyperparameters that were selected without its fold."""
    scores: dict[int, Score] = {}
    for fold in range(count_folds(len(objective))):
        indices = np.flatnonzero(get_fold_mask(len(objective), fold)).tolist()
        fold_scores = objective.score_recordings(select_without_fold(fold), indices)
        scores.update(zip(indices, fold_scores, strict=True))
    return [scores[index] for index in range(len(objective))]
