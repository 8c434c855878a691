"""Plots as inline SVG. Their text stays text, so the browser's fonts show any script."""

import io
import math
import textwrap
import unicodedata
import warnings
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

from markupsafe import Markup
from matplotlib import style, ticker
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from .page import Plot

# Ten colours and nine markers give 90 different looks, and none depends on colour alone.
_COLOURS = (
    *("#777777", "#0077bb", "#ee7733", "#009988", "#cc3311"),
    *("#33bbee", "#aa4499", "#999933", "#332288", "#ee3377"),
)
_MARKERS = "osD^vPX<>"
_STYLE = {
    "svg.fonttype": "none",
    "svg.hashsalt": "jc-envs",
    "text.parse_math": False,
    "font.size": 10,
    "text.color": "#1c2430",
    "axes.labelcolor": "#1c2430",
    "axes.edgecolor": "#9aa4b1",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "axes.axisbelow": True,
    "grid.color": "#e7eaef",
    "xtick.color": "#566171",
    "ytick.color": "#566171",
}
# In inches. Margins are fixed, because a layout engine would draw each plot twice.
_WIDTH, _HEIGHT, _LEFT, _LINE, _LETTER = 5.4, 2.5, 0.8, 0.21, 0.076


class Point(NamedTuple):
    """A value at `x`, with its interval if it has one."""

    x: float
    y: float
    interval: Sequence[float] | None = None


def line_plot(
    title: str,
    lines: Mapping[str, Sequence[Point]],
    x_label: str,
    y_label: str,
    *,
    percent: bool = False,
    order: Sequence[str] = (),
) -> Plot:
    """One line for each label, with a band for its intervals.

    Args:
        percent: Whether the values are shares, to be shown as percentages.
        order: All labels on the page, so that each looks the same in every plot.
    """
    with _axes(x_label, y_label, list(lines)) as axes:
        handles = []
        for label, points in lines.items():
            look = _look(label, order or list(lines))
            xs = [point.x for point in points]
            handles += axes.plot(xs, [point.y for point in points], markersize=4, **look)
            low, high = ([(p.interval or (p.y, p.y))[end] for p in points] for end in (0, 1))
            if len(points) == 1:
                axes.vlines(xs, low, high, color=look["color"], alpha=0.4)
            elif low != high:
                axes.fill_between(xs, low, high, color=look["color"], alpha=0.12, linewidth=0)
        if all(point.x == int(point.x) for points in lines.values() for point in points):
            axes.xaxis.set_major_locator(ticker.MaxNLocator(6, integer=True, min_n_ticks=1))
        if percent:
            axes.yaxis.set_major_formatter(_percent)
        return _finish(title, axes, handles, list(lines))


def interval_plot(
    title: str,
    estimates: Mapping[str, tuple[float, Sequence[float] | None]],
    x_label: str,
    *,
    percent: bool = False,
    reference: float | None = None,
) -> Plot:
    """One row for each label's mean and interval, with a line at `reference`."""
    lines = [[_shortened(line, 26) for line in _two_lines(label)] for label in estimates]
    names = ["\n".join(own) for own in lines]
    left = 0.3 + 1.15 * _LETTER * max((_columns(line) for own in lines for line in own), default=0)
    row_height = 0.16 + 0.14 * max(map(len, lines), default=1)
    with _axes(x_label, "", height=row_height * max(len(names), 2), left=left) as axes:
        for row, (mean, interval) in enumerate(estimates.values()):
            axes.plot(interval or (mean, mean), (row, row), color=_COLOURS[1])
            axes.plot(mean, row, "o", color=_COLOURS[1])
        if reference is not None:
            axes.axvline(reference, color=_COLOURS[0], linewidth=1, linestyle="--")
        axes.set_yticks(range(len(names)), names)
        axes.set_ylim(max(len(names), 1) - 0.5, -0.5)
        if percent:
            axes.xaxis.set_major_formatter(_percent)
        return _finish(title, axes)


def cost_plot(title: str, points: Mapping[str, Point], x_label: str, order: Sequence[str]) -> Plot:
    """Each label's success against its cost."""
    costs = [point.x for point in points.values()]
    logarithmic = 0 < 30 * min(costs) < max(costs)
    with _axes(x_label + " (log scale)" * logarithmic, "Success", list(points)) as axes:
        handles = []
        taken: Counter[tuple[float, float]] = Counter()
        for label, (x, y, interval) in points.items():
            look = _look(label, order)
            axes.plot((x, x), interval or (y, y), color=look["color"], alpha=0.45, linewidth=1.2)
            handles += axes.plot(x, y, linestyle="", markersize=7, zorder=3, **look)
            # Equal policies are common, and one marker would hide the others.
            if ring := taken[x, y]:
                size = 7 + 4 * min(ring, 6)
                axes.plot(x, y, "o", ms=size, mfc="none", mec=look["color"], clip_on=False)
            taken[x, y] += 1
        if logarithmic:
            axes.set_xscale("log")
            axes.minorticks_off()
            axes.xaxis.set_major_locator(ticker.LogLocator(subs=(1, 3)))
            axes.xaxis.set_major_formatter(_plain)
        else:
            top = max(costs) or 1
            axes.set_xlim(-0.04 * top, 1.06 * top)
        lowest = min(0.9, *((point.interval or [point.y])[0] for point in points.values()))
        margin = 0.09 * (1 - lowest)
        axes.set_ylim(lowest - margin, 1 + margin)
        axes.yaxis.set_major_formatter(_percent)
        return _finish(title, axes, handles, list(points))


def share_plot(title: str, shares: Mapping[int, Mapping[str, float]], order: Sequence[str]) -> Plot:
    """Each round's shares, stacked."""
    names = [name for name in order if any(name in own for own in shares.values())]
    with _axes("Round", "Share of tasks", names, height=1.6) as axes:
        handles = axes.stackplot(
            [round + side for round in shares for side in (-0.5, 0.5)],
            [[own.get(name, 0) for own in shares.values() for _ in range(2)] for name in names],
            colors=[_look(name, order)["color"] for name in names],
            alpha=0.85,
            linewidth=0,
        )
        axes.margins(x=0)
        axes.set_ylim(0, 1)
        axes.xaxis.set_major_locator(ticker.MaxNLocator(10, integer=True, min_n_ticks=1))
        axes.yaxis.set_major_formatter(_percent)
        return _finish(title, axes, handles, names)


@contextmanager
def _axes(
    x_label: str,
    y_label: str,
    legend: Sequence[str] = (),
    height: float = _HEIGHT,
    left: float = _LEFT,
) -> Iterator[Axes]:
    """Axes with room for the legend below, whatever style the user's notebook has set."""
    with style.context(["default", _STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        below = 0.62 + _LINE * math.ceil(len(legend) / _legend_columns(legend))
        whole = below + height + 0.1
        axes = Figure((_WIDTH, whole)).add_axes(
            (left / _WIDTH, below / whole, 1 - (left + 0.25) / _WIDTH, height / whole)
        )
        axes.set(xlabel=x_label, ylabel=y_label)
        for axis in (axes.xaxis, axes.yaxis):
            axis.set_major_locator(ticker.MaxNLocator(6, steps=[1, 2, 5, 10]))
            axis.set_major_formatter(_plain)
        yield axes


def _finish(title: str, axes: Axes, handles: Sequence[Any] = (), names: Sequence[str] = ()) -> Plot:
    figure: Any = axes.figure
    if handles:
        legend = figure.legend(
            handles,
            ["label"] * len(handles),
            loc="lower center",
            ncols=_legend_columns(names),
            frameon=False,
            borderaxespad=0,
            handlelength=1.4,
            handletextpad=0.4,
            columnspacing=1.2,
            labelspacing=0.4,
        )
        # Set afterwards, because a legend drops a label that starts with an underscore.
        for text, name in zip(legend.get_texts(), names, strict=True):
            text.set_text(_shortened(name, 56))
    file = io.StringIO()
    figure.savefig(file, format="svg")
    drawing = file.getvalue().partition("</metadata>")[2]
    width, height = 72 * figure.get_size_inches()
    start = Markup('<svg viewBox="0 0 {:g} {:g}" role="img" aria-label="{}">')
    return Plot(title, start.format(width, height, title) + Markup(drawing))


def _look(label: str, order: Sequence[str]) -> dict[str, Any]:
    place = order.index(label)
    return {"color": _COLOURS[place % len(_COLOURS)], "marker": _MARKERS[place % len(_MARKERS)]}


def _legend_columns(labels: Sequence[str]) -> int:
    widest = 0.42 + _LETTER * max(map(_columns, labels), default=0)
    return max(1, min(len(labels), int(_WIDTH / widest)))


def _columns(text: str) -> int:
    return sum(1 + (unicodedata.east_asian_width(letter) in "WF") for letter in text)


def _shortened(label: str, columns: int) -> str:
    """Long labels tend to differ at one of their ends."""
    label = " ".join(label.split())
    half = columns * len(label) // (2 * _columns(label) or 1)
    return label if _columns(label) <= columns else f"{label[:half]}…{label[1 - half :]}"


def _two_lines(label: str) -> list[str]:
    first, *rest = textwrap.wrap(label, 26, break_on_hyphens=False) or [""]
    return [first, " ".join(rest)] if rest else [first]


def _percent(value: float, _: object) -> str:
    return f"{round(100 * value, 6) + 0:g}%"


def _plain(value: float, _: object) -> str:
    if abs(value) >= 10_000:
        return f"{value / 1e6:g}M" if abs(value) >= 1e6 else f"{value / 1e3:g}k"
    return f"{round(value, 9) + 0:,g}"
