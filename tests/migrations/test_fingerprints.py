import json
from pathlib import Path

import pytest

import pyannote_birelnet as birelnet
from pyannote_birelnet.migrations import fingerprints

RELEASED = Path(__file__).parents[1] / "released" / "0.1.0"


def test_released_values_are_reproduced():
    expected = json.loads((RELEASED / "fingerprints.json").read_text())
    pipeline = birelnet.load(RELEASED / "tuned", device="cpu")
    options = pipeline.get_options()
    fingerprint = fingerprints.compute_released_fingerprint(options, pipeline.describe_models())
    hyperparameters = fingerprints.get_released_hyperparameters(pipeline.get_hyperparameters())
    assert fingerprint == expected["fingerprint"]
    assert list(hyperparameters.values()) == expected["settings"]
    plda_key = fingerprints.get_released_plda_key(pipeline.plda)
    assert plda_key == pytest.approx(expected["plda_key"])
