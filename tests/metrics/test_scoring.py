"""DER equals pyannote.metrics', and JER equals dscore's definition."""

from itertools import permutations

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pyannote.core import Segment, Timeline
from pyannote.metrics.diarization import DiarizationErrorRate

from pyannote_birelnet.annotations.turns import Turn, compute_activity, merge_turns, to_annotation
from pyannote_birelnet.metrics.scoring import Comparison, Score

REGIONS = [Turn(1, 12, ""), Turn(14, 35, "")]
UEM = Timeline([Segment(1, 12), Segment(14, 35)])
turn_lists = st.lists(
    st.builds(
        lambda start, duration, speaker: Turn(start / 100, (start + duration) / 100, speaker),
        st.integers(0, 3000),
        st.integers(0, 900),
        st.sampled_from("abcd"),
    ),
    max_size=12,
)
collars = st.sampled_from([0, 0.25])


def score_with_pyannote(reference, hypothesis, collar, skip_overlap):
    metric = DiarizationErrorRate(collar=2 * collar, skip_overlap=skip_overlap)
    annotations = (to_annotation(merge_turns(turns)) for turns in (reference, hypothesis))
    components = metric(*annotations, uem=UEM, detailed=True)
    return [components[name] for name in ("total", "missed detection", "false alarm", "confusion")]


def compute_frame_jer(reference, hypothesis):
    """Search all speaker mappings for the lowest mean Jaccard error, on 10 ms frames."""
    times = np.arange(4000) / 100 + 0.005
    times = times[compute_activity(REGIONS, times).any(1)]
    references, hypotheses = (
        [mask for mask in compute_activity(turns, times).T if mask.any()]
        for turns in (reference, hypothesis)
    )
    if not references:
        return 100.0 if hypotheses else 0.0
    hypotheses += [np.zeros(len(times), np.uint8)] * (len(references) - len(hypotheses))
    errors = np.array([[(r ^ h).sum() / (r | h).sum() for h in hypotheses] for r in references])
    rows = range(len(references))
    mappings = permutations(range(len(hypotheses)), len(references))
    return 100 * min(errors[rows, columns].mean() for columns in mappings)


@settings(derandomize=True, deadline=None, max_examples=150, database=None)
@given(turn_lists, turn_lists, collars, st.booleans())
def test_der_equals_pyannote_metrics(reference, hypothesis, collar, skip_overlap):
    score = Comparison(reference, hypothesis, REGIONS, collar, skip_overlap).score()
    *expected, confusion = score_with_pyannote(reference, hypothesis, collar, skip_overlap)
    assert [score.speech, score.missed, score.false_alarm] == pytest.approx(expected, abs=1e-4)
    if collar or skip_overlap:  # pyannote.metrics maps speakers on the scored time alone
        assert score.confusion > confusion - 1e-4
    else:
        assert score.confusion == pytest.approx(confusion, abs=1e-4)


def test_speakers_are_mapped_before_overlap_is_excluded_as_in_md_eval():
    reference = [Turn(0, 8, "a"), Turn(0, 8, "b"), Turn(8, 10, "c")]
    comparison = Comparison(reference, [Turn(0, 10, "x")], [Turn(0, 10, "")], skip_overlap=True)
    assert comparison.score().der == 100


@settings(derandomize=True, deadline=None, max_examples=80, database=None)
@given(turn_lists, turn_lists, collars, st.booleans())
def test_jer_ignores_collar_and_skip_overlap(reference, hypothesis, collar, skip_overlap):
    score = Comparison(reference, hypothesis, REGIONS, collar, skip_overlap).score()
    assert score.jer == pytest.approx(compute_frame_jer(reference, hypothesis), abs=1e-6)


@settings(derandomize=True, deadline=None, max_examples=40, database=None)
@given(turn_lists, turn_lists)
def test_errors_by_region_sum_to_the_total(reference, hypothesis):
    score = Comparison(reference, hypothesis, REGIONS).score()
    parts = score.by_region()
    assert sum(parts.values()) == pytest.approx(score.missed + score.false_alarm + score.confusion)
    _, missed, false_alarm, _ = score_with_pyannote(reference, hypothesis, 0, True)
    assert parts["missed_single"] == pytest.approx(missed, abs=1e-4)
    outside_overlap = parts["false_alarm_single"] + parts["false_alarm_silence"]
    assert outside_overlap == pytest.approx(false_alarm, abs=1e-4)


def test_confusion_by_region_and_mapping():
    reference = [Turn(0, 10, "a"), Turn(8, 14, "b")]
    hypothesis = [Turn(0, 11, "x"), Turn(11, 15, "y"), Turn(8.5, 10, "z")]
    comparison = Comparison(reference, hypothesis, [Turn(0, 20, "")])
    assert comparison.mapping == {"x": "a", "y": "b"}
    assert comparison.score().summary()["speaker_count_error"] == 1
    assert {name: value for name, value in comparison.score().by_region().items() if value} == {
        "missed_overlap": 0.5,
        "false_alarm_silence": 1,
        "confusion_overlap": 1.5,
        "confusion_single": 1,
    }


def test_own_overlap_counts_once_and_totals_are_pooled():
    regions = [Turn(0, 10, "")]
    doubled = Comparison([Turn(0, 6, "a"), Turn(4, 9, "a")], [Turn(0, 9, "x")], regions).score()
    missed = Comparison([Turn(0, 1, "a")], [], regions).score()
    assert (doubled.der, missed.der, Score.total([doubled, missed]).der) == (0, 100, 10)


def test_rounding_error_between_adjacent_turns_gets_no_collar():
    reference = [Turn(0.1, 0.1 + 0.7, "a"), Turn(0.8, 2.1, "a")]
    assert Comparison(reference, [], [Turn(0, 3, "")], 0.25).score().speech == pytest.approx(1.5)


def test_empty_inputs_score_nothing():
    assert Comparison([], [], [], 0.25).score() == Score(recordings=1)
