import json
import shutil

import pytest
import safetensors.torch
import torch
import transformers

from pyannote_birelnet import BirelnetError
from pyannote_birelnet.nn import frontends


def read_weights(directory):
    description = frontends.describe_frontend(str(directory))
    return frontends.load_pretrained_weights(description, frontends.build_frontend(description))


@pytest.mark.parametrize("model_type", ["wavlm", "wav2vec2", "whisper"])
@pytest.mark.parametrize("layout", ["safetensors", "sharded", "legacy"])
def test_weights_equal_those_of_from_pretrained(encoders, tmp_path, model_type, layout):
    directory = shutil.copytree(encoders / model_type, tmp_path / "source")
    model = transformers.AutoModel.from_pretrained(encoders / model_type)
    if layout != "safetensors":
        (directory / "model.safetensors").unlink()
    if layout == "sharded":
        model.save_pretrained(directory, max_shard_size="20KB")
        assert (directory / "model.safetensors.index.json").exists()
    if layout == "legacy":
        stored = {}
        for key, value in model.state_dict().items():
            key = key.replace("parametrizations.weight.original0", "weight_g")
            key = key.replace("parametrizations.weight.original1", "weight_v")
            stored[f"{model.base_model_prefix}.{key}"] = value
        torch.save(stored, directory / "pytorch_model.bin")
    expected = (model.encoder if model_type == "whisper" else model).state_dict()
    weights = read_weights(directory)
    assert len(weights) >= len(expected) - 2  # the final norm, or the mask embedding, is unused
    for key, value in weights.items():
        assert value.equal(expected[key.removeprefix("encoder.")]), key


def test_missing_weight_is_an_error(encoders, tmp_path):
    directory = shutil.copytree(encoders / "wavlm", tmp_path / "source")
    weights = safetensors.torch.load_file(directory / "model.safetensors")
    del weights["feature_projection.projection.weight"]
    safetensors.torch.save_file(weights, directory / "model.safetensors")
    with pytest.raises(BirelnetError, match="lacks 1 weights"):
        read_weights(directory)


@pytest.mark.parametrize("name", ["model.safetensors", "config.json", "preprocessor_config.json"])
def test_truncated_file_is_named(encoders, tmp_path, name):
    directory = shutil.copytree(encoders / "wavlm", tmp_path / "source")
    (directory / name).write_bytes((directory / name).read_bytes()[:15])
    with pytest.raises(BirelnetError, match=name):
        read_weights(directory)


def test_config_keys_that_name_code_are_dropped(encoders, tmp_path):
    directory = shutil.copytree(encoders / "whisper", tmp_path / "source")
    config = json.loads((directory / "config.json").read_text())
    config |= {"_attn_implementation": "someone/kernel", "auto_map": {"AutoModel": "custom.Model"}}
    (directory / "config.json").write_text(json.dumps(config))
    description = frontends.describe_frontend(str(directory))
    assert "someone" not in str(description)
    assert "custom" not in str(description)
    assert (
        frontends.build_frontend(description).encoder.config._attn_implementation
        != "someone/kernel"
    )


def test_too_many_layers_are_refused(encoders):
    with pytest.raises(BirelnetError, match=r"between 1 and 2 .* got 3"):
        frontends.describe_frontend(str(encoders / "wavlm"), layers=3)


def test_failed_download_names_the_model_and_the_remedy(hub):
    with pytest.raises(BirelnetError, match=r"microsoft/wavlm-base-plus .*hf auth login"):
        frontends.describe_frontend("microsoft/wavlm-base-plus")
