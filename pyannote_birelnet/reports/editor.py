"""Compute the data of the turn editor, whose script is in static/editor."""

import base64
import hashlib
from typing import Any

import numpy as np

from pyannote_birelnet.annotations.rttm import to_rttm_field
from pyannote_birelnet.annotations.turns import list_speakers
from pyannote_birelnet.annotations.writers import Document
from pyannote_birelnet.audio import SAMPLE_RATE
from pyannote_birelnet.audio.encoding import encode_mp3
from pyannote_birelnet.audio.loudness import NormalizedWaveform
from pyannote_birelnet.audio.spooling import Waveform
from pyannote_birelnet.identity import identify_recording
from pyannote_birelnet.reports.appearance import SPEAKER_COLORS, replace_surrogates

AUDIO_CHUNK_SIZE = 2**20  # bytes per data URL; Chromium parses one long URL more slowly
PEAK_RATE = 100  # Hz
PEAK_WINDOW_SIZE = SAMPLE_RATE // PEAK_RATE  # samples
PEAK_BLOCK_SIZE = 60 * SAMPLE_RATE  # samples in memory at a time; a multiple of the window size


def build_editor_context(document: Document, waveform: Waveform) -> dict[str, Any]:
    """Build the variables of templates/editor.html."""
    normalized = NormalizedWaveform(waveform)
    mp3 = encode_mp3(normalized)
    chunk_starts = range(0, len(mp3), AUDIO_CHUNK_SIZE)
    return {
        "title": document.uri,
        "cues": document.cues,
        "data": _build_script_data(document, normalized, mp3),
        "audio_chunks": (mp3[start : start + AUDIO_CHUNK_SIZE] for start in chunk_starts),
    }


def compute_peaks(waveform: Waveform) -> np.ndarray:
    """Compute the (num_windows,) uint8 envelope, so that the browser need not decode the audio.

    Each value is the square root of a window's peak amplitude, which keeps quiet speech visible.
    """
    peaks = []
    for start in range(0, len(waveform), PEAK_BLOCK_SIZE):
        amplitudes = np.abs(waveform[start : start + PEAK_BLOCK_SIZE])
        window_starts = np.arange(0, len(amplitudes), PEAK_WINDOW_SIZE)
        peaks.append(np.maximum.reduceat(amplitudes, window_starts))
    return np.rint(255 * np.sqrt(np.concatenate(peaks).clip(max=1))).astype(np.uint8)


def _build_script_data(document: Document, waveform: Waveform, mp3: bytes) -> dict[str, Any]:
    """Build the JSON data that the script reads. Times are integer milliseconds."""
    speakers = list_speakers(document.turns)
    speaker_ids = {speaker: index for index, speaker in enumerate(speakers)}
    turns = [
        (_to_milliseconds(turn.start), _to_milliseconds(turn.end), speaker_ids[turn.speaker])
        for turn in document.turns
    ]
    cues = [
        (_to_milliseconds(cue.start), _to_milliseconds(cue.end), speaker_ids.get(cue.speaker))
        for cue in document.cues or []
    ]
    # Stored edits refer to turns by index, so they apply only to this audio with these turns.
    audio_digest = hashlib.sha256(mp3).hexdigest()
    result_id = identify_recording(audio_digest, None, None, [speakers, turns], None)
    uri = replace_surrogates(document.uri)
    return {
        "storageKey": f"birelnet-edits-1:{result_id}:{uri}",
        "fileName": f"{uri}.rttm",
        "uri": to_rttm_field(uri),
        "duration": max([1, _to_milliseconds(document.duration), *(end for _, end, _ in turns)]),
        "speakers": [replace_surrogates(speaker) for speaker in speakers],
        "colors": SPEAKER_COLORS,
        "turns": turns,
        "confidence": [round(float(value), 3) for value in document.confidence],
        "cues": cues,
        "peakDuration": 1000 // PEAK_RATE,
        "peaks": base64.b64encode(compute_peaks(waveform).tobytes()).decode("ascii"),
    }


def _to_milliseconds(seconds: float) -> int:
    """Round as the RTTM writer does, so that an unedited download equals its output."""
    return round(1000 * round(seconds, 3))
