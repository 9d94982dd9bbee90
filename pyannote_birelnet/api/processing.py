"""Turn one recording into the contents of its output files. Nothing here writes a file."""

import time
from collections.abc import Generator, Iterable, Sequence
from contextlib import closing
from dataclasses import dataclass, field, replace
from itertools import tee
from pathlib import Path
from typing import NamedTuple

from pyannote_birelnet.annotations.rttm import to_rttm_field
from pyannote_birelnet.annotations.writers import AttributedSegment, Document
from pyannote_birelnet.api.diarize_options import DiarizeOptions
from pyannote_birelnet.api.inputs import AudioInput
from pyannote_birelnet.api.prefetch import PrefetchedItem, ProgressCallback, prefetch
from pyannote_birelnet.api.progress import ProgressBar
from pyannote_birelnet.api.sources import MixedWaveform, diarize_sources, read_sources
from pyannote_birelnet.api.speaker_turns import SpeakerTurns
from pyannote_birelnet.audio.spooling import Waveform
from pyannote_birelnet.errors import BirelnetError
from pyannote_birelnet.identification.matching import SpeakerIdentifier
from pyannote_birelnet.pipelines.base import BasePipeline
from pyannote_birelnet.pipelines.hooks import create_progress_callback
from pyannote_birelnet.transcripts.assignment import assign_speakers_to_words
from pyannote_birelnet.transcripts.cues import Cue
from pyannote_birelnet.transcripts.readers import read_transcript
from pyannote_birelnet.transcripts.transcription import Transcriber


@dataclass(frozen=True)
class Task:
    index: int  # of the recording in its batch
    audio: AudioInput
    uri: str
    transcript: Path | None = None
    # Linking needs the speakers of every recording first, so it splits the work in two tasks.
    diarize_only: bool = False
    diarization: SpeakerTurns | None = None


@dataclass
class TaskResult:
    index: int
    error: str | None = None
    diarization: SpeakerTurns | None = None  # of a `diarize_only` task
    document: Document | None = None
    contents: dict[str, bytes] = field(default_factory=dict)  # by format
    elapsed_seconds: float = 0.0


class TaskInputs(NamedTuple):
    waveforms: list[Waveform]  # empty if the task needs no audio
    cues: list[Cue] | None


class RecordingProcessor:
    """Holds the models, and runs tasks in this process."""

    def __init__(
        self,
        pipeline: BasePipeline,
        options: DiarizeOptions,
        identifier: SpeakerIdentifier | None,
        progress: bool = False,
    ) -> None:
        self.pipeline = pipeline
        self.options = options
        self.identifier = identifier
        self.progress = progress
        self.transcriber: Transcriber | None = None

    def run_tasks(self, tasks: Iterable[Task]) -> Generator[TaskResult, None, None]:
        """Yield each task's result. Only an error that concerns all tasks is raised."""
        tasks, upcoming_tasks = tee(tasks)
        with closing(prefetch(self._read_inputs, upcoming_tasks)) as prefetched_items:
            for prefetched, task in zip(prefetched_items, tasks, strict=True):
                self._load_transcriber()
                start_time = time.perf_counter()
                try:
                    result = self._run_task(task, prefetched)
                except (BirelnetError, OSError) as error:
                    result = TaskResult(task.index, str(error))
                result.elapsed_seconds = time.perf_counter() - start_time
                yield result

    def _load_transcriber(self) -> None:
        if self.options.transcription_model and not self.transcriber:
            precision = self.pipeline.precision
            self.transcriber = Transcriber(
                self.options.transcription_model,
                self.options.language,
                self.pipeline.get_device(),
                precision="auto" if precision == "int8" else precision,  # Whisper is not quantized
            )

    def _read_inputs(self, task: Task, progress: ProgressCallback) -> TaskInputs:
        options = self.options
        cues = read_transcript(task.transcript) if task.transcript else None
        if task.diarization and not options.report and not options.transcription_model:
            return TaskInputs([], cues)
        sources = read_sources(self.pipeline, task.audio, options.channel, options.track, progress)
        return TaskInputs(sources, cues)

    def _run_task(self, task: Task, prefetched: PrefetchedItem[TaskInputs]) -> TaskResult:
        with ProgressBar(task.uri, self.progress) as hook:
            inputs = prefetched.result(create_progress_callback(hook, "decoding"))
            diarization = task.diarization or self._diarize(inputs.waveforms, task.uri, hook)
            if task.diarize_only:
                return TaskResult(task.index, diarization=diarization)
            document = self._create_document(task.uri, diarization, inputs, hook)
        contents = {
            output_format: _render_output(output_format, document, inputs.waveforms)
            for output_format in self.options.formats
        }
        return TaskResult(task.index, document=document, contents=contents)

    def _diarize(self, waveforms: list[Waveform], uri: str, hook: ProgressBar) -> SpeakerTurns:
        bounds = self.options.bounds
        diarization = diarize_sources(self.pipeline, waveforms, to_rttm_field(uri), bounds, hook)
        if not self.identifier:
            return diarization
        names, scores = self.identifier.identify_speakers(diarization.embeddings)
        return replace(diarization.rename_speakers(names), matches=scores)

    def _create_document(
        self, uri: str, diarization: SpeakerTurns, inputs: TaskInputs, hook: ProgressBar
    ) -> Document:
        exclusive = self.options.exclusive
        turns = diarization.exclusive_turns if exclusive else diarization.turns
        confidence = diarization.exclusive_confidence if exclusive else diarization.confidence
        duration = diarization.duration
        document = Document(uri, duration, turns, confidence, matches=diarization.matches)
        if inputs.cues is not None:
            cues, words = assign_speakers_to_words(
                inputs.cues, diarization.exclusive_turns, duration
            )
        elif self.transcriber:
            progress = create_progress_callback(hook, "transcription")
            cues, words = _transcribe(self.transcriber, inputs.waveforms, diarization, progress)
        else:
            return document
        return replace(document, cues=cues, words=words)


def _transcribe(
    transcriber: Transcriber,
    waveforms: Sequence[Waveform],
    diarization: SpeakerTurns,
    progress: ProgressCallback,
) -> tuple[list[AttributedSegment], list[AttributedSegment]]:
    """Transcribe each source separately, so that both parties' overlapped words are kept."""
    if len(waveforms) == 1:
        return transcriber.transcribe(waveforms[0], diarization.exclusive_turns, progress)
    cues = []
    words = []
    for index, waveform in enumerate(waveforms):
        turns = [t for t in diarization.turns if diarization.source_indices[t.speaker] == index]
        source_cues, source_words = transcriber.transcribe(waveform, turns, progress)
        cues += source_cues
        words += source_words
    return sorted(cues, key=lambda cue: cue.start), sorted(words, key=lambda word: word.start)


def _render_output(output_format: str, document: Document, waveforms: Sequence[Waveform]) -> bytes:
    # The reports are imported on use, because their libraries slow down every start.
    if output_format == "plot":
        from pyannote_birelnet.reports.timeline import render_timeline_png

        return render_timeline_png(document)
    if output_format == "report":
        from pyannote_birelnet.reports.pages import render_editor_page

        return render_editor_page(document, MixedWaveform(waveforms)).encode(errors="replace")
    return document.render(output_format).encode(errors="replace")
