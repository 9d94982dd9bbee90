import json

import numpy as np
import pytest

from pyannote_birelnet import BirelnetError
from pyannote_birelnet.identification.voices import (
    EmbeddingModelInfo,
    EnrolledSpeaker,
    list_voice_files,
    read_voice,
    write_voice,
)
from pyannote_birelnet.migrations import voices as migration

MODEL = EmbeddingModelInfo("digest", 2)


@pytest.fixture
def voice_path(tmp_path):
    write_voice(tmp_path / "a.voice", EnrolledSpeaker("Zoë", np.array([0.6, 0.8])), MODEL)
    return tmp_path / "a.voice"


def test_a_written_voice_is_read_back(voice_path):
    voice = read_voice(*list_voice_files(voice_path.parent), MODEL)
    assert voice.name == "Zoë"
    assert voice.embedding == pytest.approx([0.6, 0.8])


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"embedder": "another"}, "another embedding model; enroll Zoë again"),
        ({"embedder": []}, "not a voice file"),
        ({"format_version": 2}, "upgrade"),
        ({"name": " "}, "not a voice file"),
        ({"name": 3}, "not a voice file"),
        ({"embedding": [1, 2, 3]}, "expected 2 values, got 3"),
        ({"embedding": [float("nan"), 1]}, "not a voice file"),
        ({"embedding": []}, "not a voice file"),
    ],
)
def test_invalid_content_is_refused(voice_path, changes, message):
    voice_path.write_text(json.dumps(json.loads(voice_path.read_text()) | changes))
    with pytest.raises(BirelnetError, match=message):
        read_voice(voice_path, MODEL)


def test_every_truncation_is_refused(voice_path):
    content = voice_path.read_bytes().strip()
    for length in range(len(content)):
        voice_path.write_bytes(content[:length])
        with pytest.raises(BirelnetError, match="not a voice file"):
            read_voice(voice_path, MODEL)


def test_a_directory_without_voices_is_refused(tmp_path):
    with pytest.raises(BirelnetError, match=r"found no \.voice files"):
        list_voice_files(tmp_path)


def test_embedding_maps_are_composed_in_order(monkeypatch):
    rng = np.random.default_rng(0)
    maps = {"a": (rng.normal(size=(2, 3)), "b"), "b": (rng.normal(size=(3, 4)), "c")}
    monkeypatch.setattr(migration, "_load_maps", lambda: maps)
    embedding = np.array([1.0, 2.0])
    assert migration.migrate_embedding(embedding, "a", "b") == pytest.approx(
        embedding @ maps["a"][0]
    )
    expected = embedding @ maps["a"][0] @ maps["b"][0]
    assert migration.migrate_embedding(embedding, "a", "c") == pytest.approx(expected)
    assert migration.migrate_embedding(embedding, "a", "unknown") is None
