"""The summaries of the model stage, the stress test and the transfer study, as tables."""

from collections import Counter
from collections.abc import Mapping
from typing import Any

from jc_envs._util.terminal import echo, print_table, visible

from .stage_summary import COUNTS, FEWEST_TO_COMPARE

Summary = Mapping[str, Any]

PUBLISHED = (
    ("Qwen2.5-14B", "98.8", "58.6 / 54.4", "46.5 / 38.2", "9.97 / 16"),
    ("Gemma-4-12B-it", "87.5", "84.5 / 80.8", "57.2 / 49.3", "10.70 / 16"),
    ("Mistral-Small-3.1-24B, NF4", "84.7", "66.0 / 64.4", "40.3 / 29.6", "9.56 / 16"),
    ("Llama-3.3-70B, NF4", "99.3", "70.6 / 71.3", "58.3 / 55.1", "10.87 / 16"),
)


def print_study(summary: Summary) -> None:
    """Print what `ModelStage.run`, `stress` or `transfer` returned."""
    if "dry_run" in summary:
        _print_costs("To expect. Replies that are already cached are free", summary, "dry_run")
        return
    if summary["reused"]:
        echo(f"{summary['reused']} tasks were reused from the folder.")
    for cause, tasks in Counter(summary["missing"].values()).items():
        echo(f"WARNING: {tasks} of the tasks are missing, and left out: {visible(cause)}")
    (_print_ranges if summary["too_many_missing"] else _print_results)(summary)
    _print_costs("Cost, with cached replies counted as if they were new", summary, "spent")


def _print_costs(title: str, summary: Summary, key: str) -> None:
    def cell(name: str, value: Any) -> str:
        if isinstance(value, list):
            return " to ".join(dict.fromkeys(cell(name, end) for end in value))
        if name == "usd":
            return "unknown" if value is None else f"${value:,.4f}"
        return value if isinstance(value, str) else f"{value:,}"

    costs = summary[key]
    names = "tasks", "calls", "prompt_tokens", "reply_tokens", "cached_tokens", "thinking_tokens"
    shown = [name for name in names if any(own.get(name) for own in costs.values())]
    rows = (
        [name.replace("_", " "), *(cell(name, own[name]) for own in costs.values())]
        for name in (*shown, "usd", "price")
    )
    if shown:
        print_table(title, ["", *(summary["settings"][role]["name"] for role in costs)], rows)


def _print_ranges(summary: Summary) -> None:
    methods = summary["all"]["methods"]
    rows = (
        [
            _heading(name),
            *(
                " to ".join(f"{100 * end:.1f}" for end in m[name]["range"])
                for m in methods.values()
            ),
        ]
        for name in next(iter(methods.values()))
        if name not in COUNTS
    )
    title = "Too many are missing to rank the methods. From all of those lost to all won"
    print_table(title, ["", *methods], rows)


def _print_results(summary: Summary) -> None:
    settings = summary["settings"]
    judges = [role for role in ("model", "judge") if role in summary]
    for role in judges:
        _print_judge(settings[role]["name"], summary[role], summary["all"]["tasks"])
    flagged = any(summary[role]["ignores_records"] for role in judges)
    needing, everything = summary["needs_memory"], summary["all"]
    _print_group(f"The {needing['tasks']} tasks where the {judges[-1]} needs memory", needing)
    _print_tests(needing)
    title = f"All {everything['tasks']} tasks"
    if flagged:
        title += ". Savings are left out: a model that ignores the records saves them all"
    _print_group(title, everything, without="saving" if flagged else "")
    if settings["study"] == "model":
        header = ["model", "accuracy %", "exact %", "minimum %", "queries"]
        print_table("The paper, over all 432 tasks: jointcore / one-by-one", header, PUBLISHED)
    elif settings["study"] == "stress":
        _print_interfaces(summary)


def _print_judge(name: str, figures: Summary, tasks: int) -> None:
    echo(
        f"{name}, on {tasks} tasks: right on the full memory in "
        f"{100 * figures['accuracy']['mean']:.1f}%. The empty memory gives the same decision in "
        f"{100 * figures['empty_suffices']['mean']:.1f}%."
    )
    if figures["ignores_records"]:
        echo("WARNING: it ignores the records in most tasks. There, any search looks perfect.")
    if figures["unreadable"]:
        echo(f"WARNING: in {figures['unreadable']} tasks it gave no label. They count as failed.")
    echo()


def _print_group(title: str, group: Summary, without: str = "") -> None:
    methods = group["methods"]
    if not methods:
        echo("No task needs memory, so this run says nothing about the searches.\n")
        return
    measures = [measure for measure in next(iter(methods.values())) if measure != without]
    rows = (
        [_heading(measure), *(_estimate(measure, each[measure]) for each in methods.values())]
        for measure in measures
    )
    print_table(f"{title} (mean and 95% interval)", ["", *methods], rows)


def _print_tests(group: Summary) -> None:
    if 0 < group["tasks"] < FEWEST_TO_COMPARE:
        echo(f"That is too few to compare the searches, which takes {FEWEST_TO_COMPARE}.\n")
    if not (tests := group["comparisons"]):
        return
    rows = [
        [
            f"{test['method']} less {test['against']}",
            _heading(test["measure"]),
            _estimate(test["measure"], test, "+"),
            f"{test['p_holm']:.3f}",
        ]
        for test in tests
        if test["p_holm"] < 0.05
    ]
    title = f"Of {len(tests)} paired tests, {len(rows)} have p < 0.05 after Holm's correction"
    if rows:
        print_table(title, ["methods", "measure", "difference", "p"], rows)
    else:
        echo(f"{title}.\n")


def _print_interfaces(summary: Summary) -> None:
    rows = (
        [
            name,
            *(f"{100 * figures[key]['mean']:.1f}" for key in ("accuracy", "empty_suffices")),
            str(figures["unreadable"]),
            "ignores the records" if figures["ignores_records"] else "",
        ]
        for name, figures in summary["interfaces"].items()
    )
    print_table(
        "Above, each interface's row is the share of sets that keep its decision on the full "
        "memory.\nThat means little where the empty memory keeps it too.",
        ["interface", "accuracy %", "empty suffices %", "no label", ""],
        rows,
    )
    fallback = summary["fallback"]
    if fallback["used"]:
        pairs = "; ".join(map(" and ".join, fallback["disputed"]))
        echo(f"Direct and letter labels rank these differently: {pairs}.")
        echo("So the full memory is kept: retention 100%, saving 0%.")
    else:
        echo("Direct and letter labels rank the methods alike, so the selected sets stand.")


def _heading(measure: str) -> str:
    return measure if measure in COUNTS else f"{measure} %"


def _estimate(measure: str, figure: Summary, sign: str = "") -> str:
    scale, digits = (1, 2) if measure in COUNTS else (100, 1)
    values = figure["mean"], *(figure["interval"] or ())
    mean, *interval = (f"{scale * value:{sign}.{digits}f}" for value in values)
    return f"{mean} ({', '.join(interval)})" if interval else mean
