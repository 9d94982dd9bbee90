import shutil

import pytest
import torch
import transformers
from safetensors.torch import save_file

from pyannote_birelnet.errors import BirelnetError
from pyannote_birelnet.transcripts.checkpoint import load_whisper
from pyannote_birelnet.transcripts.transcription import Transcriber


@pytest.fixture(scope="module")
def model():
    """Random weights, with the 128 mel bins of large-v3."""
    torch.manual_seed(0)
    config = transformers.WhisperConfig(
        d_model=12, encoder_layers=1, decoder_layers=2, num_mel_bins=128
    )
    return transformers.WhisperForConditionalGeneration(config)


@pytest.fixture(scope="module")
def directory(tmp_path_factory, model, transcriber):
    directory = tmp_path_factory.mktemp("whisper")
    model.save_pretrained(directory, max_shard_size="1MB")
    transcriber.recognizer.tokenizer.save_pretrained(directory)
    transformers.WhisperFeatureExtractor(feature_size=128).save_pretrained(directory)
    return directory


def test_shards_load_from_cache_dir_without_output_or_random_numbers(
    hub, tmp_path, directory, model, capfd
):
    shutil.copytree(directory, hub("someone/whisper"), dirs_exist_ok=True)
    cache_dir = (tmp_path / "hub").rename(tmp_path / "elsewhere")
    rng_state = torch.get_rng_state()
    capfd.readouterr()
    loaded = load_whisper("someone/whisper", cache_dir=cache_dir).model
    torch.testing.assert_close(loaded.state_dict(), model.state_dict())
    assert torch.equal(torch.get_rng_state(), rng_state)
    assert capfd.readouterr() == ("", "")


def test_a_model_that_never_ends_a_sentence_is_stopped(directory, waveform):
    transcriber = Transcriber(directory, "German", "cpu", precision="bfloat16")
    [recognition], language = transcriber.recognizer.recognize([waveform[:16000]], "de")
    assert transcriber.language == language == "de"
    assert recognition.longest_gap == float("inf")
    assert len(recognition.words) <= 50


def test_missing_weights_are_refused(tmp_path, directory):
    shutil.copytree(directory, tmp_path, dirs_exist_ok=True)
    save_file({"unused": torch.zeros(1)}, tmp_path / "model.safetensors", {"format": "pt"})
    with pytest.raises(BirelnetError, match=r"lacks \d+ weights"):
        load_whisper(tmp_path)


def test_another_architecture_is_refused(tmp_path):
    (tmp_path / "config.json").write_text('{"model_type": "wavlm"}')
    with pytest.raises(BirelnetError, match=r"must be a Whisper model.*wavlm"):
        load_whisper(tmp_path)
