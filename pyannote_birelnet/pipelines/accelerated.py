"""Run pyannote's own SpeakerDiarization pipelines on our inference path."""

import math
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from typing import Any

import numpy as np
import torch
from pyannote.audio import Model
from pyannote.audio.core.plda import PLDA
from pyannote.audio.pipelines import SpeakerDiarization

from pyannote_birelnet.annotations.turns import Turn
from pyannote_birelnet.audio.spooling import Waveform
from pyannote_birelnet.errors import BirelnetError
from pyannote_birelnet.inference.batches import transfer_waveform
from pyannote_birelnet.inference.hyperparameters import System, get_defaults
from pyannote_birelnet.inference.segmentation import Segmentation
from pyannote_birelnet.inference.stock import StockOutputs
from pyannote_birelnet.models.checkpoint import copy_model
from pyannote_birelnet.pipelines import parts, pyannote_compat
from pyannote_birelnet.pipelines.base import BasePipeline
from pyannote_birelnet.pipelines.chunked import ChunkedPipeline
from pyannote_birelnet.pipelines.hooks import Hook

STOCK_NAMES = (
    "pyannote.audio.pipelines.SpeakerDiarization",
    "pyannote.audio.pipelines.speaker_diarization.SpeakerDiarization",
)
COMMUNITY = "pyannote/speaker-diarization-community-1"
MIN_ACTIVE_RATIO = 0.2  # pyannote's non-overlapped ratio of a chunk for a training embedding
LINKAGE_THRESHOLD = 0.7  # speaker-diarization-3.1's, rounded


class AcceleratedPipeline(ChunkedPipeline):
    """Follows every rule of pyannote's pipeline, but clips turns to the end of the recording.

    Args:
        plda: For VBx. Without one, the clustering is agglomerative.
        tuned_step: The step that the hyperparameters were tuned for; `segmentation_step` if None.
        method, min_cluster_size: Those of pyannote's agglomerative clustering.
        legacy: Whether a call returns only an Annotation.
    """

    OPTIONS = (
        *("segmentation_step", "share_frames", "tuned_step", "embedding_exclude_overlap"),
        *("method", "min_cluster_size", "legacy"),
    )
    normalizes_loudness = False

    def __init__(
        self,
        segmentation: Model | parts.Reference,
        embedding: Model | parts.Reference,
        plda: PLDA | parts.Reference | None = None,
        segmentation_step: float = 0.1,
        share_frames: bool = False,
        tuned_step: float | None = None,
        embedding_exclude_overlap: bool = False,
        method: str = "centroid",
        min_cluster_size: int = 12,
        legacy: bool = False,
        **common: Any,
    ) -> None:
        if plda is None:
            defaults = get_defaults(System.STOCK_LINKAGE) | {"threshold": LINKAGE_THRESHOLD}
        else:
            defaults = get_defaults(System.STOCK_VBX)
        super().__init__(defaults, **common)
        self.configure_chunks(segmentation_step, share_frames)
        access = parts.get_hub_options(common)
        self.segmentation_model = parts.get_model(segmentation, **access)
        self.embedding_model = parts.get_model(embedding, **access)
        self.plda = None if plda is None else parts.get_plda(plda, **access)
        parts.check_compatibility(self.segmentation_model, self.embedding_model, self.plda)
        if not self.segmentation_model.specifications.powerset:
            raise BirelnetError("only pipelines with a powerset segmentation can be accelerated")
        self.tuned_step = tuned_step or segmentation_step
        self.embedding_exclude_overlap = embedding_exclude_overlap
        self.method = method
        self.min_cluster_size = int(min_cluster_size)
        self.legacy = legacy

    @cached_property
    def min_embedding_samples(self) -> int:
        return pyannote_compat.find_min_num_samples(self.embedding_model)

    def run_networks(
        self, waveform: Waveform, dtype: torch.dtype, hook: Hook, reference: Sequence[Turn] | None
    ) -> StockOutputs:
        waveform = transfer_waveform(waveform, self.get_device())
        segmentation = self.segment_chunks(waveform, dtype, hook)
        layout = segmentation.layout
        min_clean_duration = math.inf
        if self.embedding_exclude_overlap:
            min_frames = segmentation.chunk_frames * self.min_embedding_samples / layout.chunk_size
            min_clean_duration = (math.ceil(min_frames) + 0.5) * layout.frame_step
        options = {"min_clean_duration": min_clean_duration, "share_frames": False}
        embeddings = self.embed_local_speakers(waveform, segmentation, dtype, hook, **options)
        return self._create_outputs(segmentation, embeddings)

    def restore_network_outputs(self, sample_count: int, *arrays: np.ndarray) -> StockOutputs:
        active, probability, embeddings = arrays
        segmentation = Segmentation(self.create_layout(sample_count), active, probability)
        return self._create_outputs(segmentation, embeddings)

    def _create_outputs(self, segmentation: Segmentation, embeddings: np.ndarray) -> StockOutputs:
        min_frames = MIN_ACTIVE_RATIO * segmentation.chunk_frames - 1e-6
        return StockOutputs(
            segmentation=segmentation,
            excerpts=segmentation,
            embeddings=embeddings,
            plda=self.plda,
            min_training_duration=min_frames * segmentation.layout.frame_step,
            tuned_step=self.tuned_step,
            method=self.method,
            min_cluster_size=self.min_cluster_size,
        )

    def apply(self, *arguments: Any, **options: Any) -> Any:
        output = super().apply(*arguments, **options)
        return output.speaker_diarization if self.legacy else output


def translate_stock_config(
    arguments: Mapping[str, Any], parameters: Mapping[str, Any]
) -> tuple[dict[str, Any], dict[str, Any]]:
    """Convert a stock pipeline's arguments and parameters to those of `AcceleratedPipeline`."""
    clustering_name = arguments.get("clustering", "VBxClustering")
    if clustering_name not in ("VBxClustering", "AgglomerativeClustering"):
        raise BirelnetError(
            f"only VBx and agglomerative clustering can be accelerated, not {clustering_name}"
        )
    part_names = ["segmentation", "embedding"]
    if clustering_name == "VBxClustering":
        part_names.append("plda")
    translated = {
        name: arguments.get(name) or {"checkpoint": COMMUNITY, "subfolder": name}
        for name in part_names
    }
    translated |= {
        name: arguments[name] for name in AcceleratedPipeline.OPTIONS if name in arguments
    }
    clustering = dict(parameters.get("clustering", {}))
    for name in ("method", "min_cluster_size"):
        if name in clustering:
            translated[name] = clustering.pop(name)
    return translated, {**parameters, "clustering": clustering}


def accelerate(
    pipeline: SpeakerDiarization | BasePipeline,
    precision: str = "auto",
    step: float | None = None,
    share_frames: bool = False,
) -> BasePipeline:
    """Return a faster equivalent of a loaded stock pipeline, without modifying that.

    Args:
        precision: With "float32", the turns are the same as the stock pipeline's.
        step: Another `segmentation_step`. The hyperparameters keep their meaning.
        share_frames: See `DiarizationPipeline`.
    """
    if isinstance(pipeline, BasePipeline):
        return pipeline.copy(precision=precision).with_step(step)
    if type(pipeline) is not SpeakerDiarization:
        raise BirelnetError(
            f"only pyannote's SpeakerDiarization can be accelerated, not {type(pipeline).__name__}"
        )
    stock_arguments = pyannote_compat.get_stock_arguments(pipeline)
    stock_parameters = pipeline.parameters(instantiated=True)
    for group, frozen in pipeline.parameters(frozen=True).items():
        stock_parameters[group] |= frozen
    arguments, parameters = translate_stock_config(stock_arguments, stock_parameters)
    if "plda" in arguments:
        arguments["plda"] = _get_storable_plda(pipeline)
    models = pyannote_compat.get_stock_models(pipeline)
    arguments |= {name: copy_model(model) for name, model in models.items()}
    accelerated = AcceleratedPipeline(**arguments, precision=precision, share_frames=share_frames)
    accelerated.instantiate(parameters)
    if hasattr(pipeline, "preprocessors"):
        accelerated.preprocessors = pipeline.preprocessors
    return accelerated.with_step(step).to(models["segmentation"].device)


def _get_storable_plda(pipeline: SpeakerDiarization) -> PLDA:
    """Return the pipeline's PLDA, as a `StoredPLDA` if its files are still available."""
    loaded = pyannote_compat.get_stock_plda(pipeline)
    with suppress(BirelnetError):
        reference = pipeline.plda if isinstance(pipeline.plda, Mapping) else {}
        stored = parts.get_plda(pipeline.plda, **parts.get_hub_options(reference))
        if np.array_equal(stored.phi, loaded.phi):
            return stored
    return loaded
