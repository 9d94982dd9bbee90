"""The path from audio to turns that all pipelines share."""

import json
import warnings
from collections import Counter
from collections.abc import Mapping, Sequence
from numbers import Integral
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch
from pyannote.audio import Model
from pyannote.audio.pipelines.utils import SpeakerDiarizationMixin
from pyannote.core import Annotation

from pyannote_birelnet import identity
from pyannote_birelnet.annotations.turns import Turn, from_annotation
from pyannote_birelnet.audio import SAMPLE_RATE
from pyannote_birelnet.audio.loudness import NormalizedWaveform
from pyannote_birelnet.audio.spooling import Waveform
from pyannote_birelnet.errors import BirelnetError
from pyannote_birelnet.inference.batches import Progress
from pyannote_birelnet.inference.bounds import UNBOUNDED, SpeakerBounds
from pyannote_birelnet.inference.hyperparameters import HyperparameterValues
from pyannote_birelnet.inference.plda import compute_plda_digest
from pyannote_birelnet.inference.result import NetworkOutputs
from pyannote_birelnet.models.checkpoint import compute_weights_digest
from pyannote_birelnet.nn.hardware import select_device
from pyannote_birelnet.pipelines import pyannote_compat
from pyannote_birelnet.pipelines.hooks import Hook, create_progress_callback, send_artifact
from pyannote_birelnet.pipelines.inputs import create_audio_file, read_audio_file
from pyannote_birelnet.pipelines.output import Diarization, build_diarization
from pyannote_birelnet.pipelines.precision import check_precision, select_dtype
from pyannote_birelnet.pipelines.tf32 import disable_tf32
from pyannote_birelnet.pipelines.tunable import TunablePipeline

FORMAT_VERSION = 1  # of pipeline directories
CACHE_KEY = "training_cache/birelnet"  # holds a file's network outputs under pyannote's Optimizer


class BasePipeline(SpeakerDiarizationMixin, TunablePipeline):
    """Subclasses hold the models, and implement `run_networks` and `restore_network_outputs`.

    Args:
        defaults: The pipeline's hyperparameters, with their default values.
        batch_size: Chunks per batch. The default depends on the model and the device.
        precision: "auto" is the fastest accurate data type for the hardware; "float32" is exact.
    """

    OPTIONS: tuple[str, ...] = ()  # the constructor arguments that are saved
    plda: Any = None
    normalizes_loudness = True
    oracle_speech = False  # whether the networks need the reference

    def __init__(
        self,
        defaults: HyperparameterValues,
        batch_size: int | None = None,
        format_version: int = FORMAT_VERSION,
        token: str | bool | None = None,
        cache_dir: str | Path | None = None,
        precision: str = "auto",
        **unknown: Any,
    ) -> None:
        super().__init__()
        if format_version != FORMAT_VERSION:
            raise BirelnetError(
                f"this pipeline has format {format_version}, and this release reads format "
                f"{FORMAT_VERSION}; upgrade pyannote-birelnet"
            )
        if unknown:
            raise BirelnetError(f"{type(self).__name__} has no argument {min(unknown)}")
        if batch_size is not None and (not isinstance(batch_size, Integral) or batch_size < 1):
            raise BirelnetError(f"batch_size must be an integer of at least 1, got {batch_size!r}")
        check_precision(precision)
        self.batch_size = batch_size
        self.precision = precision
        self.declare_hyperparameters(defaults)

    def run_networks(
        self, waveform: Waveform, dtype: torch.dtype, hook: Hook, reference: Sequence[Turn] | None
    ) -> NetworkOutputs:
        raise NotImplementedError

    def restore_network_outputs(self, sample_count: int, *arrays: np.ndarray) -> NetworkOutputs:
        """Rebuild a recording's network outputs from their `to_arrays()`."""
        raise NotImplementedError

    def check_duration(self, seconds: float) -> None:
        """Raise if a recording is too long for this type of pipeline."""

    def check_hyperparameters(self) -> None:
        """Raise if the hyperparameters are defaults that do not apply to the models."""

    def explain_missing_speakers(self, num_speakers: int) -> str:
        return f"there is too little speech to distinguish more than {num_speakers}"

    def get_models(self) -> dict[str, Model]:
        models = pyannote_compat.get_registered_models(self)
        return {name.removesuffix("_model"): model for name, model in models.items()}

    def get_parts(self) -> dict[str, Any]:
        """Return the models and the PLDA, by constructor argument."""
        return self.get_models() | ({} if self.plda is None else {"plda": self.plda})

    def get_options(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self.OPTIONS}

    def get_device(self) -> torch.device:
        return next(iter(self.get_models().values())).device

    def get_dtype(self) -> torch.dtype:
        """Return the data type that `precision` selects for these models on their device."""
        return select_dtype(self.precision, self.get_models().values())

    def describe_models(self) -> dict[str, dict[str, Any]]:
        """Return each model's hyperparameters, chunk duration and weights digest as JSON data."""
        return {
            name: {
                "hyperparameters": json.loads(json.dumps(dict(model.hparams), default=str)),
                "duration": model.specifications.duration,
                "weights": compute_weights_digest(model),
            }
            for name, model in self.get_models().items()
        }

    def identify_networks(self) -> str:
        """Identify everything that determines the network outputs for a given waveform."""
        precision = str(self.get_dtype()).removeprefix("torch.")
        return identity.identify_networks(
            type(self).__name__, self.get_options(), self.describe_models(), precision
        )

    def identify(self) -> str:
        """Identify everything that determines the turns for a given waveform."""
        plda_digest = None if self.plda is None else compute_plda_digest(self.plda)
        return identity.identify_pipeline(
            self.identify_networks(), plda_digest, self.get_hyperparameters()
        )

    def copy(self, **changes: Any) -> Self:
        """Return a pipeline with `changes` to its arguments. Unchanged models are shared."""
        arguments: dict[str, Any] = {"batch_size": self.batch_size, "precision": self.precision}
        pipeline = type(self)(**self.get_parts() | self.get_options() | arguments | changes)
        if hasattr(self, "preprocessors"):
            pipeline.preprocessors = self.preprocessors
        pipeline.copy_hyperparameters_from(self)
        return pipeline.to(self.get_device())

    def with_hyperparameters(self, changes: Mapping[str, Any]) -> Self:
        """Return a copy with `changes`, which has flat, dotted or nested keys."""
        return self.copy().instantiate(changes)

    def with_step(self, step: float | None) -> Self:
        """Return a copy with `segmentation_step=step`, or this pipeline if `step` is None."""
        if step is not None and "segmentation_step" not in self.OPTIONS:
            raise BirelnetError(f"{type(self).__name__} has no step to change, got step={step}")
        return self if step is None else self.copy(segmentation_step=step)

    def to(self, device: str | torch.device) -> Self:
        return super().to(select_device(device))

    def read_waveform(self, file: Any, progress: Progress | None = None) -> Waveform:
        """Decode any input of `__call__` to mono at 16 kHz. `progress` counts seconds."""

        def report_progress(seconds: float, stated_duration: float) -> None:
            self.check_duration(seconds)
            if progress is not None:
                progress(int(seconds), int(max(seconds, stated_duration)))

        return read_audio_file(create_audio_file(file), report_progress)

    def compute_network_outputs(
        self, waveform: Waveform, hook: Hook = None, reference: Sequence[Turn] | None = None
    ) -> NetworkOutputs:
        """Run the networks on decoded audio, normalizing its loudness if they expect that."""
        self.check_hyperparameters()
        self.check_duration(len(waveform) / SAMPLE_RATE)
        if self.oracle_speech and reference is None:
            raise BirelnetError("oracle_speech needs labels: use `evaluate`, or pass an annotation")
        if self.normalizes_loudness:
            waveform = NormalizedWaveform(waveform)
        for model in self.get_models().values():
            model.eval()
        dtype = self.get_dtype()
        with disable_tf32(self.get_device(), dtype):
            return self.run_networks(waveform, dtype, hook, reference)

    def diarize_outputs(
        self,
        outputs: NetworkOutputs,
        uri: str,
        bounds: SpeakerBounds = UNBOUNDED,
        hook: Hook = None,
        reference: Sequence[Turn] | None = None,
    ) -> Diarization:
        """The second half of `diarize_waveform`: cluster, and build the output."""
        progress = create_progress_callback(hook, "clustering")
        progress(0, 2)
        result = outputs.cluster_speakers(self.get_hyperparameters(), bounds)
        progress(1, 2)
        output = build_diarization(result, uri, reference)
        progress(2, 2)
        wrap = result.layout.wrap_frames
        send_artifact(hook, "speaker_counting", lambda: wrap(result.speaker_count[:, None].copy()))
        send_artifact(hook, "discrete_diarization", lambda: wrap(result.get_activity()))
        num_speakers = len(output.speaker_embeddings)
        if num_speakers < bounds.min_speakers:
            reason = self.explain_missing_speakers(num_speakers)
            message = f"{uri}: {bounds.min_speakers} speakers were requested, but {reason}"
            warnings.warn(message, stacklevel=2)
        return output

    def diarize_waveform(
        self,
        waveform: Waveform,
        uri: str,
        bounds: SpeakerBounds = UNBOUNDED,
        hook: Hook = None,
        reference: Sequence[Turn] | None = None,
    ) -> Diarization:
        """Diarize decoded audio. Speakers that match `reference` take its names."""
        outputs = self.compute_network_outputs(waveform, hook, reference)
        return self.diarize_outputs(outputs, uri, bounds, hook, reference)

    def apply(
        self,
        file: Any,
        num_speakers: int | None = None,
        min_speakers: int | None = None,
        max_speakers: int | None = None,
        hook: Hook = None,
    ) -> Any:
        """Diarize one of pyannote's file mappings."""
        bounds = SpeakerBounds.from_arguments(num_speakers, min_speakers, max_speakers)
        hook = None if hook is None else self.setup_hook(file, hook)
        annotation = file.get("annotation")
        if not isinstance(annotation, Annotation | None):
            raise BirelnetError(f"annotation must be an Annotation, got {type(annotation)}")
        reference = None if annotation is None else from_annotation(annotation)
        outputs = file.get(CACHE_KEY) if self.training else None
        if outputs is None:
            outputs = self.compute_network_outputs(self.read_waveform(file), hook, reference)
            if self.training:
                file[CACHE_KEY] = outputs
        return self.diarize_outputs(outputs, file.get("uri", "stream"), bounds, hook, reference)

    def prepare_one(self, file: Any, preload: bool = False) -> Mapping[str, Any]:
        """Convert an input to a mapping. Audio is always decoded once, so `preload` is unused."""
        file = create_audio_file(file, getattr(self, "preprocessors", None))
        if pyannote_compat.is_telemetry_enabled():
            # pyannote's usage report would otherwise reopen the file, with a system FFmpeg.
            waveform = torch.from_numpy(self.read_waveform(file)[:])[None]
            return {**file, "waveform": waveform, "sample_rate": SAMPLE_RATE, "channel": None}
        return file

    def __call__(self, file: Any, preload: bool = False, **arguments: Any) -> Any:
        """Diarize one input or, for a list, iterate over (file, output) pairs.

        An input is a path, a binary file object, the bytes of a file, one of pyannote's dicts, or
        a bare array, which is taken as 16 kHz. `arguments` are those of `apply`. pyannote's own
        `__call__` is not used, since on CUDA it changes the process's TF32 flags permanently.
        """
        if not isinstance(file, list):
            return self._apply_and_report(self.prepare_one(file), arguments)
        files = [self.prepare_one(item) for item in file]
        for uri, count in Counter(item["uri"] for item in files).items():
            if count > 1:
                raise BirelnetError(f"inputs in a list need distinct uris, got {count} of {uri!r}")
        return ((item, self._apply_and_report(item, arguments)) for item in files)

    def _apply_and_report(self, file: Mapping[str, Any], arguments: Mapping[str, Any]) -> Any:
        output = self.apply(file, **file.get("pipeline_kwargs", {}), **arguments)
        pyannote_compat.report_usage(self, file, **arguments)
        return output
