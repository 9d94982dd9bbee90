"""Bounded memoization of clustering stages, which makes tuning trials fast."""

from collections.abc import Callable, Hashable
from typing import Any, TypeVar

MAX_ENTRIES = 4  # per stage and recording

T = TypeVar("T")


class StageMemo:
    """The most recently used results of each stage. Callers must not modify them.

    Unlike `functools.lru_cache` on a method, it can be pickled and makes no reference cycle, so
    a recording's arrays are freed as soon as its outputs are.
    """

    def __init__(self) -> None:
        self._stages: dict[str, dict[Hashable, Any]] = {}

    def get(self, stage: str, key: Hashable, compute: Callable[[], T]) -> T:
        """Return the result of `stage` for the inputs `key`, calling `compute` if it has none."""
        entries = self._stages.setdefault(stage, {})
        value = entries.pop(key, None)
        if value is None:
            value = compute()
        entries[key] = value
        for expired_key in list(entries)[:-MAX_ENTRIES]:
            entries.pop(expired_key, None)
        return value
