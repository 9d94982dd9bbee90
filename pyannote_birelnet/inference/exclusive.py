"""Derive the exclusive diarization, which has at most one speaker at a time."""

from collections import deque
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from pyannote_birelnet.inference.binarization import select_top_speakers
from pyannote_birelnet.inference.runs import RunLengthEncoding

SCORE_FLOOR = 1e-6  # keeps an active speaker with a score of zero in the sparse matrix


def select_exclusive_runs(runs: RunLengthEncoding, scores: sparse.csr_array) -> RunLengthEncoding:
    """Keep the active speaker with the highest of the (num_frames, num_speakers) `scores`."""
    # Runs may start or end within a frame, so frames are split into intervals at those positions.
    edges = np.unique(np.concatenate([np.arange(scores.shape[0] + 1), runs.start, runs.end]))
    interval_scores = scores[edges[:-1].astype(int)]
    start, end = np.searchsorted(edges, [runs.start, runs.end])
    active = RunLengthEncoding(start, end, runs.speaker).to_matrix(interval_scores.shape)
    interval_scores = active * interval_scores + SCORE_FLOOR * active
    selected = select_top_speakers(interval_scores, np.ones(len(edges) - 1, np.int8))
    return RunLengthEncoding(edges[selected.start], edges[selected.end], selected.speaker)


@dataclass
class _Run:
    start: float  # frames
    end: float
    speaker: int
    turn_start: float  # of the speaker's non-exclusive turn that contains this run
    turn_end: float


def remove_flicker(
    exclusive: RunLengthEncoding, runs: RunLengthEncoding, min_length: float
) -> RunLengthEncoding:
    """Remove `exclusive` runs of under `min_length` frames, without changing the time covered.

    `runs` are the non-exclusive turns. A speaker is extended outside its own turn only when a
    short run can neither be covered by its neighbours' turns nor be lengthened within its own.
    """
    if not (exclusive.end - exclusive.start < min_length).any():
        return exclusive
    stride = runs.end.max() + 1  # makes (speaker, start) one sorted key
    keys = exclusive.speaker * stride + exclusive.start
    turns = runs.select(np.searchsorted(runs.speaker * stride + runs.start, keys, "right") - 1)
    columns = (column.tolist() for column in (*exclusive, turns.start, turns.end))
    pending = deque(_Run(*row) for row in sorted(zip(*columns, strict=True)))
    kept: list[_Run] = []
    while pending:
        run = pending.popleft()
        previous = kept[-1] if kept and kept[-1].end == run.start else None
        following = pending[0] if pending and pending[0].start == run.end else None
        if previous is not None and previous.speaker == run.speaker:
            previous.end = run.end
            previous.turn_end = run.turn_end
        elif run.end - run.start >= min_length or _resolve(previous, run, following, min_length):
            kept.append(run)
    kept.sort(key=lambda run: run.speaker)
    return RunLengthEncoding(
        np.array([run.start for run in kept]),
        np.array([run.end for run in kept]),
        np.array([run.speaker for run in kept]),
    )


def _resolve(previous: _Run | None, run: _Run, following: _Run | None, min_length: float) -> bool:
    """Move the boundaries between a short run and its adjacent runs. Return whether it remains."""
    # The neighbours' own turns reach to `latest` and back to `earliest`.
    latest = run.start if previous is None else max(run.start, previous.turn_end)
    earliest = run.end if following is None else min(run.end, following.turn_start)
    if earliest <= latest:
        boundary = min(latest, run.end)
        _set_boundaries(previous, boundary, boundary, following)
        return False
    start = run.start
    end = run.end
    if previous is not None:
        start = min(start, max(end - min_length, run.turn_start, previous.start + min_length))
    if following is not None:
        end = max(end, min(start + min_length, run.turn_end, following.end - min_length))
    if end - start >= min_length - 1e-9 or (previous is None and following is None):
        run.start = start
        run.end = end
        _set_boundaries(previous, start, end, following)
        return True
    boundary = run.start if previous is None else run.end
    _set_boundaries(previous, boundary, boundary, following)
    return False


def _set_boundaries(
    previous: _Run | None, previous_end: float, following_start: float, following: _Run | None
) -> None:
    if previous is not None:
        previous.end = previous_end
    if following is not None:
        following.start = following_start
