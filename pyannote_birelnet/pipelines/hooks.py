"""Calls to the `hook` argument of pyannote pipelines."""

from collections.abc import Callable
from typing import Any

from pyannote_birelnet.inference.batches import Progress

Hook = Callable[..., None] | None


def create_progress_callback(hook: Hook, step_name: str) -> Progress:
    """Return a function that reports the progress of `step_name` to `hook`."""

    def report_progress(completed: int, total: int) -> None:
        if hook is not None:
            hook(step_name, None, total=total, completed=completed)

    return report_progress


def send_artifact(hook: Hook, step_name: str, create_artifact: Callable[[], Any]) -> None:
    """Pass an artifact to `hook`. For a `progress_only` hook, the dense array is never built."""
    if hook is not None and not getattr(hook, "progress_only", False):
        hook(step_name, create_artifact())
