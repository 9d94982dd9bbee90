"""Compute a dataset's statistics and collect its problems."""

from dataclasses import dataclass, field
from pathlib import Path

from tqdm.auto import tqdm

from pyannote_birelnet.annotations.turns import list_speakers
from pyannote_birelnet.audio import SAMPLE_RATE
from pyannote_birelnet.data.dataset import LOCAL_NAME, DatasetLike, open_datasets
from pyannote_birelnet.data.recording import Recording
from pyannote_birelnet.errors import collect_errors
from pyannote_birelnet.metrics.scoring import Comparison


@dataclass
class DatasetReport:
    recordings: dict[str, int] = field(default_factory=dict)  # the count in each split
    seconds: float = 0.0  # labelled, with or without speech
    speech_seconds: float = 0.0
    overlap_seconds: float = 0.0
    speakers: int = 0  # names such as SPEAKER_00 count once for each recording
    most_speakers: int = 0  # in one recording
    problems: list[str] = field(default_factory=list)

    def __str__(self) -> str:
        splits = ", ".join(f"{count} {split}" for split, count in self.recordings.items())
        lines = [
            f"recordings  {sum(self.recordings.values())} ({splits or 'none'})",
            f"hours       {self.seconds / 3600:.2f}, {self.speech_seconds / 3600:.2f} of speech",
            f"speakers    {self.speakers}, at most {self.most_speakers} in one recording",
            f"overlap     {self.overlap_seconds / max(self.speech_seconds, 1e-9):.1%} of speech",
            f"problems    {len(self.problems)}",
        ]
        return "\n".join(lines + self.problems)


def validate_datasets(
    dataset: DatasetLike,
    channel: int | None = None,
    database: str | Path | None = None,
    progress: bool = False,
    cache: Path | None = None,
) -> DatasetReport:
    """Read every label file and decode every recording, into the directory `cache` if given."""
    report = DatasetReport()
    speaker_keys = set()
    for opened in open_datasets(dataset, channel, database, strict=False):
        report.problems += opened.problems
        for recording in tqdm(opened.recordings, "checking", disable=not progress, leave=False):
            split = recording.split or "without a split"
            report.recordings[split] = report.recordings.get(split, 0) + 1
            speakers = list_speakers(recording.turns)
            report.most_speakers = max(report.most_speakers, len(speakers))
            speaker_keys |= {
                (speaker, recording.audio if LOCAL_NAME.fullmatch(speaker) else None)
                for speaker in speakers
            }
            with collect_errors(report.problems):
                _add_durations(report, recording, cache)
    report.speakers = len(speaker_keys)
    return report


def _add_durations(report: DatasetReport, recording: Recording, cache: Path | None) -> None:
    duration = len(recording.read(cache)) / SAMPLE_RATE if cache else recording.measure_duration()
    comparison = Comparison(recording.turns, [], recording.regions(duration))
    speaker_counts = comparison.reference.counts
    report.seconds += float(comparison.weights.sum())
    report.speech_seconds += float(comparison.weights @ (speaker_counts > 0))
    report.overlap_seconds += float(comparison.weights @ (speaker_counts > 1))
