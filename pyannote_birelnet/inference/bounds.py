"""Bounds on the number of speakers in a recording."""

import math
from numbers import Real
from typing import NamedTuple

from pyannote_birelnet.errors import BirelnetError

MAX_REQUESTED_SPEAKERS = 500  # each requested speaker costs a pass over the recording


class SpeakerBounds(NamedTuple):
    """The defaults impose no bound."""

    min_speakers: int = 0
    max_speakers: float = math.inf

    @classmethod
    def from_arguments(
        cls,
        num_speakers: int | None = None,
        min_speakers: int | None = None,
        max_speakers: float | None = None,
    ) -> "SpeakerBounds":
        """Validate and combine the keyword arguments of a pipeline call."""
        _validate_count("num_speakers", num_speakers)
        _validate_count("min_speakers", min_speakers)
        if isinstance(max_speakers, Real) and max_speakers > MAX_REQUESTED_SPEAKERS:
            max_speakers = None  # pyannote's infinity, or a stand-in for it
        _validate_count("max_speakers", max_speakers)
        lower = max(int(num_speakers or 0), int(min_speakers or 0))
        upper = min((int(n) for n in (num_speakers, max_speakers) if n), default=math.inf)
        if lower > upper:
            raise BirelnetError(
                f"conflicting speaker counts: num_speakers={num_speakers}, "
                f"min_speakers={min_speakers}, max_speakers={max_speakers}"
            )
        return cls(lower, upper)


UNBOUNDED = SpeakerBounds()


def _validate_count(name: str, count: float | None) -> None:
    if count is None:
        return
    if not isinstance(count, Real) or not 1 <= count <= MAX_REQUESTED_SPEAKERS or count % 1:
        raise BirelnetError(
            f"{name} must be an integer from 1 to {MAX_REQUESTED_SPEAKERS}, got {count!r}"
        )
