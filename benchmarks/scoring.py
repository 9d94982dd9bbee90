"""Time one DER and JER computation against pyannote.metrics' DER, on random turns."""

import argparse
import timeit
from functools import partial

import numpy as np
from pyannote.core import Segment, Timeline
from pyannote.metrics.diarization import DiarizationErrorRate

from pyannote_birelnet.annotations.turns import Turn, merge_turns, to_annotation
from pyannote_birelnet.metrics.scoring import Comparison, Score

TURNS_PER_MINUTE = 25
SPEAKER_COUNT = 6
COLLAR = 0.25  # seconds


def sample_turns(rng: np.random.Generator, minutes: int) -> list[Turn]:
    starts = rng.uniform(0, 60 * minutes, TURNS_PER_MINUTE * minutes).tolist()
    return merge_turns(
        Turn(start, start + rng.exponential(2), str(rng.integers(SPEAKER_COUNT)))
        for start in starts
    )


def compute_score(reference: list[Turn], hypothesis: list[Turn], duration: float) -> Score:
    return Comparison(reference, hypothesis, [Turn(0, duration, "")], COLLAR).score()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("minutes", type=int, nargs="*", default=[1, 10, 60])
    rng = np.random.default_rng(0)
    print("minutes  birelnet (ms)  pyannote.metrics (ms)")
    for minutes in parser.parse_args().minutes:
        turns = [sample_turns(rng, minutes) for _ in range(2)]
        metric = DiarizationErrorRate(collar=2 * COLLAR)
        functions = [
            partial(compute_score, *turns, 60 * minutes),
            partial(metric, *map(to_annotation, turns), uem=Timeline([Segment(0, 60 * minutes)])),
        ]
        duration, baseline = (
            1000 * min(timeit.repeat(run, number=1, repeat=3)) for run in functions
        )
        print(f"{minutes:7} {duration:14.2f} {baseline:22.1f}")


if __name__ == "__main__":
    main()
