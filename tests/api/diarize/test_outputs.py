import json
import os
import shutil
import stat
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from helpers import read_turns

import pyannote_birelnet as birelnet
from pyannote_birelnet import identity

RELEASED = Path(__file__).parents[2] / "released/5c51e4a"


def list_outputs(pattern="*.rttm"):
    return sorted(path.name for path in Path("out").glob(pattern))


def test_an_interrupted_batch_resumes_and_changes_are_redone(list_redone, write_clip):
    def interrupt(result):
        raise KeyboardInterrupt

    paths = [write_clip("a.wav"), write_clip("b.wav")]
    with pytest.raises(KeyboardInterrupt):
        list_redone(paths, on_result=interrupt)
    assert list_redone(paths) == ["b"]
    assert list_redone(paths) == []
    write_clip("a.wav", seconds=3)
    assert list_redone(paths) == ["a"]
    assert list_redone(paths, max_speakers=1) == ["a", "b"]


def test_up_to_date_depends_on_content_and_not_on_size_or_time(list_redone, write_clip):
    paths = [write_clip("a.wav"), write_clip("b.wav", speaker="diane")]
    for path in paths:
        os.utime(path, (1e9, 1e9))
    list_redone(paths)
    paths[0].rename("swap")
    paths[1].rename(paths[0])
    Path("swap").rename(paths[1])
    assert list_redone(paths) == ["a", "b"]
    paths[0].touch()
    assert list_redone(paths) == []


def test_another_algorithm_precision_or_format_is_redone(
    list_redone, write_clip, pipeline, monkeypatch
):
    path = write_clip("a.wav")
    list_redone(path, format="audacity")
    assert list_redone(path, format="text") == ["a"]
    monkeypatch.setattr(identity, "ALGORITHM_VERSION", identity.ALGORITHM_VERSION + 1)
    assert list_redone(path, format="text") == ["a"]
    assert list_redone(path, pipeline.copy(precision="bfloat16"), format="text") == ["a"]


def test_a_renamed_input_directory_keeps_its_outputs(list_redone, write_clip):
    write_clip("calls/a.wav")
    list_redone("calls")
    Path("calls").rename("renamed")
    assert list_redone("renamed") == []
    write_clip("renamed/a.wav", seconds=3)
    assert list_redone("renamed") == ["a"]
    Path("renamed").rename("archive")
    assert list_redone("archive", num_speakers=1, overwrite=True) == ["a"]
    assert list_outputs() == ["a.rttm"]


def test_a_later_batch_keeps_the_result_of_another_recording(list_redone, write_clip):
    list_redone(write_clip("x/a.wav"))
    shutil.rmtree("x")
    list_redone(write_clip("y/a.wav", speaker="diane"), overwrite=True)
    assert list_outputs() == ["a.rttm", "y_a.rttm"]


def test_foreign_and_edited_files_are_replaced_only_with_overwrite(command, write_clip):
    path = write_clip("a.wav")
    for _ in ("foreign", "edited"):
        Path("a.rttm").write_text("my labels")
        status, _, stderr = command("diarize", path, "-o", ".")
        assert status == 1
        assert "--overwrite" in stderr
        assert Path("a.rttm").read_text() == "my labels"
        assert command("diarize", path, "-o", ".", "--overwrite")[0] == 0
        assert read_turns(Path("a.rttm"))


@pytest.mark.parametrize("overwrite", [False, True])
def test_an_edit_during_a_run_is_kept(pipeline, write_clip, overwrite):
    def edit_outputs(result):
        if result.audio.stem == "a":
            Path("out/b.rttm").write_text("edited")
            Path("out/c.rttm").write_text("edited")

    paths = [write_clip(f"{name}.wav") for name in "abc"]
    birelnet.diarize(paths, "out", pipeline)
    results = birelnet.diarize(
        paths, "out", pipeline, max_speakers=1, overwrite=overwrite, on_result=edit_outputs
    )
    for result in results[1:]:
        assert "modified during this run" in result.error
        assert Path(f"out/{result.audio.stem}.rttm").read_text() == "edited"


def test_an_output_never_replaces_an_input(command, write_clip):
    content = json.dumps({"segments": [{"start": 0, "end": 1, "text": "hello"}]})
    Path("talk.json").write_text(content)
    path = write_clip("talk.wav")
    arguments = ("diarize", path, "--transcript", "talk.json", "-o", Path.cwd(), "--overwrite")
    status, _, stderr = command(*arguments)
    assert status == 1
    assert "never replaces an input" in stderr
    assert Path("talk.json").read_text() == content


def test_a_second_batch_in_the_same_directory_is_refused(list_redone, write_clip):
    errors = []

    def start_second_batch(result):
        with ThreadPoolExecutor(1) as executor:
            errors.append(executor.submit(list_redone, write_clip("b.wav")).exception())

    list_redone(write_clip("a.wav"), on_result=start_second_batch)
    assert "is locked" in str(errors[0])
    assert list_outputs() == ["a.rttm"]


def test_stale_files_are_named_or_removed(command, write_clip, pipeline):
    path = write_clip("a.wav", seconds=4)
    birelnet.enroll("Sheila", path, "voices", pipeline)
    command("diarize", path, "-o", "out", "--voices", "voices", "--report")
    assert "a.html is out of date" in command("diarize", path, "-o", "out", "-q")[2]
    assert "removed" in command("diarize", path, "-o", "out", "--overwrite", "-q")[2]
    assert not any("Sheila" in path.read_text() for path in Path("out").iterdir())


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX file modes")
def test_a_rewritten_output_keeps_its_mode(list_redone, write_clip):
    path = write_clip("a.wav")
    list_redone(path)
    Path("out/a.rttm").chmod(0o600)
    assert list_redone(path, max_speakers=1) == ["a"]
    assert stat.S_IMODE(Path("out/a.rttm").stat().st_mode) == 0o600


def test_damaged_manifest_lines_are_skipped_and_newer_ones_refused(list_redone, write_clip):
    path = write_clip("a.wav")
    list_redone(path)
    with open("out/.birelnet.jsonl", "ab") as file:
        file.write(b'\n[]\n7\n\xff\n{"file": "b.rt')
    assert list_redone([path, write_clip("b.wav")]) == ["b"]
    assert list_redone([path, "b.wav"]) == []
    Path("out/.birelnet.jsonl").write_text('{"format_version": 99}')
    with pytest.raises(birelnet.BirelnetError, match="upgrade"):
        list_redone(path)


def test_a_released_manifest_keeps_its_names_and_protects_edits(list_redone, write_clip):
    manifest_path = shutil.copytree(RELEASED / "results", Path("out")) / ".birelnet.jsonl"
    prefix = json.dumps(str(Path.cwd()))[:-1]
    manifest_path.write_text(manifest_path.read_text().replace('"/released', prefix))
    Path("out/b.rttm").write_text("edited")
    assert list_redone(write_clip("calls/a.wav")) == ["a"]
    with pytest.raises(birelnet.BirelnetError, match="was edited"):
        list_redone(write_clip("calls/b.wav"))
    assert list_outputs() == ["a.rttm", "b.rttm"]


def test_a_released_result_of_a_moved_recording_needs_overwrite(list_redone, write_clip):
    shutil.copytree(RELEASED / "results", "out")
    path = write_clip("moved/a.wav")
    with pytest.raises(birelnet.BirelnetError, match="--overwrite"):
        list_redone(path)
    assert list_redone(path, overwrite=True) == ["a"]
    assert list_outputs() == ["a.rttm", "b.rttm"]
