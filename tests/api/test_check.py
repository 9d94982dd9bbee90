from dataset_files import make_rttm, write_files

import pyannote_birelnet as birelnet
from pyannote_birelnet.annotations.turns import Turn
from pyannote_birelnet.cli import main


def test_check_reports_statistics_and_every_problem(tmp_path, capsys):
    files = {"good.wav": 4, "good.rttm": make_rttm("good"), "bare.wav": 1}
    files |= {"lost.rttm": "\n" + make_rttm("lost")}
    files |= {"late.wav": 1, "late.rttm": make_rttm("late", [Turn(0, 1, "a"), Turn(5, 9, "a")])}
    files |= {"bad.wav": "not audio", "bad.rttm": "SPEAKER bad 1 x\nSPEAKER bad 1 y"}
    files |= {"past.wav": 1, "past.rttm": "", "past.uem": "past 1 5 9"}
    report = birelnet.check(write_files(tmp_path, files))
    assert (report.seconds, report.speech_seconds, report.overlap_seconds) == (5, 3, 1)
    expected_problems = [
        "bad.rttm:1",
        "bad.rttm:2",
        "lost.rttm:2: no audio",
        "bare.wav: has no labels",
        "bad.wav: not audio",
        "late.rttm:2: ends at 9",
        "past.uem:1: no region",
    ]
    for expected, problem in zip(expected_problems, report.problems, strict=True):
        assert expected in problem
    assert main(["check", str(tmp_path)]) == 1
    assert capsys.readouterr().out == f"{report}\n"
