import subprocess
import sys

import pytest

from pyannote_birelnet import BirelnetError
from pyannote_birelnet.tuning.storage import open_storage, open_study


@pytest.mark.parametrize("url", ["nosuchdriver://me:secret@/studies", "sqlite:///{}/missing/a.db"])
def test_a_storage_error_does_not_show_the_password(tmp_path, url):
    with pytest.raises(BirelnetError, match="storage could not be opened") as caught:
        open_storage(url.format(tmp_path))
    assert "secret" not in str(caught.value)


def test_a_journal_opens_after_its_writer_is_killed_during_a_write(tmp_path):
    journal = tmp_path / "study.journal"
    open_study(open_storage(journal), "study").set_user_attr("first", 1)
    script = """
import filelock, sys
with filelock.FileLock(".study.journal.lock"):
    with open("study.journal", "a") as file:
        file.write('{"op_code":2,"wor')
    print(flush=True)
    sys.stdin.read()
"""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", script], cwd=tmp_path, **pipes) as writer:
        writer.stdout.readline()
        writer.kill()
    open_study(open_storage(journal), "study").set_user_attr("second", 2)
    assert open_study(open_storage(journal), "study").user_attrs == {"first": 1, "second": 2}


def test_another_file_is_not_used_as_a_journal(tmp_path):
    (tmp_path / "notes.txt").write_text("no final newline")
    with pytest.raises(BirelnetError, match="not an Optuna journal"):
        open_storage(tmp_path / "notes.txt")
    assert (tmp_path / "notes.txt").read_text() == "no final newline"
