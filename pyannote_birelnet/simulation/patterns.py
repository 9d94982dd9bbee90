"""Turn-taking patterns for simulated conversations: replayed from real ones, or sampled."""

from collections import defaultdict
from pathlib import Path

import numpy as np

from pyannote_birelnet.annotations.rttm import read_rttm
from pyannote_birelnet.annotations.turns import Turn, crop_turns, list_speakers, merge_turns
from pyannote_birelnet.errors import BirelnetError
from pyannote_birelnet.simulation.events import sample_log_uniform

BURN_IN_SECONDS = 10.0  # sampled and discarded, so that a pattern starts within a conversation
MAX_ATTEMPTS = 500


class RealPatterns:
    """Excerpts of the conversations in an RTTM file or a directory of them.

    Files are sampled uniformly, so one file for each corpus balances the corpora.
    """

    def __init__(self, path: Path) -> None:
        self.corpora: list[list[list[Turn]]] = []
        for file in sorted(path.rglob("*.rttm")) if path.is_dir() else [path]:
            recordings = defaultdict(list)
            for label in read_rttm(file):
                recordings[label.uri].append(label.turn)
            if conversations := list(filter(None, map(merge_turns, recordings.values()))):
                self.corpora.append(conversations)
        if not self.corpora:
            raise BirelnetError(f"{path}: found no RTTM turns")

    def sample_excerpt(
        self, rng: np.random.Generator, duration: float, speaker_count: int | None = None
    ) -> list[Turn] | None:
        """Sample an excerpt with `speaker_count` speakers. Returns None if none is found."""
        for _ in range(MAX_ATTEMPTS):
            corpus = self.corpora[rng.integers(len(self.corpora))]
            turns = corpus[rng.integers(len(corpus))]
            # Centring on a turn's start favours frequent speaker changes over long monologues.
            centre = turns[rng.integers(len(turns))].start + rng.uniform(-0.6, 0.6) * duration
            max_start = turns[-1].end - duration
            if max_start >= 0:
                start = min(max(centre - duration / 2, 0.0), max_start)
                excerpt = crop_turns(turns, start, start + duration)
                if speaker_count in (None, len(list_speakers(excerpt))):
                    return excerpt
        return None


def sample_pattern(rng: np.random.Generator, duration: float, speaker_count: int) -> list[Turn]:
    """Sample turns, pauses, interruptions and backchannels for up to `speaker_count` speakers."""
    if speaker_count == 0:
        return []
    typical_turn = sample_log_uniform(rng, 1.2, 5)  # seconds
    typical_pause = sample_log_uniform(rng, 0.25, 2.5)
    overlap_probability = rng.uniform(0, 0.5) * (speaker_count > 1) * (typical_pause < 1.5)
    speaker_weights = rng.dirichlet(np.full(speaker_count, 4.0))

    def sample_other_speaker(speaker: int) -> int:
        weights = speaker_weights * (np.arange(speaker_count) != speaker)
        return int(rng.choice(speaker_count, p=weights / weights.sum()))

    turns = []
    time = -BURN_IN_SECONDS
    speaker = int(rng.integers(speaker_count))
    while time < duration:
        turn_duration = 0.25 + typical_turn * rng.lognormal(-0.2, 0.8)
        turns.append(Turn(time, time + turn_duration, str(speaker)))
        for _ in range(rng.poisson(overlap_probability * turn_duration / 3)):
            start = time + rng.uniform(0, turn_duration)
            end = start + 0.2 + rng.exponential(0.5)
            turns.append(Turn(start, end, str(sample_other_speaker(speaker))))
        time += turn_duration
        if speaker_count == 1 or rng.random() < 0.3:
            time += 0.35 + rng.exponential(typical_pause)
            continue
        speaker = sample_other_speaker(speaker)
        if rng.random() < overlap_probability:
            time -= min(rng.exponential(0.8), 0.8 * turn_duration)
        else:
            time += rng.exponential(typical_pause)
    return crop_turns(merge_turns(turns, 0.2), 0, duration)
