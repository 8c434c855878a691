"""The Anti-Persistence paper's ablations: one setting at a time, against the paper's defaults."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from jc_envs import UsageError
from jc_envs.agents.memories import MODES
from jc_envs.errors import unknown
from jc_envs.experiments.planning.plan import Plan, make_plan
from jc_envs.experiments.planning.spec import PolicySettings
from jc_envs.experiments.report import interval_plot
from jc_envs.experiments.results.model import Summary
from jc_envs.experiments.results.outcomes import outcomes, table
from jc_envs.experiments.results.wording import number
from jc_envs.experiments.running.store import RunStore, open_run
from jc_envs.sections import Section, Table

from .findings import (
    Figures,
    Findings,
    correct_together,
    difference,
    p_text,
    study_figures,
    with_interval,
)
from .setup import Setup, Study

DEFAULTS = {"seeds": 5, "eval_tasks": 120}
REFERENCE = "default"
_MEMORY = "anti-persistence"


class Ablation(NamedTuple):
    """One setting's values by name. With no `key`, they are mode policies."""

    title: str
    key: str | None
    values: dict[str, Any]
    default: str


SWEEPS = {
    "guidance": Ablation("Guidance", "keep_guidance", {"discard": False, "keep": True}, "discard"),
    "gamma": Ablation(
        "γ, the recency factor", "gamma", {f"{g:g}": g for g in (0.98, 0.99, 0.998, 1.0)}, "0.998"
    ),
    "lambda": Ablation(
        "λ, the price of a synthesis call",
        "cost_weight",
        {f"{price:g}": price for price in (0.0, 0.05, 0.2, 0.5)},
        "0.05",
    ),
    "mode": Ablation("Mode policy", None, {m: m for m in ("bandit", "random", *MODES)}, "bandit"),
}
_PAPERS_DEFAULTS = {s.key: s.values[s.default] for s in SWEEPS.values() if s.key}


def ablations(setup: Setup, sweeps: Sequence[str] = ()) -> Study:
    """The named sweeps, or all."""
    plan = _plan(setup, sweeps)
    folder = setup.folder("ablations", plan)

    def run() -> Findings:
        summary = setup.run(plan, folder)
        with open_run(folder) as store:
            return _findings(store, summary)

    return Study(plan, folder, run)


def _plan(setup: Setup, sweeps: Sequence[str]) -> Plan:
    """One policy for the defaults, which all sweeps share, and one for each other value."""
    config = setup.settings(DEFAULTS)
    if swept := sorted(config.memory.model_fields_set & _PAPERS_DEFAULTS.keys()):
        raise UsageError(f"The ablations vary {swept[0]} themselves. Take it out of [memory].")
    arms = {REFERENCE: PolicySettings(spec=_MEMORY, memory=_PAPERS_DEFAULTS)}
    for name in sweeps or SWEEPS:
        if name not in SWEEPS:
            raise unknown("sweep", name, SWEEPS)
        key = SWEEPS[name].key
        for shown, value in SWEEPS[name].values.items():
            arm = PolicySettings(
                spec=_MEMORY if key else f"{_MEMORY}:{value}",
                memory=_PAPERS_DEFAULTS | ({key: value} if key else {}),
            )
            arms.setdefault(_label(name, shown), arm)
    return make_plan(config.changed(policies=arms))


def _label(sweep: str, value: str) -> str:
    return REFERENCE if value == SWEEPS[sweep].default else f"{sweep}={value}"


def _findings(store: RunStore, summary: Summary) -> Findings:
    """Every sweep that the run holds."""
    policies, shape = summary.policies, (summary.seeds, summary.about.eval_tasks)
    played = {label: list(outcomes(store.rows(label, "test"))) for label in policies}

    def row(sweep: str, value: str) -> Figures:
        label = _label(sweep, value)
        kept = {"success", "success_ci", "synthesis_calls", "model_calls", "modes"}
        found = {"value": value, "policy": label, **policies[label].model_dump(include=kept)}
        for name in ("success", "synthesis_calls") if label != REFERENCE else ():
            changed, default = (table(played[arm], name, *shape) for arm in (label, REFERENCE))
            found[f"{name}_difference"] = difference(changed, default, share=name == "success")
        return found

    sweeps = {
        name: [row(name, value) for value in sweep.values]
        for name, sweep in SWEEPS.items()
        if all(_label(name, value) in policies for value in sweep.values)
    }
    others = [row for rows in sweeps.values() for row in rows if row["policy"] != REFERENCE]
    for name in ("success", "synthesis_calls"):
        correct_together([row[f"{name}_difference"] for row in others])
    figures = study_figures(summary, sweeps=sweeps)
    how = (
        "Means per held-out task after the last round. Δ is the paired difference from the paper's "
        f"default, with its 95% interval. p is for success, corrected over {len(others)} values."
    )
    sections = [_section(SWEEPS[name], rows) for name, rows in figures["sweeps"].items()]
    return Findings("ablations", "Ablations", figures, [Section("Reading", [how]), *sections])


def _section(sweep: Ablation, rows: list[Figures]) -> Section:
    def cells(row: Figures) -> list[str]:
        success = with_interval({"mean": row["success"], "ci": row["success_ci"]}, sign="")
        calls = number("synthesis_calls", row["synthesis_calls"])
        if row["policy"] == REFERENCE:
            return [f"{row['value']} (default)", success, "", "", calls, ""]
        wins, spent = row["success_difference"], row["synthesis_calls_difference"]
        change = with_interval(wins), p_text(wins)
        return [row["value"], success, *change, calls, with_interval(spent, "synthesis_calls")]

    def changes(name: str) -> dict[str, tuple[float, Any]]:
        found: dict[str, tuple[float, Any]] = {}
        for row in rows:
            if change := row.get(f"{name}_difference"):
                found[row["value"]] = change["mean"], change["ci"]
            else:
                found[f"{row['value']} (default)"] = 0.0, None
        return found

    header = ["value", "success %", "Δ", "p (Holm)", "synthesis calls", "Δ"]
    label = "Difference from the default"
    return Section(
        sweep.title,
        [
            Table(header, [cells(row) for row in rows], sweep.title),
            interval_plot("Success", changes("success"), label, percent=True, reference=0),
            interval_plot("Synthesis calls", changes("synthesis_calls"), label, reference=0),
        ],
    )
