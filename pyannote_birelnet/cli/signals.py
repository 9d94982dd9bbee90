"""Unwind the stack on SIGTERM as on Ctrl-C, so that locks and temporary files are released."""

import os
import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from types import FrameType


@contextmanager
def interrupt_on_signals(received_signals: list[int]) -> Iterator[None]:
    """Raise `KeyboardInterrupt` on SIGINT or SIGTERM, and append it to `received_signals`."""
    process_id = os.getpid()

    def handle_signal(signal_number: int, frame: FrameType | None) -> None:
        if os.getpid() != process_id and signal_number == signal.SIGTERM:  # a forked worker
            os._exit(128 + signal_number)
        received_signals.append(signal_number)
        raise KeyboardInterrupt

    previous_handlers = {}
    if threading.current_thread() is threading.main_thread():
        for signal_number in (signal.SIGINT, signal.SIGTERM):
            if signal.getsignal(signal_number) not in (signal.SIG_IGN, None):
                previous_handlers[signal_number] = signal.signal(signal_number, handle_signal)
    try:
        yield
    finally:
        for signal_number, handler in previous_handlers.items():
            signal.signal(signal_number, handler)
