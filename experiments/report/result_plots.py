"""The plots of a summary. They leave out unranked policies.

`order` is all policies on the page, which fixes their colours.
"""

import json
from collections import defaultdict
from collections.abc import Iterator, Sequence

from jc_envs.sections import Plot

from ..results.model import CurvePoint, PolicyResult, Summary
from ..results.ranking import frontier, main_cost
from ..results.sources import Results
from ..results.wording import heading
from .plots import Point, cost_plot, line_plot


def cost_plots(summary: Summary, order: Sequence[str]) -> Iterator[Plot]:
    quality, cost = summary.about.headline, main_cost(summary)
    points = {
        label: Point(row.figure(cost) or 0, row.figure(quality) or 0, row.interval(quality))
        for label, row in summary.sound.items()
        if row.figure(cost) is not None
    }
    if not (unbeaten := [label for label in frontier(summary) if label in points]):
        return
    yield cost_plot(
        f"{_axis(summary)} against cost",
        points,
        (f"{heading(summary, cost)} per task", _axis(summary)),
        percent=quality == "success",
        frontier=unbeaten,
        bounds=[label for label, row in summary.sound.items() if row.bound],
        order=order,
    )


def learning_plots(summary: Summary, order: Sequence[str]) -> Iterator[Plot]:
    name, sound = summary.about.headline, summary.sound

    def plot(title: str, lines: dict[str, list[Point]], x_label: str, key: str = "") -> Plot:
        percent = name == "success"
        return line_plot(
            title, lines, x_label, _axis(summary), percent=percent, order=order, key=key
        )

    def points(curve: Sequence[CurvePoint]) -> list[Point]:
        return [Point(at.round, getattr(at, name), getattr(at, f"{name}_ci")) for at in curve]

    if streams := {label: points(row.stream) for label, row in sound.items() if row.stream}:
        x_label = "Tasks played, each scored before it is learned"
        yield plot(f"Cumulative {name} in the stream", streams, x_label)
    if curves := {label: points(row.curve) for label, row in sound.items() if row.curve}:
        # A policy that plays no rounds has the same result after each of them.
        last = max(point.x for curve in curves.values() for point in curve)
        curves |= {
            label: [Point(x, row.figure(name) or 0, row.interval(name)) for x in (0, last)]
            for label, row in sound.items()
            if not row.rounds
        }
        yield plot(f"Held-out {name}", curves, "Rounds learned")
    if rounds := {
        label: [Point(at.round, getattr(at, name)) for at in row.rounds]
        for label, row in sound.items()
        if row.rounds
    }:
        key = (
            "Training tasks change from round to round, and a memory may explore on them, so "
            f"their {name} is no held-out result."
        )
        if not curves:
            key += " --eval-every N adds a curve on the held-out tasks."
        yield plot(f"Training {name}, on each round's own tasks", rounds, "Round", key)


def capacity_plots(benchmarks: Sequence[Results], order: Sequence[str]) -> Iterator[Plot]:
    """Quality against the size of the store. Policies that differ only in that share a line."""
    summary = benchmarks[0].summary
    quality, lines = summary.about.headline, _keepers_by_line(benchmarks)
    bounds = [name for name, rows in lines.items() if rows[0].bound]
    key = " ".join(f"{name} is a bound, which knows the questions." for name in bounds)

    def plot(axis: str, points: dict[str, list[Point]], *, percent: bool, key: str) -> Plot:
        return line_plot(
            f"{axis} against capacity",
            {name: sorted(line, key=lambda point: point.x) for name, line in points.items()},
            "Capacity (tokens)",
            axis,
            percent=percent,
            order=order,
            logarithmic=True,
            key=key.strip(),
        )

    if kept := {name: line for name, rows in lines.items() if (line := _evidence_kept(rows))}:
        unplayed = "At a point with no interval, the keeper was run but no reader was asked."
        yield plot("Evidence kept", kept, percent=True, key=f"{unplayed} {key}")
    played = {
        name: [
            Point(row.capacity_tokens or 0, row.figure(quality) or 0, row.interval(quality))
            for row in rows
        ]
        for name, rows in lines.items()
    }
    capacities = {row.capacity for rows in lines.values() for row in rows}
    if len(capacities) > 1 or (played and not kept):
        yield plot(_axis(summary), played, percent=quality == "success", key=key)


def _keepers_by_line(benchmarks: Sequence[Results]) -> dict[str, list[PolicyResult]]:
    """The policies with a keeper, under the first label of those that differ only in capacity."""
    names: dict[str, str] = {}
    lines: dict[str, list[PolicyResult]] = defaultdict(list)
    for results in benchmarks:
        for label, row in results.summary.sound.items():
            if row.capacity_tokens:
                identity = results.sources[label][0].policy.identity() | {"capacity": None}
                name = names.setdefault(json.dumps(identity, sort_keys=True), label)
                lines[name].append(row)
    return lines


def _evidence_kept(rows: Sequence[PolicyResult]) -> list[Point]:
    """One point for each capacity. One that was played has an interval, and comes first."""
    points = [
        Point(row.capacity_tokens or 0, row.evidence_kept, row.evidence_kept_ci)
        for row in rows
        if row.evidence_kept is not None
    ]
    points += [
        Point(at.capacity_tokens, at.evidence_kept) for row in rows for at in row.capacity_curve
    ]
    return list({round(point.x): point for point in reversed(points)}.values())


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
            if value is None or point.unranked or key not in best:
                continue
            if point.values | {key: best[key]} == best:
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
