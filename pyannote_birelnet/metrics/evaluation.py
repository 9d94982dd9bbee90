"""The scores of several recordings, as a table or as JSON data."""

from dataclasses import dataclass
from typing import Any

from pyannote_birelnet.metrics.scoring import Score

ERROR_COMPONENTS = ("missed", "false_alarm", "confusion")
REGION_TITLES = {
    "overlap": "all, in overlap",
    "single": "all, one speaker",
    "silence": "all, in silence",
}


@dataclass(frozen=True)
class Evaluation:
    files: dict[str, Score]
    collar: float
    split: str  # "mixed" if only some of the datasets have a test split
    skip_overlap: bool = False
    seen_files: tuple[str, ...] = ()  # the recordings that the pipeline was trained or tuned on

    @property
    def total(self) -> Score:
        return Score.total(self.files.values())

    @property
    def der(self) -> float:
        """The DER in percent, pooled over all recordings."""
        return self.total.der

    def to_dict(self) -> dict[str, Any]:
        return {
            **self.total.summary(),
            "collar": self.collar,
            "skip_overlap": self.skip_overlap,
            "split": self.split,
            "seen_files": list(self.seen_files),
            "files": {name: score.summary() for name, score in self.files.items()},
        }

    def __str__(self) -> str:
        width = max(map(len, [*self.files, *REGION_TITLES.values()]))
        lines = [f"{'':{width}}     DER  missed   false  confus.     JER  speakers  count error"]
        lines += [f"{name:{width}} {_format_score(score)}" for name, score in self.files.items()]
        summary = self.total.summary()
        for region, title in REGION_TITLES.items():
            rates = [summary.get(f"{component}_{region}", 0.0) for component in ERROR_COMPONENTS]
            lines.append(f"{title:{width}} {_format_rates(sum(rates), *rates)}")
        lines.append(f"{'total':{width}} {_format_score(self.total)}")
        return "\n".join(lines)


def _format_rates(der: float, missed: float, false_alarm: float, confusion: float) -> str:
    return f"{der:7.1f} {missed:7.1f} {false_alarm:7.1f} {confusion:8.1f}"


def _format_score(score: Score) -> str:
    summary = score.summary()
    rates = _format_rates(score.der, *(summary[component] for component in ERROR_COMPONENTS))
    counts = f"{score.found_speakers}/{score.reference_speakers}"
    return f"{rates} {score.jer:7.1f} {counts:>9} {summary['speaker_count_error']:12.2f}"
