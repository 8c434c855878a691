"""The plots of a summary. They leave out unranked policies.

`order` is all policies on the page, which fixes their colours.
"""

import json
from collections.abc import Iterator, Sequence

from jc_envs.sections import Plot

from ..results.model import CurvePoint, Summary
from ..results.ranking import frontier, main_cost
from ..results.sources import Results
from ..results.wording import heading
from .plots import Point, cost_plot, line_plot


def cost_plots(summary: Summary, order: Sequence[str]) -> Iterator[Plot]:
    if not summary.ranked:
        return
    quality, cost = summary.about.headline, main_cost(summary)
    points = {
        label: Point(row.figure(cost) or 0, row.figure(quality) or 0, row.interval(quality))
        for label, row in summary.sound.items()
    }
    yield cost_plot(
        f"{_axis(summary)} against cost",
        points,
        (f"{heading(summary, cost)} per task", _axis(summary)),
        percent=quality == "success",
        frontier=frontier(summary),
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


def capacity_plots(results: Results, order: Sequence[str]) -> Iterator[Plot]:
    """Quality against the size of the store. Policies that differ only in that share a line."""
    summary, quality = results.summary, results.summary.about.headline
    names = _line_names(results)
    keepers = [(names[label], row) for label, row in summary.sound.items() if row.capacity_tokens]
    if not keepers:
        return
    kept: dict[str, dict[int, Point]] = {}
    played: dict[str, list[Point]] = {}
    for name, row in keepers:
        capacity = row.capacity_tokens or 0
        line = kept.setdefault(name, {})
        for at in row.capacity_curve:
            line.setdefault(round(at.capacity_tokens), Point(at.capacity_tokens, at.evidence_kept))
        if row.evidence_kept is not None:
            line[round(capacity)] = Point(capacity, row.evidence_kept, row.evidence_kept_ci)
        point = Point(capacity, row.figure(quality) or 0, row.interval(quality))
        played.setdefault(name, []).append(point)
    bounds = dict.fromkeys(name for name, row in keepers if row.bound)
    key = "".join(f"{name} is a bound, which knows the questions. " for name in bounds).strip()
    # A line has the colour of its first policy.
    first_labels = {name: label for label, name in reversed(names.items())}
    renamed = {label: name for name, label in first_labels.items()}
    order = [renamed.get(label, label) for label in order]

    def plot(axis: str, lines: dict[str, list[Point]], *, percent: bool, key: str) -> Plot:
        return line_plot(
            f"{axis} against capacity",
            {name: sorted(points, key=lambda point: point.x) for name, points in lines.items()},
            "Capacity (tokens)",
            axis,
            percent=percent,
            order=order,
            logarithmic=True,
            key=key.strip(),
        )

    if lines := {name: list(line.values()) for name, line in kept.items() if line}:
        unplayed = "A point with no interval is the same keeper in a smaller or larger store."
        yield plot("Evidence kept", lines, percent=True, key=f"{unplayed} {key}")
    if not lines or len({round(point.x) for line in played.values() for point in line}) > 1:
        yield plot(_axis(summary), played, percent=quality == "success", key=key)


def _line_names(results: Results) -> dict[str, str]:
    """By label, the name that it shares with the policies that differ only in their capacity."""
    names: dict[str, str] = {}
    lines: dict[str, str] = {}
    for label, (source, *_) in results.sources.items():
        rest = json.dumps(source.policy.identity() | {"capacity": None}, sort_keys=True)
        if rest not in lines:
            lines[rest] = label if source.label in lines.values() else source.label
        names[label] = lines[rest]
    return names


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
