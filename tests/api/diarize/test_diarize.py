import json
import os
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from helpers import crop_waveform, read_turns
from matplotlib.image import imread

import pyannote_birelnet as birelnet
from pyannote_birelnet.annotations.writers import FORMATS
from pyannote_birelnet.audio.encoding import write_wav

linux_only = pytest.mark.skipif(sys.platform != "linux", reason="needs bytes as file names")


def write_srt(path, text):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(f"1\n00:00:00,200 --> 00:00:01,500\n{text}\n")


def test_rttm_goes_to_stdout_and_progress_to_stderr(command, output):
    status, stdout, stderr = command("diarize", "--sample")
    Path("printed.rttm").write_text(stdout)
    assert status == 0
    assert "speaker(s) in 30.0 s" in stderr
    for turn, expected in zip(read_turns(Path("printed.rttm")), output.turns(), strict=True):
        assert turn == pytest.approx(expected, abs=1e-3)


def test_exclusive_json_has_the_exclusive_turns(command, output):
    content = json.loads(command("diarize", "--sample", "--format", "json", "--exclusive")[1])
    expected_starts = [turn.start for turn in output.turns(exclusive=True)]
    assert [turn["start"] for turn in content["turns"]] == pytest.approx(expected_starts, abs=1e-3)
    assert (content["uri"], content["duration"]) == ("sample", 30)


@pytest.mark.parametrize("name", FORMATS)
def test_each_format_is_written_with_its_suffix(command, write_clip, name):
    assert command("diarize", write_clip("a.wav"), "-o", "out", "--format", name)[0] == 0
    assert "SPEAKER_00" in Path(f"out/a{FORMATS[name].suffix}").read_text()


def test_plot_and_report_are_written(command, write_clip):
    assert command("diarize", write_clip("a.wav"), "-o", "out", "--plot", "--report")[0] == 0
    assert imread("out/a.png").ndim == 3
    assert "SPEAKER_00" in Path("out/a.html").read_text()


def test_each_invalid_file_gets_one_line_and_the_batch_continues(command, write_clip):
    write_clip("in/good.wav")
    Path("in/empty.wav").touch()
    Path("in/text.mp3").write_text("not audio\n" * 100)
    status, _, stderr = command("diarize", "in", "missing.wav", "-o", "out", "-q")
    assert status == 1
    assert len(stderr.splitlines()) == 3
    assert [stderr.count(name) for name in ("empty.wav", "text.mp3", "missing.wav")] == [1, 1, 1]
    assert read_turns(Path("out/good.rttm"))


def test_the_api_raises_after_finishing_the_other_files(pipeline, write_clip):
    with pytest.raises(birelnet.BirelnetError, match=r"missing\.wav"):
        birelnet.diarize(["missing.wav", write_clip("a.wav")], "out", pipeline)
    assert read_turns(Path("out/a.rttm"))


def test_a_directory_scan_names_the_files_that_it_skips(command, write_clip):
    write_clip("in/a.wav")
    write_clip("in/deep/b.wav").rename("in/deep/b.unusual")
    Path("in/a.rttm").touch()
    stderr = command("diarize", "in", "-q")[2]
    assert "skipped 1 file" in stderr
    assert "b.unusual" in stderr


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"voice_threshold": float("nan")}, "voice_threshold must be between -1 and 1, got nan"),
        ({"voice_threshold": 60}, "voice_threshold"),
        ({"format": "doc"}, "format must be one of"),
        ({"format": "rttm", "transcribe": True}, "cannot hold a transcript"),
        ({"transcript": "a.json", "transcribe": True}, "not both"),
        ({"transcript": "missing.json"}, "no such transcript"),
        ({"language": "fr"}, "needs --transcribe"),
        ({"channel": "all"}, "channel must be an index from 0 or 'each'"),
        ({"track": -1}, "track must be"),
        ({"jobs": 0}, "jobs must be"),
        ({"plot": True}, "needs an output directory"),
        ({"summary": "table.xlsx"}, r"ends in \.csv"),
    ],
)
def test_invalid_options_are_refused_before_loading_the_pipeline(options, message):
    with pytest.raises(birelnet.BirelnetError, match=message):
        birelnet.diarize(birelnet.sample(), pipeline="./no-such-pipeline", **options)


@linux_only
def test_latin_1_names_keep_their_bytes_and_get_distinct_uris(command, write_clip):
    for name in (b"caf\xe9", b"caf\xe8"):
        write_clip("clip.wav").rename(os.fsdecode(name + b".wav"))
    arguments = ("diarize", ".", "-o", "out", "--plot", "--summary", "out/talk.csv", "-q")
    assert command(*arguments)[0] == 0
    assert {b"caf\xe9.png", b"caf\xe8.rttm"} <= set(os.listdir(b"out"))
    assert len({path.read_text().split()[1] for path in Path("out").glob("*.rttm")}) == 2
    assert "caf\\xe9.wav" in Path("out/talk.csv").read_text()


def test_waveforms_give_the_turns_of_their_files(pipeline, waveform):
    samples = crop_waveform(waveform, 11, 17)
    write_wav(Path("a.wav"), samples)
    mapping = {"waveform": torch.tensor(samples)[None], "sample_rate": 16000, "uri": "call"}
    results = birelnet.diarize(["a.wav", mapping, np.stack([samples] * 2, 1)], "out", pipeline)
    assert [result.files[0].name for result in results] == ["a.rttm", "call.rttm", "waveform.rttm"]
    assert results[0].document.turns == results[1].document.turns == results[2].document.turns
    assert birelnet.diarize(mapping, "out", pipeline)[0].document is None
    (other,) = birelnet.diarize(samples[:32000], "out", pipeline)
    assert other.files[0].name == "waveform_2.rttm"


@pytest.mark.parametrize(
    "audio", [[], 3, {"audio": "a.wav"}, np.zeros((2, 2, 2)), {"waveform": np.zeros(16000)}]
)
def test_invalid_waveforms_are_refused(pipeline, audio):
    with pytest.raises(birelnet.BirelnetError):
        birelnet.diarize(audio, pipeline=pipeline)


def test_transcripts_pair_by_directory(pipeline, write_clip):
    write_clip("audio/smith/call.wav")
    write_clip("audio/jones/call.wav", speaker="diane")
    write_srt("text/jones/call.en.srt", "Jones here")
    Path("text/smith").mkdir()
    segments = [{"start": 0.2, "end": 1.5, "text": "Smith here"}]
    Path("text/smith/call.json").write_text(json.dumps({"segments": segments}))
    birelnet.diarize("audio", "out", pipeline, transcript="text", format="text")
    assert "Smith here" in Path("out/smith_call.txt").read_text()
    assert "Jones here" in Path("out/jones_call.txt").read_text()


def test_outputs_among_the_transcripts_are_not_read_as_transcripts(list_redone, write_clip):
    path = write_clip("a.wav")
    write_srt("out/a.srt", "first")
    assert list_redone(path, transcript="out") == ["a"]
    assert list_redone(path, transcript="out") == []
    write_srt("out/a.srt", "second")
    assert list_redone(path, transcript="out") == ["a"]
    assert "second" in Path("out/a.json").read_text()


def test_transcribe_outputs_words_with_speakers(command, write_clip):
    path = write_clip("a.wav", seconds=4)
    arguments = ("--transcribe", "openai/whisper-tiny", "--language", "en", "--format", "text")
    status, stdout, _ = command("diarize", path, *arguments)
    assert status == 0
    assert "SPEAKER_00" in stdout
    assert len(stdout.split()) > 6
