"""Measure wrong and missed names on unseen speakers, enrolled in another room and channel.

Run from the repository root: python -m benchmarks.voices CORPUS
"""

import argparse
from pathlib import Path

import pyannote_birelnet as birelnet
from benchmarks.voice_trials import (
    ENROLLED_COUNT,
    create_trials,
    find_threshold,
    measure_error_rates,
)
from pyannote_birelnet.identification.scoring import SpeakerScorer, load_scorer
from pyannote_birelnet.identification.voices import describe_embedding_model

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("corpus", type=Path, help="a directory with speech/ and noise/")
parser.add_argument("--split", default="test")
parser.add_argument("--conversations", type=int, default=40)
parser.add_argument("--enrolled-with", help="the bundled directory of an earlier release")
arguments = parser.parse_args()

pipeline = birelnet.load()
enrollment_pipeline = arguments.enrolled_with and birelnet.load(arguments.enrolled_with)
trials = create_trials(
    arguments.corpus, arguments.split, arguments.conversations, pipeline, enrollment_pipeline
)
print(f"random sets of up to {ENROLLED_COUNT} of {len(trials.enrollments)} speakers are enrolled")
print("| Score | Threshold | Wrong names | Missed names |\n|---|---|---|---|")
scorers = {
    "calibrated": load_scorer(describe_embedding_model(pipeline).digest),
    "plain cosine": SpeakerScorer(),
}
for name, scorer in scorers.items():
    for threshold in (find_threshold(trials, scorer, 0.01), 0.5, 0.6, 0.7):
        wrong_rate, missed_rate = measure_error_rates(trials, scorer, threshold)
        print(f"| {name} | {threshold:.2f} | {wrong_rate:.1%} | {missed_rate:.1%} |")
