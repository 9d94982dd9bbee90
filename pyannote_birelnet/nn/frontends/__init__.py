"""Pretrained speech encoders.

A front end is described by plain data that a checkpoint can store, so that rebuilding it needs no
network access: {"source", "revision", "normalize", "config"}. transformers is imported on first
use, because it is slow to import and the log-mel front end does not need it.
"""

import json
import os
import pickle
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError, safe_open
from torch import Tensor

from pyannote_birelnet.errors import BirelnetError
from pyannote_birelnet.files import read_text
from pyannote_birelnet.hub import locate_file
from pyannote_birelnet.nn.frontends.base import Frontend
from pyannote_birelnet.nn.frontends.log_mel import LogMelFrontend

LOG_MEL = "log-mel"  # the source that selects log-mel features instead of a pretrained encoder

# For each supported `model_type`: its config class, and the config key of its layer count.
MODEL_TYPES = {
    "wavlm": ("WavLMConfig", "num_hidden_layers"),
    "wav2vec2": ("Wav2Vec2Config", "num_hidden_layers"),
    "whisper": ("WhisperConfig", "encoder_layers"),
}
# The files that transformers' `save_pretrained` writes, in order of preference.
WEIGHT_FILE_NAMES = (
    "model.safetensors",
    "pytorch_model.bin",
    "model.safetensors.index.json",
    "pytorch_model.bin.index.json",
)
# Published checkpoints use the parameter names of `torch.nn.utils.weight_norm`.
WEIGHT_NORM_NAMES = {
    "parametrizations.weight.original0": "weight_g",
    "parametrizations.weight.original1": "weight_v",
}


def describe_frontend(source: str, layers: int | None = None) -> dict[str, Any]:
    """Describe the encoder in a directory or hub repository, truncated to `layers` layers."""
    if source == LOG_MEL:
        return {"source": source, "revision": None, "normalize": False, "config": None}
    config_path = locate_file(source, "config.json")
    config = json.loads(_build_config(_read_json(config_path)).to_json_string(use_diff=False))
    _, layer_count_key = MODEL_TYPES[config["model_type"]]
    if layers is not None:
        if not 1 <= layers <= config[layer_count_key]:
            raise BirelnetError(
                f"frontend_layers must be between 1 and {config[layer_count_key]} for {source}, "
                f"got {layers}"
            )
        config[layer_count_key] = layers
    revision = None if os.path.isdir(source) else config_path.parent.name
    preprocessor_config = _read_json(locate_file(source, "preprocessor_config.json", revision))
    # The default is that of each model type's feature extractor.
    normalize = preprocessor_config.get("do_normalize", config["model_type"] != "whisper")
    return {"source": source, "revision": revision, "normalize": normalize, "config": config}


def _read_json(path: Path) -> dict[str, Any]:
    text = read_text(path)
    try:
        content = json.loads(text)
    except ValueError as error:
        raise BirelnetError(f"{path}: invalid JSON: {error}") from error
    if not isinstance(content, dict):
        raise BirelnetError(f"{path}: expected a JSON object")
    return content


def _build_config(values: Mapping[str, Any]) -> Any:
    import transformers

    model_type = values.get("model_type")
    if model_type not in MODEL_TYPES:
        raise BirelnetError(
            f"the front end's model_type must be one of {', '.join(MODEL_TYPES)}, got {model_type}"
        )
    config_class = getattr(transformers, MODEL_TYPES[model_type][0])
    # Only the architecture's own keys pass. Others, such as `auto_map` and
    # `_attn_implementation`, can name code to download.
    excluded_keys = {"model_type", "dtype", "torch_dtype", "architectures"}
    keys = (config_class().to_dict().keys() - excluded_keys) & values.keys()
    return config_class(
        **{key: values[key] for key in keys if not key.startswith("_") and "label" not in key}
    )


def build_frontend(description: Mapping[str, Any]) -> Frontend:
    """Build a front end with randomly initialized weights."""
    if description["config"] is None:
        return LogMelFrontend()
    config = _build_config(description["config"])
    if config.model_type == "whisper":
        from pyannote_birelnet.nn.frontends.whisper import WhisperFrontend

        return WhisperFrontend(config, description["normalize"])
    from pyannote_birelnet.nn.frontends.wav2vec2 import Wav2Vec2Frontend

    return Wav2Vec2Frontend(config, description["normalize"])


def load_pretrained_weights(
    description: Mapping[str, Any], frontend: Frontend
) -> dict[str, Tensor]:
    """Fetch the published weights, as a float32 state dict of `frontend`.

    The files are read directly: `from_pretrained` would also build the unused layers and Whisper's
    decoder, and can be silenced only through process-wide settings.
    """
    if description["config"] is None:
        return {}
    source = description["source"]
    revision = description["revision"]
    model_type = description["config"]["model_type"]
    names = frontend.encoder.state_dict().keys()
    name_by_key = {key: name for name in names for key in _list_stored_keys(name, model_type)}

    paths = [locate_file(source, WEIGHT_FILE_NAMES, revision)]
    if paths[0].suffix == ".json":
        shard_by_key = _read_json(paths[0]).get("weight_map", {})
        shard_names = {shard_by_key[key] for key in name_by_key.keys() & shard_by_key.keys()}
        paths = [locate_file(source, shard_name, revision) for shard_name in sorted(shard_names)]
    weights = {
        name_by_key[key]: tensor.float()
        for path in paths
        for key, tensor in _read_tensors(path, name_by_key).items()
    }
    if missing_names := sorted(names - weights.keys()):
        raise BirelnetError(
            f"{source} lacks {len(missing_names)} weights, such as {missing_names[0]}"
        )
    return {f"encoder.{name}": weights[name] for name in names}


def _list_stored_keys(name: str, model_type: str) -> list[str]:
    """List the keys that the encoder's parameter `name` has in models with and without a head."""
    prefixes = ("encoder.", "model.encoder.") if model_type == "whisper" else ("", f"{model_type}.")
    spellings = {name, *(name.replace(*names) for names in WEIGHT_NORM_NAMES.items())}
    return [prefix + spelling for prefix in prefixes for spelling in spellings]


def _read_tensors(path: Path, keys: Collection[str]) -> dict[str, Tensor]:
    """Read those of `keys` that the weight file has."""
    try:
        if path.suffix == ".safetensors":
            with safe_open(path, framework="pt") as file:
                stored_keys = file.keys()
                return {key: file.get_tensor(key) for key in stored_keys if key in keys}
        state_dict = torch.load(path, map_location="cpu", weights_only=True)
    except (SafetensorError, pickle.UnpicklingError, RuntimeError, EOFError, OSError) as error:
        raise BirelnetError(f"{path} is damaged; delete it and download it again") from error
    return {key: tensor for key, tensor in state_dict.items() if key in keys}
