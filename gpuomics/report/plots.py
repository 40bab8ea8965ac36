"""Figures as embedded images."""

import base64
import io
import warnings
from functools import singledispatch
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure as Canvas
from matplotlib.rcsetup import cycler

from gpuomics.workflows.result import Figure, Histogram, Scatter

COLOURS = ["#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9"]  # Okabe and Ito's
_STYLE: Any = {
    "text.parse_math": False,  # users' names may hold dollar signs
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.prop_cycle": cycler(color=COLOURS),
    "legend.frameon": False,
}


def image_url(figure: Figure) -> str:
    """`figure` as a PNG data URL."""
    image = io.BytesIO()
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph")
        canvas = Canvas(figsize=(4.8, 3.6), dpi=150, layout="constrained")
        axes = canvas.add_subplot(xlabel=figure.x_label, ylabel=figure.y_label)
        _draw(figure, axes)
        canvas.savefig(image, format="png")
    return "data:image/png;base64," + base64.b64encode(image.getvalue()).decode()


@singledispatch
def _draw(figure: Figure, axes: Axes) -> None:
    raise TypeError(f"No way to draw a {type(figure).__name__}.")


@_draw.register
def _histogram(figure: Histogram, axes: Axes) -> None:
    known = {name: values[np.isfinite(values)] for name, values in figure.values.items()}
    pooled = np.concatenate(list(known.values()))
    edges = np.histogram_bin_edges(pooled, int(np.clip(np.sqrt(len(pooled) / len(known)), 8, 50)))
    for number, (name, values) in enumerate(known.items()):
        if len(values):
            counts, colour = np.histogram(values, edges)[0], f"C{number}"
            axes.stairs(counts, edges, color=colour, linewidth=1.6, label=name)
            axes.stairs(counts, edges, color=colour, fill=True, alpha=0.15 * (number == 0))
            axes.axvline(values.mean(), color=colour, linestyle="--", linewidth=1)
    if len(known) > 1:
        axes.legend(fontsize="small")


@_draw.register
def _scatter(figure: Scatter, axes: Axes) -> None:
    crowded = len(figure.x) > 1000
    axes.scatter(
        figure.x, figure.y, s=4 if crowded else 16, alpha=0.3 if crowded else 0.7, linewidths=0
    )
    if figure.diagonal:
        centre = float(np.nanmean(figure.x))
        axes.axline((centre, centre), slope=1, color="grey", linewidth=1)
