"""The vector clustering pipeline: segmentation, embeddings, VBx and aggregation."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from pyannote.audio import Model
from pyannote.audio.core.plda import PLDA
from pyannote.audio.models.embedding import WeSpeakerResNet34

from pyannote_birelnet.annotations.turns import Turn
from pyannote_birelnet.audio.spooling import Waveform
from pyannote_birelnet.errors import BirelnetError
from pyannote_birelnet.inference.batches import transfer_waveform
from pyannote_birelnet.inference.excerpts import extract_excerpts
from pyannote_birelnet.inference.hyperparameters import System, get_defaults
from pyannote_birelnet.inference.segmentation import Segmentation
from pyannote_birelnet.inference.vector_clustering import VectorClusteringOutputs
from pyannote_birelnet.pipelines import parts
from pyannote_birelnet.pipelines.base import FORMAT_VERSION
from pyannote_birelnet.pipelines.chunked import ChunkedPipeline
from pyannote_birelnet.pipelines.hooks import Hook


class DiarizationPipeline(ChunkedPipeline):
    """Speaker diarization by vector clustering. `birelnet.load` returns one that is ready to use.

    The default clustering hyperparameters are ResNet34-LM's. With another embedding model, the
    pipeline must be instantiated before it runs.

    Args:
        segmentation: A powerset or multi-label Model, or its file, directory or hub id.
        embedding: An embedding Model that takes `weights`, or its file, directory or hub id.
        plda: The PLDA of that embedding model.
        segmentation_step: The step between chunks, as a ratio of the chunk duration.
        share_frames: Run the front end once over the recording, instead of once per chunk.
        excerpt_seconds: Embed excerpts of this duration, instead of whole chunks.
        seed_seconds: The non-overlapped speech that an embedding needs to enter the clustering.
        batch_size, precision: See `BasePipeline`.
    """

    OPTIONS = "segmentation_step", "share_frames", "excerpt_seconds", "seed_seconds"

    def __init__(
        self,
        segmentation: Model | parts.Reference,
        embedding: Model | parts.Reference = parts.RESNET34,
        plda: PLDA | parts.Reference | None = None,
        segmentation_step: float = 0.1,
        share_frames: bool = False,
        excerpt_seconds: float | None = None,
        seed_seconds: float = parts.RESNET34_SEED_SECONDS,
        batch_size: int | None = None,
        format_version: int = FORMAT_VERSION,
        token: str | bool | None = None,
        cache_dir: str | Path | None = None,
        **common: Any,
    ) -> None:
        super().__init__({}, batch_size, format_version, **common)
        self.configure_chunks(segmentation_step, share_frames)
        if excerpt_seconds is not None and not 1 <= excerpt_seconds < math.inf:
            raise BirelnetError(f"excerpt_seconds must be at least 1, got {excerpt_seconds}")
        if not 0 <= seed_seconds < math.inf:
            raise BirelnetError(f"seed_seconds must be at least 0, got {seed_seconds}")
        if plda is None and embedding != parts.RESNET34:
            raise BirelnetError("an embedding model other than ResNet34-LM needs its own PLDA")
        self.segmentation_model = parts.get_model(segmentation, token=token, cache_dir=cache_dir)
        self.embedding_model = parts.get_model(embedding, token=token, cache_dir=cache_dir)
        self.plda = parts.get_plda(plda or parts.RESNET34_PLDA, token=token, cache_dir=cache_dir)
        parts.check_compatibility(self.segmentation_model, self.embedding_model, self.plda)
        self.excerpt_seconds = excerpt_seconds
        self.seed_seconds = seed_seconds
        is_powerset = self.segmentation_model.specifications.powerset
        system = System.POWERSET if is_powerset else System.MULTILABEL
        self.declare_hyperparameters(get_defaults(system))

    def run_networks(
        self, waveform: Waveform, dtype: torch.dtype, hook: Hook, reference: Sequence[Turn] | None
    ) -> VectorClusteringOutputs:
        device = self.get_device()
        waveform = transfer_waveform(waveform, device)
        # Excerpts come from the centre of a chunk, where interpolation requires agreement.
        approximate = device.type == "cpu" and dtype != torch.float32 and bool(self.excerpt_seconds)
        segmentation = self.segment_chunks(waveform, dtype, hook, approximate)
        segmentation.mask_padding()
        excerpts = extract_excerpts(segmentation, self.excerpt_seconds)
        embeddings = self.embed_local_speakers(waveform, excerpts, dtype, hook)
        return VectorClusteringOutputs(
            segmentation, excerpts, embeddings, self.plda, self.seed_seconds
        )

    def check_hyperparameters(self) -> None:
        is_resnet34 = isinstance(self.embedding_model, WeSpeakerResNet34)
        if not is_resnet34 and not self.has_clustering_hyperparameters:
            raise BirelnetError(
                "this pipeline has no clustering hyperparameters, and the defaults are those of "
                f"ResNet34-LM, not of its {type(self.embedding_model).__name__}. Use "
                "birelnet.load(segmentation=...), which keeps the tuned ones, or call "
                "instantiate({'clustering': {...}})"
            )

    def restore_network_outputs(
        self, sample_count: int, *arrays: np.ndarray
    ) -> VectorClusteringOutputs:
        active, probability, embeddings = arrays
        segmentation = Segmentation(self.create_layout(sample_count), active, probability)
        excerpts = extract_excerpts(segmentation, self.excerpt_seconds)
        return VectorClusteringOutputs(
            segmentation, excerpts, embeddings, self.plda, self.seed_seconds
        )
