"""Run the tasks of a batch in this process, in worker processes, or on Ray."""

import logging
import os
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Future, wait
from contextlib import ExitStack, contextmanager
from functools import cache, partial
from numbers import Integral
from typing import Any, Protocol

import torch

from pyannote_birelnet.api.batch import TaskRunner
from pyannote_birelnet.api.processing import RecordingProcessor, Task, TaskResult
from pyannote_birelnet.api.worker_state import (
    WorkerConfig,
    WorkerReply,
    initialize_process,
    run_in_process,
)
from pyannote_birelnet.errors import BirelnetError

log = logging.getLogger(__name__)

MAX_JOBS = 1024
MAX_ATTEMPTS = 3  # a recording that ends this many workers is reported as an error
IDLE_TIMEOUT = 600  # seconds; also ends the workers of a parent process that was killed


class Worker(Protocol):
    """Runs one task at a time. It starts on the first `submit`, and again after `stop`."""

    crash_errors: tuple[type[BaseException], ...]  # what a future raises if the worker has died

    def submit(self, task: Task) -> Future[WorkerReply]: ...

    def stop(self) -> None: ...


class ProcessWorker:
    """A local process. loky starts it without fork, and without importing the caller's script."""

    crash_errors: tuple[type[BaseException], ...] = (BrokenExecutor,)

    def __init__(
        self, get_config: Callable[[], WorkerConfig], device: str, thread_count: int
    ) -> None:
        self.get_config = get_config
        self.device = device
        self.thread_count = thread_count
        self.executor: Any = None

    def submit(self, task: Task) -> Future[WorkerReply]:
        import loky

        # pyannote warns on import of a missing system FFmpeg, which this package does not use.
        warning_filters = [os.environ.get("PYTHONWARNINGS"), "ignore:::pyannote.audio.core.io"]
        environment = {
            "OMP_NUM_THREADS": str(self.thread_count),
            "MKL_NUM_THREADS": str(self.thread_count),
            "PYTHONWARNINGS": ",".join(filter(None, warning_filters)),
        }
        executor = self.executor or loky.ProcessPoolExecutor(
            max_workers=1,
            timeout=IDLE_TIMEOUT,
            initializer=initialize_process,
            initargs=(self.get_config(), self.device),
            env=environment,
        )
        self.executor = executor
        try:
            return executor.submit(run_in_process, task)
        except BrokenExecutor:  # it died while idle
            self.stop()
            return self.submit(task)

    def stop(self) -> None:
        if self.executor:
            self.executor.shutdown(kill_workers=True)
        self.executor = None


def validate_jobs(jobs: object) -> None:
    if jobs not in (None, "auto") and not (
        isinstance(jobs, Integral) and 0 < int(jobs) <= MAX_JOBS
    ):
        raise BirelnetError(f"jobs must be between 1 and {MAX_JOBS} or 'auto', got {jobs!r}")


def assign_devices(
    device: torch.device, jobs: int | str, gpu_count: int, cpu_count: int
) -> list[str]:
    """Return each worker's device. CUDA workers take the GPUs in turn, starting from `device`."""
    if device.type != "cuda":
        automatic_count = cpu_count if device.type == "cpu" else 1
        return [str(device)] * (automatic_count if jobs == "auto" else int(jobs))
    worker_count = gpu_count if jobs == "auto" else int(jobs)
    return [f"cuda:{((device.index or 0) + index) % gpu_count}" for index in range(worker_count)]


@contextmanager
def open_task_runner(
    processor: RecordingProcessor, jobs: int | str | None, ray_address: str | None, task_count: int
) -> Iterator[TaskRunner]:
    """Yield a function that runs tasks as `processor` does. Workers stop when the block ends."""
    get_config = cache(partial(WorkerConfig.from_processor, processor))
    workers: Sequence[Worker] = []
    with ExitStack() as stack:
        if ray_address:
            from pyannote_birelnet.api.ray_workers import connect_to_ray

            device_type = processor.pipeline.get_device().type
            workers = stack.enter_context(
                connect_to_ray(ray_address, get_config, jobs, device_type)
            )
        elif jobs not in (None, 1) and task_count > 1:
            import loky

            cpu_count = loky.cpu_count(only_physical_cores=True)
            device = processor.pipeline.get_device()
            devices = assign_devices(device, jobs, torch.cuda.device_count(), cpu_count)
            devices = devices[:task_count]
            thread_count = max(1, min(torch.get_num_threads(), cpu_count // len(devices)))
            workers = [ProcessWorker(get_config, name, thread_count) for name in devices]
        for worker in workers:
            stack.callback(worker.stop)
        yield partial(run_on_workers, workers) if workers else processor.run_tasks


def run_on_workers(
    workers: Sequence[Worker], tasks: Iterable[Task]
) -> Generator[TaskResult, None, None]:
    """Yield results as they complete. A worker that dies is restarted with the same task."""
    idle_workers = deque(workers)
    running: dict[Future[WorkerReply], tuple[Worker, Task, int]] = {}  # with the attempt number

    def wait_for_results() -> Iterator[TaskResult]:
        for future in wait(running, return_when=FIRST_COMPLETED).done:
            worker, task, attempt = running.pop(future)
            try:
                result = future.result().replay_messages()
            except worker.crash_errors:
                worker.stop()
                if attempt < MAX_ATTEMPTS:
                    log.warning("%s: its worker died; retrying", task.audio.path)
                    running[worker.submit(task)] = (worker, task, attempt + 1)
                    continue
                error = f"its worker died {attempt} times; it may need more memory, or fewer jobs"
                result = TaskResult(task.index, error)
            idle_workers.append(worker)
            yield result

    for task in tasks:
        while not idle_workers:
            yield from wait_for_results()
        worker = idle_workers.popleft()
        running[worker.submit(task)] = (worker, task, 1)
    while running:
        yield from wait_for_results()
