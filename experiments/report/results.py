"""The sections that a summary alone gives. One that does not apply has no blocks."""

from collections.abc import Mapping, Sequence

from ..results import tables
from ..results.conditions import subject
from ..results.model import Means, PolicyResult, Summary
from ..results.notes import search_balance
from ..results.outcomes import MEASURED
from ..results.summary import MEANS
from ..results.wording import (
    ABSENT,
    METRICS,
    cost_unit,
    counted,
    figure,
    heading,
    is_share,
    number,
    p_value,
    span,
)
from .curves import frontier_blocks, learning_blocks, sweep_plots
from .page import Cell, Plot, Section, Table
from .plots import share_plot

Blocks = list[str | Table | Plot]
Cells = list[list[str | Cell]]

MOST_GROUPS = 100


def result_sections(summary: Summary, order: Sequence[str]) -> list[Section]:
    """`order` is all policies on the page, so that each has one colour."""
    complete, compared = summary.complete, [*summary.qualities, "model_calls", "memory_cost"]
    measured = [n for n in MEASURED if any(own.figure(n) is not None for own in complete.values())]
    kind = "category" if measured else "task type"
    by_type = {label: own.by_type for label, own in complete.items()}
    by_seed = {label: own.by_seed for label, own in complete.items()}
    sections: dict[str, Blocks] = {
        "Results": [*_results(summary, compared), *frontier_blocks(summary, order)],
        "Evidence": [tables.evidence_table(summary)],
        "Paired comparisons": _comparisons(summary, compared),
        "Sweep": [tables.sweep_table(summary), *sweep_plots(summary, order)],
        "Learning": [tables.protocol_table(summary), *learning_blocks(summary, order)],
        "Modes": _modes(summary, order),
        "Categories" if measured else "Task types": [
            *_breakdown(summary, by_type, kind, [*compared, *measured])
        ],
        "Seeds": _breakdown(summary, by_seed, "seed", compared),
        "Costs": _costs(summary),
        "Pruning": _pruning(summary) + _pruning_balance(summary),
    }
    return [Section(title, blocks, subject(summary.about)) for title, blocks in sections.items()]


def _results(summary: Summary, names: list[str]) -> Blocks:
    policies = summary.policies.values()
    names = names + [n for n in ("total_tokens", "usd") if any(p.figure(n) for p in policies)]
    counts = {
        "Episodes": [own.episodes for own in policies],
        "Seeds": [len(own.by_seed) for own in policies],
    }
    if any(own.errors or own.missing for own in policies):
        counts["Errors"] = [own.errors for own in policies]
        counts["Missing"] = [own.missing for own in policies]
    rows: Cells = [
        [label, *(_estimate(own, n, bar=n == names[0]) for n in names), *(f"{n:,}" for n in more)]
        for (label, own), *more in zip(summary.policies.items(), *counts.values(), strict=True)
    ]
    return [
        Table(["Policy", *(heading(summary, name) for name in names), *counts], rows),
        "Means per held-out task, with 95% intervals over seeds and tasks. Calls include synthesis "
        "and selection. Memory adds up the records that reached the actor at decision steps.",
        tables.measures_table(summary),
    ]


def _estimate(policy: PolicyResult, name: str, *, bar: bool) -> Cell:
    mean, interval = policy.figure(name), policy.interval(name)
    drawn = (mean, *(interval or (mean, mean))) if bar and mean is not None else None
    return Cell(figure(policy, name), span(name, interval), bar=drawn)


def _comparisons(summary: Summary, names: list[str]) -> Blocks:
    pairs: dict[tuple[str, str], list[str | Cell]] = {}
    for test in (own for name in names for own in summary.comparisons if own.metric == name):
        name, p = test.metric, p_value(test.p_holm)
        tested = "" if test.p_holm is None else f" p < {p[1:]}" if "<" in p else f" p = {p}"
        detail = span(name, test.difference_ci, "+") + tested
        cell = Cell(number(name, test.difference, "+"), detail, strong=test.significant)
        pairs.setdefault((test.policy, test.baseline), []).append(cell)
    if not pairs:
        return []
    first = summary.comparisons[0].baseline
    header = [f"Δ {heading(summary, name).replace('%', '(points)')}" for name in names]
    against: Cells = [[pair[0], *cells] for pair, cells in pairs.items() if pair[1] == first]
    every: Cells = [[*pair, *cells] for pair, cells in pairs.items() if len(pairs) > len(against)]
    return [
        "Differences on the same tasks and seeds, with 95% intervals. Each p has Holm's correction "
        f"over the {counted(len(pairs), 'pair')}, and the intervals have none. Bold is p < 0.05.",
        Table(["Policy", *header], against, f"Each policy minus {first}"),
        Table(["Policy", "minus", *header], every, "Every pair", 2, folded=True),
    ]


def _modes(summary: Summary, order: Sequence[str]) -> Blocks:
    rounds = {
        label: {at.round: at.modes for at in own.rounds}
        for label, own in summary.policies.items()
        if any(at.modes for at in own.rounds)
    }
    held_out = {label: own.modes for label, own in summary.policies.items() if own.modes}
    shares = [*held_out.values(), *(own for each in rounds.values() for own in each.values())]
    modes = sorted({mode for own in shares for mode in own}, key=lambda m: (m != "none", m))
    # A mode takes a policy's colour only if it has that policy's name.
    colours = list(dict.fromkeys([*order, *modes]))
    rows: Cells = [
        [label, *(_shaded("success", own.get(mode, 0.0)) for mode in modes)]
        for label, own in held_out.items()
    ]
    return [
        *(share_plot(f"Modes in training: {label}", own, colours) for label, own in rounds.items()),
        Table(["Policy", *modes], rows, "Modes on the held-out tasks, %"),
    ]


def _breakdown(
    summary: Summary, found: Mapping[str, Mapping[str, Means]], noun: str, names: Sequence[str]
) -> Blocks:
    """One table for each figure, of groups by policies. All but the first are folded."""
    groups = sorted({g for own in found.values() for g in own}, key=int if noun == "seed" else str)
    if len(groups) < 2:
        return []
    blocks: Blocks = [
        Table(
            [noun.capitalize(), "Episodes", *found],
            [
                _group_row(group, [own.get(group) for own in found.values()], name)
                for group in groups[:MOST_GROUPS]
            ],
            f"{heading(summary, name)} by {noun}",
            folded=name != names[0],
        )
        for name in names
    ]
    if len(groups) > MOST_GROUPS:
        blocks.append(f"These are the first {MOST_GROUPS} of {len(groups):,}. See summary.json.")
    return blocks


def _group_row(group: str, means: list[Means | None], name: str) -> list[str | Cell]:
    sizes = sorted({own.episodes for own in means if own})
    size = f"{sizes[0]:,}" + f"–{sizes[-1]:,}" * (len(sizes) > 1)
    return [group, size, *(_shaded(name, own.figure(name)) if own else ABSENT for own in means)]


def _shaded(name: str, value: float | None) -> Cell:
    return Cell(number(name, value), shade=value if is_share(name) or name == "score" else None)


def _costs(summary: Summary) -> Blocks:
    def table(names: Sequence[str], caption: str) -> Table:
        spent = [name for name in names if any(own.figure(name) for own in summary.played.values())]
        return tables.means_table(summary, summary.played if spent else {}, spent, caption)

    per_seed = [name for name in METRICS if name.endswith("per_seed")]
    return [
        table([*MEANS, "usd"], "Means per held-out task"),
        tables.spending_table(summary),
        table(per_seed, "Building a memory, which is no part of the cost per task"),
        tables.spending_table(summary, training=True),
        tables.memory_table(summary),
    ]


def _pruning(summary: Summary) -> Blocks:
    found = {label: own.pruning_by_type for label, own in summary.complete.items() if own.pruning}
    if not found:
        return []
    names = "minimum", "sufficient", "saving", "selection_calls"
    by_family = _breakdown(summary, found, "family", names)
    return [
        "By the exact oracle, a kept set is sufficient if it gives the full memory's decision, and "
        "minimum if no sufficient set costs less. Queries count repeats, and calls do not.",
        *tables.oracle_tables(summary),
        *(["By family, on the tasks where the condition holds:", *by_family] if by_family else []),
    ]


def _pruning_balance(summary: Summary) -> Blocks:
    """What a search saves in the final prompt, against what its own calls read."""
    rows: Cells = []
    for label, own in summary.played.items():
        if balance := search_balance(own):
            saved, read, uses = balance
            when = f"only from {uses:,} uses" if uses else "it saves nothing"
            rows.append(
                [
                    label,
                    figure(own, "selection_calls"),
                    Cell(
                        number("memory_cost", saved),
                        f"{saved / (own.unpruned_memory_cost or 1):.0%}",
                    ),
                    number("memory_cost", read),
                    Cell("yes", strong=True) if uses == 1 else Cell("no", when, strong=True),
                ]
            )
    unit = cost_unit(summary)
    header = ["Policy", "Selection calls", f"Memory saved ({unit})", f"Read by the search ({unit})"]
    advice = (
        "A search reads memory too, in its selection calls and its full-memory reference. Where "
        "that is more than it saves, it pays only if each kept set is used several times, or if a "
        "cheaper model does the search."
    )
    table = Table([*header, "Pays within the task"], rows, "Does pruning pay? Means per task")
    return [table, advice] if rows else []
