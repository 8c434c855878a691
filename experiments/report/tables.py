"""The tables of a summary. One that does not apply has no rows."""

from collections.abc import Iterator, Mapping, Sequence

from jc_envs.sections import Cell, Table

from ..results.model import Comparison, Means, PolicyResult, Spending, Summary
from ..results.notes import search_balance
from ..results.outcomes import MEASURED, STORE_SIZES
from ..results.ranking import main_cost
from ..results.wording import (
    ABSENT,
    cost_unit,
    figure,
    heading,
    is_share,
    number,
    p_value,
    scores_f1,
    span,
)

Rows = list[list[str | Cell]]

MOST_GROUPS = 100

_PRUNING = ("episodes", "success", "sufficient", "minimum", "saving", "selection_calls", "queries")
_CONDITIONS = {
    "condition_holds": "Pruning, where the condition holds",
    "condition_fails": "Pruning, where the condition fails and the empty memory is enough",
}
_PROTOCOL = {
    "gain": "Gain over no memory",
    "forward_transfer": "Forward transfer",
    "forgetting": "Forgetting",
    "misled": "When misled",
    "repaired": "When repaired",
    "repair": "Repair, all tasks",
    "repair_on_flipped": "Repair, flipped tasks",
}
_LEVELS = ("forgetting", "misled", "repaired")


def main_figures(summary: Summary) -> list[str]:
    """The figures of the first table. They include all that the verdict can name."""
    policies = summary.policies.values()
    names = list(summary.qualities)
    if any(row.evidence_kept is not None for row in policies):
        names.append("evidence_kept")
    names.append("model_calls")
    searches = any(row.memory_read != row.memory_cost for row in policies)
    if searches:
        names += ["memory_cost", "memory_read"]
    else:
        names.append("memory_read" if main_cost(summary) == "memory_read" else "memory_cost")
    return names + [n for n in ("total_tokens", "usd") if any(row.figure(n) for row in policies)]


def main_table(summary: Summary) -> Table:
    headline, *others = main_figures(summary)
    policies = summary.policies
    header = ["Policy", heading(summary, headline)]
    rows: Rows = [[label, _with_bar(row, headline)] for label, row in policies.items()]

    def add(name: str, cells: Sequence[str | Cell]) -> None:
        header.append(name)
        for row, cell in zip(rows, cells, strict=True):
            row.append(cell)

    if len(policies) > 1 or summary.unranked:
        unit = " (points)" if headline == "success" else ""
        add(f"Gap to the leader{unit}", [_gap(summary, label) for label in policies])
    for name in others:
        intervals = name == "evidence_kept"
        cells = [
            Cell(figure(row, name), span(name, row.interval(name)) if intervals else "")
            for row in policies.values()
        ]
        add(heading(summary, name), cells)
    if len({(row.episodes, row.errors, row.missing) for row in policies.values()}) > 1 or any(
        row.errors or row.missing for row in policies.values()
    ):
        for name in ("episodes", "errors", "missing"):
            add(name.capitalize(), [f"{getattr(row, name):,}" for row in policies.values()])
    return Table(header, rows, "Means per held-out task, with 95% intervals")


def _with_bar(policy: PolicyResult, name: str) -> Cell:
    mean, interval = policy.figure(name), policy.interval(name)
    if mean is None or policy.unranked:
        return Cell(figure(policy, name))
    low, high = interval or (mean, mean)
    return Cell(figure(policy, name), span(name, interval), bar=(mean, low, high))


def _gap(summary: Summary, label: str) -> Cell:
    policy, best = summary.policies[label], summary.verdict.best
    if policy.unranked:
        return Cell("unranked")
    if policy.bound:
        return Cell("bound")
    if best is None:
        return Cell(ABSENT)
    if label == best:
        return Cell("leader")
    test = summary.difference(summary.about.headline, label, best)
    if test is None:
        return Cell(ABSENT, "not tested")
    return Cell(number(test.metric, test.difference, "+"), _tested(test), strong=test.significant)


def _tested(test: Comparison) -> str:
    if test.p_holm is None:
        return "not tested"
    return "p < 0.001" if test.p_holm < 0.001 else f"p = {p_value(test.p_holm)}"


def pair_table(
    summary: Summary, pairs: Sequence[tuple[str, str]], names: Sequence[str], caption: str
) -> Table:
    """The first policy of each pair minus the second."""

    def cell(test: Comparison | None) -> Cell:
        if test is None:
            return Cell(ABSENT)
        detail = f"{span(test.metric, test.difference_ci, '+')} {_tested(test)}".strip()
        return Cell(number(test.metric, test.difference, "+"), detail, strong=test.significant)

    tests = {(test.metric, test.policy, test.baseline): test for test in summary.comparisons}
    rows: Rows = []
    for pair in pairs:
        found = (tests.get((name, *pair)) or summary.difference(name, *pair) for name in names)
        rows.append([*pair, *map(cell, found)])
    header = [f"Δ {heading(summary, name).replace('%', '(points)')}" for name in names]
    return Table(["Policy", "minus", *header], rows, caption, text_columns=2)


def means_table(
    summary: Summary, rows: Mapping[str, Means], names: Sequence[str], caption: str
) -> Table:
    cells = [[label, *(figure(row, name) for name in names)] for label, row in rows.items()]
    return Table(["Policy", *(heading(summary, name) for name in names)], cells, caption)


def measured(summary: Summary) -> list[str]:
    """The figures of question benchmarks that this run has."""
    policies = summary.sound.values()
    return [name for name in MEASURED if any(row.figure(name) is not None for row in policies)]


def evidence_table(summary: Summary) -> Table:
    """The answers beside the evidence that was shown."""
    names = [name for name in measured(summary) if name != "evidence_kept"]
    if "answer_f1" in names and scores_f1(summary):
        names.remove("answer_f1")
    rows = summary.sound if names else {}
    return means_table(summary, rows, ["score", *names, "memory_cost"], "Means per question")


def store_table(summary: Summary) -> Table:
    rows = {label: row for label, row in summary.sound.items() if row.capacity_tokens}
    names = [
        name
        for name in ("evidence_kept", *STORE_SIZES)
        if any(row.figure(name) is not None for row in rows.values())
    ]
    return means_table(summary, rows, names, "The store: means per task")


def oracle_tables(summary: Summary) -> Iterator[Table]:
    for group, caption in _CONDITIONS.items():
        rows = {k: row.pruning[group] for k, row in summary.sound.items() if group in row.pruning}
        yield means_table(summary, rows, _PRUNING, caption)


def balance_table(summary: Summary) -> Table:
    """What a search saves in the final prompt, against what its own calls read."""
    rows: Rows = []
    for label, row in summary.sound.items():
        if balance := search_balance(row):
            saved, read, uses = balance
            share = f"{saved / (row.unpruned_memory_cost or 1):.0%}"
            when = f"only from {uses:,} uses" if uses else "it saves nothing"
            pays = Cell("yes", strong=True) if uses == 1 else Cell("no", when, strong=True)
            amounts = Cell(number("memory_cost", saved), share), number("memory_cost", read)
            rows.append([label, figure(row, "selection_calls"), *amounts, pays])
    unit = cost_unit(summary)
    header = ["Policy", "Selection calls", f"Memory saved ({unit})", f"Read by the search ({unit})"]
    return Table([*header, "Pays within the task"], rows, "Does pruning pay? Means per task")


def protocol_table(summary: Summary) -> Table:
    found = {label: row.protocol for label, row in summary.sound.items() if row.protocol}
    names = [name for name in _PROTOCOL if any(name in measures for measures in found.values())]

    def cell(label: str, name: str) -> Cell:
        measure, sign = found[label].get(name), "" if name in _LEVELS else "+"
        if measure is None:
            return Cell(ABSENT)
        return Cell(number("success", measure.mean, sign), span("success", measure.ci, sign))

    return Table(
        ["Policy", *(_PROTOCOL[name] for name in names)],
        [[label, *(cell(label, name) for name in names)] for label in found],
        f"The {summary.about.protocol} protocol: score × 100, with 95% intervals",
    )


def spending_table(summary: Summary, *, training: bool = False) -> Table:
    """Tokens and dollars by purpose."""

    def cells(spent: Spending) -> list[str]:
        tokens = spent.prompt, spent.cached, spent.reply, spent.thinking
        return [*(number("prompt_tokens", count) for count in tokens), number("usd", spent.usd)]

    tokens = ["Prompt tokens", "of them cached", "Reply tokens", "of them thinking"]
    return Table(
        ["Policy", "Purpose", *tokens, "US dollars"],
        [
            [label, purpose, *cells(spent)]
            for label, policy in summary.policies.items()
            for purpose, spent in (policy.training_tokens if training else policy.tokens).items()
            if spent.prompt or spent.reply
        ],
        "Training and learning: means per seed" if training else "Tokens: means per held-out task",
        text_columns=2,
    )


def memory_table(summary: Summary) -> Table:
    """Each memory after its last update."""
    found = {k: row.memory_facts for k, row in summary.played.items() if row.memory_facts}
    names = sorted({name for facts in found.values() for name in facts.figures})
    header = [
        "Policy",
        "Success judged by",
        "Items",
        "Saved size (kB)",
        "Learning tokens",
        "Learning (s)",
    ]
    rows = []
    for label, facts in found.items():
        size = None if facts.bytes is None else facts.bytes / 1000
        tokens = summary.policies[label].learning_tokens_per_seed
        amounts = facts.items, size, tokens, facts.learning_seconds
        rows.append(
            [
                label,
                "the memory" if facts.judges_itself else "the env",
                *(number("steps", amount) for amount in amounts),
                *(_of_any_scale(facts.figures.get(name)) for name in names),
            ]
        )
    return Table([*header, *names], rows, "Memories: means per seed", text_columns=2)


def measures_table(summary: Summary) -> Table:
    """What an env of the user's own measures."""
    found = {label: row.measures for label, row in summary.sound.items() if row.measures}
    names = sorted({name for measures in found.values() for name in measures})
    rows = [
        [label, *(_of_any_scale(measures.get(name)) for name in names)]
        for label, measures in found.items()
    ]
    return Table(["Policy", *names], rows, "The env's own figures: means per held-out task")


def sweep_table(summary: Summary) -> Table:
    sweep = summary.sweep
    keys, points = (sweep.keys, sweep.points) if sweep else ([], [])
    names: list[str] = [summary.about.headline]
    if "score" not in names and any(point.score != point.success for point in points):
        names.append("score")  # A point is chosen by its score.
    rows: Rows = []
    for point in points:
        values = [str(point.values.get(key, ABSENT)) for key in keys]
        figures = [
            Cell(number(name, getattr(point, name)), span(name, getattr(point, f"{name}_ci")))
            for name in names
        ]
        chosen = Cell("chosen" if point.chosen and point.values else "", strong=True)
        rows.append([point.policy, *values, *figures, "unranked" if point.unranked else chosen])
    header = ["Policy", *keys, *(heading(summary, name) for name in names), ""]
    return Table(header, rows, "The sweep, on dev: no held-out result", 1 + len(keys))


def breakdown_tables(
    summary: Summary, found: Mapping[str, Mapping[str, Means]], noun: str, names: Sequence[str]
) -> list[str | Table]:
    """One table for each figure, of groups by policies. All but the first are folded.

    Args:
        found: By policy and group, such as a seed or a task type. `noun` says which.
    """
    groups = sorted(set().union(*found.values()), key=int if noun == "seed" else str)
    if len(groups) < 2:
        return []
    blocks: list[str | Table] = []
    for name in names:
        rows = [
            _group_row(group, [by_group.get(group) for by_group in found.values()], name)
            for group in groups[:MOST_GROUPS]
        ]
        header = [noun.capitalize(), "Episodes", *found]
        caption = f"{heading(summary, name)} by {noun}"
        blocks.append(Table(header, rows, caption, folded=name != names[0]))
    if len(groups) > MOST_GROUPS:
        blocks.append(f"These are the first {MOST_GROUPS} of {len(groups):,}. See summary.json.")
    return blocks


def _group_row(group: str, means: list[Means | None], name: str) -> list[str | Cell]:
    sizes = sorted({found.episodes for found in means if found})
    size = f"{sizes[0]:,}–{sizes[-1]:,}" if len(sizes) > 1 else f"{sizes[0]:,}"
    cells = (shaded(name, found.figure(name)) if found else ABSENT for found in means)
    return [group, size, *cells]


def shaded(name: str, value: float | None) -> Cell:
    return Cell(number(name, value), shade=value if is_share(name) or name == "score" else None)


def _of_any_scale(value: float | None) -> str:
    if value is None:
        return ABSENT
    return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.4g}"
