"""Read and write voice files: a person's name and speaker embedding."""

import json
import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from pyannote_birelnet.errors import BirelnetError
from pyannote_birelnet.files import find_files, read_text, write_text
from pyannote_birelnet.migrations.voices import migrate_embedding
from pyannote_birelnet.models.checkpoint import compute_weights_digest
from pyannote_birelnet.pipelines.base import BasePipeline

FORMAT_VERSION = 1
SUFFIX = ".voice"
MAX_FILE_SIZE = 2**20  # bytes


@dataclass(frozen=True)
class EnrolledSpeaker:
    name: str
    embedding: np.ndarray  # (dimension,)


class EmbeddingModelInfo(NamedTuple):
    digest: str  # of the weights
    dimension: int


def describe_embedding_model(pipeline: BasePipeline) -> EmbeddingModelInfo:
    model = pipeline.get_models().get("embedding")
    if model is None:
        raise BirelnetError("this pipeline has no embedding model, so it cannot identify speakers")
    return EmbeddingModelInfo(compute_weights_digest(model), model.dimension)


def write_voice(path: Path, voice: EnrolledSpeaker, model: EmbeddingModelInfo) -> None:
    """Write a file that only its owner can read, because an embedding is biometric data."""
    content = {
        "format_version": FORMAT_VERSION,
        "name": voice.name,
        "embedder": model.digest,
        "embedding": voice.embedding.tolist(),
    }
    write_text(path, json.dumps(content) + "\n", private=True)


def list_voice_files(voices: str | Path | Sequence[str | Path] | None) -> list[Path]:
    """Expand directories to the voice files below them."""
    if not voices:
        return []
    paths = []
    for path in map(Path, [voices] if isinstance(voices, str | Path) else voices):
        found = find_files(path, {SUFFIX}) if os.path.isdir(path) else [path]
        if not found:
            raise BirelnetError(f"{path}: found no {SUFFIX} files")
        paths += found
    return paths


def read_voice(path: Path, model: EmbeddingModelInfo) -> EnrolledSpeaker:
    """Read a file that was made with `model`, or with an earlier bundled model that maps to it."""
    if os.path.isfile(path) and path.stat().st_size > MAX_FILE_SIZE:
        raise BirelnetError(f"{path}: not a voice file; it exceeds {MAX_FILE_SIZE} bytes")
    text = read_text(path)
    try:
        content = json.loads(text)
        version = content["format_version"]
        if version == FORMAT_VERSION:
            name = " ".join(content["name"].split())
            stored = np.array([float(value) for value in content["embedding"]])
            norm = float(np.hypot.reduce(stored))
            if not name or not 0 < norm < np.inf:
                raise ValueError("the name is empty, or the embedding is zero or not finite")
            embedding = migrate_embedding(stored / norm, content["embedder"], model.digest)
    except (
        AttributeError,
        KeyError,
        OverflowError,
        RecursionError,
        TypeError,
        ValueError,
    ) as error:
        raise BirelnetError(f"{path}: not a voice file") from error
    if version != FORMAT_VERSION:
        raise BirelnetError(f"{path}: has format_version {version!r}; upgrade pyannote-birelnet")
    if embedding is None:
        raise BirelnetError(f"{path}: made with another embedding model; enroll {name} again")
    if len(embedding) != model.dimension:
        raise BirelnetError(
            f"{path}: not a voice file; expected {model.dimension} values, got {len(embedding)}"
        )
    return EnrolledSpeaker(name, embedding)
