"""Real recordings, and the variants of them over which hyperparameters are chosen.

original   the recordings as they are
shifted    the same after 1.7 s of silence
cropped    excerpts of 30 to 120 s from the longer ones
short      excerpts of 10 to 20 s from each
remixed    broadcasts and meetings joined, with the main speakers' monologues shortened
simulated  conversations of 2 to 8 held-out speakers, as a domain of their own
"""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
from generalization.folds import FOLD_COUNT, assign_folds

from pyannote_birelnet.annotations.turns import Turn, compute_activity, crop_turns, merge_turns
from pyannote_birelnet.audio import SAMPLE_RATE
from pyannote_birelnet.audio.decoding import read_audio
from pyannote_birelnet.simulation.conditions import Conditions
from pyannote_birelnet.simulation.simulator import Simulator

SHIFT = 1.7  # seconds
MIN_MONOLOGUE = 3.0  # seconds that a remix keeps of each monologue
MAX_CROPS = 2  # of a recording
SIMULATED_COUNT = 24


class Example(NamedTuple):
    waveform: np.ndarray
    turns: list[Turn]
    regions: list[Turn]

    @property
    def duration(self) -> float:
        return len(self.waveform) / SAMPLE_RATE


class Key(NamedTuple):
    condition: str
    domain: str
    name: str
    fold: int


def crop_example(example, start, end):
    waveform = example.waveform[round(start * SAMPLE_RATE) : round(end * SAMPLE_RATE)]
    return Example(waveform, *(crop_turns(turns, start, end) for turns in example[1:]))


def concatenate_examples(examples):
    turns = []
    regions = []
    offset = 0.0
    for example in examples:
        for target, source in ((turns, example.turns), (regions, example.regions)):
            target += [Turn(offset + start, offset + end, name) for start, end, name in source]
        offset += example.duration
    waveform = np.concatenate([example.waveform for example in examples])
    return Example(waveform, merge_turns(turns), merge_turns(regions))


def balance_talk_time(example):
    """Cut the middle out of the main speaker's monologues, down to about the second's time."""
    activity = compute_activity(example.turns, np.arange(0, example.duration, 0.01))
    talk_times = activity.sum(0, dtype=int) / 100
    ratio = max(12, 1.3 * np.sort([0, *talk_times])[-2]) / talk_times.max()
    is_monologue = ~np.delete(activity, talk_times.argmax(), 1).any(1)
    monologues = np.flatnonzero(np.diff(is_monologue, prepend=0, append=0)).reshape(-1, 2) / 100
    edges = [0.0]
    for start, end in monologues:
        kept = max(MIN_MONOLOGUE, ratio * (end - start))
        if kept < end - start:
            edges += [start + kept / 2, end - kept / 2]
    spans = np.reshape([*edges, example.duration], (-1, 2))
    return concatenate_examples([crop_example(example, *span) for span in spans])


def generate_remixes(domain, examples):
    if domain == "meetings":
        for fold in range(FOLD_COUNT):
            members = [example for key, example in examples.items() if key.fold == fold]
            for index in range(0, len(members), 2):
                joined = concatenate_examples(members[index : index + 3])
                yield Key("remixed", domain, f"{fold}-{index}", fold), balance_talk_time(joined)
    if domain == "broadcast":  # no model trains on it, so every fold's model may score it
        shows = [
            example._replace(
                turns=[x._replace(speaker=key.name + x.speaker) for x in example.turns]
            )
            for key, example in examples.items()
        ]
        yield Key("remixed", domain, "joined", 0), concatenate_examples(shows)
        shows = [balance_talk_time(show) for show in shows]
        for index in range(len(shows)):
            members = [shows[(index + offset) % len(shows)] for offset in (0, 1, 3)]
            halves = [
                crop_example(show, half * show.duration / 2, (half + 1) * show.duration / 2)
                for half in (0, 1)
                for show in members
            ]
            yield (
                Key("remixed", domain, str(index), index % FOLD_COUNT),
                concatenate_examples(halves),
            )


def generate_examples(real: Path, corpus: Path) -> Iterator[tuple[Key, Example]]:
    rng = np.random.default_rng(0)
    short_rng = np.random.default_rng(1)
    silence = Example(np.zeros(round(SHIFT * SAMPLE_RATE), np.float32), [], [])
    for directory in sorted(path for path in real.iterdir() if path.is_dir()):
        examples = {}
        for recording, fold in assign_folds(directory).items():
            key = Key("original", directory.name, recording.name, fold)
            waveform = read_audio(recording.audio)
            regions = recording.regions(len(waveform) / SAMPLE_RATE)
            examples[key] = example = Example(waveform, recording.turns, regions)
            yield key, example
            yield key._replace(condition="shifted"), concatenate_examples([silence, example])
            for index in range(min(MAX_CROPS, int(example.duration // 60))):
                duration = rng.uniform(30, min(120, 0.7 * example.duration))
                start = rng.uniform(0, example.duration - duration)
                cropped = crop_example(example, start, start + duration)
                yield key._replace(condition="cropped", name=f"{key.name}-{index}"), cropped
            duration = short_rng.uniform(10, 20)
            start = short_rng.uniform(0, example.duration - duration)
            if (short := crop_example(example, start, start + duration)).turns and short.regions:
                yield key._replace(condition="short"), short
        yield from generate_remixes(directory.name, examples)
    conditions = Conditions(meetings=0.3, microphones=0.3, telephone=0.1, real_turns=0.7)
    simulator = Simulator.from_directory(corpus, "dev", conditions)
    for index in range(SIMULATED_COUNT):
        speaker_count = 2 + index % 7
        duration = rng.uniform(10, 30) * speaker_count
        waveform, turns, _ = simulator.simulate_conversation(rng, duration, speaker_count)
        key = Key("simulated", "simulated", str(index), index % FOLD_COUNT)
        yield key, Example(waveform, turns, [Turn(0, duration, "")])
