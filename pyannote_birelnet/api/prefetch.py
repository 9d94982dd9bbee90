"""Decode the next recording while the networks process the current one."""

from collections.abc import Callable, Generator, Iterable
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor, wait
from dataclasses import dataclass, field
from threading import Event
from typing import Generic, TypeVar

Item = TypeVar("Item")
Loaded = TypeVar("Loaded")
ProgressCallback = Callable[[int, int], None]  # (completed, total)

POLL_INTERVAL = 0.2  # seconds


@dataclass
class PrefetchedItem(Generic[Loaded]):
    """An item that is loading in the background thread."""

    cancelled: Event
    future: Future[Loaded] = field(init=False)
    completed: int = 0
    total: int = 0

    def update_progress(self, completed: int, total: int) -> None:
        if self.cancelled.is_set():
            raise CancelledError
        self.completed = completed
        self.total = total

    def result(self, progress: ProgressCallback) -> Loaded:
        """Wait like `Future.result`, and call `progress` in this thread meanwhile."""
        while wait([self.future], timeout=POLL_INTERVAL).not_done:
            progress(self.completed, self.total)
        return self.future.result()


def prefetch(
    load: Callable[[Item, ProgressCallback], Loaded], items: Iterable[Item]
) -> Generator[PrefetchedItem[Loaded], None, None]:
    """Run `load` in a thread, one item ahead of the consumer. Closing the generator cancels it."""
    cancelled = Event()
    queue: list[PrefetchedItem[Loaded]] = []
    with ThreadPoolExecutor(1) as executor:
        try:
            for item in items:
                queue.append(PrefetchedItem(cancelled))
                queue[-1].future = executor.submit(load, item, queue[-1].update_progress)
                if len(queue) == 2:
                    yield queue.pop(0)
            yield from queue
        finally:
            cancelled.set()
