"""Insert one word by a second speaker into a monologue, and count how often it keeps a speaker."""

import argparse
from collections import Counter
from pathlib import Path

import numpy as np

import pyannote_birelnet as birelnet
from pyannote_birelnet.annotations.turns import Turn
from pyannote_birelnet.inference.bounds import SpeakerBounds
from pyannote_birelnet.simulation.conditions import Conditions
from pyannote_birelnet.simulation.plan import plan_track
from pyannote_birelnet.simulation.render import render_mixture
from pyannote_birelnet.simulation.simulator import Simulator

DURATION = 24  # seconds
PAUSE = 0.4  # seconds before and after the word
BOUNDS = {"count unknown": SpeakerBounds(), "count given": SpeakerBounds(2, 2)}


def simulate_monologue(simulator, rng):
    """Return a waveform, and the time of the middle of the word."""
    (main,) = simulator.speech.sample_speakers(rng, 1, sampling_exponent=2)
    other = main
    while other.name == main.name:
        (other,) = simulator.speech.sample_speakers(rng, 1, sampling_exponent=0.3)
    start = rng.uniform(5, 15)
    end = start + rng.uniform(0.35, 0.9)
    main_turns = [Turn(PAUSE, start - PAUSE, ""), Turn(end + PAUSE, DURATION, "")]
    main_track = plan_track(rng, main, 1, main_turns)
    word_track = plan_track(rng, other, 1, [Turn(start, end, "")])
    waveform = render_mixture(simulator.plan_mixture(rng, [main_track, word_track], DURATION))
    return waveform, np.mean(word_track.turns[0][:2])


def classify_outcome(output, time):
    speakers = {turn.speaker for turn in output.turns() if turn.start < time < turn.end}
    if not speakers:
        return "missed"
    return "kept" if speakers - {output.speaker_diarization.argmax()} else "confused"


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("corpus", type=Path)
parser.add_argument("--split", default="test")
parser.add_argument("--count", type=int, default=100)
arguments = parser.parse_args()

simulator = Simulator.from_directory(arguments.corpus, arguments.split, Conditions(telephone=0.15))
pipeline = birelnet.load()
rng = np.random.default_rng(0)
counts = Counter()
for _ in range(arguments.count):
    waveform, time = simulate_monologue(simulator, rng)
    outputs = pipeline.compute_network_outputs(waveform)
    for name, bounds in BOUNDS.items():
        output = pipeline.diarize_outputs(outputs, "monologue", bounds)
        counts[name, classify_outcome(output, time)] += 1
for (name, outcome), count in sorted(counts.items()):
    print(f"{name}, {outcome}: {count} of {arguments.count}")
