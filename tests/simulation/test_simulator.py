"""Planning and writing simulated conversations."""

import numpy as np
import pytest
from helpers import read_turns

import pyannote_birelnet as birelnet
from pyannote_birelnet.annotations.turns import Turn, compute_activity, list_speakers
from pyannote_birelnet.audio.decoding import read_audio
from pyannote_birelnet.audio.encoding import write_wav
from pyannote_birelnet.audio.loudness import compute_frame_power
from pyannote_birelnet.data.recording import Chunk
from pyannote_birelnet.simulation import acoustics
from pyannote_birelnet.simulation.augmentation import AugmentedSource
from pyannote_birelnet.simulation.conditions import Conditions
from pyannote_birelnet.simulation.corpus import SPLITS, RoomCorpus, SpeechCorpus, find_phrases
from pyannote_birelnet.simulation.patterns import RealPatterns
from pyannote_birelnet.simulation.plan import CALL_STYLE, MEETING_STYLE, plan_track
from pyannote_birelnet.simulation.render import render_mixture
from pyannote_birelnet.simulation.simulator import Simulator


def make_tone(seconds, frequency=440):
    return np.sin(2 * np.pi * frequency * np.arange(int(seconds * 16000)) / 16000, dtype="f4") / 4


def compute_band_power(waveform, low, high):
    frequencies = np.fft.rfftfreq(len(waveform), 1 / 16000)
    return (np.abs(np.fft.rfft(waveform)) ** 2)[(low < frequencies) & (frequencies < high)].sum()


def test_phrases_are_found_tightly():
    silence = np.zeros(8000, "f4")
    found = find_phrases(np.concatenate([silence, make_tone(1), silence, make_tone(0.3), silence]))
    assert (found / 16000).tolist() == [[0.5, 1.5], [2.0, 2.3]]


@pytest.mark.parametrize("speed", [0.86, 1.0, 1.14])
def test_labels_lie_exactly_on_the_speech(tmp_path, speed):
    (tmp_path / "one").mkdir()
    write_wav(tmp_path / "one/a.wav", np.pad(make_tone(4), 8000))
    pattern = [Turn(0.5, 2.0, "x"), Turn(3.0, 3.4, "x"), Turn(5.0, 7.5, "x")]
    track = plan_track(
        np.random.default_rng(0), SpeechCorpus(tmp_path).load_speaker("one"), speed, pattern
    )
    loud = (
        compute_frame_power(
            acoustics.change_speed(track.assemble(0, round(160000 * speed)), speed), 160
        )
        > 1e-3
    )
    labelled = compute_activity(track.turns, (np.arange(1000) + 0.5) / 100)[:, 0]
    assert len(track.turns) == 3 and (loud != labelled).sum() <= 3


@pytest.mark.parametrize(
    ("style", "margin", "pause"), [(CALL_STYLE, 0, 0.27), (MEETING_STYLE, 0.2, 1.1)]
)
def test_a_style_sets_the_label_margin_and_the_longest_pause(tmp_path, style, margin, pause):
    (tmp_path / "one").mkdir()
    write_wav(tmp_path / "one/a.wav", np.pad(make_tone(1), 8000))
    speaker, rng = SpeechCorpus(tmp_path).load_speaker("one"), np.random.default_rng(0)
    tracks = [plan_track(rng, speaker, 1, [Turn(1, 9, "x")], style) for _ in range(30)]
    margins, pauses = [], []
    for track in tracks:
        spans = np.array([(at, at + last - first) for at, first, last, *_ in track.clips]) / 16000
        margins += [spans[0, 0] - track.turns[0].start, track.turns[0].end - spans[-1, 1]]
        pauses += list(spans[1:, 0] - spans[:-1, 1])
    assert min(margins) > -1e-3 and max(margins) == pytest.approx(margin, abs=0.02)
    assert max(pauses) == pytest.approx(pause, rel=0.15)


def test_command_is_seeded_and_gives_the_speakers_asked_for(command, corpus, tmp_path):
    for name, seed in (("a", 1), ("b", 1), ("c", 2)):
        options = "--count", 2, "--duration", 20, "--speakers", 4, "--seed", seed
        assert command("simulate", corpus, "-o", tmp_path / name, *options)[0] == 0
    a, b, c = ([p.read_bytes() for p in sorted((tmp_path / n).iterdir())] for n in "abc")
    assert a == b and not set(a) & set(c)
    assert [len(list_speakers(read_turns(path))) for path in tmp_path.glob("a/*.rttm")] == [4, 4]
    assert birelnet.check(tmp_path / "a").problems == []
    assert "not empty" in command("simulate", corpus, "-o", tmp_path / "a")[2]


@pytest.mark.parametrize("condition", ["telephone", "calls"])
def test_telephone_conditions_remove_the_band_above_4_khz(corpus, tmp_path, condition):
    (path,) = birelnet.simulate(corpus, tmp_path, 1, 10, conditions={condition: 1, "noise": 1})
    waveform = read_audio(path)
    assert compute_band_power(waveform, 4300, 8000) < 1e-5 * compute_band_power(waveform, 300, 3400)


def test_a_room_decays_in_its_reverb_time():
    response = acoustics.sample_room_response(np.random.default_rng(0), 0.5, 0)
    early, late = (10 * np.log10(np.mean(response[at:][:800] ** 2)) for at in (800, 4800))
    assert early - late == pytest.approx(30, abs=5)
    assert response[0] ** 2 == pytest.approx(0.5)


def test_speed_changes_length_and_pitch():
    faster = acoustics.change_speed(make_tone(1.1, 1000), 1.1)
    assert len(faster) == 16000 and np.abs(np.fft.rfft(faster)).argmax() == 1100


def test_real_patterns_are_replayed(corpus, reference):
    pattern = RealPatterns(corpus / "turns").sample_excerpt(np.random.default_rng(0), 20, 2)
    lengths = {round(turn.end - turn.start, 2) for turn in reference}
    assert sum(round(turn.end - turn.start, 2) in lengths for turn in pattern) >= len(pattern) - 3


def test_splits_share_no_speaker(corpus):
    names = [name for split in SPLITS for name in SpeechCorpus(corpus / "speech", split).names]
    assert sorted(names) == SpeechCorpus(corpus / "speech").names


@pytest.mark.parametrize("seed", range(4))
def test_chunks_are_finite_and_independent_of_the_cache(corpus, tmp_path, seed):
    conditions = Conditions(*[0.6] * 9, meetings=0.3, calls=0.3, distortion=0.6, tones=0.6)
    simulators = [
        Simulator.from_directory(corpus, None, conditions, None, x) for x in (None, tmp_path)
    ]
    for index in range(8):
        plans = [x.sample_chunk(np.random.default_rng([seed, index]), 3) for x in simulators]
        waveform, cached_waveform = map(render_mixture, plans)
        assert waveform.shape == (48000,) and waveform.dtype == np.float32
        assert np.isfinite(waveform).all() and np.array_equal(waveform, cached_waveform)
        assert all(0 <= turn.start < turn.end <= 3 + 1e-9 for turn in plans[0].turns)


@pytest.mark.parametrize("seed", range(16))
def test_augmented_chunks_keep_their_labels(seed):
    class Beep:
        def sample_chunk(self, rng, duration):
            waveform = np.zeros(round(duration * 16000), "f4")
            waveform[32000:80000] = make_tone(3)
            return Chunk(waveform, [Turn(2, 5, "a")])

    waveform, turns, _ = AugmentedSource(Beep(), 1).sample_chunk(np.random.default_rng(seed), 6)
    labelled = compute_activity(turns, (np.arange(600) + 0.5) / 100).any(1)
    assert len(waveform) == 96000
    assert ((compute_frame_power(waveform, 160) > 1e-4) != labelled).sum() <= 4


def test_measured_responses_of_a_conversation_come_from_one_room_without_delay(tmp_path):
    for name, sign in (("office_1", 1), ("office_2", 1), ("hall_1_45", -1)):
        write_wav(tmp_path / f"{name}.wav", sign * np.pad([0.5], 900))
    rooms = RoomCorpus(tmp_path)
    rng = np.random.default_rng(0)
    peaks = {tuple(x[8].round(3) for x in rooms.sample_responses(rng, 3)) for _ in range(20)}
    assert peaks == {(1, 1, 1), (-1, -1, -1)}
