import io
import tempfile

import numpy as np
import pytest
import torch
from helpers import crop_waveform

import pyannote_birelnet as birelnet


@pytest.mark.parametrize(
    "convert",
    [
        lambda x: x,
        lambda x: x[:, None],
        lambda x: np.stack([x, x]).astype(np.float64),
        lambda x: np.stack([x, x], axis=1),
        lambda x: x[::-1].copy()[::-1],
        lambda x: torch.tensor(x, requires_grad=True),
        lambda x: np.rint(x * 32768).astype(np.int16),
        lambda x: {"waveform": x, "sample_rate": 16000.0},
        lambda x: {"waveform": np.stack([0 * x, x]), "sample_rate": 16000, "channel": 1},
    ],
)
def test_arrays_of_any_layout_are_read_at_16_khz(pipeline, waveform, convert):
    expected = crop_waveform(waveform, 12, 13)
    np.testing.assert_allclose(pipeline.read_waveform(convert(expected))[:], expected, atol=2e-5)


def test_another_sample_rate_is_resampled(pipeline):
    assert len(pipeline.read_waveform({"waveform": np.ones(8000), "sample_rate": 8000})) == 16000


def test_bytes_are_decoded(pipeline, waveform):
    assert np.array_equal(pipeline.read_waveform(birelnet.sample().read_bytes())[:], waveform)


@pytest.mark.parametrize(
    "open_file",
    [tempfile.NamedTemporaryFile, tempfile.TemporaryFile, tempfile.SpooledTemporaryFile],
)
def test_a_temporary_file_is_read_from_its_start_and_stays_open(pipeline, waveform, open_file):
    with open_file() as file:
        file.write(birelnet.sample().read_bytes())
        assert np.array_equal(pipeline.read_waveform(file)[:], waveform)
        assert not file.closed


@pytest.mark.parametrize(
    ("file", "message"),
    [
        (None, "got NoneType"),
        ((np.zeros(100), 16000), "got tuple"),
        ("missing.wav", "missing.wav: no such file"),
        (io.StringIO("text"), "binary mode"),
        ({}, "'audio' or 'waveform'"),
        (np.zeros(0), r"shape \(0,\)"),
        (np.zeros((2, 2, 100)), r"shape \(2, 2, 100\)"),
        (np.zeros((100, 100)), "at most 64 channels"),
        (np.zeros(100, complex), "real numbers"),
        (np.full(100, np.nan), "NaN"),
        ({"waveform": np.zeros(100)}, "sample_rate .* got None"),
        ({"waveform": np.zeros(100), "sample_rate": 16}, "sample_rate .* got 16"),
        ({"waveform": np.zeros(100), "sample_rate": 16000, "channel": "left"}, "channel"),
        ({"waveform": np.zeros(100), "sample_rate": 16000, "annotation": []}, "annotation"),
        (["a/call.wav", "b/call.wav"], "distinct uris"),
    ],
)
def test_bad_input_raises_birelnet_error(pipeline, file, message):
    with pytest.raises(birelnet.BirelnetError, match=message):
        pipeline(file)


def test_a_list_gives_pairs_of_file_and_output(pipeline, waveform):
    samples = crop_waveform(waveform, 12, 13)
    files = [{"waveform": samples, "sample_rate": 16000, "uri": uri} for uri in "ab"]
    uris = [(file["uri"], output.speaker_diarization.uri) for file, output in pipeline(files)]
    assert uris == [("a", "a"), ("b", "b")]
