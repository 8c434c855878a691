"""Many runs as one document: a table of policies by benchmarks, and each benchmark's sections."""

import csv
import io
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from jc_envs.sections import Cell, Document, Rank, Section, Table

from ..results.comparisons import COMPARED, QUALITIES
from ..results.conditions import describe, subject
from ..results.merging import PooledRuns, by_capacity
from ..results.model import PolicyResult, Summary, rounded
from ..results.ranking import standing
from ..results.spreadsheet import cell as spreadsheet_cell
from ..results.wording import ABSENT, cost_unit, figure, heading, span
from .episodes import episode_section
from .figure_sections import figure_sections
from .result_plots import capacity_plots
from .run_document import error_section
from .tables import Rows


def merged_document(
    benchmarks: Sequence[PooledRuns],
    metrics: Sequence[str],
    notes: Sequence[str],
    folder: Path | None = None,
) -> Document:
    """With no `metrics`, each benchmark shows its headline. `folder` is where the page will be."""
    order = list(dict.fromkeys(label for each in benchmarks for label in each.summary.policies))
    several = len(benchmarks) > 1
    table = _table(benchmarks, metrics)
    sections = [Section("All benchmarks", [table])]
    for alike in by_capacity(benchmarks):
        plots = list(capacity_plots([each.results for each in alike], order))
        about = alike[0].summary.about
        sections.append(Section(f"Capacity: {about.env}", plots, subject=subject(about)))
    for benchmark in benchmarks:
        results, title = benchmark.results, benchmark.full_title
        for section in (*figure_sections(results, order), error_section(results.summary)):
            if several:
                named = section.subject.replace(results.summary.about.env, benchmark.name, 1)
                named = ", ".join(filter(None, [named, benchmark.difference]))
                section = replace(section, group=title, subject=named)
            sections.append(replace(section, page_only=True))
    sections.append(episode_section({b.full_title: b.results for b in benchmarks}, order, folder))
    tasks = {each.summary.about.env: each.summary.about.task for each in benchmarks}
    conditions = [
        each.title + describe(each.summary).removeprefix(each.summary.about.env)
        for each in benchmarks
    ]
    return Document(
        "Memory policies by benchmark",
        sections,
        introduction=" ".join(f"{env}: {task}" for env, task in tasks.items() if task),
        verdicts=[
            f"{each.full_title}: {each.summary.verdict.text}"
            if several
            else each.summary.verdict.text
            for each in benchmarks
        ],
        warnings=_shared(benchmarks, lambda summary: summary.warnings),
        notes=[
            *_key(table),
            *notes,
            *conditions,
            *_shared(benchmarks, lambda summary: summary.remarks),
        ],
        names=order,
    )


def merged_csv(
    benchmarks: Sequence[PooledRuns], metrics: Sequence[str], notes: Sequence[str]
) -> str:
    """A row for each benchmark, model and policy, with numbers as numbers."""
    rows: list[dict[str, Any]] = []
    for benchmark in benchmarks:
        summary = benchmark.summary
        ranks = _ranks(summary, summary.about.headline)
        for label, policy in summary.policies.items():
            row: dict[str, Any] = {"benchmark": benchmark.name, "policy": label}
            for name in metrics or COMPARED:
                row[name] = policy.figure(name)
                if name in (*COMPARED, "evidence_kept"):
                    ends = policy.quality_range(name) or policy.interval(name) or (None, None)
                    row[f"{name}_low"], row[f"{name}_high"] = ends
            row |= {name: policy.figure(name) for name in ("episodes", "errors", "missing")}
            row |= {"seeds": len(policy.by_seed), "conditions": describe(summary)}
            row["notes"] = " ".join([*summary.notes, *notes])
            row |= {"model": benchmark.player, "rank": _outside(policy) or ranks.get(label, "")}
            row |= {"memory_unit": cost_unit(summary), "unranked": policy.unranked}
            rows.append(row)
    file = io.StringIO()
    writer = csv.writer(file)
    writer.writerow(rows[0])
    writer.writerows(map(spreadsheet_cell, row.values()) for row in rounded(rows))
    return file.getvalue()


def _table(benchmarks: Sequence[PooledRuns], metrics: Sequence[str]) -> Table:
    """Policies by benchmarks and metrics. Where several models played, each has a block of rows."""
    headings: dict[tuple[str, str], dict[str, None]] = defaultdict(dict)
    blocks: dict[str, dict[str, Summary]] = defaultdict(dict)
    for benchmark in benchmarks:
        blocks[benchmark.player][benchmark.name] = benchmark.summary
        for metric in metrics or [benchmark.summary.about.headline]:
            headings[benchmark.name, metric][heading(benchmark.summary, metric)] = None
    rows: Rows = []
    for name_of_player, runs in blocks.items():
        if len(blocks) > 1:
            rows.append([name_of_player])
        columns = [_cells(runs[name], metric) if name in runs else {} for name, metric in headings]
        for label in dict.fromkeys(label for run in runs.values() for label in run.policies):
            rows.append([label, *(column.get(label, ABSENT) for column in columns)])
    header = ["Policy", *(" or ".join(texts) for texts in headings.values())]
    return Table(header, rows, groups=["", *(name for name, _ in headings)])


def _cells(summary: Summary, metric: str) -> dict[str, Cell]:
    ranks, cells = _ranks(summary, metric), {}
    for label, policy in summary.policies.items():
        remark = _outside(policy) or ("partial" if policy.missing else "")
        interval = "" if policy.unranked else span(metric, policy.interval(metric))
        detail = f"{interval} ({remark})".strip() if remark else interval
        text = figure(policy, metric) if policy.episodes else "no episodes"
        cells[label] = Cell(text, detail, rank=ranks.get(label))
    return cells


def _outside(policy: PolicyResult) -> str:
    """Why a policy stands outside the ranking, in a word."""
    if policy.unranked:
        return "unranked"
    return "bound" if policy.bound else ""


def _ranks(summary: Summary, metric: str) -> dict[str, Rank]:
    """All that reach the highest figure are best."""
    found = standing(summary, metric) if metric in QUALITIES and len(summary.ranked) > 1 else None
    if found is None:
        return {}
    ranks: dict[str, Rank] = dict.fromkeys(found.tied, "tied")
    for label in found.untested:
        ranks[label] = "untested"
    for label in found.level:
        ranks[label] = "best"
    return ranks


def _key(table: Table) -> Iterator[str]:
    yield "Means per held-out task, with 95% intervals."
    if any("(partial)" in str(cell) for row in table.rows for cell in row[1:]):
        yield "A figure marked (partial) lacks some of its episodes."


def _shared(benchmarks: Sequence[PooledRuns], notes: Callable[[Summary], list[str]]) -> list[str]:
    """Each note once. One that holds for only some benchmarks names them."""
    holders = defaultdict(list)
    for benchmark in benchmarks:
        for note in notes(benchmark.summary):
            holders[note].append(benchmark.title)
    return [
        note if len(titles) == len(benchmarks) else f"{'; '.join(titles)}: {note}"
        for note, titles in holders.items()
    ]
