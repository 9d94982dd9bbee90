"""pyannote's own Optimizer and commands work on the pipelines."""

import pytest
import yaml
from helpers import read_turns
from pyannote.audio import Audio
from pyannote.audio.__main__ import app
from pyannote.core import Segment, Timeline
from pyannote.pipeline import Optimizer
from typer.testing import CliRunner

import pyannote_birelnet as birelnet
from pyannote_birelnet.annotations.turns import to_annotation

DURATION = 14  # seconds, of each recording in `dataset`


def test_the_loss_of_the_optimizer_is_the_der_of_its_best_parameters(pipeline, dataset):
    files = [
        {
            "audio": path,
            "uri": path.stem,
            "annotation": to_annotation(read_turns(path.with_suffix(".rttm"))),
            "annotated": Timeline([Segment(0, DURATION)]),
        }
        for path in sorted(dataset.glob("*.wav"))[:2]
    ]
    optimized = pipeline.copy()
    start = optimized.default_parameters()
    best = Optimizer(optimized, seed=0).tune(files, 3, warm_start=start, show_progress=False)
    metric = optimized.instantiate(best["params"]).get_metric()
    for file in files:
        metric(file["annotation"], optimized(file), uem=file["annotated"])
    assert abs(metric) == pytest.approx(best["loss"])


def test_apply_optimize_and_benchmark_take_a_saved_pipeline(
    pipeline, dataset, tmp_path, monkeypatch
):
    monkeypatch.setattr(Audio, "get_duration", lambda *_: DURATION)  # needs a system FFmpeg
    names = [path.stem for path in sorted(dataset.glob("*.wav"))[:2]]
    (tmp_path / "list.lst").write_text("\n".join(names))
    (tmp_path / "all.uem").write_text("".join(f"{name} 1 0 {DURATION}\n" for name in names))
    subset = {"uri": "list.lst", "annotation": f"{dataset}/{{uri}}.rttm", "annotated": "all.uem"}
    protocol = {"scope": "file", "development": subset, "test": subset}
    database = {
        "Databases": {"Stock": f"{dataset}/{{uri}}.wav"},
        "Protocols": {"Stock": {"SpeakerDiarization": {"P": protocol}}},
    }
    (tmp_path / "database.yml").write_text(yaml.safe_dump(database))
    (tmp_path / "results").mkdir()
    directory = birelnet.save(pipeline, tmp_path / "saved")

    def run_command(*arguments):
        result = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
        assert result.exit_code == 0, result.output
        return result.stdout

    name = "Stock.SpeakerDiarization.P"
    registry = "--registry", tmp_path / "database.yml"
    assert "SPEAKER sample 1" in run_command("apply", directory, birelnet.sample())
    run_command("optimize", directory / "config.yaml", name, *registry, "--max-iterations", 2)
    (optimized,) = directory.glob("config.Stock*.yaml")
    loaded = birelnet.load(optimized, precision="float32")
    assert loaded.identify_networks() == pipeline.identify_networks()
    run_command("benchmark", directory, name, tmp_path / "results", *registry)
    assert any("TOTAL" in path.read_text() for path in tmp_path.glob("results/*.txt"))
