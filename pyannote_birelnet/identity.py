"""Identifiers of stored work: cached network outputs, output files, runs and studies.

Each identifier is a hash of explicit keys, which are part of the stored format: renaming a Python
attribute changes none of them. Values are plain JSON data. Changing a key or its meaning requires
a new `IDENTITY_VERSION` and a migration.
"""

import hashlib
import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

IDENTITY_VERSION = 2
# Incremented when the same weights and hyperparameters give different network outputs or turns.
ALGORITHM_VERSION = 2
DIGEST_LENGTH = 32  # hexadecimal digits


def _hash_keys(keys: Mapping[str, Any]) -> str:
    content = json.dumps({"identity_version": IDENTITY_VERSION, **keys}, sort_keys=True)
    return hashlib.sha256(content.encode()).hexdigest()[:DIGEST_LENGTH]


def hash_file(path: Path) -> str:
    """Hash the content of a file."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:DIGEST_LENGTH]


def identify_networks(
    pipeline_name: str, options: Mapping[str, Any], models: Mapping[str, Any], precision: str
) -> str:
    """Identify everything that determines the network outputs for a given waveform.

    Args:
        pipeline_name: The class name in config.yaml.
        options: The pipeline's arguments in config.yaml, without its models.
        models: Each model's stored hyperparameters, chunk duration and weights digest.
        precision: The resolved data type, such as "bfloat16"; never "auto".
    """
    keys = {
        "type": "networks",
        "algorithm_version": ALGORITHM_VERSION,
        "pipeline": pipeline_name,
        "options": dict(options),
        "models": dict(models),
        "precision": precision,
    }
    return _hash_keys(keys)


def identify_pipeline(
    networks_id: str, plda_digest: str | None, hyperparameters: Mapping[str, float]
) -> str:
    """Identify everything that determines the turns for a given waveform."""
    keys = {
        "type": "pipeline",
        "networks": networks_id,
        "plda": plda_digest,
        "hyperparameters": {name: float(value) for name, value in hyperparameters.items()},
    }
    return _hash_keys(keys)


def identify_network_outputs(networks_id: str, audio_digest: str, oracle_speech: Any = None) -> str:
    """Identify one recording's cached network outputs."""
    keys = {
        "type": "network_outputs",
        "networks": networks_id,
        "audio": audio_digest,
        "oracle_speech": oracle_speech,
    }
    return _hash_keys(keys)


def identify_output(
    pipeline_id: str, input_digests: Mapping[str, str], options: Mapping[str, Any]
) -> str:
    """Identify the files that `diarize` writes for a recording, given its keyword `options`."""
    keys = {
        "type": "output",
        "pipeline": pipeline_id,
        "inputs": dict(input_digests),
        "options": dict(options),
    }
    return _hash_keys(keys)


def identify_recording(
    audio_digest: str, channel: int | None, split: str | None, turns: Any, regions: Any
) -> str:
    """Identify a labelled recording. `turns` and `regions` are (start, end, speaker) lists."""
    keys = {
        "type": "recording",
        "audio": audio_digest,
        "channel": channel,
        "split": split,
        "turns": turns,
        "regions": regions,
    }
    return _hash_keys(keys)


def identify_run(
    command: str, config: Mapping[str, Any], datasets: Sequence[Any], pipeline_id: str | None = None
) -> str:
    """Identify a `train`, `adapt` or `tune` run.

    Args:
        config: The recipe keys that differ from their defaults, or the keyword arguments.
        datasets: Each dataset's weight and recording identifiers.
        pipeline_id: The pipeline that the run starts from.
    """
    keys = {
        "type": "run",
        "command": command,
        "config": dict(config),
        "datasets": list(datasets),
        "pipeline": pipeline_id,
    }
    return _hash_keys(keys)


def identify_study(pipeline_id: str, datasets: Sequence[Any], options: Mapping[str, Any]) -> str:
    """Identify an Optuna study. `options` holds the collar, the seed and the search space."""
    keys = {
        "type": "study",
        "pipeline": pipeline_id,
        "datasets": list(datasets),
        "options": dict(options),
    }
    return _hash_keys(keys)
