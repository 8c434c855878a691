"""The plots of a summary. `order` is the page's policies, which fixes their colours."""

from collections.abc import Iterator, Sequence

from ..results.model import CurvePoint, Summary
from ..results.verdict import frontier, main_cost
from ..results.wording import heading, listed
from .page import Plot
from .plots import Point, cost_plot, line_plot


def frontier_blocks(summary: Summary, order: Sequence[str]) -> Iterator[str | Plot]:
    if summary.incomplete or not (unbeaten := frontier(summary)):
        return
    quality, cost = summary.about.headline, main_cost(summary)
    points = {
        label: Point(own.figure(cost) or 0, own.figure(quality) or 0, own.interval(quality))
        for label, own in summary.policies.items()
    }
    x_label, y_label = f"{heading(summary, cost)} per task", _axis(summary)
    title = f"{y_label} against cost"
    aside = " but the oracle" * any(own.pruner == "oracle" for own in summary.policies.values())
    percent = quality == "success"
    yield cost_plot(
        title, points, (x_label, y_label), percent=percent, frontier=unbeaten, order=order
    )
    yield (
        f"No other policy{aside} beats these on both, going by the means: {listed(unbeaten, 30)}. "
        "A dashed line joins them. The cost includes selection, and leaves out training. A ring "
        "stands for one more policy at the same point."
    )


def learning_blocks(summary: Summary, order: Sequence[str]) -> Iterator[str | Plot]:
    name, complete = summary.about.headline, summary.complete

    def plot(title: str, lines: dict[str, list[Point]], x_label: str) -> Plot:
        percent = name == "success"
        return line_plot(title, lines, x_label, _axis(summary), percent=percent, order=order)

    def points(curve: Sequence[CurvePoint]) -> list[Point]:
        return [Point(at.round, getattr(at, name), getattr(at, f"{name}_ci")) for at in curve]

    if streams := {label: points(own.stream) for label, own in complete.items() if own.stream}:
        title = f"Cumulative {name} in the stream, with 95% intervals"
        yield plot(title, streams, "Tasks played, each scored before it is learned")
    if curves := {label: points(own.curve) for label, own in complete.items() if own.curve}:
        # A policy that plays no rounds has the same result after each of them.
        last = max(point.x for own in curves.values() for point in own)
        curves |= {
            label: [Point(x, own.figure(name) or 0, own.interval(name)) for x in (0, last)]
            for label, own in complete.items()
            if not own.rounds
        }
        yield plot(f"Held-out {name}, with 95% intervals", curves, "Rounds learned")
    if rounds := {
        label: [Point(at.round, getattr(at, name)) for at in own.rounds]
        for label, own in summary.policies.items()
        if own.rounds
    }:
        yield plot(f"Training {name}, on each round's own tasks", rounds, "Round")
        hint = " --eval-every N adds a curve on the held-out tasks." * (not curves)
        yield (
            "Training tasks change from round to round, and a memory may explore on them, so "
            f"their {name} is no held-out result.{hint}"
        )


def sweep_plots(summary: Summary, order: Sequence[str]) -> Iterator[Plot]:
    """For each setting, each policy's dev results with the other settings as they were chosen."""
    sweep, name = summary.sweep, summary.about.headline
    if sweep is None:
        return
    chosen = sweep.chosen
    for key in sweep.keys:
        ticks = list(dict.fromkeys(str(p.values[key]) for p in sweep.points if key in p.values))
        lines: dict[str, list[Point]] = {}
        for point in sweep.points:
            value, best = getattr(point, name), chosen.get(point.policy, {})
            if key in best and value is not None and point.values | {key: best[key]} == best:
                x = ticks.index(str(point.values[key]))
                interval = getattr(point, f"{name}_ci")
                lines.setdefault(point.policy, []).append(Point(x, value, interval))
        yield line_plot(
            f"{_axis(summary)} on dev, by {key}",
            lines,
            key,
            _axis(summary),
            percent=name == "success",
            order=list(dict.fromkeys([*order, *lines])),
            ticks=ticks,
        )


def _axis(summary: Summary) -> str:
    return heading(summary, summary.about.headline).removesuffix(" %")
