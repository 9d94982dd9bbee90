"""Network outputs of labelled recordings, cached on disk by audio content and weights."""

import zipfile
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from pyannote_birelnet import identity
from pyannote_birelnet.audio import SAMPLE_RATE
from pyannote_birelnet.audio.decoding import read_audio
from pyannote_birelnet.audio.loudness import normalize_loudness
from pyannote_birelnet.data.recording import Recording
from pyannote_birelnet.files import write_atomically
from pyannote_birelnet.migrations import runs as released_runs
from pyannote_birelnet.migrations.fingerprints import compute_released_fingerprint
from pyannote_birelnet.pipelines.base import BasePipeline

CACHE_NAME = "network-outputs"  # in the user's cache directory


class NetworkOutputCache:
    """Runs the networks of `pipeline`, unless `directory` already holds their outputs."""

    def __init__(self, pipeline: BasePipeline, directory: Path | None) -> None:
        self.pipeline = pipeline
        self.directory = directory

    @cached_property
    def networks_id(self) -> str:
        return self.pipeline.identify_networks()

    @cached_property
    def released_fingerprint(self) -> str:
        pipeline = self.pipeline
        return compute_released_fingerprint(pipeline.get_options(), pipeline.describe_models())

    def load_outputs(self, recording: Recording, audio_digest: str) -> tuple[Any, float]:
        """Return the network outputs and the duration in seconds, after validating the labels."""
        waveform = read_audio(recording.audio, recording.channel)
        duration = len(waveform) / SAMPLE_RATE
        recording.check_labels(duration)
        if self.directory is None:
            return self.pipeline.compute_network_outputs(waveform, None, recording.turns), duration

        outputs_id = identity.identify_network_outputs(
            self.networks_id, f"{audio_digest}:{recording.channel}", self._get_oracle(recording)
        )
        path = self.directory / f"{outputs_id}.outputs.npz"
        if not path.exists() and any(self.directory.glob(released_runs.RELEASED_CACHE_PATTERN)):
            self._rename_released_entry(recording, waveform, path)
        try:
            with path.open("rb") as file, np.load(file) as stored:
                arrays = list(stored.values())
        except (OSError, EOFError, ValueError, zipfile.BadZipFile):  # missing or damaged
            outputs = self.pipeline.compute_network_outputs(waveform, None, recording.turns)
            with write_atomically(path) as temporary_path:
                np.savez(temporary_path, *outputs.to_arrays())
            return outputs, duration
        return self.pipeline.restore_network_outputs(len(waveform), *arrays), duration

    def compute_released_key(self, recording: Recording) -> str:
        """Return the key under which release 0.1.0 cached the outputs for `recording`."""
        waveform = read_audio(recording.audio, recording.channel)
        if self.pipeline.normalizes_loudness:
            waveform = released_runs.normalize_released_loudness(waveform)
        oracle = self._get_oracle(recording)
        return released_runs.compute_cache_key(self.released_fingerprint, waveform, oracle)

    def _get_oracle(self, recording: Recording) -> Any:
        return recording.turns if self.pipeline.oracle_speech else None

    def _rename_released_entry(
        self, recording: Recording, waveform: np.ndarray, path: Path
    ) -> None:
        released_path = path.with_name(f"{self.compute_released_key(recording)}.npz")
        if not released_path.exists():
            return
        if self.pipeline.normalizes_loudness and not released_runs.is_same_input(
            released_runs.normalize_released_loudness(waveform), normalize_loudness(waveform.copy())
        ):
            return
        try:
            released_path.replace(path)
        except FileNotFoundError:  # another worker renamed it first
            return
