import pytest

import pyannote_birelnet as birelnet


@pytest.fixture(scope="package")
def objective(pipeline, dataset):
    return birelnet.Objective(pipeline, dataset)
