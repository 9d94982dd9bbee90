"""The sources of simulation: single-speaker speech, background sounds and measured rooms."""

import hashlib
import re
from collections import defaultdict
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path

import numpy as np

from pyannote_birelnet.audio import SAMPLE_RATE
from pyannote_birelnet.audio.decoding import find_audio_files, read_audio
from pyannote_birelnet.audio.encoding import to_int16
from pyannote_birelnet.audio.loudness import compute_frame_power
from pyannote_birelnet.cache import load_cached_array
from pyannote_birelnet.errors import BirelnetError
from pyannote_birelnet.simulation.acoustics import MAX_RESPONSE_LENGTH, db_to_gain

SPLITS = ("train", "dev", "test")
HELD_OUT_RATIO = 0.05  # of the names, in each of dev and test
SOURCE_RMS = 0.04  # of stored speech and sounds
INT16_TO_UNIT_RMS = np.float32(1 / 32768 / SOURCE_RMS)
FRAME_SIZE = SAMPLE_RATE // 100  # samples
SATURATION_SECONDS = 120  # of speech, above which a speaker's sampling weight is constant
MAX_LOADED_SPEAKERS = 4096
MAX_LOADED_SOUNDS = 512
DIRECT_PATH_LENGTH = 40  # samples: 2.5 ms


@dataclass(frozen=True)
class SourceSpeaker:
    """All recordings of one speaker, concatenated."""

    name: str
    samples: np.ndarray  # (num_samples,) int16
    phrases: np.ndarray  # (num_phrases, 2): start and end sample of each speech region

    @cached_property
    def speech_seconds(self) -> float:
        return float(np.diff(self.phrases).sum()) / SAMPLE_RATE


def select_split(names: list[str], split: str | None) -> list[str]:
    """Return the names in `split`. The split depends only on the names."""
    if split is None:
        return names
    ordered = sorted(names, key=lambda name: hashlib.sha256(name.encode()).digest())
    size = min(max(2, round(HELD_OUT_RATIO * len(names))), len(names) // 3)
    splits = {"dev": ordered[:size], "test": ordered[size : 2 * size], "train": ordered[2 * size :]}
    return sorted(splits[split])


def find_phrases(waveform: np.ndarray) -> np.ndarray:
    """Detect speech in a clean utterance by energy. Returns (num_phrases, 2) sample indices."""
    decibels = 10 * np.log10(compute_frame_power(waveform, FRAME_SIZE) + 1e-12)
    if len(decibels) < 10 or decibels.max() < -80:
        return np.empty((0, 2), np.int64)
    floor, peak = np.percentile(decibels, [5, 97])
    is_active = decibels > np.clip(floor + 9, peak - 32, peak - 18)
    runs = np.flatnonzero(np.diff(is_active, prepend=False, append=False)).reshape(-1, 2)
    groups = np.split(runs, np.flatnonzero(runs[1:, 0] - runs[:-1, 1] > 15) + 1)
    spans = [(group[0, 0], group[-1, 1]) for group in groups]
    # Regions under 0.1 s or 16 dB below the peak are clicks and breaths.
    phrases = [
        (start, end)
        for start, end in spans
        if end - start >= 10 and decibels[start:end].max() > peak - 16
    ]
    return np.array(phrases, np.int64).reshape(-1, 2) * FRAME_SIZE


def _store_bounded(loaded: dict, key: object, value: object, max_size: int) -> None:
    """Insert into a first-in, first-out cache. Unlike `lru_cache`, a dict can be pickled."""
    if len(loaded) >= max_size:
        del loaded[next(iter(loaded))]
    loaded[key] = value


class SpeechCorpus:
    """A directory of speaker directories.

    A speaker is a directory `depth` levels down or, by default, any directory that holds audio.
    """

    def __init__(
        self,
        directory: Path,
        split: str | None = None,
        depth: int | None = None,
        cache_directory: Path | None = None,
    ) -> None:
        self.files: dict[str, list[Path]] = defaultdict(list)
        for path in find_audio_files(directory):
            parents = path.relative_to(directory).parts[:-1]
            if not parents:
                raise BirelnetError(f"{path}: each speaker's files must be in their own directory")
            self.files["/".join(parents[:depth])].append(path)
        self.names = select_split(sorted(self.files), split)
        if not self.names:
            raise BirelnetError(
                f"{directory}: found {len(self.files)} speaker directories with audio, "
                f"which is too few for split={split}"
            )
        self.cache_directory = cache_directory
        self._loaded: dict[str, SourceSpeaker] = {}

    def load_speaker(self, name: str) -> SourceSpeaker:
        if name not in self._loaded:
            paths = self.files[name]
            decode = cache(lambda: _decode_speaker(paths))
            samples = load_cached_array(self.cache_directory, paths, "voice", lambda: decode()[0])
            phrases = load_cached_array(self.cache_directory, paths, "phrases", lambda: decode()[1])
            speaker = SourceSpeaker(name, samples, phrases)
            _store_bounded(self._loaded, name, speaker, MAX_LOADED_SPEAKERS)
        return self._loaded[name]

    def preload(self) -> None:
        """Load a corpus that fits the cache, so that forked data workers share one copy."""
        if len(self.names) <= MAX_LOADED_SPEAKERS:
            for name in self.names:
                self.load_speaker(name)

    def sample_speakers(
        self, rng: np.random.Generator, count: int, sampling_exponent: float = 0.75
    ) -> list[SourceSpeaker]:
        """Sample distinct speakers, with weights of `speech_seconds ** sampling_exponent`."""
        if count > len(self.names):
            raise BirelnetError(f"{count} speakers are needed, but there are {len(self.names)}")
        speakers: dict[str, SourceSpeaker] = {}
        acceptance_scale = 1.0  # grows, so that rejection sampling ends on short recordings too
        while len(speakers) < count:
            name = self.names[rng.integers(len(self.names))]
            speaker = self.load_speaker(name)
            if not len(speaker.phrases):
                raise BirelnetError(f"{self.files[name][0].parent}: these files hold no speech")
            weight = (speaker.speech_seconds / SATURATION_SECONDS) ** sampling_exponent
            if rng.random() < acceptance_scale * weight:
                speakers[name] = speaker
            acceptance_scale *= 1.005
        return list(speakers.values())


def _decode_speaker(paths: list[Path]) -> tuple[np.ndarray, np.ndarray]:
    waveforms = [np.empty(0, np.int16)]
    phrases = [np.empty((0, 2), np.int64)]
    offset = 0
    for path in paths:
        waveform = read_audio(path)
        file_phrases = find_phrases(waveform)
        if len(file_phrases):
            speech = np.concatenate([waveform[start:end] for start, end in file_phrases])
            waveforms.append(to_int16(waveform * (SOURCE_RMS / speech.std())))
            phrases.append(file_phrases + offset)
            offset += len(waveform)
    return np.concatenate(waveforms), np.concatenate(phrases)


def _list_relative_paths(directory: Path) -> list[str]:
    names = [path.relative_to(directory).as_posix() for path in find_audio_files(directory)]
    if not names:
        raise BirelnetError(f"{directory}: found no audio files")
    return names


class SoundCorpus:
    """A directory of noise or music."""

    def __init__(
        self, directory: Path, split: str | None = None, cache_directory: Path | None = None
    ) -> None:
        names = _list_relative_paths(directory)
        self.paths = [directory / name for name in select_split(names, split) or names]
        weights = np.sqrt([path.stat().st_size for path in self.paths])  # long files vary more
        self.cumulative_weights = np.cumsum(weights) / weights.sum()
        self.cache_directory = cache_directory
        self._loaded: dict[Path, np.ndarray] = {}

    def load_sound(self, path: Path) -> np.ndarray:
        def decode() -> np.ndarray:
            waveform = read_audio(path)
            return to_int16(waveform * (SOURCE_RMS / (waveform.std() + 1e-9)))

        if path not in self._loaded:
            sound = load_cached_array(self.cache_directory, [path], "sound", decode)
            _store_bounded(self._loaded, path, sound, MAX_LOADED_SOUNDS)
        return self._loaded[path]

    def sample_waveform(self, rng: np.random.Generator, sample_count: int) -> np.ndarray:
        """Sample an excerpt of one file, looped if necessary. Whole files have an RMS of 1."""
        sound = self.load_sound(self.paths[self.cumulative_weights[:-1].searchsorted(rng.random())])
        start = rng.integers(len(sound))
        excerpt = sound[start : start + sample_count]
        if len(excerpt) < sample_count:
            excerpt = np.concatenate([excerpt, np.resize(sound, sample_count - len(excerpt))])
        return excerpt * INT16_TO_UNIT_RMS


class RoomCorpus:
    """A directory of measured impulse responses.

    Files whose names differ only in trailing numbers are positions in one room.
    """

    def __init__(self, directory: Path, split: str | None = None) -> None:
        paths = defaultdict(list)
        for name in _list_relative_paths(directory):
            paths[re.sub(r"([_-]\d+)*\.\w+$", "", name)].append(directory / name)
        names = select_split(list(paths), split) or list(paths)
        self.rooms = [[_read_impulse_response(path) for path in paths[name]] for name in names]

    def sample_responses(self, rng: np.random.Generator, count: int) -> list[np.ndarray]:
        """Sample unit-energy responses of one room. A stronger direct path moves them nearer."""
        room = self.rooms[rng.integers(len(self.rooms))]
        direct_gain_db = rng.uniform(-2, 12)
        responses = [room[index].copy() for index in rng.integers(len(room), size=count)]
        for response in responses:
            response[:DIRECT_PATH_LENGTH] *= db_to_gain(direct_gain_db + rng.normal(0, 2))
            response /= np.linalg.norm(response)
        return responses


def _read_impulse_response(path: Path) -> np.ndarray:
    """Read a response without its propagation delay, which would shift speech off its labels."""
    response = read_audio(path)
    magnitudes = np.abs(response)
    if not magnitudes.any():
        raise BirelnetError(f"{path}: the impulse response is silent")
    onset = max(0, int((magnitudes > magnitudes.max() / 3).argmax()) - 8)
    return response[onset : onset + MAX_RESPONSE_LENGTH]
