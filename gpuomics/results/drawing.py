"""Drawing plots with Matplotlib."""

import base64
import io
import warnings
from collections import Counter
from collections.abc import Iterator, Mapping
from functools import singledispatch
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.collections import LineCollection, PolyCollection
from matplotlib.colors import to_rgb
from matplotlib.figure import Figure
from matplotlib.patches import Patch, Polygon
from matplotlib.patheffects import withStroke
from matplotlib.rcsetup import cycler
from matplotlib.ticker import MaxNLocator

from gpuomics.results.network_layout import place_nodes
from gpuomics.results.plots import (
    Bars,
    Heatmap,
    Histogram,
    Lines,
    NodeLinks,
    Plot,
    Scatter,
    Ternary,
)

COLOURS = ["#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9"]  # Okabe and Ito's
COLOURS += ["#332288", "#882255", "#999933", "#555555", "#44aa99", "#aa4499"]
MOST_NAMED = 30
_LETTERS_ACROSS = 36
_STYLE: Any = {
    "text.parse_math": False,  # users' names may hold dollar signs
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.prop_cycle": cycler(color=COLOURS),
    "legend.frameon": False,
}


class Figures(Mapping[str, Figure]):
    """A result's figures by name. Each is drawn once, when it is first asked for."""

    def __init__(self, plots: list[Plot]) -> None:
        self._plots = {plot.name: plot for plot in plots}
        self._drawn: dict[str, Figure] = {}

    def __getitem__(self, name: str) -> Figure:
        if name not in self._drawn:
            self._drawn[name] = _figure(self._plots[name])
        return self._drawn[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._plots)

    def __len__(self) -> int:
        return len(self._plots)


class _NotebookFigure(Figure):
    """Notebooks show an ordinary figure only if pyplot made it."""

    def _repr_png_(self) -> bytes:
        image = io.BytesIO()
        with matplotlib.rc_context(_STYLE), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Glyph")
            # savefig would draw everything twice.
            FigureCanvasAgg(self).print_png(image)  # type: ignore[no-untyped-call]
        return image.getvalue()


def image_url(plot: Plot) -> str:
    """`plot` as a PNG data URL."""
    return "data:image/png;base64," + base64.b64encode(_figure(plot)._repr_png_()).decode()


def _figure(plot: Plot) -> _NotebookFigure:
    with matplotlib.rc_context(_STYLE):
        figure = _NotebookFigure(figsize=(4.8, 3.6), dpi=150, layout="constrained")
        _draw(plot, figure.add_subplot(xlabel=plot.x_label, ylabel=plot.y_label))
    return figure


@singledispatch
def _draw(plot: Plot, axes: Axes) -> None:
    raise TypeError(f"No way to draw a {type(plot).__name__}.")


@_draw.register
def _histogram(plot: Histogram, axes: Axes) -> None:
    known = {name: values[np.isfinite(values)] for name, values in plot.values.items()}
    pooled = np.concatenate(list(known.values()))
    edges = np.histogram_bin_edges(pooled, int(np.clip(np.sqrt(len(pooled) / len(known)), 8, 50)))
    for number, (name, values) in enumerate(known.items()):
        if len(values):
            counts, colour = np.histogram(values, edges)[0], f"C{number}"
            axes.stairs(counts, edges, color=colour, linewidth=1.6, label=name)
            axes.stairs(counts, edges, color=colour, fill=True, alpha=0.15 * (number == 0))
            axes.axvline(values.mean(), color=colour, linestyle="--", linewidth=1)
    _whole_ticks(axes.yaxis)
    if len(known) > 1:
        axes.legend(fontsize="small")


@_draw.register
def _scatter(plot: Scatter, axes: Axes) -> None:
    size, alpha = (4, 0.3) if len(plot.x) > 1000 else (16, 0.7)
    groups = np.array([""] * len(plot.x) if plot.groups is None else list(map(str, plot.groups)))
    for name in np.unique(groups):
        x, y = np.asarray(plot.x)[groups == name], np.asarray(plot.y)[groups == name]
        axes.scatter(x, y, s=size, alpha=alpha, linewidths=0, label=name)
    if plot.groups is not None:
        axes.legend(fontsize="small", markerscale=(30 / size) ** 0.5)
    if plot.diagonal:
        centre = float(np.nanmean(plot.x))
        axes.axline((centre, centre), slope=1, color="grey", linewidth=1)


@_draw.register
def _lines(plot: Lines, axes: Axes) -> None:
    for number, (name, (x, y, *band)) in enumerate(plot.curves.items()):
        axes.plot(x, y, color=f"C{number}", label=name)
        if band:
            axes.fill_between(x, band[0], band[1], color=f"C{number}", alpha=0.2, linewidth=0)
    for number, (x, y) in enumerate(plot.points.values()):
        axes.scatter(x, y, color=f"C{number}", s=14, alpha=0.6, linewidths=0)
    if all(np.asarray(x).dtype.kind == "i" for x, *_ in plot.curves.values()):
        _whole_ticks(axes.xaxis)
    if plot.mark is not None:
        axes.axvline(plot.mark, color="grey", linestyle="--", linewidth=1)
    if len(plot.curves) > 1:
        axes.legend(fontsize="small")


@_draw.register
def _bars(plot: Bars, axes: Axes) -> None:
    rows, count = np.arange(len(plot.table)), len(plot.table.columns)
    for number, (name, values) in enumerate(plot.table.items()):
        axes.barh(rows + 0.8 * ((number + 0.5) / count - 0.5), values, 0.8 / count, label=str(name))
    axes.set_yticks(rows, list(map(str, plot.table.index)), fontsize=_label_size(len(rows)))
    spare = max(0, 5 / count - len(rows)) / 2  # so that a few bars are not blocks
    axes.set_ylim(len(rows) - 0.4 + spare, -0.6 - spare)
    if count > 1:
        axes.figure.legend(fontsize="small", loc="outside upper center", ncols=min(count, 3))


@_draw.register
def _heatmap(plot: Heatmap, axes: Axes) -> None:
    values = plot.table.to_numpy(float)
    reach = float(np.nanquantile(abs(values), 0.99)) or 1.0
    scale: Any = (
        {"cmap": "RdBu_r", "vmin": -reach, "vmax": reach} if plot.centred else {"cmap": "Blues"}
    )
    image = axes.imshow(values, aspect="auto", interpolation="nearest", **scale)
    axes.figure.colorbar(image, ax=axes, label=plot.value_label)
    crowded = len(values.T) * max(map(len, map(str, plot.table.columns))) > _LETTERS_ACROSS
    for axis, names, turn in (
        (axes.xaxis, plot.table.columns, 90 * crowded),
        (axes.yaxis, plot.table.index, 0),
    ):
        named = list(map(str, names)) if len(names) <= MOST_NAMED else []
        axis.set_ticks(range(len(named)), named, rotation=turn, fontsize=_label_size(len(names)))
    if plot.annotated:
        for (row, column), value in np.ndenumerate(values):
            colour = "white" if value > 0.6 * np.nanmax(values) else "black"
            size = _label_size(2 * max(values.shape))
            axes.text(column, row, f"{value:g}", ha="center", va="center", color=colour, size=size)
    if plot.column_groups is not None:
        names, codes = np.unique(list(map(str, plot.column_groups)), return_inverse=True)
        strip = axes.inset_axes((0, 1.01, 1, 0.05), xticks=[], yticks=[], frame_on=False)
        strip.imshow(
            [[to_rgb(f"C{code}") for code in codes]], aspect="auto", interpolation="nearest"
        )
        handles = [Patch(color=f"C{code}", label=name) for code, name in enumerate(names)]
        axes.figure.legend(handles=handles, fontsize="x-small", loc="outside upper center", ncols=5)


@_draw.register
def _ternary(plot: Ternary, axes: Axes) -> None:
    corners = np.array([[0, 0], [1, 0], [0.5, 0.75**0.5]])
    points, values = np.asarray(plot.weights) @ corners, np.asarray(plot.values, float)
    # Hexagons as wide as the grid's step tile the triangle.
    gaps = np.hypot(*(points - points[0]).T)
    step, turns = gaps[gaps > 1e-9].min(initial=1.0), np.pi * (np.arange(6) + 0.5) / 3
    hexagon = step / 3**0.5 * np.column_stack([np.cos(turns), np.sin(turns)])
    cells = PolyCollection(
        [point + hexagon for point in points], array=values, edgecolors="face", linewidths=0.3
    )
    axes.add_collection(cells)
    cells.set_clip_path(axes.add_patch(Polygon(corners, fill=False, color="grey")))
    axes.figure.colorbar(cells, ax=axes, label=plot.value_label, shrink=0.8)
    if not np.isnan(values).all():
        axes.plot(*points[np.nanargmax(values)], "*", markersize=14, color="C1", mec="white")
    for name, (x, y), rise in zip(plot.parts, corners, (-0.07, -0.07, 0.03), strict=True):
        axes.text(x, y + rise, name, ha="center", size="small")
    axes.set(xlim=(-0.08, 1.08), ylim=(-0.1, 0.95), aspect="equal")
    axes.set_axis_off()


@_draw.register
def _network(plot: NodeLinks, axes: Axes) -> None:
    positions, tops = place_nodes(plot.groups, plot.edges)
    degree = Counter(node for edge in plot.edges for node in edge)
    nodes = sorted(positions, key=lambda node: (degree[node], node))
    lines = [(positions[first], positions[second]) for first, second in plot.edges]
    faint = float(np.clip(8 / np.sqrt(len(lines) + 1), 0.08, 0.7))
    axes.add_collection(LineCollection(lines, colors="grey", linewidths=0.5, alpha=faint, zorder=1))
    colours = {node: f"C{plot.groups[node] - 1}" for node in nodes}
    shares = np.array([degree[node] for node in nodes]) / max(degree[nodes[-1]], 1)
    axes.scatter(
        [positions[node][0] for node in nodes],
        [positions[node][1] for node in nodes],
        s=min(2500 / len(nodes), 70) * (0.5 + 1.5 * shares),
        facecolors=["white" if node in plot.hollow else colours[node] for node in nodes],
        edgecolors=list(colours.values()),
        linewidths=0.6,
    )
    axes.set_axis_off()
    axes.set_position((0.02, 0.02, 0.96, 0.96))  # so that no layout has to measure the names
    axes.margins(0.08)
    if len(tops) > 1:
        axes.set_aspect("equal")
        names = [(str(group), top) for group, top in tops.items()]
    else:
        names = [(node, positions[node]) for node in reversed(nodes)]
    # A name is left out if it would cover that of a better linked node.
    scale = np.maximum(np.ptp(list(positions.values()), axis=0), 1e-9) * (0.11, 0.045)
    taken: list[np.ndarray] = []
    for name, place in names:
        if len(taken) < MOST_NAMED and all((abs(place - at) > scale).any() for at in taken):
            taken.append(place)
            axes.annotate(
                name,
                tuple(place),
                (0, 5),
                textcoords="offset points",
                ha="center",
                size=7,
                path_effects=[withStroke(linewidth=2, foreground="white")],
            )


def _whole_ticks(axis: Axis) -> None:
    axis.set_major_locator(MaxNLocator(7, steps=[1, 2, 5, 10], integer=True))


def _label_size(count: int) -> float:
    return float(np.clip(170 / max(count, 1), 5, 9))
