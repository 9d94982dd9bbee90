"""Diarize files, directories and waveforms, and write the results."""

import os
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Literal

from pyannote_birelnet.api.batch import Batch, BatchItem, Result
from pyannote_birelnet.api.diarize_options import Channel, DiarizeOptions, Track
from pyannote_birelnet.api.inputs import AudioInput, AudioLike, format_path, list_inputs
from pyannote_birelnet.api.manifest import OutputManifest
from pyannote_birelnet.api.output_names import assign_output_names
from pyannote_birelnet.api.outputs import OutputDirectory, OverwriteGuard, list_output_paths
from pyannote_birelnet.api.processing import RecordingProcessor
from pyannote_birelnet.api.summary import SummaryFile
from pyannote_birelnet.api.transcript_pairing import pair_transcripts
from pyannote_birelnet.api.workers import open_task_runner, validate_jobs
from pyannote_birelnet.errors import BirelnetError, raise_errors
from pyannote_birelnet.files import find_files, lock_directory
from pyannote_birelnet.identification.linking import SpeakerLinker
from pyannote_birelnet.identification.matching import SpeakerIdentifier
from pyannote_birelnet.identification.scoring import DEFAULT_THRESHOLD, load_scorer
from pyannote_birelnet.identification.voices import (
    describe_embedding_model,
    list_voice_files,
    read_voice,
)
from pyannote_birelnet.identity import hash_file
from pyannote_birelnet.inference.bounds import SpeakerBounds
from pyannote_birelnet.pipelines.base import BasePipeline
from pyannote_birelnet.pipelines.directory import PipelineLike, as_pipeline
from pyannote_birelnet.transcripts.readers import SUFFIXES as TRANSCRIPT_SUFFIXES
from pyannote_birelnet.transcripts.transcription import DEFAULT_MODEL


def diarize(
    audio: AudioLike | Sequence[AudioLike],
    output: str | Path | None = None,
    pipeline: PipelineLike = None,
    *,
    format: str | None = None,
    exclusive: bool = False,
    num_speakers: int | None = None,
    min_speakers: int | None = None,
    max_speakers: int | None = None,
    channel: Channel = None,
    track: Track = None,
    transcript: str | Path | None = None,
    transcribe: bool | str | Path = False,
    language: str | None = None,
    voices: str | Path | Sequence[str | Path] = (),
    voice_threshold: float = DEFAULT_THRESHOLD,
    link: bool = False,
    summary: str | Path | None = None,
    plot: bool = False,
    report: bool = False,
    jobs: int | Literal["auto"] | None = None,
    ray: str | None = None,
    overwrite: bool = False,
    progress: bool = False,
    on_result: Callable[[Result], None] | None = None,
) -> list[Result]:
    """Diarize each recording, and write `output`/NAME.rttm or another format.

    Recordings whose files are up to date are skipped. An invalid recording does not stop the
    others: its error is raised at the end or, with `on_result`, passed to that instead.

    Args:
        audio: Files, directories, arrays at 16 kHz, or {"waveform", "sample_rate", "uri"} mappings.
        format: A key of `FORMATS`. By default rttm, or json with `transcript` or `transcribe`.
        exclusive: Output one speaker at a time.
        channel: A zero-based index, or "each" to diarize the channels separately.
        track: A zero-based index, or "all" to diarize the audio tracks separately.
        transcript: A JSON, SRT or VTT file, or a directory with one for each recording.
        transcribe: True, or the Whisper model to transcribe with.
        language: The language to transcribe. By default, it is detected.
        voices: Files from `enroll`, or directories of them.
        voice_threshold: The score above which a speaker takes a name or, with `link`, a label.
        link: Give a person the same label in every recording.
        summary: A CSV file for the talk time of each speaker in each recording.
        plot: Also write NAME.png, a timeline.
        report: Also write NAME.html, which contains the audio.
        jobs: The number of worker processes, or "auto" for one a GPU or CPU core.
        ray: The address of a Ray cluster to run on, or "local" to start one.
        overwrite: Redo every recording, and replace files that were edited before this call.
        on_result: Called with each `Result`, in the order of the recordings.
    """
    transcription_model = DEFAULT_MODEL if transcribe is True else str(transcribe or "") or None
    options = DiarizeOptions(
        format=format or ("json" if transcript or transcribe else "rttm"),
        exclusive=exclusive,
        bounds=SpeakerBounds.from_arguments(num_speakers, min_speakers, max_speakers),
        channel=channel,
        track=track,
        transcript=Path(transcript) if transcript else None,
        transcription_model=transcription_model,
        language=language,
        voice_threshold=voice_threshold,
        link=link,
        plot=bool(plot),
        report=bool(report),
    )
    validate_jobs(jobs)
    if output is None and (plot or report):
        raise BirelnetError("a plot or a report needs an output directory (-o)")
    inputs = list_inputs(audio)
    voice_paths = list_voice_files(voices)

    with ExitStack() as stack:
        manifest = None
        if output is not None:
            stack.enter_context(lock_directory(Path(output)))
            manifest = OutputManifest(Path(output))
            stack.callback(manifest.compact)
        transcript_paths = _list_transcripts(options.transcript, manifest)
        items = _create_items(inputs, options.transcript, transcript_paths, manifest)
        output_paths = [
            path
            for item in (items if output is not None else [])
            for path in list_output_paths(Path(output or ""), item.name, options.formats)
        ]
        input_paths = [*(x.path for x in inputs if x.waveform is None), *transcript_paths]
        guard = OverwriteGuard([*input_paths, *voice_paths], output_paths, overwrite)
        summary_file = SummaryFile(Path(summary), guard, manifest) if summary else None

        pipeline = as_pipeline(pipeline)
        identifier, linker = _load_identification(pipeline, voice_paths, options)
        batch = Batch(
            items,
            options,
            OutputDirectory(manifest, options.formats, guard) if manifest else None,
            pipeline.identify() if manifest else "",
            sorted(map(hash_file, voice_paths)),
            on_result,
        )
        processor = RecordingProcessor(pipeline, options, identifier, progress)
        run_tasks = stack.enter_context(open_task_runner(processor, jobs, ray, len(items)))
        results = batch.run(run_tasks, linker)
        if summary_file:
            summary_file.write(
                (format_path(result.audio), item.speaker_rows)
                for item, result in zip(items, results, strict=True)
                if not result.error
            )
    if not on_result:
        raise_errors([result.error for result in results if result.error])
    return results


def _list_transcripts(transcript: Path | None, manifest: OutputManifest | None) -> list[Path]:
    """List the transcript files. A directory's do not include this package's own outputs."""
    if transcript is None:
        return []
    if not os.path.exists(transcript):
        raise BirelnetError(f"{transcript}: no such transcript file or directory")
    if not transcript.is_dir():
        return [transcript]
    return [
        path
        for path in find_files(transcript, TRANSCRIPT_SUFFIXES)
        if not manifest
        or not path.parent.samefile(manifest.directory)
        or not manifest.get_unmodified_entry(path.name)
    ]


def _create_items(
    inputs: list[AudioInput],
    transcript: Path | None,
    transcript_paths: list[Path],
    manifest: OutputManifest | None,
) -> list[BatchItem]:
    names = assign_output_names(inputs, manifest.list_existing_entries() if manifest else [])
    if transcript and transcript.is_dir():
        transcripts = pair_transcripts(inputs, transcript, transcript_paths)
        return list(map(BatchItem, inputs, names, transcripts))
    if transcript and len(inputs) > 1:
        raise BirelnetError(
            f"transcript must be a directory for {len(inputs)} recordings, got {transcript}"
        )
    return list(map(BatchItem, inputs, names, [transcript] * len(inputs)))


def _load_identification(
    pipeline: BasePipeline, voice_paths: list[Path], options: DiarizeOptions
) -> tuple[SpeakerIdentifier | None, SpeakerLinker | None]:
    if not voice_paths and not options.link:
        return None, None
    model = describe_embedding_model(pipeline)
    scorer = load_scorer(model.digest)
    voices = [read_voice(path, model) for path in voice_paths]
    threshold = options.voice_threshold
    identifier = SpeakerIdentifier(voices, scorer, threshold) if voices else None
    names = [voice.name for voice in voices]
    return identifier, SpeakerLinker(scorer, threshold, names) if options.link else None
