import json

import pytest

from pyannote_birelnet.annotations.turns import Turn
from pyannote_birelnet.transcripts.assignment import assign_speakers_to_words
from pyannote_birelnet.transcripts.readers import read_transcript


@pytest.fixture
def read_cues(tmp_path):
    """Write text or JSON data to a file, and read it as a transcript."""

    def read(content, suffix=".json"):
        path = tmp_path / f"transcript{suffix}"
        path.write_bytes((content if isinstance(content, str) else json.dumps(content)).encode())
        return read_transcript(path)

    return read


@pytest.fixture
def attribute_cues(read_cues):
    """Return the (speaker, text) of each cue, where A speaks from 0 to 2 s and B from 4 to 6 s."""

    def attribute(content, suffix=".json"):
        turns = [Turn(0, 2, "A"), Turn(4, 6, "B")]
        cues, words = assign_speakers_to_words(read_cues(content, suffix), turns, 6)
        assert all(0 <= segment.start < segment.end for segment in cues + words)
        return [(cue.speaker, cue.text) for cue in cues]

    return attribute


@pytest.fixture(scope="session")
def transcriber():
    from pyannote_birelnet.transcripts.transcription import Transcriber

    return Transcriber("openai/whisper-tiny", device="cpu", precision="float32")
