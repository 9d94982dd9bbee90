"""Cross-validate `birelnet adapt` on each domain. It never sees the recordings that are scored."""

import argparse
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
from cross_validation import add_fold_arguments, iterate_folds
from scipy import signal

import pyannote_birelnet as birelnet
from pyannote_birelnet.audio import SAMPLE_RATE
from pyannote_birelnet.audio.encoding import write_wav
from pyannote_birelnet.cli.options import parse_override
from pyannote_birelnet.data.dataset import open_datasets
from pyannote_birelnet.metrics.scoring import Score

ECHO_DELAY = SAMPLE_RATE // 4  # samples


def apply_radio_channel(recording, directory):
    """Add an echo and static, keep 500 to 2500 Hz, and overdrive the result."""
    waveform = recording.read()
    waveform[ECHO_DELAY:] += 0.5 * waveform[:-ECHO_DELAY]
    waveform += np.random.default_rng(0).normal(0, 0.01, len(waveform))
    band_pass = signal.butter(4, [500, 2500], "bandpass", fs=SAMPLE_RATE, output="sos")
    path = Path(directory, f"{recording.hash_audio()}.wav")
    write_wav(path, 0.3 * np.tanh(30 * signal.sosfilt(band_pass, waveform)))
    return replace(recording, audio=path, channel=None)


def measure_domain(dataset, start, arguments):
    """Return the pooled DER before and after adaptation."""
    before = []
    after = []
    for fold, fitted, scored in iterate_folds(dataset, arguments):
        start_time = time.perf_counter()
        with tempfile.TemporaryDirectory() as output_directory:
            result = birelnet.adapt(
                fitted, output_directory, start, arguments.minutes, overrides=dict(arguments.set)
            )
        minutes = (time.perf_counter() - start_time) / 60
        before.append(birelnet.evaluate(scored, start).total)
        after.append(birelnet.evaluate(scored, result.pipeline).total)
        change = f"{before[-1].der:.1f} to {after[-1].der:.1f}"
        print(f"  fold {fold}: {change} in {minutes:.1f} min, kept {result.kept}", flush=True)
    return Score.total(before).der, Score.total(after).der


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    add_fold_arguments(parser)
    parser.add_argument("--minutes", type=float, default=5)
    parser.add_argument(
        "--set", type=parse_override, action="append", default=[], metavar="KEY=VALUE"
    )
    parser.add_argument("--radio", action="store_true", help="degrade the audio first")
    arguments = parser.parse_args()

    start = birelnet.load(arguments.pipeline)
    reductions = []
    for dataset in open_datasets(arguments.datasets):
        with tempfile.TemporaryDirectory() as directory:
            if arguments.radio:
                dataset.recordings = [apply_radio_channel(r, directory) for r in dataset.recordings]
            before, after = measure_domain(dataset, start, arguments)
        reductions.append(1 - after / before)
        print(f"{dataset.name}: DER {before:.1f} to {after:.1f}, {reductions[-1]:.0%} lower")
    print(f"mean reduction {np.mean(reductions):.0%}, smallest {min(reductions):.0%}")


if __name__ == "__main__":
    main()
