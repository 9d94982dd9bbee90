"""Load a Whisper checkpoint in transformers' format.

The model's `from_pretrained` is not used: it replaces process-wide functions of torch while it
runs, prints a progress bar, and leaves missing weights random.
"""

import json
import os
from pathlib import Path
from typing import Any, NamedTuple

import torch
from transformers import (
    WhisperConfig,
    WhisperForConditionalGeneration,
    WhisperProcessor,
)
from transformers.modeling_utils import load_state_dict

from pyannote_birelnet.errors import BirelnetError
from pyannote_birelnet.files import read_text
from pyannote_birelnet.hub import locate_file, translate_hub_errors, use_hub_options
from pyannote_birelnet.nn.frontends import WEIGHT_FILE_NAMES, describe_frontend


class WhisperCheckpoint(NamedTuple):
    model: Any  # WhisperForConditionalGeneration, on the CPU, in the stored data type
    processor: Any  # WhisperProcessor
    generation_settings: dict[str, Any]


def load_whisper(
    source: str | Path, token: str | bool | None = None, cache_dir: str | Path | None = None
) -> WhisperCheckpoint:
    """Load the checkpoint in the directory or hub repository `source`."""
    source = os.fspath(source)
    with use_hub_options(token, cache_dir), translate_hub_errors(source):
        model_type = json.loads(read_text(locate_file(source, "config.json"))).get("model_type")
        if model_type != "whisper":
            raise BirelnetError(
                f"{source} must be a Whisper model in transformers' format, such as "
                f"openai/whisper-small; its model_type is {model_type}"
            )
        description = describe_frontend(source)
        revision = description["revision"]
        # Early fine-tuned checkpoints have their generation settings in config.json.
        settings_path = locate_file(source, ("generation_config.json", "config.json"), revision)
        generation_settings = json.loads(read_text(settings_path))
        processor = WhisperProcessor.from_pretrained(
            source, revision=revision, token=token, cache_dir=cache_dir, trust_remote_code=False
        )
        with torch.device("meta"):
            model = WhisperForConditionalGeneration(WhisperConfig(**description["config"]))
        _load_weights(model, source, revision)
    return WhisperCheckpoint(model.eval(), processor, generation_settings)


def _load_weights(model: Any, source: str, revision: str | None) -> None:
    path = locate_file(source, WEIGHT_FILE_NAMES, revision)
    shards = (
        json.loads(read_text(path))["weight_map"] if path.suffix == ".json" else {"": path.name}
    )
    for name in sorted(set(shards.values())):
        weights = load_state_dict(str(locate_file(source, name, revision)))
        model.load_state_dict(weights, strict=False, assign=True)
    if model.config.tie_word_embeddings:
        model.proj_out.weight = model.get_decoder().embed_tokens.weight
    if missing := [name for name, weight in model.named_parameters() if weight.is_meta]:
        raise BirelnetError(f"{source} lacks {len(missing)} weights, such as {missing[0]}")
