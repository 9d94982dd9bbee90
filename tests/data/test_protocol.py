import json

import pytest
from dataset_files import CSV, TURNS, make_rttm, open_recordings, record_output, write_files
from pyannote.core import Segment, Timeline
from pyannote.database import registry
from pyannote.database.protocol import SpeakerDiarizationProtocol

from pyannote_birelnet.annotations.turns import Turn, to_annotation
from pyannote_birelnet.errors import BirelnetError

NAME = "Calls.SpeakerDiarization.P"


def write_database(root, labels, **entries):
    subset = {"uri": "dev.lst", "annotation": "{uri}.rttm", **entries}
    protocols = {
        "Calls": {"SpeakerDiarization": {"P": {"scope": "file", "development": subset}}},
        "X": {"SpeakerDiarization": {"Meta": {"test": {NAME: ["development"]}}}},
    }
    config = json.dumps({"Databases": {"Calls": "{uri}.wav"}, "Protocols": protocols})
    files = {"database.yml": config, "dev.lst": "\ufeff007\r\n\r\n", "007.wav": "", **labels}
    return write_files(root, files) / "database.yml"


@pytest.mark.parametrize(
    ("file_name", "content"),
    [
        ("007.rttm", "\ufeff" + make_rttm("007")),
        ("007.rttm", make_rttm("<NA>")),
        ("007.lab", CSV.replace(",", " ")),
        ("007.csv", CSV),
    ],
)
def test_database_files_go_through_our_readers(tmp_path, file_name, content):
    labels = {file_name: content, "all.uem": "audio/007.sph 1 0 4"}
    template = file_name.replace("007", "{uri}")
    database = write_database(tmp_path, labels, annotation=template, annotated="all.uem")
    recording = open_recordings(NAME, database=database)["007"]
    assert (recording.turns, recording.split, recording.audio.name) == (TURNS, "dev", "007.wav")
    assert recording.regions(9) == [Turn(0, 4, "")]
    assert "Calls" not in registry.databases


def test_meta_protocol(tmp_path):
    labels = {"a.rttm": make_rttm("a", TURNS[1:]), "a.wav": "", "dev.lst": "a"}
    database = write_database(tmp_path, labels)
    recording = open_recordings("X.SpeakerDiarization.Meta", database=database)["a"]
    assert (recording.turns, recording.split) == (TURNS[1:], "test")


@pytest.mark.parametrize(
    ("files", "entries", "message"),
    [
        ({"007.rttm": make_rttm("7")}, {}, r"dev\.lst:1: .* no line for 007"),
        ({}, {}, r"Could not find file .*007\.rttm"),
        ({}, {"annotation": {"uri": None}}, "annotation must be a quoted path"),
        ({"dev.lst": "007"}, {"annotation": "{uri}.xyz"}, r"No loader .*\.xyz"),
        ({}, {"annotation": "{name}.rttm"}, "KeyError: 'name'"),
        ({"database.yml": "Protocols:\n  a: {uri}.rttm"}, {}, "line 2"),
        ({"database.yml": "Protocols: [1]"}, {}, r"not a valid database\.yml"),
        ({"database.yml": "Databases: {}"}, {}, "neither a directory nor"),
    ],
)
def test_invalid_database_gives_one_line(tmp_path, files, entries, message):
    with pytest.raises(BirelnetError, match=f"^[^\n]*{message}[^\n]*$"):
        open_recordings(NAME, database=write_database(tmp_path, files, **entries))


def test_own_output_is_not_a_protocols_reference(tmp_path):
    database = write_database(tmp_path, {"007.rttm": make_rttm("007")})
    record_output(tmp_path / "007.rttm")
    with pytest.raises(BirelnetError, match="unedited output"):
        open_recordings(NAME, database=database)


def test_unknown_name_is_refused():
    with pytest.raises(BirelnetError, match="neither a directory nor"):
        open_recordings("no/such/directory")


def test_protocol_object(tmp_path):
    class CustomProtocol(SpeakerDiarizationProtocol):
        def test_iter(self):
            labels = {"annotation": to_annotation(TURNS), "annotated": Timeline([Segment(0, 3)])}
            yield {"uri": "a", "audio": tmp_path / "a.wav", **labels}

    recording = open_recordings(CustomProtocol())["a"]
    assert (recording.turns, recording.split, recording.regions(4)[0].end) == (TURNS, "test", 3)
