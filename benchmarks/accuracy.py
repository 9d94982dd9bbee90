"""Estimate the accuracy on unseen recordings, by cross-validation over labelled domains.

Each recording is segmented by the model of `--fold-models` that did not train on it (see
train_folds.py), and clustered with hyperparameters that were chosen without its domain.
"""

import argparse
from dataclasses import replace
from pathlib import Path
from unittest.mock import patch

import numpy as np
from generalization.conditions import generate_examples
from generalization.folds import FOLD_COUNT
from generalization.scoring import (
    CachedExample,
    choose_broad_optimum,
    compute_losses,
    score_example,
    summarize_domains,
)
from scipy.stats import qmc

import pyannote_birelnet as birelnet
from pyannote_birelnet.annotations.turns import list_speakers
from pyannote_birelnet.inference.bounds import SpeakerBounds
from pyannote_birelnet.inference.clustering import constraints, merging

# Searched one after the other. `min_similarity` is set by benchmarks/brief.py instead.
SEARCH_SPACES = (
    {"speech": (0.35, 0.9), "overlap": (0.3, 0.8), "min_duration_off": (0.0, 0.5)},
    {
        "threshold": (0.5, 0.7),
        "Fa": (0.08, 0.22),
        "Fb": (0.3, 0.9),
        "merge_distance": (0.1, 0.3),
        "merge_seconds": (2.5, 6.5),
        "cooccurrence_weight": (0.05, 0.3),
        "cannot_link": (0.0, 0.4),
    },
)
ABLATIONS = (
    (merging, "PRIOR_WEIGHT", 1e-3),
    (merging, "NOISE_EXPONENT", 1.0),
    (merging, "GROWTH_EXPONENT", 0.0),
    (constraints, "REPEAT_DISTANCE_RATIO", 0.0),
)


def compute_outputs(pipelines, real, corpus):
    return [
        CachedExample(key, *example[1:], pipelines[key.fold].compute_network_outputs(example[0]))
        for key, example in generate_examples(real, corpus)
    ]


def choose_hyperparameters(examples, start, trial_count):
    """Return the choice without each domain, and under None the choice with all of them."""
    examples = [example for example in examples if example.key.condition != "shifted"]
    choices = {domain: dict(start) for domain in {None, *(x.key.domain for x in examples)}}
    for space in SEARCH_SPACES:
        count = trial_count * len(space) // sum(map(len, SEARCH_SPACES))
        points = qmc.scale(
            qmc.Halton(len(space), rng=0).random(count), *np.transpose([*space.values()])
        )
        trials = [dict(zip(space, point, strict=True)) for point in points]
        losses = [compute_losses(examples, {**start, **trial}) for trial in trials]
        for domain, choice in choices.items():
            choice.update(choose_broad_optimum(trials, losses, domain))
    return choices


def print_targets(examples, choices):
    def score_condition(condition):
        selected = [example for example in examples if example.key.condition == condition]
        return [score_example(example, choices[example.key.domain]) for example in selected]

    def format_macro(summaries, name):
        return f"{name} {np.mean([summary[name] for summary in summaries.values()]):.1f}"

    results = score_condition("original")
    summaries = summarize_domains(results)
    names = ("der", "missed", "false_alarm", "confusion")
    for domain, summary in summaries.items():
        print(f"{domain}:", ", ".join(f"{x} {summary[x]:.1f}" for x in (*names, "count_right")))
    print("macro:", ", ".join(format_macro(summaries, name) for name in names))
    print(f"exact speaker count: {np.mean([result.is_count_right for result in results]):.0%}")
    pairs = zip(results, score_condition("shifted"), strict=True)
    changes = [first.speaker_count != second.speaker_count for first, second in pairs]
    print(f"count changes after leading silence: {np.mean(changes):.0%}")
    dialogues = [
        score_example(example, choices[example.key.domain], SpeakerBounds(2, 2))
        for example in examples
        if example.key.condition == "original" and len(list_speakers(example.turns)) == 2
    ]
    print("two speakers, given:", format_macro(summarize_domains(dialogues), "confusion"))


def print_ablations(examples, hyperparameters):
    """Print the mean loss with each step or constant of the merge disabled in turn."""
    examples = [example for example in examples if example.key.condition != "shifted"]

    def print_loss(title, **changes):
        fresh = [x._replace(outputs=replace(x.outputs)) for x in examples]  # without memoization
        losses = []
        for scale in (0.7, 1.0, 1.4):  # lets `merge_seconds` compensate
            scaled = {**hyperparameters, "merge_seconds": scale * hyperparameters["merge_seconds"]}
            losses.append(np.mean([*compute_losses(fresh, {**scaled, **changes}).values()]))
        print(f"{title}: loss {min(losses):.2f}")

    print_loss("whole merge")
    print_loss("no merge", merge_distance=0, merge_seconds=0)
    for name in ("merge_seconds", "cooccurrence_weight", "min_similarity"):
        print_loss(f"{name} = 0", **{name: 0})
    for module, name, value in ABLATIONS:
        with patch.object(module, name, value):
            print_loss(f"{name} = {value}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("real", type=Path, help="one dataset directory for each domain")
    parser.add_argument("corpus", type=Path, help="to simulate conversations from")
    parser.add_argument("--pipeline")
    parser.add_argument("--fold-models", nargs=FOLD_COUNT, default=[None] * FOLD_COUNT)
    parser.add_argument("--trials", type=int, default=150)
    parser.add_argument("--ablations", action="store_true")
    arguments = parser.parse_args()
    pipelines = [birelnet.load(arguments.pipeline, segmentation=x) for x in arguments.fold_models]
    examples = compute_outputs(pipelines, arguments.real, arguments.corpus)
    start = pipelines[0].get_hyperparameters()
    choices = choose_hyperparameters(examples, start, arguments.trials)
    print_targets(examples, choices)
    print("chosen on all domains:", choices[None])
    if arguments.ablations:
        print_ablations(examples, choices[None])
