"""The sections that hold a run's figures. One that does not apply is empty, and is left out."""

from collections.abc import Sequence
from dataclasses import replace

from jc_envs.sections import Block, Section, Table

from ..results.conditions import subject
from ..results.model import Summary
from ..results.policy_figures import MEANS
from ..results.sources import Results
from ..results.wording import METRICS, heading, meaning, unit_meaning
from . import tables
from .plots import share_plot
from .result_plots import capacity_plots, cost_plots, learning_plots, sweep_plots


def figure_sections(results: Results, order: Sequence[str]) -> list[Section]:
    """`order` is all policies on the page, so that each has one colour."""
    summary = results.summary
    sections = [
        _results(summary, order),
        _terms(results),
        _keeping(results, order),
        Section("Evidence", [tables.evidence_table(summary)]),
        _paired_comparisons(summary),
        Section("Sweep", [tables.sweep_table(summary), *sweep_plots(summary, order)]),
        Section("Learning", [tables.protocol_table(summary), *learning_plots(summary, order)]),
        _modes(summary, order),
        _task_types(summary),
        _seeds(summary),
        _costs(summary),
        _pruning(summary),
    ]
    return [replace(section, subject=subject(summary.about)) for section in sections]


def _compared(summary: Summary) -> list[str]:
    kept = ["evidence_kept"] if "evidence_kept" in tables.measured(summary) else []
    return [*summary.qualities, *kept, "model_calls", "memory_cost"]


def _results(summary: Summary, order: Sequence[str]) -> Section:
    explanation = unit_meaning(summary)
    if {"memory_cost", "memory_read"} <= set(tables.main_figures(summary)):
        explanation += " Shown is what reached the actor. Read adds what a pruner's search read."
    first = tables.main_table(summary), explanation, tables.measures_table(summary)
    return Section("Results", [*first, *cost_plots(summary, order)])


def _terms(results: Results) -> Section:
    summary = results.summary
    policies = [[label, sources[0].policy.summary] for label, sources in results.sources.items()]
    names = dict.fromkeys([*tables.main_figures(summary), *tables.measured(summary)])
    figures = {meaning(summary, name): heading(summary, name) for name in reversed(names)}
    terms = [[name, text] for text, name in reversed(figures.items())]
    terms += [
        [
            "Gap to the leader",
            "The difference on the same tasks and seeds. p is the chance of so large a gap between "
            "equal policies, corrected for the number of pairs. Under 0.05 it is significant.",
        ],
        ["Seed", "One repetition. Each seed builds its own memory, and all meet the same tasks."],
    ]
    blocks = [
        Table(["Policy", "What it does"], policies, text_columns=2),
        Table(["Term", "What it means"], terms, text_columns=2),
    ]
    return Section("Policies and terms", blocks, page_only=True)


def _keeping(results: Results, order: Sequence[str]) -> Section:
    blocks: list[Block] = [tables.store_table(results.summary), *capacity_plots([results], order)]
    return Section("Keeping", blocks, page_only=True)


def _paired_comparisons(summary: Summary) -> Section:
    pairs = list(dict.fromkeys((test.policy, test.baseline) for test in summary.comparisons))
    blocks: list[Block] = []
    if pairs:
        first = pairs[0][1]
        against = [pair for pair in pairs if pair[1] == first]
        blocks += [
            "Differences on the same tasks and seeds, with 95% intervals. Each p has Holm's "
            "correction for the number of pairs, and the intervals have none. Bold is p < 0.05.",
            tables.pair_table(summary, against, _compared(summary), f"Each policy minus {first}"),
        ]
        if len(pairs) > len(against):
            every = tables.pair_table(summary, pairs, _compared(summary), "Every pair")
            blocks.append(replace(every, folded=True))
    return Section("Paired comparisons", blocks, page_only=True)


def _modes(summary: Summary, order: Sequence[str]) -> Section:
    rounds = {
        label: {at.round: at.modes for at in row.rounds}
        for label, row in summary.policies.items()
        if any(at.modes for at in row.rounds)
    }
    held_out = {label: row.modes for label, row in summary.policies.items() if row.modes}
    shares = [*held_out.values(), *(share for each in rounds.values() for share in each.values())]
    modes = sorted(set().union(*shares), key=lambda mode: (mode != "none", mode))
    # A mode takes a policy's colour only if it has that policy's name.
    colours = list(dict.fromkeys([*order, *modes]))
    blocks: list[Block] = [
        share_plot(f"Modes in training: {label}", by_round, colours)
        for label, by_round in rounds.items()
    ]
    rows: tables.Rows = [
        [label, *(tables.shaded("success", share.get(mode, 0.0)) for mode in modes)]
        for label, share in held_out.items()
    ]
    blocks.append(Table(["Policy", *modes], rows, "Modes on the held-out tasks, %"))
    return Section("Modes", blocks, page_only=True)


def _task_types(summary: Summary) -> Section:
    measured = tables.measured(summary)
    title, noun = ("Categories", "category") if measured else ("Task types", "task type")
    by_type = {label: row.by_type for label, row in summary.sound.items()}
    names = list(dict.fromkeys([*_compared(summary), *measured]))
    return Section(title, tables.breakdown_tables(summary, by_type, noun, names), page_only=True)


def _seeds(summary: Summary) -> Section:
    by_seed = {label: row.by_seed for label, row in summary.sound.items()}
    names = [*summary.qualities, "model_calls", "memory_cost"]
    blocks = tables.breakdown_tables(summary, by_seed, "seed", names)
    return Section("Seeds", blocks, page_only=True)


def _costs(summary: Summary) -> Section:
    def folded(names: Sequence[str], caption: str) -> Table:
        policies = summary.played
        spent = [name for name in names if any(row.figure(name) for row in policies.values())]
        table = tables.means_table(summary, policies if spent else {}, spent, caption)
        return replace(table, folded=True)

    per_seed = [name for name in METRICS if name.endswith("per_seed")]
    blocks = [
        tables.spending_table(summary),
        tables.spending_table(summary, training=True),
        tables.memory_table(summary),
        folded([*MEANS, "usd"], "All costs: means per held-out task"),
        folded(per_seed, "Building a memory, which is no part of the cost per task"),
    ]
    return Section("Costs", blocks)


def _pruning(summary: Summary) -> Section:
    blocks: list[Block] = []
    by_family = {label: row.pruning_by_type for label, row in summary.sound.items() if row.pruning}
    if by_family:
        names = "minimum", "sufficient", "saving", "selection_calls"
        blocks += [
            "A set of records is sufficient if it gives the whole memory's decision, and minimum "
            "if no sufficient set is smaller. Queries count repeated questions, and calls do not.",
            *tables.oracle_tables(summary),
            *(
                replace(table, caption=f"{table.caption}, where the condition holds", folded=True)
                for table in tables.breakdown_tables(summary, by_family, "family", names)
                if isinstance(table, Table)
            ),
        ]
    # A search over an env's own records is played to measure it, and not to save anything.
    remembering = any(row.remembers and row.queries for row in summary.sound.values())
    blocks.append(replace(tables.balance_table(summary), folded=not remembering))
    return Section("Pruning", blocks)
