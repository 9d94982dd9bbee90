import numpy as np
import pytest
from helpers import compute_der

from pyannote_birelnet.annotations.turns import Turn
from pyannote_birelnet.inference.bounds import SpeakerBounds
from pyannote_birelnet.inference.chunks import ChunkLayout
from pyannote_birelnet.inference.hyperparameters import System, get_defaults
from pyannote_birelnet.inference.multi_speaker import MultiSpeakerOutputs, iterate_chunk_spans
from pyannote_birelnet.inference.runs import RunLengthEncoding


@pytest.mark.parametrize(("split_distance", "change_time"), [(0.5, 7.2), (2, 7.5)])
def test_chunks_are_split_by_activity_or_else_at_the_midpoint(split_distance, change_time):
    speech = RunLengthEncoding(np.array([0, 2000]), np.array([1450, 2050]), np.zeros(2, int))
    spans = np.array(list(iterate_chunk_spans(speech, 200, 100)))
    assert spans[-3:].tolist() == [[1200, 1400], [1250, 1450], [2000, 2050]]
    frames = spans[:, :1] + np.arange(200)
    is_second = (frames >= 720) & (frames < 1500) & (frames < spans[:, 1:])
    ratio = is_second.mean(1)
    is_mixed = (ratio > 0) & (ratio < 1)
    chunk_embeddings = np.stack([1 - ratio, ratio], 1)[:, None]
    speaker_embeddings = np.where(is_mixed[:, None, None], np.eye(2), chunk_embeddings)
    embeddings = np.hstack([chunk_embeddings, speaker_embeddings])
    layout = ChunkLayout(21 * 16000, 32000, 16000, 0.01, 0.01)
    outputs = MultiSpeakerOutputs(layout, spans, embeddings, is_second)
    hyperparameters = get_defaults(System.MULTI_SPEAKER)
    hyperparameters |= {"split_distance": split_distance, "neighbours": 0.3}
    turns = outputs.cluster_speakers(hyperparameters, SpeakerBounds(2, 2)).get_turns()
    expected = [Turn(0, change_time, "a"), Turn(change_time, 14.5, "b"), Turn(20, 20.5, "a")]
    assert compute_der(expected, turns) < 1e-6
