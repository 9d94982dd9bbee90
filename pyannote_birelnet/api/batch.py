"""Coordinate a batch: skip what is up to date, run the rest, and write the results."""

import logging
import os
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from pyannote_birelnet.annotations.turns import list_speakers
from pyannote_birelnet.annotations.writers import Document
from pyannote_birelnet.api.diarize_options import DiarizeOptions
from pyannote_birelnet.api.inputs import AudioInput, format_path
from pyannote_birelnet.api.outputs import OutputDirectory, list_output_paths
from pyannote_birelnet.api.processing import Task, TaskResult
from pyannote_birelnet.api.speaker_turns import SpeakerTurns
from pyannote_birelnet.api.summary import compute_speaker_rows
from pyannote_birelnet.cache import get_cache_directory
from pyannote_birelnet.errors import BirelnetError
from pyannote_birelnet.files import read_text, write_text
from pyannote_birelnet.identification.linking import SpeakerLinker
from pyannote_birelnet.identity import hash_file, identify_output

log = logging.getLogger(__name__)

TaskRunner = Callable[[Iterable[Task]], Generator[TaskResult, None, None]]  # in any order


@dataclass
class Result:
    """What `diarize` did with one recording."""

    audio: Path  # of a waveform, its uri
    document: Document | None = None  # None if the files were up to date, or after an error
    text: str = ""  # the document in the requested format
    files: list[Path] = field(default_factory=list)
    error: str | None = None


@dataclass
class BatchItem:
    audio: AudioInput
    name: str  # of its output files
    transcript: Path | BirelnetError | None = None
    diarization: SpeakerTurns | None = None  # set by linking
    output_id: str | None = None
    speaker_rows: list[list[Any]] = field(default_factory=list)
    result: Result | None = None


@dataclass
class Batch:
    items: Sequence[BatchItem]
    options: DiarizeOptions
    output_directory: OutputDirectory | None
    pipeline_id: str
    voice_digests: list[str]
    on_result: Callable[[Result], None] | None = None
    _reported_count: int = 0

    def run(self, run_tasks: TaskRunner, linker: SpeakerLinker | None = None) -> list[Result]:
        """Process every item. Results are reported and returned in the order of `items`."""
        for item in self.items:
            if isinstance(item.transcript, BirelnetError):
                self._fail(item, item.transcript)
        if linker:
            self._link_speakers(run_tasks, linker)
        with closing(run_tasks(self._generate_tasks())) as task_results:
            for task_result in task_results:
                self._complete(self.items[task_result.index], task_result)
        return [item.result for item in self.items if item.result]

    def _identify(
        self, item: BatchItem, digests: Mapping[str, str], keys: Mapping[str, Any]
    ) -> str | None:
        """Return None if nothing is stored, or if the audio cannot be hashed."""
        if not self.output_directory or not item.audio.digest:
            return None
        voices = {f"voice {index}": digest for index, digest in enumerate(self.voice_digests)}
        return identify_output(
            self.pipeline_id,
            {"audio": item.audio.digest, **voices, **digests},
            {**self.options.get_diarization_keys(), **keys},
        )

    def _generate_tasks(self) -> Iterator[Task]:
        for index, item in enumerate(self.items):
            if item.result:
                continue
            transcript = item.transcript if isinstance(item.transcript, Path) else None
            try:
                is_up_to_date = self._check_outputs(item, transcript)
            except (BirelnetError, OSError) as error:
                self._fail(item, error)
                continue
            if is_up_to_date:
                log.info("%s: up to date", item.audio.path)
                self._finish(item, Result(item.audio.path, files=self._list_files(item)))
            else:
                uri = format_path(item.name)
                yield Task(index, item.audio, uri, transcript, diarization=item.diarization)

    def _check_outputs(self, item: BatchItem, transcript: Path | None) -> bool:
        """Tell whether the item's files are up to date. Raise if not, and they must be kept."""
        if not self.output_directory:
            return False
        keys = self.options.get_document_keys()
        keys["linked_speakers"] = list(item.diarization.embeddings) if item.diarization else None
        has_transcript_file = transcript is not None and transcript.is_file()
        digests = (
            {"transcript": hash_file(transcript)} if transcript and has_transcript_file else {}
        )
        if has_transcript_file or not transcript:
            item.output_id = self._identify(item, digests, keys)
        if entry := self.output_directory.find_current_entry(item.name, item.output_id):
            item.speaker_rows = entry.speakers or []
            self.output_directory.update_source(item.name, item.audio)
            return True
        self.output_directory.check_writable(item.name, item.audio)
        return False

    def _link_speakers(self, run_tasks: TaskRunner, linker: SpeakerLinker) -> None:
        """Diarize every item, or read it from the cache, then give it batch-wide labels."""
        cache_paths: dict[int, Path] = {}

        def generate_tasks() -> Iterator[Task]:
            for index, item in enumerate(self.items):
                if item.result:
                    continue
                if cache_id := self._identify(item, {}, {"content": "speaker_turns"}):
                    cache_paths[index] = get_cache_directory("link") / f"{cache_id}.json"
                    with suppress(TypeError, ValueError):  # missing or damaged
                        item.diarization = SpeakerTurns.from_json(read_text(cache_paths[index]))
                if not item.diarization:
                    yield Task(index, item.audio, format_path(item.name), diarize_only=True)

        with closing(run_tasks(generate_tasks())) as task_results:
            for task_result in task_results:
                item = self.items[task_result.index]
                item.diarization = task_result.diarization
                if not item.diarization:
                    self._fail(item, task_result.error)
                elif cache_path := cache_paths.get(task_result.index):
                    write_text(cache_path, item.diarization.to_json(), private=True)
        for item in self.items:
            if diarization := item.diarization:
                seconds = diarization.get_speaking_times()
                anonymous = {
                    label: (embedding, seconds[label])
                    for label, embedding in diarization.embeddings.items()
                    if label not in diarization.matches
                }
                renamed = diarization.rename_speakers(linker.link_speakers(anonymous))
                # Only the keys are needed from here on, and a large batch holds them all.
                item.diarization = replace(renamed, embeddings={k: [] for k in renamed.embeddings})

    def _complete(self, item: BatchItem, task_result: TaskResult) -> None:
        document = task_result.document
        if document is None:
            self._fail(item, task_result.error)
            return
        item.speaker_rows = compute_speaker_rows(document.turns)
        if self.output_directory:
            try:
                self.output_directory.write_recording(
                    item.name, item.audio, item.output_id, task_result.contents, item.speaker_rows
                )
            except (BirelnetError, OSError) as error:
                self._fail(item, error)
                return
        path = item.audio.path
        log.info(
            "%s: %d speaker(s) in %.1f s of audio, took %.1f s",
            path,
            len(list_speakers(document.turns)),
            document.duration,
            task_result.elapsed_seconds,
        )
        for name, score in document.matches.items():
            log.info("%s: matched %s with score %.2f", path, name, score)
        text = task_result.contents[self.options.format].decode()
        self._finish(item, Result(path, document, text, self._list_files(item)))

    def _list_files(self, item: BatchItem) -> list[Path]:
        if not self.output_directory:
            return []
        directory = self.output_directory.manifest.directory
        return list_output_paths(directory, item.name, self.options.formats)

    def _fail(self, item: BatchItem, error: object) -> None:
        path = item.audio.path
        message = str(error).removeprefix(f"{os.path.abspath(path)}: ").removeprefix(f"{path}: ")
        self._finish(item, Result(path, error=f"{path}: {message}"))

    def _finish(self, item: BatchItem, result: Result) -> None:
        item.result = result
        while self.on_result and self._reported_count < len(self.items):
            next_result = self.items[self._reported_count].result
            if next_result is None:
                break
            self._reported_count += 1
            self.on_result(next_result)
