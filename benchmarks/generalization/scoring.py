"""Score hyperparameters on cached network outputs, and choose a broad optimum."""

from collections import defaultdict
from typing import Any, NamedTuple

import numpy as np
from generalization.conditions import Key

from pyannote_birelnet.annotations.turns import list_speakers
from pyannote_birelnet.inference.bounds import UNBOUNDED
from pyannote_birelnet.metrics.scoring import Comparison, Score

MIN_SPEAKER_DURATION = 1.0  # seconds; a count is right with or without those who say less
COUNT_WEIGHT = 0.05  # points of DER that each percent of wrong speaker counts is worth
TOP_RATIO = 0.1  # of the trials, whose mean is the choice


class CachedExample(NamedTuple):
    key: Key
    turns: list
    regions: list
    outputs: Any


class Result(NamedTuple):
    key: Key
    score: Score
    speaker_count: int
    is_count_right: bool


def score_example(example, hyperparameters, bounds=UNBOUNDED):
    turns = example.outputs.cluster_speakers(hyperparameters, bounds).get_turns()
    durations = defaultdict(float)
    for turn in example.turns:
        durations[turn.speaker] += turn.end - turn.start
    count = len(list_speakers(turns))
    min_count = sum(duration >= MIN_SPEAKER_DURATION for duration in durations.values())
    score = Comparison(example.turns, turns, example.regions).score()
    return Result(example.key, score, count, min_count <= count <= len(durations))


def summarize_domains(results):
    """Return each domain's `Score.summary`, with the percentage of right speaker counts."""
    groups = defaultdict(list)
    for result in results:
        groups[result.key.domain].append(result)
    return {
        domain: {
            **Score.total(result.score for result in group).summary(),
            "count_right": 100 * np.mean([result.is_count_right for result in group]),
        }
        for domain, group in groups.items()
    }


def compute_losses(examples, hyperparameters):
    """Return each domain's DER plus its penalty for wrong speaker counts."""
    summaries = summarize_domains(score_example(example, hyperparameters) for example in examples)
    return {
        domain: summary["der"] + COUNT_WEIGHT * (100 - summary["count_right"])
        for domain, summary in summaries.items()
    }


def choose_broad_optimum(trials, losses, excluded_domain=None):
    """Average the best trials, ranked without `excluded_domain`."""
    means = [np.mean([x for name, x in row.items() if name != excluded_domain]) for row in losses]
    best = np.argsort(means)[: max(1, round(TOP_RATIO * len(trials)))]
    return {name: round(float(np.mean([trials[i][name] for i in best])), 3) for name in trials[0]}
