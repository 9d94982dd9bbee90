"""The wall-clock budget of a training command."""

import time

from pyannote_birelnet.errors import BirelnetError


class TimeBudget:
    def __init__(self, minutes: float | None) -> None:
        if minutes is not None and not minutes > 0:
            raise BirelnetError(f"minutes must be greater than 0, got {minutes}")
        self.deadline = None if minutes is None else time.monotonic() + 60 * minutes

    def get_remaining_seconds(
        self, ratio: float = 1.0, reserved_seconds: float = 0.0
    ) -> float | None:
        """Return `ratio` of the time that remains beyond `reserved_seconds`. None is no limit."""
        if self.deadline is None:
            return None
        return ratio * max(0, self.deadline - time.monotonic() - reserved_seconds)
