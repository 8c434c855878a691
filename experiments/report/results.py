"""The sections that a summary alone gives. One that does not apply has no blocks."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

from ..results.summary import COMPARED, MEANS
from ..results.wording import ABSENT, NAMES, is_share, number, p_value, span
from .page import Cell, Plot, Section, Table
from .plots import Point, cost_plot, line_plot, share_plot

Rows = Mapping[str, dict[str, Any]]
Blocks = list[str | Table | Plot]
Cells = list[list[str | Cell]]

MOST_GROUPS = 100
_PRUNING = ("success", "sufficient", "minimum", "saving", "selection_calls", "queries")


def result_sections(summary: dict[str, Any]) -> list[Section]:
    policies = summary["policies"]
    played = {label: row for label, row in policies.items() if row["episodes"]}
    return [
        Section("Results", _results(policies, played)),
        Section("Paired comparisons", _comparisons(summary["comparisons"])),
        Section("Learning", _learning(policies)),
        Section("Modes", _modes(policies)),
        Section("Task types", _breakdown(played, "by_type", "task type", COMPARED)),
        Section("Seeds", _breakdown(played, "by_seed", "seed", COMPARED)),
        Section("Costs", _costs(played)),
        Section("Pruning", _pruning(played) + _pruning_balance(played)),
    ]


def _results(policies: Rows, played: Rows) -> Blocks:
    counts = {
        "Episodes": [row["episodes"] for row in policies.values()],
        "Seeds": [len(row["by_seed"]) for row in policies.values()],
    }
    if any(row["errors"] or row["missing"] for row in policies.values()):
        for name in ("errors", "missing"):
            counts[name.capitalize()] = [row[name] for row in policies.values()]
    rows = [
        [label, *(_estimate(row, name) for name in COMPARED), *(f"{n:,}" for n in own)]
        for (label, row), *own in zip(policies.items(), *counts.values(), strict=True)
    ]
    blocks: Blocks = [
        Table(["Policy", *(NAMES[name] for name in COMPARED), *counts], rows),
        "Means per held-out task, with 95% intervals over seeds and tasks. Calls include synthesis "
        "and selection. Memory cost adds up the records shown at decision steps.",
    ]
    for name in ("model_calls", "memory_cost") if played else ():
        points = {
            k: Point(row[name], row["success"], row["success_ci"]) for k, row in played.items()
        }
        title = f"Success against {NAMES[name].lower()}"
        blocks.append(cost_plot(title, points, f"{NAMES[name]} per task", list(policies)))
    if any(
        len({(row[name], row["success"]) for row in played.values()}) < len(played)
        for name in ("model_calls", "memory_cost")
    ):
        blocks.append("A ring stands for one more policy at the same point.")
    return blocks


def _estimate(row: dict[str, Any], name: str) -> Cell:
    mean, interval = row[name], row[f"{name}_ci"]
    bar = (mean, *(interval or (mean, mean))) if name == "success" and mean is not None else None
    return Cell(number(name, mean), span(name, interval), bar=bar)


def _comparisons(tests: list[dict[str, Any]]) -> Blocks:
    pairs: dict[tuple[str, str], list[str | Cell]] = {}
    for test in tests:
        name, pair = test["metric"], (test["policy"], test["baseline"])
        detail = f"{span(name, test['difference_ci'], '+')} {p_value(test['p_holm'])}"
        cell = Cell(number(name, test["difference"], "+"), detail, strong=test["p_holm"] < 0.05)
        pairs.setdefault(pair, []).append(cell)
    if not pairs:
        return []
    first = tests[0]["baseline"]
    header = [f"Δ {NAMES[name].lower().replace('%', '(points)')}" for name in COMPARED]
    against = [[pair[0], *cells] for pair, cells in pairs.items() if pair[1] == first]
    blocks: Blocks = [
        "Differences on the same tasks and seeds, with 95% intervals. Each p has Holm's correction "
        f"over the {len(pairs):,} pair{'s' * (len(pairs) > 1)}, and the intervals have none. "
        "Bold is p < 0.05.",
        Table(["Policy", *header], against, f"Each policy minus {first}"),
    ]
    if len(pairs) > len(against):
        rows = [[*pair, *cells] for pair, cells in pairs.items()]
        blocks.append(Table(["Policy", "minus", *header], rows, "Every pair", 2, folded=True))
    return blocks


def _learning(policies: Rows) -> Blocks:
    blocks: Blocks = []
    for key, title, x_label in (
        ("curve", "Held-out success, with 95% intervals", "Rounds learned"),
        ("rounds", "Training success, on each round's own tasks", "Round"),
    ):
        lines = {
            label: [Point(at["round"], at["success"], at.get("success_ci")) for at in row[key]]
            for label, row in policies.items()
            if row[key]
        }
        if lines and key == "curve":
            # A policy that plays no rounds has the same result after each of them.
            rounds = [point.x for points in lines.values() for point in points]
            lines |= {
                label: [Point(x, row["success"], row["success_ci"]) for x in (0, max(rounds))]
                for label, row in policies.items()
                if row["episodes"] and not row["rounds"]
            }
        if lines:
            order = list(policies)
            blocks.append(line_plot(title, lines, x_label, "Success", percent=True, order=order))
    if blocks:
        hint = " --eval-every N adds a curve on the held-out tasks." * (len(blocks) == 1)
        blocks.append(
            "Training tasks change from round to round, and a memory may explore on them, so "
            f"training success is no held-out result.{hint}"
        )
    return blocks


def _modes(policies: Rows) -> Blocks:
    rounds = {
        label: {at["round"]: at["modes"] for at in row["rounds"]}
        for label, row in policies.items()
        if any(at["modes"] for at in row["rounds"])
    }
    held_out = {label: row["modes"] for label, row in policies.items() if row["modes"]}
    shares = [*held_out.values(), *(own for each in rounds.values() for own in each.values())]
    modes = sorted({mode for own in shares for mode in own}, key=lambda m: (m != "none", m))
    blocks: Blocks = [
        share_plot(f"Modes in training: {label}", own, modes) for label, own in rounds.items()
    ]
    if held_out:
        rows: Cells = [
            [label, *(_shaded("success", own.get(mode, 0.0)) for mode in modes)]
            for label, own in held_out.items()
        ]
        blocks.append(Table(["Policy", *modes], rows, "Modes on the held-out tasks, %"))
    return blocks


def _breakdown(played: Rows, key: str, noun: str, names: Sequence[str]) -> Blocks:
    """One table for each figure, of groups by policies. All but the first are folded."""
    found = {label: row[key] for label, row in played.items() if row.get(key)}
    groups = sorted(
        {group for own in found.values() for group in own}, key=int if key == "by_seed" else str
    )
    if len(groups) < 2:
        return []
    blocks: Blocks = [
        Table(
            [noun.capitalize(), "Episodes", *found],
            [
                _group_row(group, [own.get(group) for own in found.values()], name)
                for group in groups[:MOST_GROUPS]
            ],
            f"{NAMES[name]} by {noun}",
            folded=name != names[0],
        )
        for name in names
    ]
    if len(groups) > MOST_GROUPS:
        blocks.append(f"These are the first {MOST_GROUPS} of {len(groups):,}. See summary.json.")
    return blocks


def _group_row(group: str, means: list[dict[str, Any] | None], name: str) -> list[str | Cell]:
    sizes = sorted({own["episodes"] for own in means if own})
    size = f"{sizes[0]:,}" + f"–{sizes[-1]:,}" * (len(sizes) > 1)
    return [group, size, *(_shaded(name, own[name]) if own else ABSENT for own in means)]


def _shaded(name: str, value: float) -> Cell:
    return Cell(number(name, value), shade=value if is_share(name) or name == "score" else None)


def _figures(rows: Rows, names: Sequence[str], caption: str) -> Table:
    cells = [[label, *(number(name, row[name]) for name in names)] for label, row in rows.items()]
    return Table(["Policy", *(NAMES[name] for name in names)], cells, caption)


def _costs(played: Rows) -> Blocks:
    every = (*MEANS, "training_calls_per_seed", "learning_calls_per_seed")
    names = [name for name in every if any(row[name] for row in played.values())]
    blocks: Blocks = [_figures(played, names, "Means per held-out task")] if names else []
    if "training_calls_per_seed" in names:
        blocks.append(
            "Training calls are spent once for each seed, on the rounds and on learning from them. "
            "They are no part of the calls per task."
        )
    return blocks


def _pruning(played: Rows) -> Blocks:
    blocks: Blocks = []
    for group, caption in (
        ("condition_holds", "Where the condition holds"),
        ("condition_fails", "Where the condition fails, and the empty memory is enough"),
    ):
        found = {k: own for k, row in played.items() if (own := row.get("pruning", {}).get(group))}
        if found:
            blocks.append(_figures(found, ("episodes", *_PRUNING), caption))
    if not blocks:
        return []
    names = "minimum", "sufficient", "saving", "selection_calls"
    by_family = _breakdown(played, "pruning_by_type", "family", names)
    return [
        "By the exact oracle, a kept set is sufficient if it gives the full memory's decision, and "
        "minimum if no sufficient set costs less. Queries count repeats, and calls do not.",
        *blocks,
        *(["By family, on the tasks where the condition holds:", *by_family] if by_family else []),
    ]


def _pruning_balance(played: Rows) -> Blocks:
    """What a search saves in the final prompt, against what its own calls read."""
    rows: Cells = []
    for label, row in played.items():
        if row.get("queries") and row["unpruned_memory_cost"]:
            saved = row["unpruned_memory_cost"] - row["memory_cost"]
            read = row["asked_memory_cost"] - row["memory_cost"]
            share = f"{saved / row['unpruned_memory_cost']:.0%}"
            rows.append(
                [
                    label,
                    number("selection_calls", row["selection_calls"]),
                    Cell(number("memory_cost", saved), share),
                    number("memory_cost", read),
                    _verdict(read, saved),
                ]
            )
    header = [
        "Policy",
        "Selection calls",
        "Memory saved",
        "Read by the search",
        "Pays within the task",
    ]
    advice = (
        "A search reads memory too, in its selection calls and its full-memory reference. Where "
        "that is more than it saves, it pays only if each kept set is used several times, or if a "
        "cheaper model does the search."
    )
    return [Table(header, rows, "Does pruning pay? Means per task"), advice] if rows else []


def _verdict(read: float, saved: float) -> Cell:
    """The reference alone reads the whole memory, so one use never repays a search."""
    uses = f"only from {math.floor(read / saved) + 1:,} uses" if saved > 0 else "it saves nothing"
    return Cell("no", uses, strong=True)
