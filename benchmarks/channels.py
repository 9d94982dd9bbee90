"""Score --channel each on two-party calls in which each party bleeds into the other's channel.

Each channel holds one party of a labelled two-speaker recording, cut out where that party speaks
alone. The second channel is shifted in time so that the parties overlap.

    python benchmarks/channels.py DATASET
"""

import argparse
from collections import defaultdict

import numpy as np
from scipy import signal

import pyannote_birelnet as birelnet
from pyannote_birelnet.annotations.turns import Turn, compute_activity, list_speakers, merge_turns
from pyannote_birelnet.audio import SAMPLE_RATE
from pyannote_birelnet.audio.decoding import read_audio
from pyannote_birelnet.data.dataset import open_datasets
from pyannote_birelnet.metrics.scoring import Comparison

SHIFT_SECONDS = 1.5
BLEED_DELAY = 160  # samples
REVERBERATION_SECONDS = 0.4  # the RT60 of the bleed, half of whose energy is reverberant
NOISE_DB = -45


def separate_parties(waveform: np.ndarray, turns: list[Turn]) -> tuple[np.ndarray, list[Turn]]:
    """Return (2, num_samples) sources at equal level, and their turns."""
    activity = compute_activity(turns, np.arange(len(waveform)) / SAMPLE_RATE).T
    masks = (activity > 0) & (activity.sum(0) == 1)
    shift = int(SHIFT_SECONDS * SAMPLE_RATE)
    sources = []
    reference = []
    for index, mask in enumerate(masks):
        padding = (index * shift, (1 - index) * shift)
        sources.append(np.pad(0.05 * waveform * mask / waveform[mask].std(), padding))
        edges = np.flatnonzero(np.diff(np.pad(mask, padding), prepend=False, append=False))
        reference += [Turn(*span, str(index)) for span in edges.reshape(-1, 2) / SAMPLE_RATE]
    return np.array(sources), merge_turns(reference)


def add_bleed(sources: np.ndarray, bleed_db: float, rng: np.random.Generator) -> np.ndarray:
    times = np.arange(int(REVERBERATION_SECONDS * SAMPLE_RATE)) / SAMPLE_RATE
    tails = rng.normal(size=(2, len(times))) * 10 ** (-3 * times / REVERBERATION_SECONDS)
    responses = tails / np.linalg.norm(tails, axis=1, keepdims=True)
    responses[:, 0] += 1
    responses = np.pad(responses * 10 ** (bleed_db / 20) / 2**0.5, ((0, 0), (BLEED_DELAY, 0)))
    bleed = signal.fftconvolve(sources[::-1], responses, axes=1)[:, : sources.shape[1]]
    noise = rng.normal(0, 0.05 * 10 ** (NOISE_DB / 20), sources.shape)
    return (sources + bleed + noise).astype(np.float32)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dataset", nargs="+")
    parser.add_argument("--bleed", type=float, nargs="+", default=[-20], metavar="DB")
    parser.add_argument("--seconds", type=float, default=120, help="of each recording")
    arguments = parser.parse_args()

    pipeline = birelnet.load()
    rng = np.random.default_rng(0)
    scores = defaultdict(list)
    for dataset in open_datasets(arguments.dataset):
        for recording in dataset.recordings:
            turns = [turn for turn in recording.turns if turn.end <= arguments.seconds]
            if len(list_speakers(turns)) != 2:
                continue
            waveform = read_audio(recording.audio)[: int(arguments.seconds * SAMPLE_RATE)]
            sources, reference = separate_parties(waveform, turns)
            regions = [Turn(0, sources.shape[1] / SAMPLE_RATE, "")]
            for bleed_db in arguments.bleed:
                call = add_bleed(sources, bleed_db, rng)
                for channel in (None, "each"):
                    (result,) = birelnet.diarize(call, pipeline=pipeline, channel=channel)
                    turns = result.document.turns
                    score = Comparison(reference, turns, regions).score()
                    scores[bleed_db, channel or "mixed"].append((score, len(list_speakers(turns))))

    print("| Bleed, dB | Channels | DER | Missed | False alarm | Confusion | 2 speakers |")
    print("|---|---|---|---|---|---|---|")
    for (bleed_db, name), rows in scores.items():
        seconds = np.sum([[s.missed, s.false_alarm, s.confusion] for s, _ in rows], axis=0)
        rates = 100 * seconds / sum(score.speech for score, _ in rows)
        cells = " | ".join(f"{rate:.2f}" for rate in (rates.sum(), *rates))
        correct_count = sum(speaker_count == 2 for _, speaker_count in rows)
        print(f"| {bleed_db:g} | {name} | {cells} | {correct_count} of {len(rows)} |")


if __name__ == "__main__":
    main()
