"""Plot the table that `sweep` returns."""

import itertools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Normalize
from matplotlib.figure import Figure

from pyannote_birelnet.errors import BirelnetError
from pyannote_birelnet.inference.hyperparameters import HYPERPARAMETERS

COLORMAP = colormaps["viridis_r"]
MAX_PANELS = 16  # for each metric
MAX_AXIS_VALUES = 30  # above this, the values do not fit in the cells
START_MARKER: dict[str, Any] = {
    "marker": "*",
    "s": 180,
    "c": "red",
    "edgecolors": "white",
    "zorder": 3,
}


def plot_sweep(
    table: pd.DataFrame, metrics: str | Sequence[str] = "der", recording: str = "overall"
) -> Figure:
    """Plot one row of panels for each metric, with one colour scale for each row.

    A grid gives heat maps of its first two varying hyperparameters, with one panel for each
    combination of the others. Other tables give one scatter plot for each hyperparameter. A red
    star marks the pipeline's starting values.
    """
    metrics = [metrics] if isinstance(metrics, str) else list(metrics)
    if missing := {"recording", "is_start", *metrics} - set(table.columns):
        raise BirelnetError(f"the table has no column {min(missing)}")
    rows = table[table["recording"] == recording]
    points = rows[~rows["is_start"]]
    if points.empty or not metrics:
        raise BirelnetError(f"nothing to plot for recording={recording!r} and metrics={metrics}")
    start = rows[rows["is_start"]]
    swept_names = [name for name in table.columns if name in HYPERPARAMETERS]
    names = [name for name in swept_names if points[name].nunique() > 1] or swept_names[:1]
    axis_values = {name: np.sort(points[name].unique()) for name in names}
    sizes = [len(values) for values in axis_values.values()]
    is_grid = len(names) > 1 and math.prod(sizes) == len(points.drop_duplicates(names))
    is_grid = is_grid and max(sizes) <= MAX_AXIS_VALUES and math.prod(sizes[2:]) <= MAX_PANELS

    panel_count = math.prod(sizes[2:]) if is_grid else len(names)
    width = max(3.2, 0.55 * sizes[1] + 0.9) if is_grid else 3.2
    height = max(2.8, 0.35 * sizes[0] + 1.2) if is_grid else 2.8
    figure = Figure((width * panel_count + 1, height * len(metrics)), layout="constrained")
    panels = figure.subplots(len(metrics), panel_count, squeeze=False, sharey="row")
    for metric, row_panels in zip(metrics, panels, strict=True):
        scale = Normalize(points[metric].min(), points[metric].max())
        if is_grid:
            _draw_heat_maps(row_panels, points, start, axis_values, metric, scale)
        else:
            _draw_scatter_plots(row_panels, points, start, names, metric, scale)
        label = "".join([metric, *(f"\n★ start: {value:.3g}" for value in start[metric])])
        figure.colorbar(ScalarMappable(scale, COLORMAP), ax=row_panels, label=label)
    return figure


def _draw_heat_maps(
    panels: Sequence[Axes],
    points: pd.DataFrame,
    start: pd.DataFrame,
    axis_values: dict[str, np.ndarray],
    metric: str,
    scale: Normalize,
) -> None:
    y_name, x_name, *panel_names = axis_values
    combinations = itertools.product(*(axis_values[name] for name in panel_names))
    for axes, combination in zip(panels, combinations, strict=True):
        fixed = dict(zip(panel_names, combination, strict=True))
        selected = points[(points[panel_names] == list(combination)).all(axis=1)]
        cells = selected.pivot_table(metric, y_name, x_name).to_numpy()
        axes.imshow(cells, COLORMAP, scale, aspect="auto", origin="lower")
        for (row, column), value in np.ndenumerate(cells):
            color = "white" if scale(value) > 0.5 else "black"
            axes.text(column, row, f"{value:.3g}", ha="center", va="center", color=color)
        for axis, name in ((axes.xaxis, x_name), (axes.yaxis, y_name)):
            axis.set_ticks(range(len(axis_values[name])), [f"{v:.3g}" for v in axis_values[name]])
            axis.set_label_text(name)
        axes.set_title(", ".join(f"{name} {value:.3g}" for name, value in fixed.items()))
        for _, origin in start.iterrows():
            position = {
                name: _locate(name, origin[name], axis_values[name]) for name in axis_values
            }
            if all(axis_values[name][round(position[name])] == fixed[name] for name in fixed):
                # The offset keeps the star off the cell's text.
                axes.scatter(position[x_name], position[y_name] + 0.3, **START_MARKER)


def _locate(name: str, value: float, axis_values: np.ndarray) -> float:
    """Return the fractional index of `value` in `axis_values`, clipped to their range."""
    transform = np.log if HYPERPARAMETERS[name].log else np.asarray
    return float(np.interp(transform(value), transform(axis_values), range(len(axis_values))))


def _draw_scatter_plots(
    panels: Sequence[Axes],
    points: pd.DataFrame,
    start: pd.DataFrame,
    names: Sequence[str],
    metric: str,
    scale: Normalize,
) -> None:
    for axes, name in zip(panels, names, strict=True):
        axes.scatter(points[name], points[metric], c=points[metric], cmap=COLORMAP, norm=scale)
        axes.scatter(start[name], start[metric], **START_MARKER)
        axes.set(xlabel=name, xscale="log" if HYPERPARAMETERS[name].log else "linear")
    if len(names) == 1 and len(points) <= MAX_AXIS_VALUES:
        ordered = points.sort_values(names[0])
        panels[0].plot(ordered[names[0]], ordered[metric], color="grey", zorder=0)
        for x, y in zip(ordered[names[0]], ordered[metric], strict=True):
            panels[0].annotate(f"{y:.3g}", (x, y), (0, 6), textcoords="offset points", ha="center")
    panels[0].set_ylabel(metric)
