import math

import pytest

from pyannote_birelnet import BirelnetError
from pyannote_birelnet.inference.bounds import SpeakerBounds
from pyannote_birelnet.inference.hyperparameters import (
    HYPERPARAMETERS,
    flatten_hyperparameters,
    nest_hyperparameters,
)


def test_every_default_is_within_its_search_range():
    for declaration in HYPERPARAMETERS.values():
        assert declaration.low <= declaration.validate(declaration.default) <= declaration.high


def test_flat_dotted_and_nested_keys_are_equivalent(defaults):
    values = {"Fa": 0.1, "segmentation.padding": -0.1, "clustering": {"Fb": 2}}
    assert flatten_hyperparameters(values, defaults) == {"Fa": 0.1, "padding": -0.1, "Fb": 2}
    assert flatten_hyperparameters(nest_hyperparameters(defaults), defaults) == defaults


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"fa": 1}, "unknown hyperparameter fa; .* clustering.Fa"),
        ({"segmentation": {"Fa": 1}}, "unknown hyperparameter segmentation.Fa"),
        ({"detection": 0.5}, "unknown hyperparameter detection"),
        ({"Fa": 0}, "Fa must be greater than 0, got 0"),
        ({"speech": -1}, "speech must be at least 0, got -1"),
        ({"speech": math.nan}, "finite number, got nan"),
        ({"speech": "high"}, "finite number, got 'high'"),
        ({"padding": 1e308}, "padding must be at most"),
        ([1], "must be a mapping"),
    ],
)
def test_invalid_hyperparameters_are_refused(defaults, values, message):
    with pytest.raises(BirelnetError, match=message):
        flatten_hyperparameters(values, defaults)


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ({}, (0, math.inf)),
        ({"num_speakers": 3.0, "max_speakers": 5}, (3, 3)),
        ({"min_speakers": 2, "max_speakers": math.inf}, (2, math.inf)),
        ({"max_speakers": 10**400}, (0, math.inf)),
    ],
)
def test_speaker_counts_are_combined(arguments, expected):
    assert SpeakerBounds.from_arguments(**arguments) == expected


@pytest.mark.parametrize("name", ["num_speakers", "min_speakers"])
@pytest.mark.parametrize("count", [0, -1, 2.5, "2", math.nan, math.inf, 20000])
def test_invalid_speaker_counts_are_refused(name, count):
    with pytest.raises(BirelnetError, match=f"{name} must be an integer from 1 to"):
        SpeakerBounds.from_arguments(**{name: count})


def test_conflicting_speaker_counts_are_refused():
    with pytest.raises(BirelnetError, match="min_speakers=3, max_speakers=2"):
        SpeakerBounds.from_arguments(min_speakers=3, max_speakers=2)
