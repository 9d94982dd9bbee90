"""Every use of pyannote.audio's private attributes and internal modules."""

import warnings
from collections.abc import Mapping
from typing import Any

import torch
from pyannote.audio import Model, Pipeline
from pyannote.audio.core.plda import PLDA
from pyannote.audio.pipelines import SpeakerDiarization
from pyannote.audio.pipelines.speaker_verification import PyannoteAudioPretrainedSpeakerEmbedding
from pyannote.audio.telemetry.metrics import is_metrics_enabled, track_pipeline_apply

from pyannote_birelnet.errors import BirelnetError


def get_registered_models(pipeline: Pipeline) -> dict[str, Model]:
    """Return the models that are attributes of `pipeline`, by attribute name."""
    return dict(pipeline._models)


def get_stock_arguments(pipeline: SpeakerDiarization) -> dict[str, Any]:
    """Return the constructor arguments of a stock pipeline, among its other attributes."""
    return {**vars(pipeline), "clustering": pipeline.klustering}


def get_stock_models(pipeline: SpeakerDiarization) -> dict[str, Model]:
    """Return the loaded segmentation and embedding models of a stock pipeline."""
    if not isinstance(pipeline._embedding, PyannoteAudioPretrainedSpeakerEmbedding):
        raise BirelnetError(
            "only pipelines whose embedding is a pyannote Model can be accelerated, not "
            f"{type(pipeline._embedding).__name__}"
        )
    return {"segmentation": pipeline._segmentation.model, "embedding": pipeline._embedding.model_}


def get_stock_plda(pipeline: SpeakerDiarization) -> PLDA:
    return pipeline._plda


def find_min_num_samples(embedding_model: Model) -> int:
    """Return the length of the shortest input that an embedding model accepts."""
    # pyannote searches with random inputs, most of which are too short and cause warnings.
    with torch.random.fork_rng([]), warnings.catch_warnings(action="ignore"):
        wrapper = PyannoteAudioPretrainedSpeakerEmbedding(embedding_model, embedding_model.device)
        return wrapper.min_num_samples


def is_telemetry_enabled() -> bool:
    return is_metrics_enabled()


def report_usage(pipeline: Pipeline, file: Mapping[str, Any], **arguments: Any) -> None:
    """Send pyannote's usage report for one call, if the user has enabled telemetry."""
    track_pipeline_apply(pipeline, file, **arguments)
