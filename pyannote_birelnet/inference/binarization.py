"""Select each frame's active speakers from sparse (num_frames, num_speakers) scores."""

import numpy as np
from scipy import sparse

from pyannote_birelnet.inference.aggregation import one_hot
from pyannote_birelnet.inference.runs import RunLengthEncoding

MIN_TURN_DURATION = 0.1  # seconds; shorter turns and pauses are removed
BOOST_RATIO = 0.7  # of a missing speaker's highest score, above which it is made active


def estimate_speaker_count(
    expected_count: np.ndarray, speech_threshold: float = 0.5, overlap_threshold: float = 0.5
) -> np.ndarray:
    """Convert (num_frames,) expected counts to integers. The default thresholds round them."""
    additional_speakers = np.ceil(expected_count - 1 - overlap_threshold).clip(min=0)
    return ((expected_count > speech_threshold) * (1 + additional_speakers)).astype(np.int8)


def select_top_speakers(scores: sparse.csr_array, speaker_count: np.ndarray) -> RunLengthEncoding:
    """Activate the `speaker_count` highest-scoring speakers of each frame."""
    row_sizes = np.diff(scores.indptr)
    frames = np.repeat(np.arange(len(row_sizes), dtype=np.int32), row_sizes)
    limits = speaker_count[frames]
    is_selected = limits >= row_sizes[frames]
    # Only the frames with more candidates than speakers need sorting.
    candidates = np.flatnonzero(~is_selected & (limits > 0))
    rows = frames[candidates]
    values = scores.data[candidates].astype(np.float64)
    order = np.argsort(rows - values / (values.max(initial=0) + 1), kind="stable")
    ranks = candidates - scores.indptr[rows]
    is_selected[candidates[order]] = ranks < limits[candidates]
    return RunLengthEncoding.from_frames(frames[is_selected], scores.indices[is_selected])


def enforce_min_speakers(
    scores: sparse.csr_array, speaker_count: np.ndarray, min_speakers: int, min_length: int
) -> sparse.csr_array:
    """Boost missing speakers at their best frames until `min_speakers` are present.

    A speaker is present if it has a run of at least `min_length` frames.
    """
    if min_speakers <= 1 or not scores.shape[1]:
        return scores

    def find_present_speakers() -> set[int]:
        return set(select_top_speakers(scores, speaker_count).remove_short(min_length).speaker)

    present = find_present_speakers()
    for speaker in np.argsort(-scores.max(0).toarray()):
        if len(present) >= min_speakers:
            break
        if speaker in present:
            continue
        speaker_scores = scores[:, [speaker]].toarray()[:, 0] * (speaker_count > 0)
        best_frame = speaker_scores.argmax()
        is_boosted = speaker_scores > BOOST_RATIO * speaker_scores.max()
        is_boosted[max(0, best_frame - min_length) : best_frame + min_length + 1] = True
        boost = one_hot(np.where(is_boosted, speaker, -1), scores.shape[1])
        scores = scores + boost * (scores.max() + 1)
        present = find_present_speakers()
    return scores
