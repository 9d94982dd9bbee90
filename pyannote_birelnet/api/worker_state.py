"""The code that runs inside a worker process or a Ray actor."""

import logging
import signal
import warnings
from dataclasses import dataclass
from logging.handlers import QueueHandler
from pathlib import Path
from queue import SimpleQueue
from tempfile import TemporaryDirectory
from typing import Self

from pyannote_birelnet.api.diarize_options import DiarizeOptions
from pyannote_birelnet.api.processing import RecordingProcessor, Task, TaskResult
from pyannote_birelnet.identification.matching import SpeakerIdentifier
from pyannote_birelnet.pipelines.directory import load, save

PACKAGE_LOGGER = "pyannote_birelnet"


@dataclass(frozen=True)
class WorkerConfig:
    """All that a worker needs to rebuild a `RecordingProcessor`, on any machine."""

    pipeline_files: dict[str, bytes]  # a saved pipeline directory, by relative path
    precision: str
    batch_size: int | None
    options: DiarizeOptions
    identifier: SpeakerIdentifier | None

    @classmethod
    def from_processor(cls, processor: RecordingProcessor) -> Self:
        pipeline = processor.pipeline
        with TemporaryDirectory() as directory:
            save(pipeline, directory)
            paths = (path for path in Path(directory).rglob("*") if path.is_file())
            files = {path.relative_to(directory).as_posix(): path.read_bytes() for path in paths}
        return cls(
            files, pipeline.precision, pipeline.batch_size, processor.options, processor.identifier
        )

    def create_processor(self, device: str | None) -> RecordingProcessor:
        with TemporaryDirectory() as directory:
            for name, content in self.pipeline_files.items():
                path = Path(directory, name)
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_bytes(content)
            pipeline = load(directory, device=device, precision=self.precision)
        if self.batch_size is not None:
            pipeline = pipeline.copy(batch_size=self.batch_size)
        return RecordingProcessor(pipeline, self.options, self.identifier)


@dataclass
class WorkerReply:
    result: TaskResult
    log_records: list[logging.LogRecord]
    warning_messages: list[str]

    def replay_messages(self) -> TaskResult:
        """Emit the worker's log records and warnings in this process, and return its result."""
        for record in self.log_records:
            logger = logging.getLogger(record.name)
            if logger.isEnabledFor(record.levelno):
                logger.handle(record)
        for message in self.warning_messages:
            warnings.warn(message, stacklevel=2)
        return self.result


class WorkerState:
    """Loads the pipeline once, in the first task, so that a failure reaches the caller."""

    def __init__(self, config: WorkerConfig, device: str | None) -> None:
        self.config = config
        self.device = device
        self.processor: RecordingProcessor | None = None
        self.log_queue: SimpleQueue[logging.LogRecord] = SimpleQueue()
        logger = logging.getLogger(PACKAGE_LOGGER)
        logger.addHandler(QueueHandler(self.log_queue))
        logger.setLevel(logging.INFO)
        logger.propagate = False

    def run_task(self, task: Task) -> WorkerReply:
        self.processor = self.processor or self.config.create_processor(self.device)
        with warnings.catch_warnings(record=True) as caught:
            (result,) = self.processor.run_tasks([task])
        records = [self.log_queue.get() for _ in range(self.log_queue.qsize())]
        return WorkerReply(result, records, [str(warning.message) for warning in caught])


_process_state: WorkerState  # set only in worker processes


def initialize_process(config: WorkerConfig, device: str) -> None:
    global _process_state
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # on Ctrl-C, the parent stops its workers
    _process_state = WorkerState(config, device)


def run_in_process(task: Task) -> WorkerReply:
    return _process_state.run_task(task)
