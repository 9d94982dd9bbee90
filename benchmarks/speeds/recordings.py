"""The audio that the benchmarks run on."""

import random

import numpy as np
import torch

from pyannote_birelnet.annotations.turns import Turn, crop_turns
from pyannote_birelnet.audio import SAMPLE_RATE
from pyannote_birelnet.data.dataset import open_datasets


def select_recordings(directory, duration):
    """Return a seeded sample of the recordings, with at least `duration` seconds if possible."""
    recordings = sorted(open_datasets(directory)[0].recordings, key=lambda x: x.name)
    random.Random(0).shuffle(recordings)
    ends = np.cumsum([max((turn.end for turn in x.turns), default=0) for x in recordings])
    return recordings[: np.searchsorted(ends, duration) + 1]


def load_conversation(directory, duration):
    """Return the longest recording, cropped or repeated to `duration`, and its turns."""
    recordings = open_datasets(directory)[0].recordings
    recording = max(recordings, key=lambda x: max((turn.end for turn in x.turns), default=0))
    waveform = recording.read()
    turns = [
        Turn(start + offset, end + offset, speaker)
        for offset in np.arange(0, duration, len(waveform) / SAMPLE_RATE)
        for start, end, speaker in recording.turns
    ]
    samples = torch.from_numpy(np.resize(waveform, round(duration * SAMPLE_RATE)))[None]
    file = {"waveform": samples, "sample_rate": SAMPLE_RATE, "uri": "conversation"}
    return file, crop_turns(turns, 0, duration)
