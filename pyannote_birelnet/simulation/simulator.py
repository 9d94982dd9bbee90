"""Plan conversations from single-speaker recordings: speakers, room, background and channel."""

from collections import defaultdict
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from pyannote_birelnet.annotations.turns import Turn, list_speakers, merge_turns
from pyannote_birelnet.audio import SAMPLE_RATE
from pyannote_birelnet.audio.loudness import TARGET_RMS
from pyannote_birelnet.data.recording import Chunk
from pyannote_birelnet.simulation.acoustics import (
    SPEED_DENOMINATOR,
    add_at,
    db_to_gain,
    sample_gains,
    sample_room_response,
)
from pyannote_birelnet.simulation.channel import FLAT_GAINS, sample_channel
from pyannote_birelnet.simulation.conditions import Conditions
from pyannote_birelnet.simulation.corpus import RoomCorpus, SoundCorpus, SpeechCorpus
from pyannote_birelnet.simulation.events import sample_burst, sample_tone
from pyannote_birelnet.simulation.patterns import RealPatterns, sample_pattern
from pyannote_birelnet.simulation.plan import (
    CALL_STYLE,
    DEFAULT_STYLE,
    MEETING_STYLE,
    SpeakerTrack,
    SpeakingStyle,
    plan_track,
)
from pyannote_birelnet.simulation.render import MixturePlan, PositionedTrack, render_mixture

SPEECH_RMS = 0.4 * TARGET_RMS  # of ordinary speech after loudness normalization
GAIN_DEVIATION_DB = 6.0  # between training examples; covers the error of loudness normalization
SPEAKER_COUNT_PROBABILITIES = (0.1, 0.15, 0.45, 0.2, 0.1)  # of 0 to 4 speakers in a chunk
MEASURED_ROOM_PROBABILITY = 0.5  # of reverberant conversations, if the corpus has rooms/
MEETING_CONDITIONS = {"room": 0.6, "music": 0, "telephone": 0, "bursts": 0.9, "real_turns": 0.85}
CALL_CONDITIONS = {"room": 0.25, "telephone": 1, "microphones": 0.8, "real_turns": 0.15}
UNIT_IMPULSE = np.ones(1, np.float32)


@dataclass
class Simulator:
    """Plans conversations with exact labels. All randomness comes from the `rng` argument."""

    speech: SpeechCorpus
    noise: SoundCorpus | None = None
    music: SoundCorpus | None = None
    patterns: RealPatterns | None = None
    rooms: RoomCorpus | None = None
    conditions: Conditions = field(default_factory=Conditions)
    speaker_count: int | None = None  # in every training chunk; by default, from 0 to 4
    style: SpeakingStyle = DEFAULT_STYLE

    @classmethod
    def from_directory(
        cls,
        directory: Path,
        split: str | None = None,
        conditions: Conditions | None = None,
        speaker_depth: int | None = None,
        cache_directory: Path | None = None,
    ) -> "Simulator":
        """Open speaker directories, or speech/ with any of noise/, music/, turns/ and rooms/."""
        conditions = conditions or Conditions()
        if not (directory / "speech").is_dir():
            speech = SpeechCorpus(directory, split, speaker_depth, cache_directory)
            return cls(speech, conditions=conditions)
        noise, music, turns, rooms = (
            directory / name for name in ("noise", "music", "turns", "rooms")
        )
        return cls(
            SpeechCorpus(directory / "speech", split, speaker_depth, cache_directory),
            SoundCorpus(noise, split, cache_directory) if noise.is_dir() else None,
            SoundCorpus(music, split, cache_directory) if music.is_dir() else None,
            RealPatterns(turns) if turns.is_dir() else None,
            RoomCorpus(rooms, split) if rooms.is_dir() else None,
            conditions,
        )

    def simulate_conversation(
        self,
        rng: np.random.Generator,
        duration: float,
        speaker_count: int,
        sampling_exponent: float = 2.0,
    ) -> Chunk:
        """Render a whole recording. See `SpeechCorpus.sample_speakers` for the exponent."""
        scenario = self._sample_scenario(rng)
        pattern = scenario._sample_pattern(rng, duration, speaker_count, is_exact=True)
        tracks = scenario._assign_speakers(rng, pattern, sampling_exponent)
        plan = scenario.plan_mixture(rng, tracks, duration)
        return Chunk(render_mixture(plan), plan.turns)

    def sample_chunk(self, rng: np.random.Generator, duration: float) -> MixturePlan:
        """Plan a training example: a chunk of a normalized recording, possibly without speech."""
        count = self.speaker_count or int(rng.choice(5, p=SPEAKER_COUNT_PROBABILITIES))
        count = min(count, len(self.speech.names))
        scenario = self._sample_scenario(rng)
        is_exact = bool(self.speaker_count)
        pattern = scenario._sample_pattern(rng, duration, count, is_exact) if count else []
        plan = scenario.plan_mixture(rng, scenario._assign_speakers(rng, pattern, 0.75), duration)
        plan = perturb_gain(rng, plan)
        if not plan.turns and not plan.tracks and rng.random() < 0.4:
            # Loudness normalization also amplifies a recording that holds only noise.
            power = plan.background.var() + np.square(plan.channel.noise_gains).mean()
            plan = replace(plan, gain=TARGET_RMS / np.sqrt(power))
        if rng.random() < 0.08:  # digital silence: a muted start, or the last chunk's padding
            time = rng.uniform(0.05, 0.95) * duration
            start, end = (0.0, time) if rng.random() < 0.6 else (time, duration)
            turns = [Turn(max(x.start, start), min(x.end, end), x.speaker) for x in plan.turns]
            audible_range = round(start * SAMPLE_RATE), round(end * SAMPLE_RATE)
            plan = replace(plan, turns=merge_turns(turns), audible_range=audible_range)
        return plan

    def plan_mixture(
        self, rng: np.random.Generator, tracks: list[SpeakerTrack], duration: float
    ) -> MixturePlan:
        """Position `tracks` in one room, and sample a background and one channel for all."""
        conditions = self.conditions
        has_own_microphones = rng.random() < conditions.microphones
        positioned = []
        for track, response in zip(tracks, self._sample_room(rng, len(tracks)), strict=True):
            gains = sample_gains(rng, 3, rng.normal(0, 5)) if has_own_microphones else FLAT_GAINS
            gain = db_to_gain(min(max(rng.normal(-0.5, 4), -11), 6))
            positioned.append(PositionedTrack(track, response, gains * gain))
        if rng.random() < conditions.distant_talker:
            positioned.append(self._sample_distant_talker(rng, duration))
        channel = sample_channel(
            rng,
            is_telephone=rng.random() < conditions.telephone,
            is_distorted=rng.random() < conditions.distortion,
            proximity_probability=0.7 if self.style == MEETING_STYLE else 0.35,
        )
        sample_count = round(duration * SAMPLE_RATE)
        return MixturePlan(
            positioned,
            self._sample_background(rng, sample_count),
            channel,
            merge_turns(turn for track in tracks for turn in track.turns),
            SPEECH_RMS,
            (0, sample_count),
            int(rng.integers(2**62)),
        )

    def _sample_scenario(self, rng: np.random.Generator) -> "Simulator":
        """Choose between a meeting, a call and any other conversation."""
        value = rng.random()
        if value < self.conditions.meetings:
            conditions = replace(self.conditions, **MEETING_CONDITIONS)
            return replace(self, conditions=conditions, style=MEETING_STYLE)
        if value < self.conditions.meetings + self.conditions.calls:
            conditions = replace(self.conditions, **CALL_CONDITIONS)
            return replace(self, conditions=conditions, style=CALL_STYLE)
        return self

    def _sample_pattern(
        self, rng: np.random.Generator, duration: float, speaker_count: int, is_exact: bool
    ) -> list[Turn]:
        if self.patterns and rng.random() < self.conditions.real_turns:
            excerpt = self.patterns.sample_excerpt(
                rng, duration, speaker_count if is_exact else None
            )
            if excerpt is not None and len(list_speakers(excerpt)) <= len(self.speech.names):
                return excerpt
        for _ in range(100 if is_exact else 1):
            pattern = sample_pattern(rng, duration, speaker_count)
            if len(list_speakers(pattern)) == speaker_count:
                break
        return pattern

    def _assign_speakers(
        self, rng: np.random.Generator, pattern: list[Turn], sampling_exponent: float
    ) -> list[SpeakerTrack]:
        talk_times: dict[str, float] = defaultdict(float)
        for turn in pattern:
            talk_times[turn.speaker] += turn.end - turn.start
        labels = sorted(talk_times, key=talk_times.__getitem__)
        speakers = self.speech.sample_speakers(rng, len(labels), sampling_exponent)
        speakers.sort(key=lambda speaker: speaker.speech_seconds)  # minimizes repeated phrases
        tracks = []
        for label, speaker in zip(labels, speakers, strict=True):
            speed_offset = rng.integers(-7, 8) if rng.random() < self.conditions.speed else 0
            speed = 1 + speed_offset / SPEED_DENOMINATOR
            turns = [turn for turn in pattern if turn.speaker == label]
            tracks.append(plan_track(rng, speaker, speed, turns, self.style))
        return tracks

    def _sample_room(self, rng: np.random.Generator, count: int) -> list[np.ndarray]:
        if rng.random() >= self.conditions.room:
            return [UNIT_IMPULSE] * count
        if self.rooms and rng.random() < MEASURED_ROOM_PROBABILITY:
            return self.rooms.sample_responses(rng, count)
        rt60 = rng.uniform(0.15, 0.75)
        drr_db = rng.uniform(-2, 16)
        return [sample_room_response(rng, rt60, drr_db + rng.normal(0, 2)) for _ in range(count)]

    def _sample_distant_talker(self, rng: np.random.Generator, duration: float) -> PositionedTrack:
        (speaker,) = self.speech.sample_speakers(rng, 1, sampling_exponent=0)
        track = plan_track(rng, speaker, 1.0, sample_pattern(rng, duration, 1))
        response = sample_room_response(rng, rng.uniform(0.3, 0.9), rng.uniform(-10, 2))
        return PositionedTrack(track, response, FLAT_GAINS * db_to_gain(rng.uniform(-40, -24)))

    def _sample_background(self, rng: np.random.Generator, sample_count: int) -> np.ndarray:
        """Sample the recorded noise, music and sound events. Gains are relative to speech."""
        conditions = self.conditions
        duration = sample_count / SAMPLE_RATE
        background = np.zeros(sample_count, np.float32)
        for corpus, probability, range_db in (
            (self.noise, conditions.noise, (-38, -8)),
            (self.music, conditions.music, (-28, -5)),
        ):
            if corpus and rng.random() < probability:
                gain = db_to_gain(rng.uniform(*range_db))
                background += corpus.sample_waveform(rng, sample_count) * gain
        if rng.random() < conditions.bursts:
            for _ in range(rng.poisson(duration * rng.uniform(0.05, 0.7))):
                burst = sample_burst(rng, self.noise) * db_to_gain(rng.uniform(-28, 3))
                add_at(background, burst, int(rng.integers(sample_count)))
        if rng.random() < conditions.tones:
            tone = sample_tone(rng) * db_to_gain(rng.uniform(-20, 18))
            for _ in range(1 + rng.poisson(duration / 8)):
                add_at(background, tone, int(rng.integers(sample_count)))
        return background


def perturb_gain(rng: np.random.Generator, plan: MixturePlan) -> MixturePlan:
    return replace(plan, gain=plan.gain * float(db_to_gain(rng.normal(-1, GAIN_DEVIATION_DB))))
