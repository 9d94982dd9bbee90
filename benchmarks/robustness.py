"""Degrade each recording, and print the DER against its reference and its clean output."""

import argparse
from io import BytesIO

import numpy as np

import pyannote_birelnet as birelnet
from pyannote_birelnet.audio import SAMPLE_RATE
from pyannote_birelnet.audio.decoding import read_audio
from pyannote_birelnet.audio.encoding import encode_mp3
from pyannote_birelnet.data.dataset import open_datasets
from pyannote_birelnet.metrics.scoring import Comparison, Score

DEGRADATIONS = {  # of a waveform whose peak is 1
    "none": lambda x: x,
    "MP3 at 24 kbit/s": lambda x: read_audio(BytesIO(encode_mp3(0.9 * x)))[: len(x)],
    "16 bits, peak at -40 dB": lambda x: np.rint(x * 328) / 32768,
    "8 bits": lambda x: np.rint(x * 127) / 127,
    "clipped at a third of the peak": lambda x: np.clip(3 * x, -1, 1),
}

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("dataset")
pipeline = birelnet.load()
reference_scores = {name: [] for name in DEGRADATIONS}
clean_scores = {name: [] for name in DEGRADATIONS}
for recording in open_datasets(parser.parse_args().dataset)[0].recordings:
    waveform = read_audio(recording.audio)
    waveform /= np.abs(waveform).max()
    regions = recording.regions(len(waveform) / SAMPLE_RATE)
    outputs = {name: pipeline(degrade(waveform)).turns() for name, degrade in DEGRADATIONS.items()}
    for name, turns in outputs.items():
        reference_scores[name].append(Comparison(recording.turns, turns, regions).score())
        clean_scores[name].append(Comparison(outputs["none"], turns, regions).score())
for name, scores in clean_scores.items():
    stable_count = sum(score.der < 5 for score in scores)
    print(
        f"{name}; {Score.total(reference_scores[name]).der:.1f}; {Score.total(scores).der:.1f}; "
        f"{stable_count} of {len(scores)} within 5"
    )
