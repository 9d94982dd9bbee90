import itertools

import pandas as pd
import pytest

from pyannote_birelnet import BirelnetError
from pyannote_birelnet.reports.sweep import plot_sweep


def make_table(points, start):
    rows = [
        {**point, "is_start": point is start, "recording": "overall", "der": sum(point.values())}
        for point in (start, *points)
    ]
    return pd.DataFrame(rows)


def test_heat_maps_share_a_scale_show_values_and_mark_the_start():
    combinations = itertools.product([0.1, 1], [1, 10, 100], [0.5, 0.9])
    points = [dict(zip(["Fa", "Fb", "threshold"], c, strict=True)) for c in combinations]
    figure = plot_sweep(make_table(points, {"Fa": 1, "Fb": 10**0.5, "threshold": 0.8}))
    first, second, _colorbar = figure.axes
    assert first.images[0].get_clim() == second.images[0].get_clim() == (1.6, 101.9)
    assert [text.get_text() for text in first.texts] == ["1.6", "10.6", "101", "2.5", "11.5", "102"]
    assert not first.collections
    ((x, y),) = second.collections[0].get_offsets()
    assert (x, round(y)) == (pytest.approx(0.5), 1)


@pytest.mark.parametrize("names", [["Fa"], ["Fa", "Fb"]])
def test_other_tables_give_one_scatter_plot_for_each_hyperparameter(names, tmp_path):
    points = [dict.fromkeys(names, value) for value in (0.1, 0.2, 0.4)]
    figure = plot_sweep(make_table(points, dict.fromkeys(names, 0.3)))
    assert [axes.get_xlabel() for axes in figure.axes[:-1]] == names
    assert figure.axes[0].collections[1].get_offsets()[0, 0] == 0.3
    figure.savefig(tmp_path / "sweep.png")


@pytest.mark.parametrize("options", [{"metrics": "wer"}, {"recording": "missing"}])
def test_an_unknown_metric_or_recording_is_refused(options):
    with pytest.raises(BirelnetError):
        plot_sweep(make_table([{"Fa": 0.1}], {"Fa": 0.3}), **options)
