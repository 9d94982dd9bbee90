"""Measure the ratio of the error that lies in the least confident tenth of the output's speech.

A turn's error is the false alarm, confusion and missed time within it, divided among simultaneous
turns. Missed speech outside every turn counts only in the total.
"""

import argparse

import numpy as np

import pyannote_birelnet as birelnet
from pyannote_birelnet.annotations.turns import compute_activity
from pyannote_birelnet.data.dataset import open_datasets
from pyannote_birelnet.metrics.scoring import Comparison

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("datasets", nargs="+")
pipeline = birelnet.load()
for dataset in open_datasets(parser.parse_args().datasets):
    rows = []
    total_error = 0.0
    for recording in dataset.recordings:
        output = pipeline(recording.read())
        turns = output.turns()
        comparison = Comparison(recording.turns, turns, recording.regions(output.duration))
        errors = comparison.errors().sum(0) * comparison.weights
        midpoints = (comparison.times[:-1] + comparison.times[1:]) / 2
        speaker_count = compute_activity(turns, midpoints).sum(1)
        cumulative = np.append(0, np.cumsum(errors / speaker_count.clip(min=1)))
        total_error += errors.sum()
        for turn, confidence in zip(turns, output.confidence, strict=True):
            before, after = cumulative[np.searchsorted(comparison.times, turn[:2])]
            rows.append((confidence, turn.end - turn.start, after - before))
    _, speech, errors = np.cumsum(sorted(rows), axis=0).T
    decile_error = np.interp(speech[-1] / 10, speech, errors)
    print(
        f"{dataset.name}: {decile_error / total_error:.0%} of all error, "
        f"{decile_error / errors[-1]:.0%} of the error within turns"
    )
