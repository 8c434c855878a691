"""The kinds of plot. Each is drawn only when a page is written, since Matplotlib loads slowly."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from jc_envs.sections import Plot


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
    ticks: Sequence[str] = (),
    logarithmic: bool = False,
    key: str = "",
) -> Plot:
    """One line for each label, with a band for its intervals.

    Args:
        percent: Whether the values are shares, to be shown as percentages.
        order: All labels on the page, so that each looks the same in every plot.
        ticks: Names for x = 0, 1, 2 and so on.
        logarithmic: Whether x has a log scale.
        key: What else a reader must know about it.
    """

    def draw() -> str:
        from . import drawing

        labels = x_label, y_label
        return drawing.lines(
            title, lines, labels, percent, order or list(lines), ticks, logarithmic
        )

    if any(point.interval for points in lines.values() for point in points):
        key = f"A band or an upright bar is a 95% interval. {key}".strip()
    return Plot(title, draw, key)


def interval_plot(
    title: str,
    estimates: Mapping[str, tuple[float, Sequence[float] | None]],
    x_label: str,
    *,
    percent: bool = False,
    reference: float | None = None,
) -> Plot:
    """One row for each label's mean and interval, with a line at `reference`."""

    def draw() -> str:
        from . import drawing

        return drawing.intervals(title, estimates, x_label, percent, reference)

    key = "A dot is a mean, and its line a 95% interval."
    if reference is not None:
        key += f" The dashed line marks {reference:g}."
    return Plot(title, draw, key)


def cost_plot(
    title: str,
    points: Mapping[str, Point],
    labels: tuple[str, str],
    *,
    percent: bool,
    frontier: Sequence[str],
    bounds: Sequence[str],
    order: Sequence[str],
) -> Plot:
    """Each label's quality against its cost, with steps through those on the `frontier`."""

    def draw() -> str:
        from . import drawing

        return drawing.costs(title, points, labels, percent, frontier, bounds, order)

    key = (
        "Up and to the left is better. A mark is a policy's mean, and its bar a 95% interval. The "
        "dashed line joins the policies that no other beats on both. A ring is one more policy at "
        "the same point."
    )
    if bounds:
        key += " A hollow mark is a bound, which knows the answer and is not ranked."
    return Plot(title, draw, key)


def share_plot(title: str, shares: Mapping[int, Mapping[str, float]], order: Sequence[str]) -> Plot:
    """Each round's shares, stacked."""

    def draw() -> str:
        from . import drawing

        return drawing.shares(title, shares, order)

    return Plot(title, draw)
