"""The conversations on which the comparisons are scored."""

import tempfile
from pathlib import Path

from pyannote_birelnet.annotations.turns import Turn
from pyannote_birelnet.data.dataset import open_datasets
from pyannote_birelnet.metrics.scoring import Comparison, Score
from pyannote_birelnet.simulation.writing import write_conversations

CONVERSATION_COUNT = 20
DURATION = 45  # seconds


def simulate_dataset(data, parent_directory, split, conditions, speaker_count=None):
    """Simulate conversations of dev or test speakers: 2 to 4, unless `speaker_count` is given."""
    parent_directory.mkdir(parents=True, exist_ok=True)
    directory = Path(tempfile.mkdtemp(prefix=split, dir=parent_directory))
    simulator = data.make_simulator(data.corpora[0][0], split, conditions)
    speaker_range = (speaker_count, speaker_count) if speaker_count else (2, 4)
    seed = int(split == "test")
    write_conversations(simulator, directory, CONVERSATION_COUNT, DURATION, speaker_range, seed)
    return open_datasets(directory)[0]


def compute_single_speaker_der(dataset):
    """Return the DER of one label over oracle speech."""
    scores = []
    for recording in dataset.recordings:
        hypothesis = [turn._replace(speaker="") for turn in recording.turns]
        scores.append(Comparison(recording.turns, hypothesis, [Turn(0, DURATION, "")]).score())
    return Score.total(scores).der
