"""Score a pipeline, or stored results, against labelled recordings."""

import logging
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING

from pyannote_birelnet.annotations.readers import READERS
from pyannote_birelnet.annotations.turns import Turn, merge_turns
from pyannote_birelnet.api.prefetch import prefetch
from pyannote_birelnet.api.progress import ProgressBar
from pyannote_birelnet.audio import SAMPLE_RATE
from pyannote_birelnet.audio.decoding import SUFFIXES, read_blocks
from pyannote_birelnet.audio.spooling import SpooledWaveform, Waveform
from pyannote_birelnet.data.dataset import Dataset, DatasetLike, open_datasets
from pyannote_birelnet.data.provenance import read_seen_audio
from pyannote_birelnet.data.recording import Recording, format_names
from pyannote_birelnet.data.results import read_regions, read_results
from pyannote_birelnet.data.splits import normalize_split
from pyannote_birelnet.errors import BirelnetError
from pyannote_birelnet.files import write_text
from pyannote_birelnet.metrics.evaluation import Evaluation
from pyannote_birelnet.metrics.scoring import Comparison, Score

if TYPE_CHECKING:
    from pyannote_birelnet.pipelines.directory import PipelineLike

logger = logging.getLogger(__name__)

MAX_COLLAR = 3600  # seconds
INPUT_SUFFIXES = {".uem", ".lst", *READERS, *SUFFIXES}

Hypothesis = tuple[Recording, float, list[Turn]]  # with the duration of the audio in seconds


def evaluate(
    dataset: DatasetLike,
    pipeline: "PipelineLike" = None,
    *,
    collar: float = 0.0,
    skip_overlap: bool = False,
    uem: str | Path | None = None,
    split: str | None = None,
    results: str | Path | None = None,
    report: str | Path | None = None,
    channel: int | None = None,
    database: str | Path | None = None,
    oracle_speech: bool = False,
    pipeline_directory: str | Path | None = None,
    progress: bool = False,
) -> Evaluation:
    """Compute DER with its components, JER and the speaker count error.

    Args:
        collar: The seconds on each side of a reference boundary that DER excludes. NIST uses 0.25.
        skip_overlap: Exclude from DER the times at which the reference has several speakers.
        uem: A UEM file or a directory of them, which replaces the dataset's regions.
        split: train, dev, test or all. The default is test for each dataset that has a test
            split, and all for any other.
        results: An RTTM file or a directory of them, to score instead of running a pipeline.
        report: The path of an HTML page that shows the errors, with the worst recordings' audio.
        oracle_speech: Give a multi-speaker pipeline the reference's speech regions.
        pipeline_directory: The directory that an already loaded `pipeline` came from, which lists
            the recordings that it was trained or tuned on.
    """
    if not 0 <= collar < MAX_COLLAR:
        raise BirelnetError(f"collar must be between 0 and {MAX_COLLAR} seconds, got {collar}")
    if results is not None and oracle_speech:
        raise BirelnetError("oracle_speech needs a pipeline to run, so it cannot go with results")
    if report is not None:
        _check_report_path(Path(report), [uem, results, database])
    results_path = None if results is None else Path(results)
    datasets = open_datasets(
        dataset, channel, database, results=results_path, read_uems=uem is None
    )
    names = _name_recordings(datasets)
    recordings, split = _select_recordings(datasets, split)
    if uem is not None:
        for recording, regions in read_regions(Path(uem), names, recordings).items():
            recording.uem = regions
    seen_files: tuple[str, ...] = ()
    if results_path is not None:
        hypotheses = _read_hypotheses(results_path, names, recordings)
    else:
        directory = pipeline if isinstance(pipeline, str | Path) else pipeline_directory
        seen_files = _find_seen_recordings(directory, names, recordings)
        hypotheses = _compute_hypotheses(pipeline, oracle_speech, names, recordings, progress)

    scores = {}
    details = []
    for recording, duration, turns in hypotheses:
        regions_to_score = recording.regions(duration)
        comparison = Comparison(recording.turns, turns, regions_to_score, collar, skip_overlap)
        name = names[recording]
        scores[name] = comparison.score()
        if report is not None:
            details.append((name, recording, duration, turns, comparison, scores[name]))
    _check_scored_speech(scores, names, recordings)
    if report is not None:
        from pyannote_birelnet.reports.pages import ScoredRecording, render_evaluation_page

        write_text(
            Path(report), render_evaluation_page([ScoredRecording(*fields) for fields in details])
        )
    return Evaluation(scores, collar, split, skip_overlap, seen_files)


def _check_report_path(report: Path, inputs: Sequence[str | Path | None]) -> None:
    """Refuse a path at which the page would replace an input, or be read as one later."""
    target = Path(os.path.realpath(report))
    suffix = target.suffix.lower()
    if suffix in INPUT_SUFFIXES or any(p and Path(p).resolve() == target for p in inputs):
        raise BirelnetError(f"report must not name an input file, got {report}; use NAME.html")
    if os.path.exists(target) and (suffix not in (".html", ".htm") or not target.is_file()):
        raise BirelnetError(f"report would replace {report}, which is not an .html file")


def _name_recordings(datasets: Sequence[Dataset]) -> dict[Recording, str]:
    """Give every recording a unique name."""
    recordings: dict[str, Recording] = {}
    for dataset in datasets:
        for recording in dataset.recordings:
            name = recording.name
            if len(datasets) > 1:
                name = f"{dataset.name.rstrip('/')}/{name}"
            if name in recordings:
                name += recording.audio.suffix
            while name in recordings:  # a protocol can list one file in several subsets
                name += f" ({recording.split})"
            recordings[name] = recording
    return {recording: name for name, recording in recordings.items()}


def _select_recordings(
    datasets: Sequence[Dataset], split: str | None
) -> tuple[list[Recording], str]:
    """Return the recordings to score, and the name of their split."""
    splits = [
        normalize_split(split or ("test" if dataset.subset("test") else "all"))
        for dataset in datasets
    ]
    subsets = [dataset.subset(name) for dataset, name in zip(datasets, splits, strict=True)]
    if not any(subsets):
        raise BirelnetError(f"there are no {splits[0]} recordings to score")
    is_mixed = len(set(splits)) > 1
    for dataset, name, subset in zip(datasets, splits, subsets, strict=True):
        if not subset:
            logger.warning("%s has no %s split, and is not scored", dataset.name, name)
        elif is_mixed and name == "all":
            logger.warning("%s has no test split; scoring all of its recordings", dataset.name)
        elif name != "all" and (unsplit := [r.name for r in dataset.recordings if not r.split]):
            logger.warning(
                "%s: scoring the %s split, and skipping the recordings without a split: %s",
                dataset.name,
                name,
                format_names(unsplit),
            )
    recordings = [recording for subset in subsets for recording in subset]
    return recordings, "mixed" if is_mixed else splits[0]


def _find_seen_recordings(
    directory: str | Path | None, names: Mapping[Recording, str], recordings: list[Recording]
) -> tuple[str, ...]:
    digests = set() if directory is None else read_seen_audio(directory)
    seen = tuple(names[one] for one in recordings if digests and one.hash_audio() in digests)
    if seen:
        logger.warning(
            "%s was trained, adapted or tuned on %d of the %d scored recordings, "
            "so the score is optimistic: %s",
            directory,
            len(seen),
            len(recordings),
            format_names(seen),
        )
    return seen


def _read_hypotheses(
    results: Path, names: Mapping[Recording, str], recordings: list[Recording]
) -> Iterator[Hypothesis]:
    for recording, labels in read_results(results, names, recordings).items():
        duration = recording.measure_duration()
        recording.check_labels(duration, labels)
        yield recording, duration, merge_turns(label.turn for label in labels)


def _compute_hypotheses(
    source: "PipelineLike",
    oracle_speech: bool,
    names: Mapping[Recording, str],
    recordings: list[Recording],
    progress: bool,
) -> Iterator[Hypothesis]:
    from pyannote_birelnet.pipelines.directory import as_pipeline  # imports torch

    pipeline = as_pipeline(source)
    if oracle_speech:
        if "oracle_speech" not in pipeline.get_options():
            raise BirelnetError("only a pipeline of multi-speaker embeddings takes oracle_speech")
        pipeline = pipeline.copy(oracle_speech=True)
    with closing(prefetch(_read_waveform, recordings)) as items:
        for recording, item in zip(recordings, items, strict=True):
            waveform = item.future.result()
            with ProgressBar(names[recording], progress) as progress_bar:
                outputs = pipeline.compute_network_outputs(waveform, progress_bar, recording.turns)
                turns = outputs.cluster_speakers(pipeline.get_hyperparameters()).get_turns()
            yield recording, len(waveform) / SAMPLE_RATE, turns


def _read_waveform(recording: Recording, progress: Callable[[int, int], None]) -> Waveform:
    blocks = read_blocks(recording.audio, recording.channel, lambda *_: progress(0, 0))
    waveform = SpooledWaveform(blocks)
    recording.check_labels(len(waveform) / SAMPLE_RATE)
    return waveform


def _check_scored_speech(
    scores: Mapping[str, Score], names: Mapping[Recording, str], recordings: list[Recording]
) -> None:
    """Refuse a total that rests on no speech, unless the references label all audio as silent."""
    unscored = [
        names[recording]
        for recording in recordings
        if (recording.labels or recording.unscored) and not scores[names[recording]].speech
    ]
    has_speech = any(score.speech for score in scores.values())
    if unscored:
        message = (
            f"no speech is scored in {format_names(unscored)}: "
            "the UEM, NOSCORE records, collar or skip_overlap exclude all of it"
        )
        if not has_speech:
            raise BirelnetError(message)
        logger.warning(message)
    elif not has_speech:
        logger.warning("the references have no speech; DER is 100 with a false alarm, else 0")
