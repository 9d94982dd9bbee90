"""Measure the ratio of held-out noise and music that is detected as speech."""

import argparse
from pathlib import Path

import pyannote_birelnet as birelnet
from pyannote_birelnet.simulation.corpus import SoundCorpus

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("directories", nargs="+", type=Path, help="the noise/ and music/ of the corpus")
pipeline = birelnet.load()
for directory in parser.parse_args().directories:
    outputs = [
        pipeline(path) for split in ("dev", "test") for path in SoundCorpus(directory, split).paths
    ]
    speech = sum(output.speaker_diarization.get_timeline().duration() for output in outputs)
    seconds = sum(output.duration for output in outputs)
    print(f"{directory}: {speech / seconds:.1%} of {seconds:.0f} s in {len(outputs)} files")
