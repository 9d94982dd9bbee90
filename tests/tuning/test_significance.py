import numpy as np
import pytest

from pyannote_birelnet.tuning.significance import DERChange, compute_bootstrap_interval


def test_the_interval_covers_the_true_mean_of_a_small_sample():
    samples = np.random.default_rng(0).normal(1, 2, (200, 8))
    intervals = np.array([compute_bootstrap_interval(sample, np.ones(8)) for sample in samples])
    coverage = np.mean((intervals[:, 0] < 1) & (intervals[:, 1] > 1))
    assert 0.9 <= coverage <= 0.99


@pytest.mark.parametrize(
    ("count", "interval", "ending"),
    [
        (9, [-3, -1], "95% interval -3.0 to -1.0)"),
        (9, [-5, 1], "too wide to tell)"),
        (2, [-3, -1], "too wide to tell)"),
        (1, None, "too wide to tell)"),
    ],
)
def test_an_inconclusive_change_is_described_as_such(count, interval, ending):
    text = str(DERChange(count, 10, 8, interval))
    assert text.startswith("10.0 before, 8.0 after")
    assert text.endswith(ending)
