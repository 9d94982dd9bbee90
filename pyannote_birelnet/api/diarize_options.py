"""The options of `diarize` that determine each recording's outputs."""

from dataclasses import dataclass
from numbers import Integral, Real
from pathlib import Path
from typing import Any, Literal

from pyannote_birelnet.annotations.writers import FORMATS
from pyannote_birelnet.errors import BirelnetError
from pyannote_birelnet.inference.bounds import SpeakerBounds

Channel = int | Literal["each"] | None
Track = int | Literal["all"] | None


@dataclass(frozen=True)
class DiarizeOptions:
    """See `diarize` for the fields."""

    format: str
    exclusive: bool
    bounds: SpeakerBounds
    channel: Channel
    track: Track
    transcript: Path | None
    transcription_model: str | None
    language: str | None
    voice_threshold: float
    link: bool
    plot: bool
    report: bool

    def __post_init__(self) -> None:
        if self.format not in FORMATS:
            raise BirelnetError(f"format must be one of {', '.join(FORMATS)}, got {self.format!r}")
        if self.transcript and self.transcription_model:
            raise BirelnetError("pass either transcript or transcribe, not both")
        if (self.transcript or self.transcription_model) and not FORMATS[self.format].holds_words:
            choices = ", ".join(name for name, entry in FORMATS.items() if entry.holds_words)
            raise BirelnetError(f"{self.format} cannot hold a transcript; choose one of {choices}")
        if self.language and not self.transcription_model:
            raise BirelnetError(f"language={self.language!r} needs --transcribe (transcribe=True)")
        if not isinstance(self.voice_threshold, Real) or not -1 <= self.voice_threshold <= 1:
            raise BirelnetError(
                f"voice_threshold must be between -1 and 1, got {self.voice_threshold!r}"
            )
        validate_index("channel", self.channel, "each")
        validate_index("track", self.track, "all")

    @property
    def formats(self) -> list[str]:
        """The keys of `outputs.OUTPUT_SUFFIXES` that each recording gets a file for."""
        return [self.format, *["plot"] * self.plot, *["report"] * self.report]

    def get_diarization_keys(self) -> dict[str, Any]:
        """Return the identity keys that determine the speakers and their turns."""
        return {
            "min_speakers": max(1, self.bounds.min_speakers),
            "max_speakers": float(self.bounds.max_speakers),
            "channel": None if self.channel is None else str(self.channel),
            "track": None if self.track is None else str(self.track),
            "voice_threshold": float(self.voice_threshold),
        }

    def get_document_keys(self) -> dict[str, Any]:
        """Return the identity keys that determine the document, given the turns."""
        return {
            "exclusive": bool(self.exclusive),
            "transcribe": self.transcription_model,
            "language": self.language,
        }


def validate_index(name: str, value: object, keyword: str | None = None) -> None:
    """Accept None, a zero-based index, or `keyword`."""
    if value is None or value == keyword or (isinstance(value, Integral) and int(value) >= 0):
        return
    alternative = f" or {keyword!r}" if keyword else ""
    raise BirelnetError(f"{name} must be an index from 0{alternative}, got {value!r}")
