from pathlib import Path

import av
import numpy as np
import pytest
from helpers import crop_waveform

import pyannote_birelnet as birelnet
from pyannote_birelnet.annotations.turns import Turn, list_speakers
from pyannote_birelnet.api.speaker_turns import SpeakerTurns, merge_sources


@pytest.fixture
def call(waveform):
    """(2, samples): the first party at 0 to 3.3 s and the second at 2.3 to 8 s, bleed at -20 dB."""
    sources = np.zeros((2, 8 * 16000), np.float32)
    sources[0, :52800] = crop_waveform(waveform, 11, 15)[:52800]
    sources[1, 36800:] = crop_waveform(waveform, 22, 28)[:91200]
    return sources + 0.1 * np.roll(sources[::-1], 100, axis=1)


def write_tracks(path, tracks):
    with av.open(str(path), "w") as container:
        layouts = ["mono" if len(track) == 1 else "stereo" for track in tracks]
        streams = [container.add_stream("flac", 16000, layout=layout) for layout in layouts]
        for stream, track, layout in zip(streams, tracks, layouts, strict=True):
            frame = av.AudioFrame.from_ndarray(np.ascontiguousarray(track), "fltp", layout)
            frame.sample_rate = 16000
            frame.pts = 0
            container.mux([*stream.encode(frame), *stream.encode(None)])


def assert_two_parties_overlap(turns):
    active = [[t.speaker for t in turns if t.start < time < t.end] for time in (1, 2.9, 5)]
    assert list_speakers(turns) == ["SPEAKER_00", "SPEAKER_01"]
    assert active == [["SPEAKER_00"], ["SPEAKER_00", "SPEAKER_01"], ["SPEAKER_01"]]


def test_each_channel_is_one_party_with_overlap_and_without_bleed(pipeline, call):
    write_tracks("call.flac", [call])
    for result in birelnet.diarize(["call.flac", call], pipeline=pipeline, channel="each"):
        assert_two_parties_overlap(result.document.turns)


def test_tracks_are_selected_or_merged(pipeline, call):
    write_tracks("call.mka", [call[:1], call[1:], 0 * call[:1, :16000]])
    (result,) = birelnet.diarize("call.mka", "out", pipeline, track="all", report=True)
    assert_two_parties_overlap(result.document.turns)
    assert Path("out/call.html").is_file()
    assert birelnet.diarize("call.mka", pipeline=pipeline, track=2)[0].document.turns == []
    with pytest.raises(birelnet.BirelnetError, match="track 3"):
        birelnet.diarize("call.mka", pipeline=pipeline, track=3)


def test_one_channel_is_selected(command, call):
    write_tracks("call.flac", [np.stack([0 * call[0], call[1]])])
    assert command("diarize", "call.flac", "--channel", 0)[:2] == (0, "")
    assert "SPEAKER_00" in command("diarize", "call.flac", "--channel", 1)[1]
    assert "no channel 2; it has 2" in command("diarize", "call.flac", "--channel", 2)[2]


def test_speaker_bounds_apply_to_the_total(pipeline, call):
    (result,) = birelnet.diarize(call, pipeline=pipeline, channel="each", num_speakers=3)
    assert len(list_speakers(result.document.turns)) == 3
    with pytest.raises(birelnet.BirelnetError, match="2 channels or tracks have speech"):
        birelnet.diarize(call, pipeline=pipeline, channel="each", max_speakers=1)


def test_overlapped_words_are_transcribed_from_both_channels(pipeline, call):
    (result,) = birelnet.diarize(
        call, pipeline=pipeline, channel="each", transcribe="openai/whisper-tiny", language="en"
    )
    words = [word for word in result.document.words if word.end > 2.4 and word.start < 3.3]
    assert {word.speaker for word in words} == {"SPEAKER_00", "SPEAKER_01"}


def test_merged_exclusive_turns_give_overlap_to_the_longer_turn():
    def create_source(*spans):
        turns = [Turn(start, end, "x") for start, end in spans]
        return SpeakerTurns(10, turns, [1] * len(turns), [], [], {"x": [1.0]}, {"x": 0})

    merged = merge_sources([create_source((2, 3), (4, 7), (7.5, 8)), create_source((0, 5))])
    assert len(merged.turns) == 4
    assert merged.exclusive_turns == [
        (0, 5, "SPEAKER_00"),
        (5, 7, "SPEAKER_01"),
        (7.5, 8, "SPEAKER_01"),
    ]
    assert SpeakerTurns.from_json(merged.to_json()) == merged
