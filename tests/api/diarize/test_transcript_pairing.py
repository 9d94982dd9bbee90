from pathlib import Path

import pytest

from pyannote_birelnet.api.inputs import list_inputs
from pyannote_birelnet.api.transcript_pairing import pair_transcripts


def create_files(directory, names):
    paths = [Path(directory, name) for name in names.split()]
    for path in paths:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch()
    return paths


def pair(audio, transcript_paths):
    results = pair_transcripts(list_inputs(audio), Path("text"), transcript_paths)
    return [x.relative_to("text").as_posix() if isinstance(x, Path) else "-" for x in results]


@pytest.mark.parametrize(
    ("audio", "transcripts", "expected"),
    [
        ("a.wav", "a.vtt a.json a.srt", "a.json"),
        ("a.wav b.wav c.mp3", "a.pt-BR.vtt b.transcript.vtt c.mp3.srt", None),
        ("a.wav", "a.en.vtt a.srt", "a.srt"),
        ("a.wav", "a.en.vtt a.fr.vtt", "-"),
        ("a.flac a.wav", "a.flac.srt a.wav.srt", None),
        ("a.flac a.wav", "a.flac.srt", "a.flac.srt -"),
        ("a.flac a.wav", "a.srt", "- -"),
        ("a.en.wav a.wav", "a.en.srt", "a.en.srt -"),
        ("a.wav", "a.part2.srt", "-"),
        ("x/a.wav y/a.wav", "x/a.srt y/a.json", None),
        ("x/a.wav y/a.wav", "x/a.srt", "x/a.srt -"),
        ("x/a.wav", "y/a.srt", "-"),
        ("x/a.wav y/a.wav", "a.srt", "- -"),
        ("a.wav x/a.wav", "a.srt", "a.srt -"),
        ("a.wav x/a.wav", "x/a.srt", "- x/a.srt"),
        ("x/a.wav y/b.wav", "a.srt b.srt", None),
        ("a.wav", "whisper/a.json", None),
        ("a.wav", "first/a.json second/a.json", "-"),
    ],
)
def test_each_recording_gets_only_its_own_transcript(audio, transcripts, expected):
    create_files("audio", audio)
    assert pair("audio", create_files("text", transcripts)) == (expected or transcripts).split()


def test_a_file_given_by_name_pairs_by_its_parent_directory():
    smith, jones = create_files("audio", "smith/call.wav jones/call.wav")
    transcript_paths = create_files("text", "jones/call.json")
    assert pair(jones, transcript_paths) == ["jones/call.json"]
    assert pair(smith, transcript_paths) == ["-"]
