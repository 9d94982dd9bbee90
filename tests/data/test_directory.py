"""Audio files pair only with their own labels, and every doubt is an error."""

import pytest
from dataset_files import CSV, TURNS, make_rttm, open_recordings, record_output, write_files

from pyannote_birelnet.annotations.turns import Turn
from pyannote_birelnet.errors import BirelnetError

OTHER_TURNS = [Turn(0, 1, "c")]
MANY_TURNS = [Turn(index, index + 1, f"s{index}") for index in range(1001)]


def read_turns_by_name(root, files):
    recordings = open_recordings(write_files(root, files))
    return {name: recording.turns for name, recording in recordings.items()}


def test_mixed_layout(tmp_path):
    files = {"audio/Team call.WAV": "", "audio/b.wav": "", "b.txt": "a transcript"}
    files |= {"all.rttm": make_rttm("Team call") + make_rttm("b.wav")}
    files |= {
        "train/x.wav": "",
        "train/x.rttm": make_rttm("x"),
        "Test/x.wav": "",
        "Test/x.rttm": "",
    }
    files |= {"c.wav": "", "c.csv": CSV, "c.txt": "", "._c.wav": "junk"}
    files |= {"all.uem": "audio/b.sph 1 1 3", "development.lst": "c\n"}
    recordings = open_recordings(write_files(tmp_path, files))
    assert {name: r.turns for name, r in recordings.items() if r.turns != TURNS} == {"Test/x": []}
    splits = {name: recording.split for name, recording in recordings.items() if recording.split}
    assert splits == {"train/x": "train", "Test/x": "test", "c": "dev"}
    assert recordings["audio/b"].regions(4) == [Turn(1, 3, "")]


@pytest.mark.parametrize(
    "labels",
    [
        {"text/lee/call.csv": CSV, "text/kim/call.rttm": make_rttm("call", OTHER_TURNS)},
        {"all.rttm": make_rttm("lee/call") + make_rttm("wav/kim/call.wav", OTHER_TURNS)},
        {"all.csv": "file,start,end,speaker\nlee/call,0,2,NA\nlee/call,1,3,b\nkim\\call,0,1,c"},
    ],
)
def test_equal_stems_pair_by_relative_path(tmp_path, labels):
    turns = read_turns_by_name(tmp_path, {"wav/lee/call.wav": "", "wav/kim/call.wav": "", **labels})
    assert turns == {"wav/lee/call": TURNS, "wav/kim/call": OTHER_TURNS}


@pytest.mark.parametrize(
    ("audio_name", "label_name", "uri"),
    [
        ("x.wav", "x.rttm", "<NA>"),
        ("x.wav", "x.rttm", "waveform"),
        ("x.wav", "all.rttm", "x.eaf"),
        ("x.wav", "data/rttm", "x"),
        ("x.1.wav", "all.rttm", "x.1"),
        ("IS1.Array1-01.wav", "IS1.rttm", "IS1"),
        ("S02_U01.CH1.wav", "all.rttm", "S02"),
    ],
)
def test_recording_id_need_not_equal_the_stem(tmp_path, audio_name, label_name, uri):
    turns = read_turns_by_name(tmp_path, {audio_name: "", label_name: make_rttm(uri)})
    assert list(turns.values()) == [TURNS]


def test_label_files_may_agree_up_to_rounding_and_names(tmp_path):
    files = {"a.wav": "", "a.rttm": make_rttm("a"), "a.csv": "0.004,2,Ann\n1,2.996,Bob"}
    assert read_turns_by_name(tmp_path, files) == {"a": TURNS}


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"a.mp3": "", "a.rttm": make_rttm("a")}, "could be"),
        ({"a.rttm": make_rttm("a"), "out/a.rttm": make_rttm("a")}, "labelled in .* too"),
        ({"a.rttm": "", "all.rttm": make_rttm("a")}, "labelled in .* too"),
        ({"a.rttm": "", "a.txt": "0\t1\tx"}, r"a\.rttm and .*a\.txt disagree"),
        ({"a.csv": CSV, "a.txt": "0\t2\tx\n1\t3\tx"}, "disagree"),
        ({"a.csv": CSV, "a.uem": "a 1 0 1", "all.uem": "a 1 0 2"}, "disagree about the regions"),
        ({"a.csv": CSV, "dev.lst": "a", "test.lst": "a"}, r"test\.lst:1: a is in dev too"),
        ({"a.csv": "1,1,x\n2,2,y"}, r"a\.csv:1: .* no length"),
        ({"a.csv": "1,x,y"}, r"a\.csv:1: 'x' is not a time"),
        ({"a.rttm": make_rttm("a", MANY_TURNS)}, "1001 speakers; the limit is 1000"),
        ({"a.rttm": make_rttm("b"), "b.wav": ""}, r"a\.wav: has no labels"),
        ({}, r"add an empty a\.rttm"),
        ({"a.trs": "<Trans/>"}, r"has no labels; if they are in .*a\.trs"),
        ({"kaldi/segments": "u a 0 1"}, r"if they are in .*segments"),
        ({"a_final.csv": CSV}, r"if they are in .*a_final\.csv"),
        ({"a.csv": CSV, "b_part2.wav": "", "b.rttm": make_rttm("b")}, "no audio file is called b"),
        ({"a.csv": CSV, "b.ch1.wav": "", "b.ch2.wav": "", "b.csv": CSV}, "could be"),
        (
            {"a.csv": CSV, "wav/lee/x.wav": "", "wav/kim/y.wav": "", "text/kim/x.csv": CSV},
            r"lee.x\.wav: has no labels",
        ),
    ],
)
def test_doubtful_directory_is_refused(tmp_path, files, message):
    with pytest.raises(BirelnetError, match=message):
        read_turns_by_name(tmp_path, {"a.wav": "", **files})


def test_directory_without_audio_is_refused(tmp_path):
    with pytest.raises(BirelnetError, match="no audio files"):
        read_turns_by_name(tmp_path, {"a.rttm": make_rttm("a")})


def test_nearly_equal_names_are_logged(tmp_path, caplog):
    read_turns_by_name(tmp_path, {"a.wav": "", "a.csv": "0,1,Ann Lee\n1,2,ann_lee."})
    assert "'Ann Lee' and 'ann_lee.' count as two speakers" in caplog.text


def test_skipped_labels_are_logged(tmp_path, caplog):
    read_turns_by_name(tmp_path, {"a.wav": "", "a.csv": CSV + "2,2,cough", "lost.csv": CSV})
    assert "skipping lost, which has no audio file" in caplog.text
    assert "no length: 'cough'" in caplog.text


@pytest.mark.parametrize("content", [make_rttm("a", OTHER_TURNS), ""])
def test_own_output_is_a_reference_only_once_edited(tmp_path, content):
    write_files(tmp_path, {"a.wav": "", "out/a.rttm": content, "out/.birelnet.jsonl": '[]\n{"fi'})
    record_output(tmp_path / "out/a.rttm")
    with pytest.raises(BirelnetError, match="unedited output of `diarize`"):
        open_recordings(tmp_path)
    assert read_turns_by_name(tmp_path, {"a.csv": CSV}) == {"a": TURNS}
    (tmp_path / "a.csv").unlink()
    assert read_turns_by_name(tmp_path, {"out/a.rttm": make_rttm("a")}) == {"a": TURNS}


def test_empty_reference_beside_an_empty_output_is_kept(tmp_path):
    write_files(tmp_path, {"a.wav": "", "a.rttm": "", "other.rttm": ""})
    record_output(tmp_path / "other.rttm")
    assert read_turns_by_name(tmp_path, {}) == {"a": []}
