"""A run's summary in the terminal."""

from jc_envs._util.terminal import echo, print_table, visible

from . import tables
from .conditions import describe
from .model import Summary
from .tables import Table
from .wording import cost_unit, figure, heading, number, p_value, span

SHOWN_ERRORS = 3

_COSTS = {
    "model_calls": "model\ncalls",
    "synthesis_calls": "synth.\ncalls",
    "selection_calls": "select.\ncalls",
    "total_tokens": "tokens",
    "usd": "US $",
}


def print_summary(summary: Summary) -> None:
    """The verdict and any warnings, then the tables, the notes and the first errors."""
    warnings = [f"WARNING: {warning}" for warning in summary.warnings]
    for paragraph in (summary.verdict.text, *warnings, describe(summary)):
        echo(f"\n{visible(paragraph)}")
    echo()
    for table in (
        _main_table(summary),
        tables.protocol_table(summary),
        tables.evidence_table(summary),
        *tables.oracle_tables(summary),
        tables.measures_table(summary),
        tables.sweep_table(summary),
        tables.spending_table(summary),
        tables.spending_table(summary, training=True),
        tables.memory_table(summary),
    ):
        show(table)
    for note in summary.remarks:
        echo(visible(note))
    for crash in summary.crashes[:SHOWN_ERRORS]:
        echo(visible(f"Error in {crash.policy}/{crash.seed}/{crash.id}: {crash.message}"))


def show(table: Table) -> None:
    if table.rows:
        rows = ([str(cell) for cell in row] for row in table.rows)
        print_table(table.caption, table.header, rows, left=table.text_columns)


def _main_table(summary: Summary) -> Table:
    (name, *others), played = summary.qualities, summary.played.values()
    costs = [cost for cost in _COSTS if any(own.figure(cost) for own in played)]
    first = next(iter(summary.complete), None)
    tests = {t.policy: t for t in summary.comparisons if (t.metric, t.baseline) == (name, first)}
    rows = []
    for label, own in summary.policies.items():
        rows.append(row := [label, figure(own, name), span(name, own.interval(name))])
        row += [figure(own, column) for column in (*others, *costs, "memory_cost")]
        if test := tests.get(label):
            row += [number(name, test.difference, "+"), span(name, test.difference_ci, "+")]
            row.append(p_value(test.p_holm))
    main, *rest = (heading(summary, own).replace(" ", "\n") for own in (name, *others))
    header = ["Policy", main, "95% CI", *rest, *map(_COSTS.__getitem__, costs)]
    header += [f"memory\n({cost_unit(summary)})", *["Δ", "95% CI", "p\n(Holm)"] * bool(tests)]
    paired = f". Δ is the paired difference in {name} from {first}" * bool(tests)
    return Table(header, rows, f"Means per held-out task{paired}")
