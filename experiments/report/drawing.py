"""Drawing the plots as inline SVG. Their text stays text, so a browser shows any script."""

import io
import math
import re
import textwrap
import unicodedata
import warnings
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

from markupsafe import Markup
from matplotlib import style, ticker, transforms
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from .page import COLOURS, colour
from .plots import Point

# Ten colours and nine markers give 90 different looks, and none depends on colour alone.
_MARKERS = "osD^vPX<>"
_DASHES = "-", (0, (5, 3)), (0, (1.5, 2.5)), (0, (6, 2, 1.5, 2)), (3, (3, 6))
# On the page these follow the theme. A saved file has no theme, and keeps the colour.
_THEMED = {"ink": "#1c2430", "soft": "#566171", "rule": "#dde2e9"}
_STYLE = {
    "svg.fonttype": "none",
    "svg.hashsalt": "jc-envs",
    "text.parse_math": False,
    "font.size": 10,
    "figure.facecolor": "none",
    "axes.facecolor": "none",
    "text.color": _THEMED["ink"],
    "axes.labelcolor": _THEMED["ink"],
    "axes.edgecolor": _THEMED["soft"],
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "axes.axisbelow": True,
    "grid.color": _THEMED["rule"],
    "xtick.color": _THEMED["soft"],
    "ytick.color": _THEMED["soft"],
}
# In inches. Margins are fixed, because a layout engine would draw each plot twice.
_WIDTH, _HEIGHT, _LEFT, _LINE, _LETTER = 5.4, 2.5, 0.8, 0.21, 0.076

_MOST_MARKERS = 12


def lines(
    title: str,
    lines: Mapping[str, Sequence[Point]],
    labels: tuple[str, str],
    percent: bool,
    order: Sequence[str],
    ticks: Sequence[str],
    logarithmic: bool,
) -> str:
    with _axes(*labels, list(lines)) as axes:
        handles = []
        heights = [point.y for points in lines.values() for point in points]
        near = 0.025 * (max(heights, default=0) - min(heights, default=0))
        marked: dict[float, list[float]] = defaultdict(list)
        for index, (label, points) in enumerate(lines.items()):
            look = _look(label, order)
            xs, ys = [point.x for point in points], [point.y for point in points]
            # Equal curves are common. Each shows through the next one's dashes, and markers that
            # would hide each other stand side by side.
            dashes = _DASHES[index % len(_DASHES)]
            handles += axes.plot(xs, ys, ls=dashes, ms=4.5, markevery=[], **look)
            crowds = defaultdict(list)
            for x, y, _ in points[:: -math.ceil(len(points) / _MOST_MARKERS) or 1]:
                crowds[sum(abs(y - other) <= near for other in marked[x])].append((x, y))
                marked[x].append(y)
            for crowd, places in crowds.items():
                aside = (-1) ** crowd * min((crowd + 1) // 2, 3) * 5.5 / 72
                shift = transforms.ScaledTranslation(aside, 0, axes.figure.dpi_scale_trans)
                [marks] = axes.plot(*zip(*places, strict=True), ls="", ms=4.5, **look)
                marks.set(transform=axes.transData + shift, zorder=3, clip_on=False)
            low, high = ([(p.interval or (p.y, p.y))[end] for p in points] for end in (0, 1))
            if len(points) == 1 or not all(point.interval for point in points):
                axes.vlines(xs, low, high, color=look["color"], alpha=0.4)
            elif low != high:
                axes.fill_between(xs, low, high, color=look["color"], alpha=0.12, linewidth=0)
        if logarithmic:
            _log_scale(axes)
        elif ticks:
            axes.set_xticks(range(len(ticks)), [_shortened(t, 56 // len(ticks) + 2) for t in ticks])
        elif all(point.x == int(point.x) for points in lines.values() for point in points):
            axes.xaxis.set_major_locator(ticker.MaxNLocator(6, integer=True, min_n_ticks=1))
        if percent:
            axes.yaxis.set_major_formatter(_percent)
        return _finish(title, axes, handles, list(lines))


def intervals(
    title: str,
    estimates: Mapping[str, tuple[float, Sequence[float] | None]],
    x_label: str,
    percent: bool,
    reference: float | None,
) -> str:
    wrapped = [[_shortened(line, 26) for line in _two_lines(label)] for label in estimates]
    names = ["\n".join(name) for name in wrapped]
    widest = max((_columns(line) for name in wrapped for line in name), default=0)
    left = 0.3 + 1.15 * _LETTER * widest
    row_height = 0.16 + 0.14 * max(map(len, wrapped), default=1)
    with _axes(x_label, "", height=row_height * max(len(names), 2), left=left) as axes:
        for row, (mean, interval) in enumerate(estimates.values()):
            axes.plot(interval or (mean, mean), (row, row), color=COLOURS[1])
            axes.plot(mean, row, "o", color=COLOURS[1])
        if reference is not None:
            axes.axvline(reference, color=COLOURS[0], linewidth=1, linestyle="--")
        axes.set_yticks(range(len(names)), names)
        axes.set_ylim(max(len(names), 1) - 0.5, -0.5)
        if percent:
            axes.xaxis.set_major_formatter(_percent)
        return _finish(title, axes)


def costs(
    title: str,
    points: Mapping[str, Point],
    labels: tuple[str, str],
    percent: bool,
    frontier: Sequence[str],
    bounds: Sequence[str],
    order: Sequence[str],
) -> str:
    costs = [point.x for point in points.values()]
    logarithmic = 0 < 30 * min(costs) < max(costs)
    ends = [end for point in points.values() for end in point.interval or [point.y]]
    low, high = min(ends), max(ends)
    margin = 0.1 * (high - low) or 0.05
    names = [f"{label} (bound)" if label in bounds else label for label in points]
    with _axes(*labels, names) as axes:
        steps = zip(*(points[label][:2] for label in frontier), strict=True)
        axes.step(*steps, where="post", color=_THEMED["soft"], linewidth=1, linestyle="--")
        handles = []
        drawn: list[tuple[float, float]] = []
        for label, (x, y, interval) in points.items():
            look = _look(label, order)
            axes.plot((x, x), interval or (y, y), color=look["color"], alpha=0.45, linewidth=1.2)
            handles += axes.plot(x, y, linestyle="", markersize=7, zorder=3, **look)
            if label in bounds:
                handles[-1].set_markerfacecolor("none")
            # Nearly equal policies are common. A hidden one gets a ring of its colour.
            across = math.log(x, max(costs) / min(costs)) if logarithmic else x / (max(costs) or 1)
            drawn.append((across, y / (high - low + 2 * margin) / 2))
            if ring := sum(math.dist(drawn[-1], other) < 0.012 for other in drawn[:-1]):
                handles[-1].set_zorder(3 - ring / 100)
                size = 7 + 4 * min(ring, 6)
                axes.plot(x, y, "o", ms=size, mfc="none", mec=look["color"], clip_on=False)
        if logarithmic:
            _log_scale(axes)
        else:
            top = max(costs) or 1
            axes.set_xlim(-0.04 * top, 1.06 * top)
        axes.set_ylim(low - margin, high + margin)
        if percent:
            axes.yaxis.set_major_formatter(_percent)
        return _finish(title, axes, handles, names)


def shares(title: str, shares: Mapping[int, Mapping[str, float]], order: Sequence[str]) -> str:
    names = [name for name in order if any(name in share for share in shares.values())]
    with _axes("Round", "Share of tasks", names, height=1.6) as axes:
        handles = axes.stackplot(
            [round + side for round in shares for side in (-0.5, 0.5)],
            [[at.get(name, 0) for at in shares.values() for _ in range(2)] for name in names],
            colors=[colour(name, order) for name in names],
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


def _finish(title: str, axes: Axes, handles: Sequence[Any] = (), names: Sequence[str] = ()) -> str:
    figure: Any = axes.figure
    if handles:
        legend = figure.legend(
            handles,
            ["label"] * len(handles),
            loc="lower center",
            ncols=_legend_columns(names),
            frameon=False,
            borderaxespad=0,
            handlelength=1.8,
            handletextpad=0.4,
            columnspacing=1.2,
            labelspacing=0.4,
        )
        # Set afterwards, because a legend drops a label that starts with an underscore.
        for text, name in zip(legend.get_texts(), names, strict=True):
            text.set_text(_shortened(name, 56))
    file = io.StringIO()
    figure.savefig(file, format="svg")
    drawing = re.sub(
        r' style="[^"<>]*"(?=[^<>]*>)', _themed, file.getvalue().partition("</metadata>")[2]
    )
    width, height = 72 * figure.get_size_inches()
    start = Markup(
        '<svg viewBox="0 0 {0:g} {1:g}" width="{0:g}pt" height="{1:g}pt" '
        'role="img" aria-label="{2}">'
    )
    return start.format(width, height, title) + Markup(drawing)


def _log_scale(axes: Axes) -> None:
    axes.set_xscale("log")
    axes.set_xlabel(f"{axes.get_xlabel()}, log scale")
    axes.minorticks_off()
    low, high = axes.get_xlim()
    steps = (1,) if high > 1000 * low else (1, 3) if high > 30 * low else (1, 2, 5)
    axes.xaxis.set_major_locator(ticker.LogLocator(subs=steps))
    axes.xaxis.set_major_formatter(_plain)


def _look(label: str, order: Sequence[str]) -> dict[str, Any]:
    return {"color": colour(label, order), "marker": _MARKERS[order.index(label) % len(_MARKERS)]}


def _themed(attribute: re.Match[str]) -> str:
    text = attribute[0]
    for name, value in _THEMED.items():
        text = text.replace(value, f"var(--{name}, {value})")
    return text


def _legend_columns(labels: Sequence[str]) -> int:
    widest = 0.48 + _LETTER * max(map(_columns, labels), default=0)
    return max(1, min(len(labels), int(_WIDTH / widest)))


def _columns(text: str) -> int:
    return sum(2 if unicodedata.east_asian_width(letter) in "WF" else 1 for letter in text)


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
    # Never with an exponent, which is no way to write dollars.
    return f"{round(value, 12) + 0:,.12f}".rstrip("0").rstrip(".")
