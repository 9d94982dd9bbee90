"""Write a voice file."""

import logging
import math
import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from pyannote_birelnet.annotations.labels import parse_timestamp
from pyannote_birelnet.annotations.turns import Turn, merge_turns
from pyannote_birelnet.api.diarize_options import validate_index
from pyannote_birelnet.api.inputs import AudioInput, AudioLike, format_path, list_inputs
from pyannote_birelnet.api.sources import read_sources
from pyannote_birelnet.api.speaker_turns import SpeakerTurns
from pyannote_birelnet.audio import SAMPLE_RATE
from pyannote_birelnet.audio.spooling import Waveform
from pyannote_birelnet.errors import BirelnetError
from pyannote_birelnet.identification.voices import (
    SUFFIX,
    EnrolledSpeaker,
    describe_embedding_model,
    write_voice,
)
from pyannote_birelnet.inference.clustering.vectors import l2_normalize
from pyannote_birelnet.pipelines.base import BasePipeline
from pyannote_birelnet.pipelines.directory import PipelineLike, as_pipeline

log = logging.getLogger(__name__)

MIN_SPEECH_SECONDS = 2.0
# Of a recording's speech. Either party of a call commonly has up to three quarters.
MIN_DOMINANT_RATIO = 0.8
MAX_PRINTED_PAUSE = 1.0  # seconds; spans are printed without their shorter pauses
MAX_FILE_STEM_LENGTH = 60  # characters

Span = str | tuple[float, float]  # "START-END", or (start, end) in seconds


class _Sample(NamedTuple):
    embedding: np.ndarray  # (dimension,), of unit length
    seconds: float  # of speech
    description: str


def enroll(
    name: str,
    audio: AudioLike | Sequence[AudioLike],
    output: str | Path = ".",
    pipeline: PipelineLike = None,
    channel: int | None = None,
    overwrite: bool = False,
    *,
    speaker: str | None = None,
    span: Span | Sequence[Span] | None = None,
    track: int | None = None,
) -> Path:
    """Write the voice of each recording's dominant speaker to a file, and return its path.

    The spans that were used are logged at the INFO level.

    Args:
        audio: As in `diarize`. With `speaker` or `span`, one recording.
        output: A directory, or a path that ends in .voice.
        speaker: Use the speaker to whom `diarize` gives this label, such as "SPEAKER_01".
        span: Use only these spans, each "START-END" or (start, end), in seconds or as H:MM:SS.
    """
    name = " ".join(format_path(name).split())
    if not name:
        raise BirelnetError("name is empty")
    path = Path(output)
    if path.suffix != SUFFIX:
        path /= re.sub(r'[\\/:*?"<>|\x00-\x1f]|^\.', "_", name)[:MAX_FILE_STEM_LENGTH] + SUFFIX
    validate_index("channel", channel)
    validate_index("track", track)
    spans = _parse_spans(span)
    inputs = list_inputs(audio)
    if speaker is not None and spans:
        raise BirelnetError("pass either speaker or span, not both")
    if (speaker is not None or spans) and len(inputs) > 1:
        raise BirelnetError(f"speaker and span apply to one recording, got {len(inputs)}")
    _check_writable(path, inputs, overwrite)

    pipeline = as_pipeline(pipeline)
    model = describe_embedding_model(pipeline)
    samples = []
    for audio_input in inputs:
        (waveform,) = read_sources(pipeline, audio_input, channel, track)
        location = str(audio_input.path)
        if spans:
            samples += [_extract_span(pipeline, waveform, location, *times) for times in spans]
        else:
            samples.append(_extract_speaker(pipeline, waveform, location, speaker))
    seconds = sum(sample.seconds for sample in samples)
    if seconds < MIN_SPEECH_SECONDS:
        raise BirelnetError(
            f"found {seconds:.1f} s of speech, and a voice needs {MIN_SPEECH_SECONDS:g} s"
        )
    embedding = l2_normalize(np.sum([sample.seconds * sample.embedding for sample in samples], 0))
    _check_writable(path, inputs, overwrite)
    write_voice(path, EnrolledSpeaker(name, embedding), model)
    for sample in samples:
        log.info("%s", sample.description)
    return path


def _check_writable(path: Path, inputs: list[AudioInput], overwrite: bool) -> None:
    if not os.path.exists(path):
        return
    if any(os.path.exists(item.path) and path.samefile(item.path) for item in inputs):
        raise BirelnetError(f"{path} is an input, and an output never replaces an input")
    if not overwrite:
        raise BirelnetError(f"{path} exists; pass --overwrite (overwrite=True) to replace it")


def _parse_spans(span: Span | Sequence[Span] | None) -> list[tuple[float, float]]:
    """Return sorted, disjoint (start, end) pairs in seconds."""
    if span is None:
        return []
    is_list = isinstance(span, list | tuple) and all(
        isinstance(item, list | tuple) or (isinstance(item, str) and "-" in item) for item in span
    )
    turns = []
    for item in span if is_list else [span]:
        times = item.split("-") if isinstance(item, str) else item
        if not isinstance(times, list | tuple) or len(times) != 2:
            raise BirelnetError(f"span must be START-END, such as 5-20 or 1:05-1:30, got {item!r}")
        start, end = (parse_timestamp(str(time).strip(), f"span {item!r}") for time in times)
        if not 0 <= start < end < math.inf:
            raise BirelnetError(f"span must have 0 <= start < end, got {item!r}")
        turns.append(Turn(start, end, ""))
    return [(turn.start, turn.end) for turn in merge_turns(turns)]


def _extract_span(
    pipeline: BasePipeline, waveform: Waveform, location: str, start: float, end: float
) -> _Sample:
    location = f"{location}, span {start:g}-{end:g}"
    excerpt = waveform[round(start * SAMPLE_RATE) : round(end * SAMPLE_RATE)]
    if not len(excerpt):
        duration = len(waveform) / SAMPLE_RATE
        raise BirelnetError(f"{location}: the recording ends at {duration:.1f} s")
    return _extract_speaker(pipeline, excerpt, location, None, start)


def _extract_speaker(
    pipeline: BasePipeline,
    waveform: Waveform,
    location: str,
    label: str | None,
    offset: float = 0.0,
) -> _Sample:
    """Take the speaker `label`, or else the dominant one. `waveform` starts at `offset` seconds."""
    diarization = SpeakerTurns.from_output(pipeline.diarize_waveform(waveform, "enrollment"))
    seconds = diarization.get_speaking_times()
    total_seconds = sum(seconds.values())
    if not total_seconds:
        raise BirelnetError(f"{location}: found no speech")
    first_starts = {turn.speaker: turn.start + offset for turn in reversed(diarization.turns)}
    choices = ", ".join(
        f"{speaker} ({duration:.1f} s, first at {first_starts[speaker]:.1f} s)"
        for speaker, duration in seconds.items()
    )
    if label is None:
        label = max(seconds, key=lambda speaker: seconds[speaker])
        if seconds[label] < MIN_DOMINANT_RATIO * total_seconds:
            advice = "narrow the span" if offset else "choose with --speaker or --span"
            raise BirelnetError(
                f"{location}: no speaker dominates with {MIN_DOMINANT_RATIO:.0%} of the speech: "
                f"{choices}; {advice}"
            )
    elif label not in seconds:
        raise BirelnetError(f"{location}: there is no speaker {label!r}; found {choices}")
    turns = (turn for turn in diarization.exclusive_turns if turn.speaker == label)
    spans = ", ".join(
        f"{turn.start + offset:.1f}-{turn.end + offset:.1f}"
        for turn in merge_turns(turns, MAX_PRINTED_PAUSE)
    )
    embedding = l2_normalize(np.array(diarization.embeddings[label]))
    return _Sample(embedding, seconds[label], f"{location}: used {seconds[label]:.1f} s at {spans}")
