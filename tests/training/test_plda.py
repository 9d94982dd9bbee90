"""PLDA estimation and adaptation."""

import numpy as np
from helpers import make_random_plda
from pyannote.audio.core.plda import PLDA

from pyannote_birelnet.training.plda import adapt_plda, fit_plda


def test_a_fitted_plda_whitens_speakers_and_opens_in_pyannote(tmp_path):
    rng, labels = np.random.default_rng(0), np.arange(6000) % 600
    x = 2 * rng.normal(size=(600, 16))[labels] + rng.normal(size=(6000, 16)) * np.linspace(
        0.5, 2, 16
    )
    fit_plda(x, labels).save(tmp_path)
    plda = PLDA.from_pretrained(tmp_path)
    y = plda(x).reshape(10, 600, 16)
    np.testing.assert_allclose(y.var(0, ddof=1).mean(0), 1, atol=0.1)
    np.testing.assert_allclose(y.mean(0).var(0), plda.phi, rtol=0.1)


def test_adapting_a_plda_moves_it_towards_the_domain():
    rng, labels, plda = np.random.default_rng(1), np.arange(3000) % 300, make_random_plda(16)
    x = rng.normal(size=(300, 16))[labels] + 0.3 * rng.normal(size=(3000, 16))
    assert adapt_plda(plda, x, labels).phi.mean() > 1.5 * plda.phi.mean()
    assert adapt_plda(plda, x[:600], labels[:600] % 5) is None
