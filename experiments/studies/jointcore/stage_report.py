"""The summaries of the model stage, the stress test and the transfer study, as sections."""

from collections import Counter
from collections.abc import Iterator, Mapping
from typing import Any

from jc_envs.sections import Block, Document, Section, Table

from .stage_summary import COUNTS, FEWEST_TO_COMPARE, SPENDING

Figures = Mapping[str, Any]

PUBLISHED = Table(
    ["model", "accuracy %", "exact %", "minimum %", "queries"],
    [
        ("Qwen2.5-14B", "98.8", "58.6 / 54.4", "46.5 / 38.2", "9.97 / 16"),
        ("Gemma-4-12B-it", "87.5", "84.5 / 80.8", "57.2 / 49.3", "10.70 / 16"),
        ("Mistral-Small-3.1-24B, NF4", "84.7", "66.0 / 64.4", "40.3 / 29.6", "9.56 / 16"),
        ("Llama-3.3-70B, NF4", "99.3", "70.6 / 71.3", "58.3 / 55.1", "10.87 / 16"),
    ],
    "The paper, over all 432 tasks: jointcore / one-by-one",
)
_TITLES = {"model": "Model stage", "stress": "Stress test", "transfer": "Transfer"}


def study_document(summary: Figures) -> Document:
    """What `ModelStage.run`, `stress` or `transfer` returned, for the terminal and the page."""
    if summary["too_many_missing"]:
        sections = [Section("Ranges", [_ranges(summary["all"]["methods"])])]
    else:
        sections = list(_results(summary))
    reused = summary["reused"]
    return Document(
        _TITLES[summary["settings"]["study"]],
        [*sections, Section("Cost", [_costs(summary)])],
        warnings=list(_warnings(summary)),
        notes=[f"{reused} tasks were reused from the folder."] if reused else [],
    )


def _judges(summary: Figures) -> dict[str, str]:
    """The name of each model, by its role."""
    roles = (role for role in ("model", "judge") if role in summary)
    return {role: summary["settings"][role]["name"] for role in roles}


def _warnings(summary: Figures) -> Iterator[str]:
    if summary["unranked"]:
        yield f"The methods are not ranked. {summary['unranked']}"
    for cause, tasks in Counter(summary["missing"].values()).items():
        yield f"{tasks} of the tasks are missing, and left out: {cause}"
    for role, name in _judges(summary).items():
        if summary[role]["ignores_records"]:
            yield f"{name} ignores the records in most tasks. There, any search looks perfect."
        if unreadable := summary[role]["unreadable"]:
            yield f"In {unreadable} tasks {name} gave no label. They count as failed."


def _results(summary: Figures) -> Iterator[Section]:
    judges, needing, everything = _judges(summary), summary["needs_memory"], summary["all"]
    yield Section("Models", [_about_judge(name, summary[role]) for role, name in judges.items()])
    if needing["tasks"]:
        caption = f"The {needing['tasks']} tasks where the {list(judges)[-1]} needs memory"
        blocks = [_means(caption, needing["methods"]), *_tests(needing)]
    else:
        blocks = ["No task needs memory, so this run says nothing about the searches."]
    yield Section("Tasks that need memory", blocks)
    caption, left_out = f"All {everything['tasks']} tasks", ""
    if any(summary[role]["ignores_records"] for role in judges):
        caption += ". Savings are left out: a model that ignores the records saves them all"
        left_out = "saving"
    yield Section("All tasks", [_means(caption, everything["methods"], left_out)])
    if summary["settings"]["study"] == "model":
        yield Section("Published", [PUBLISHED])
    if "interfaces" in summary:
        yield Section("Interfaces", list(_interfaces(summary)))


def _about_judge(name: str, figures: Figures) -> str:
    return (
        f"{name} is right on the full memory in {figures['accuracy']['mean']:.1%} of the tasks. "
        f"The empty memory gives the same decision in {figures['empty_suffices']['mean']:.1%}."
    )


def _means(caption: str, methods: Figures, left_out: str = "") -> Table:
    measures = [measure for measure in next(iter(methods.values())) if measure != left_out]
    rows = [
        [_heading(measure), *(_estimate(measure, each[measure]) for each in methods.values())]
        for measure in measures
    ]
    return Table(["", *methods], rows, f"{caption} (mean and 95% interval)")


def _tests(group: Figures) -> Iterator[Block]:
    if group["tasks"] < FEWEST_TO_COMPARE:
        yield f"That is too few to compare the searches, which takes {FEWEST_TO_COMPARE}."
    if tests := group["comparisons"]:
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
        yield f"Of {len(tests)} paired tests, {len(rows)} have p < 0.05 after Holm's correction."
        yield Table(["methods", "measure", "difference", "p"], rows, text_columns=2)


def _interfaces(summary: Figures) -> Iterator[Block]:
    yield (
        "In the tables above, an interface's row is the share of kept sets that give its decision "
        "on the full memory. That means little where the empty memory gives it too."
    )
    rows = [
        [
            name,
            *(f"{100 * figures[key]['mean']:.1f}" for key in ("accuracy", "empty_suffices")),
            str(figures["unreadable"]),
            "ignores the records" if figures["ignores_records"] else "",
        ]
        for name, figures in summary["interfaces"].items()
    ]
    yield Table(["interface", "accuracy %", "empty suffices %", "no label", ""], rows)
    if summary["unranked"]:
        return
    if disputed := summary["fallback"]["disputed"]:
        pairs = "; ".join(map(" and ".join, disputed))
        yield f"Direct and letter labels rank these differently: {pairs}."
        yield "So the full memory is kept: retention 100%, saving 0%."
    else:
        yield "Direct and letter labels rank the methods alike, so the selected sets stand."


def _ranges(methods: Figures) -> Table:
    def span(figure: Figures) -> str:
        return " to ".join(f"{100 * end:.1f}" for end in figure["range"])

    shares = [measure for measure in next(iter(methods.values())) if measure not in COUNTS]
    rows = [[_heading(name), *(span(each[name]) for each in methods.values())] for name in shares]
    return Table(["", *methods], rows, "From all missing tasks lost to all of them won")


def _costs(summary: Figures) -> Table:
    def cell(name: str, value: Any) -> str:
        if value is None:
            return "unknown"
        return f"${value:,.4f}" if name == "usd" else f"{value:,}"

    spent = list(summary["spent"].values())
    rows = [
        [name.replace("_", " "), *(cell(name, each[name]) for each in spent)]
        for name in ("tasks", *SPENDING)
        if any(each[name] != 0 for each in spent)
    ]
    rows.append(["price", *(each["price"] for each in spent)])
    caption = "Cached replies are counted as if they were new"
    return Table(["", *_judges(summary).values()], rows, caption)


def _heading(measure: str) -> str:
    return measure if measure in COUNTS else f"{measure} %"


def _estimate(measure: str, figure: Figures, sign: str = "") -> str:
    scale, digits = (1, 2) if measure in COUNTS else (100, 1)
    values = figure["mean"], *(figure["interval"] or ())
    mean, *interval = (f"{scale * value:{sign}.{digits}f}" for value in values)
    return f"{mean} ({', '.join(interval)})" if interval else mean
