"""Run directories, studies and cached network outputs that release 0.1.0 wrote."""

import hashlib
import json
import re
import shutil
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from scipy import signal

from pyannote_birelnet.migrations.fingerprints import compute_released_digest

RELEASED_BUNDLED_FINGERPRINT = "a94a79035ae516dd2caaf8a262b424f9"
RELEASED_STUDY_NAME = re.compile("birelnet-[0-9a-f]{32}")
RELEASED_CACHE_PATTERN = "[0-9a-f]" * 32 + ".npz"
# Relative L2 distance (3 dB of gain) up to which two waveforms count as the same network input.
# Training varies the level by more than that.
MAX_INPUT_DISTANCE = 0.41

# The release's recipe keys and defaults, in the order in which they were hashed.
# fmt: off
_CONDITIONS = {
    "room": 0.5, "noise": 0.5, "music": 0.12, "telephone": 0.25, "bursts": 0.5,
    "distant_talker": 0.15, "microphones": 0.0, "speed": 0.6, "real_turns": 1.0, "meetings": 0.0,
    "calls": 0.0, "distortion": 0.0,
}
_STAGE = {
    "epochs": 100, "epoch_size": None, "batch_size": 32, "accumulate": 1, "learning_rate": 1e-3,
    "optimizer": "adamw", "weight_decay": 0.01, "schedule": "linear", "halve_after": 30,
    "warm_up": 0.02, "cool_down": 0.6, "patience": None, "freeze_frontend": True, "reuse": 1,
    "share_frames": False, "time_share": 1.0, "multi_speaker": False, "duration": None,
}
_SECTIONS: dict[str, dict[str, Any]] = {
    "segmentation": {
        "architecture": "birelnet", "model": {}, "encoding": "powerset", "pit": "last",
        "sigma": 1.0, "simulated_speakers": None, "duration": 10.0, "max_speakers_per_chunk": 4,
        "max_speakers_per_frame": 2, "augment": 0.0, "conditions": {}, "validation_size": 256,
        "cache_gigabytes": 4.0, "stages": [],
    },
    "embedding": {
        "pretrained": "resnet34", "architecture": "birelnet", "model": {}, "duration": 2.0,
        "speeds": [0.9, 1.0, 1.1], "margin": 0.2, "margin_steps": 2000, "conditions": {},
        "validation_size": 384, "stages": [],
    },
}
# Keys that were hashed only when they differed from their default.
_OPTIONAL_SECTION_KEYS = {"architecture", "encoding", "pit", "sigma", "simulated_speakers"}
_OPTIONAL_STAGE_KEYS = {"schedule", "halve_after", "share_frames", "multi_speaker", "duration"}
_OPTIONAL_CONDITIONS = {"meetings", "calls", "distortion"}
# fmt: on


def _complete(
    values: Mapping[str, Any], defaults: Mapping[str, Any], optional_keys: set[str]
) -> dict[str, Any]:
    return {
        key: values.get(key, default)
        for key, default in defaults.items()
        if key not in optional_keys or values.get(key, default) != default
    }


def convert_recipe(recipe: Mapping[str, Any], section_names: Sequence[str]) -> dict[str, Any]:
    """Reproduce the release's dump of a recipe from the keys that are explicitly set in it."""
    dump: dict[str, Any] = {"seed": recipe.get("seed", 0)}
    for name in section_names:
        section = _complete(recipe.get(name, {}), _SECTIONS[name], _OPTIONAL_SECTION_KEYS)
        section["conditions"] = _complete(section["conditions"], _CONDITIONS, _OPTIONAL_CONDITIONS)
        section["stages"] = [
            _complete(stage, _STAGE, _OPTIONAL_STAGE_KEYS) for stage in section["stages"]
        ]
        dump[name] = section
    return dump


def describe_datasets(datasets: Sequence[Any]) -> list[Any]:
    """Reproduce the release's description of `Dataset` objects."""

    def describe_recording(recording: Any) -> tuple[Any, ...]:
        regions = None if recording.uem is None else [label.turn for label in recording.uem]
        size = recording.audio.stat().st_size
        return recording.name, size, recording.channel, recording.split, recording.turns, regions

    return [
        (dataset.weight, list(map(describe_recording, dataset.recordings))) for dataset in datasets
    ]


def compute_train_run_id(
    recipe: Mapping[str, Any], datasets: Sequence[Any], corpora: Sequence[Any]
) -> str:
    """Reproduce the content of `run/job` for `train`."""
    dump = convert_recipe(recipe, ("segmentation", "embedding"))
    return compute_released_digest(("train", dump, describe_datasets(datasets), corpora))


def compute_adapt_run_id(
    recipe: Mapping[str, Any], datasets: Sequence[Any], fingerprint: str
) -> str:
    """Reproduce the content of `run/job` for `adapt`."""
    dump = convert_recipe(recipe, ("segmentation",))
    return compute_released_digest(("adapt", dump, describe_datasets(datasets), fingerprint))


def compute_tune_run_id(
    datasets: Sequence[Any], fingerprint: str, start: Mapping[str, float], collar: float, seed: int
) -> str:
    """Reproduce the content of `run/job` for `tune`."""
    content = ("tune", describe_datasets(datasets), fingerprint, start, collar, seed)
    return compute_released_digest(content)


def normalize_released_loudness(waveform: np.ndarray) -> np.ndarray:
    """Reproduce, bit for bit, the (num_samples,) float32 input of the release's networks."""
    waveform = waveform - waveform.mean()
    high_pass = signal.butter(2, 250, "highpass", fs=16000, output="sos").astype(np.float32)
    frame_size = min(len(waveform), 1600)
    block_size = 600 * 16000
    powers = []
    for start in range(0, len(waveform), block_size):
        block = waveform[start : start + block_size]
        block = signal.sosfilt(high_pass, block - block[0])
        frames = block[: len(block) // frame_size * frame_size].reshape(-1, frame_size)
        mean_squares = np.einsum("ij,ij->i", frames, frames) / frame_size
        powers.append(np.maximum(mean_squares - frames.mean(1) ** 2, 0))
    power = np.sort(np.concatenate(powers))
    loud_rms = float(np.sqrt(power[-max(1, len(power) // 20) :].mean()))
    return waveform * np.float32(0.1 / max(loud_rms, 0.1 / 1e4))


def compute_cache_key(fingerprint: str, network_input: np.ndarray, oracle_turns: Any) -> str:
    """Reproduce the file stem of a recording's cached network outputs."""
    digest = hashlib.sha256(fingerprint.encode())
    digest.update(network_input.data)
    digest.update(b"" if oracle_turns is None else repr(oracle_turns).encode())
    return digest.hexdigest()[:32]


def is_same_input(released_input: np.ndarray, current_input: np.ndarray) -> bool:
    """Return whether outputs that were cached for `released_input` hold for `current_input`."""
    distance = np.linalg.norm(released_input - current_input)
    return bool(distance <= MAX_INPUT_DISTANCE * np.linalg.norm(released_input))


def compute_study_name(
    cache_keys: Sequence[str],
    labels: Sequence[Any],
    weights: Sequence[float | None],
    collar: float,
    plda_key: Any,
    start: Mapping[str, float],
    seed: int,
) -> str:
    """Reproduce a study's name. `labels` holds each recording's (turns, scored regions)."""
    problem = (cache_keys, labels, weights, collar, plda_key)
    return f"birelnet-{compute_released_digest([problem, start, seed])}"


def is_config_edited(config: Mapping[str, Any], journal_path: Path) -> bool:
    """Return whether config.yaml differs from the hyperparameters that `tune` last logged."""
    lines = journal_path.read_bytes().splitlines() if journal_path.is_file() else []
    records = [line for line in lines if b'"user_attr":{"settings":' in line and line[-1:] == b"}"]
    if not records:
        return False
    groups = (config.get("params") or {}).values()
    stored = {name: value for group in groups for name, value in group.items()}
    return stored != json.loads(records[-1])["user_attr"]["settings"]


def remove_private_files(run_path: Path, network_output_cache: Path) -> None:
    """Move cached embeddings out of a run directory, and delete its audio and its stale lock."""
    for path in (run_path / "analyses").glob(RELEASED_CACHE_PATTERN):
        shutil.move(path, network_output_cache / path.name)
    for name in ("analyses", "audio"):
        shutil.rmtree(run_path / name, ignore_errors=True)
    (run_path / "study.journal.lock").unlink(missing_ok=True)  # a link to an absolute path
