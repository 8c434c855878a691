"""A run's summary as tables in the terminal."""

from collections.abc import Sequence
from typing import Any

from jc_envs._util.terminal import echo
from jc_envs._util.terminal import print_table as print_table

from ..running.store import Crash
from .conditions import describe

SHOWN_ERRORS = 3


def print_summary(summary: dict[str, Any], crashes: Sequence[Crash] = ()) -> None:
    policies = summary["policies"]
    first = next(iter(policies))
    tests = {
        test["policy"]: test
        for test in summary["comparisons"]
        if test["metric"] == "success" and test["baseline"] == first
    }
    echo(f"\n{describe(summary)}\n")
    print_table(
        f"Means per held-out task. Δ is the paired difference in success from {first}.",
        [
            *("policy", "success\n%", "95% CI", "score", "model\ncalls", "synth-\nesis"),
            *("selec-\ntion", "memory\ncost", "Δ", "95% CI", "p\n(Holm)"),
        ],
        (_main_row(label, row, tests.get(label)) for label, row in policies.items()),
    )
    for group, title in (
        ("condition_holds", "Pruning, on the tasks where the condition holds"),
        ("condition_fails", "Pruning, where the condition fails and the empty memory is enough"),
    ):
        found = {label: row.get("pruning", {}).get(group) for label, row in policies.items()}
        if any(found.values()):
            header = ["policy", "episodes", "sufficient %", "minimum %", "saving %", "calls"]
            rows = (_pruning_row(label, row) for label, row in found.items() if row)
            print_table(title, [*header, "queries"], rows)
    for note in summary["notes"]:
        echo(note)
    for crash in crashes[:SHOWN_ERRORS]:
        echo(f"Error in {crash.policy}/{crash.seed}/{crash.id}: {crash.message}")


def _main_row(label: str, row: dict[str, Any], test: dict[str, Any] | None) -> list[str]:
    if not row["episodes"]:
        return [label, "no episodes"]
    cells = [label, f"{100 * row['success']:.1f}", _span(row["success_ci"]), f"{row['score']:.3f}"]
    costs = "model_calls", "synthesis_calls", "selection_calls", "memory_cost"
    cells += [f"{row[name]:,.{0 if row[name] >= 1000 else 1}f}" for name in costs]
    if test:
        p = "<0.001" if test["p_holm"] < 0.001 else f"{test['p_holm']:.3f}"
        cells += [f"{100 * test['difference']:+.1f}", _span(test["difference_ci"], "+"), p]
    return cells


def _pruning_row(label: str, row: dict[str, Any]) -> list[str]:
    shares = (f"{100 * row[name]:.1f}" for name in ("sufficient", "minimum", "saving"))
    calls = (f"{row[name]:.2f}" for name in ("selection_calls", "queries"))
    return [label, str(row["episodes"]), *shares, *calls]


def _span(interval: Sequence[float] | None, sign: str = "") -> str:
    return (
        "{:{sign}.1f}, {:{sign}.1f}".format(*(100 * x for x in interval), sign=sign)
        if interval
        else ""
    )
