"""The end-to-end and the multi-speaker pipeline."""

import numpy as np
import pytest
import torch
from helpers import compute_der, crop_waveform

import pyannote_birelnet as birelnet
from pyannote_birelnet.annotations.turns import Turn, to_annotation


@pytest.fixture(scope="module")
def end_to_end():
    torch.manual_seed(0)
    backend = {"name": "attention", "blocks": 3, "dropout": 0}
    model = birelnet.SegmentationModel("log-mel", width=16, backend=backend, attractors=True)
    return birelnet.EndToEndPipeline(model).instantiate({"detection": 0.01})


@pytest.fixture(scope="module")
def multi_speaker():
    torch.manual_seed(0)
    sizes = {"width": 8, "pooled": 8, "dimension": 8, "hidden": 4, "hop": 400, "first_stride": 4}
    model = birelnet.MultiSpeakerModel(channels=[4, 4], blocks=[0, 1], **sizes)
    return birelnet.MultiSpeakerPipeline(model, speech_margin=-1e6)


def test_end_to_end_states_its_limits(end_to_end, waveform):
    with pytest.warns(UserWarning, match="has only 4 outputs"):
        end_to_end(waveform, num_speakers=5)
    with pytest.raises(birelnet.BirelnetError, match="limit of 30 minutes"):
        end_to_end.compute_network_outputs(np.zeros(31 * 60 * 16000, np.float32))


@pytest.mark.parametrize("name", ["end_to_end", "multi_speaker"])
@pytest.mark.parametrize("duration", [0.001, 0.2, 5])
def test_restored_outputs_give_the_same_turns(request, waveform, name, duration):
    pipeline = request.getfixturevalue(name)
    samples = crop_waveform(waveform, 12, 12 + duration)
    arrays = pipeline.compute_network_outputs(samples).to_arrays()
    restored = pipeline.restore_network_outputs(len(samples), *arrays)
    turns = pipeline(samples).turns()
    assert turns or duration < 1
    assert all(0 <= turn.start < turn.end <= duration for turn in turns)
    assert pipeline.diarize_outputs(restored, "sample").turns() == turns


def test_oracle_speech_takes_the_reference_regions(multi_speaker, waveform):
    pipeline = multi_speaker.copy(oracle_speech=True)
    reference = [Turn(1, 4, "a"), Turn(6, 7, "a")]
    file = {"waveform": crop_waveform(waveform, 10, 18), "sample_rate": 16000}
    with pytest.raises(birelnet.BirelnetError, match="oracle_speech needs labels"):
        pipeline(file)
    output = pipeline(file | {"annotation": to_annotation(reference)}, num_speakers=1)
    assert compute_der(reference, output.turns()) < 1
