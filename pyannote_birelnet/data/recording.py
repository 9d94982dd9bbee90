"""A labelled recording, and training chunks sampled from many."""

from collections import OrderedDict
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple, Protocol

import numpy as np

from pyannote_birelnet.annotations.labels import Label
from pyannote_birelnet.annotations.turns import Turn, crop_turns, merge_turns, subtract_regions
from pyannote_birelnet.audio import SAMPLE_RATE
from pyannote_birelnet.audio.decoding import read_audio, read_blocks
from pyannote_birelnet.cache import load_cached_array
from pyannote_birelnet.errors import BirelnetError
from pyannote_birelnet.identity import ALGORITHM_VERSION, hash_file

LABEL_END_TOLERANCE = 2.0  # seconds by which a label may pass the end of its audio
MAX_LISTED_NAMES = 10
MAX_OPEN_WAVEFORMS = 256  # each memory map holds a file descriptor
STEPS_PER_CHUNK = 4


class Chunk(NamedTuple):
    """Labelled audio."""

    waveform: np.ndarray  # (num_samples,)
    turns: list[Turn]
    key: tuple[object, ...] | None = None  # equal keys imply equal waveforms


class ChunkSource(Protocol):
    def sample_chunk(self, rng: np.random.Generator, duration: float) -> Chunk: ...


def format_names(names: Sequence[str]) -> str:
    """List recording names for a message."""
    omitted_count = len(names) - MAX_LISTED_NAMES
    suffix = f" and {omitted_count} more" if omitted_count > 0 else ""
    return ", ".join(names[:MAX_LISTED_NAMES]) + suffix


@dataclass(eq=False)
class Recording:
    name: str
    audio: Path
    labels: list[Label] = field(default_factory=list)
    uem: list[Label] | None = None  # None: labelled from start to end
    split: str | None = None  # train, dev or test
    channel: int | None = None
    unscored: list[Turn] = field(default_factory=list)  # the RTTM's NOSCORE regions

    def set_labels(self, labels: Sequence[Label]) -> None:
        """Set the turns and the unscored regions from the records of a label file."""
        self.labels = [label for label in labels if label.turn.speaker]
        self.unscored = [label.turn for label in labels if not label.turn.speaker]

    @property
    def turns(self) -> list[Turn]:
        return merge_turns(label.turn for label in self.labels)

    def regions(self, duration: float) -> list[Turn]:
        """Return the labelled regions of audio that lasts `duration` seconds."""
        regions = [Turn(0.0, duration, "")]
        if self.uem is not None:
            regions = crop_turns(merge_turns(label.turn for label in self.uem), 0, duration)
            if not regions:
                raise BirelnetError(
                    f"{self.uem[0].location if self.uem else self.name}: no region lies within "
                    f"{self.audio.name}, which lasts {duration:.1f} s"
                )
        return subtract_regions(regions, self.unscored)

    def hash_audio(self) -> str:
        try:
            return hash_file(self.audio)
        except OSError as error:
            raise BirelnetError(f"{self.audio}: {error.strerror}") from error

    def read(self, cache: Path | None = None) -> np.ndarray:
        """Decode the audio to (num_samples,), normalize its loudness and check the labels.

        With a `cache` directory, the waveform is stored there and returned as float16.
        """
        # scipy.signal takes most of the start-up time of `check` and `evaluate --results`.
        from pyannote_birelnet.audio.loudness import normalize_loudness

        def decode() -> np.ndarray:
            waveform = normalize_loudness(read_audio(self.audio, self.channel))
            return waveform.astype(np.float16) if cache else waveform

        array_name = f"normalized-{ALGORITHM_VERSION}-{self.channel}"
        # Without the cache's stat call, the decoder reports a missing file.
        cache = cache if self.audio.is_file() else None
        waveform = load_cached_array(cache, [self.audio], array_name, decode)
        self.check_labels(len(waveform) / SAMPLE_RATE)
        return waveform

    def measure_duration(self) -> float:
        """Decode the audio in bounded memory, check the labels, and return the seconds."""
        duration = sum(map(len, read_blocks(self.audio, self.channel))) / SAMPLE_RATE
        self.check_labels(duration)
        return duration

    def check_labels(self, duration: float, labels: Sequence[Label] | None = None) -> None:
        """Refuse `labels`, by default the reference, if any ends well after `duration`."""
        labels = self.labels if labels is None else labels
        late = [label for label in labels if label.turn.end > duration + LABEL_END_TOLERANCE]
        if late:
            raise BirelnetError(
                f"{late[0].location}: ends at {late[0].turn.end:g} s, but {self.audio.name} lasts "
                f"{duration:.1f} s" + (f" (and {len(late) - 1} more lines)" if late[1:] else "")
            )


class Recordings:
    """Samples chunks from the labelled regions of recordings, in proportion to their duration.

    Chunks start at multiples of a quarter of their duration, so that features can be cached.
    A recording's regions are joined end to end, and padded with silence if shorter than a chunk.
    """

    def __init__(self, recordings: Sequence[Recording], cache: Path | None = None) -> None:
        self.cache = cache
        self._waveforms: OrderedDict[Recording, np.ndarray] = OrderedDict()
        self.timelines: list[tuple[Recording, list[Turn], list[Turn]]] = []
        for recording in recordings:
            if regions := recording.regions(len(self.read(recording)) / SAMPLE_RATE):
                self.timelines.append((recording, regions, recording.turns))
        if not self.timelines:
            raise BirelnetError("there is no labelled audio to train on")
        self.durations = np.array(
            [sum(end - start for start, end, _ in regions) for _, regions, _ in self.timelines]
        )
        self.seconds = float(self.durations.sum())

    def __getstate__(self) -> dict[str, object]:
        """Leave the waveforms out, for data workers that are spawned rather than forked."""
        return {**vars(self), "_waveforms": OrderedDict()}

    def read(self, recording: Recording) -> np.ndarray:
        """Return `recording.read`, through a least-recently-used cache."""
        waveform = self._waveforms.pop(recording, None)
        if waveform is None:
            waveform = recording.read(self.cache)
        self._waveforms[recording] = waveform
        if len(self._waveforms) > MAX_OPEN_WAVEFORMS:
            self._waveforms.popitem(last=False)
        return waveform

    def extract_chunk(self, index: int, offset: float, duration: float) -> Chunk:
        """Extract `duration` seconds at `offset` in a recording's joined regions, or their end."""
        recording, regions, turns = self.timelines[index]
        offset = max(0.0, min(offset, self.durations[index] - duration))
        waveform = np.zeros(round(duration * SAMPLE_RATE), np.float32)
        chunk_turns = []
        position = -offset  # of the region's start, in the chunk
        for region in regions:
            start = region.start + max(0.0, -position)
            end = min(region.end, region.start + duration - position)
            if end > start:
                shift = max(0.0, position)
                target = waveform[round(shift * SAMPLE_RATE) :]
                span = slice(round(start * SAMPLE_RATE), round(end * SAMPLE_RATE))
                samples = self.read(recording)[span][: len(target)]
                target[: len(samples)] = samples
                cropped = crop_turns(turns, start, end)
                chunk_turns += [Turn(shift + x.start, shift + x.end, x.speaker) for x in cropped]
            position += region.end - region.start
        key = (recording.audio, recording.channel, round(offset * SAMPLE_RATE), len(waveform))
        return Chunk(waveform, chunk_turns, key)

    def sample_chunk(self, rng: np.random.Generator, duration: float) -> Chunk:
        """Sample a chunk of `duration` seconds."""
        index = int(rng.choice(len(self.timelines), p=self.durations / self.seconds))
        step_count = np.ceil(STEPS_PER_CHUNK * (self.durations[index] / duration - 1))
        step_index = rng.integers(1 + max(0, int(step_count)))
        return self.extract_chunk(index, step_index * duration / STEPS_PER_CHUNK, duration)

    def tile_chunks(self, duration: float, max_count: int) -> list[Chunk]:
        """Cover the regions with chunks, subsampled uniformly to at most `max_count`."""
        positions = [
            (index, float(offset))
            for index, labelled_duration in enumerate(self.durations)
            for offset in np.arange(0, labelled_duration, duration)
        ]
        indices = np.linspace(0, len(positions) - 1, min(max_count, len(positions))).astype(int)
        return [self.extract_chunk(*positions[index], duration) for index in indices]


class WeightedSources:
    """Samples from several sources, with probabilities in proportion to their weights."""

    def __init__(self, sources: Sequence[ChunkSource], weights: Sequence[float]) -> None:
        self.sources = sources
        self.probabilities = np.array(weights) / sum(weights)

    def sample_chunk(self, rng: np.random.Generator, duration: float) -> Chunk:
        index = rng.choice(len(self.sources), p=self.probabilities)
        return self.sources[index].sample_chunk(rng, duration)
