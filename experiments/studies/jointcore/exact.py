"""JointCore's exact stage: pruning methods judged by the logical rule, with no model."""

import lzma
import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

from pydantic import BaseModel, NonNegativeInt, ValidationError

from jc_envs import Record, UsageError
from jc_envs._util.progress import progress
from jc_envs._util.seeding import stable_seed
from jc_envs.jointcore.tasks import published_grid
from jc_envs.pruning import caveats, prune, resolve_method
from jc_envs.pruning.catalog import Chain
from jc_envs.sections import Document, Section, Table

# Sufficient, minimum, saving and queries, from github.com/dr-pandit-69/jointcore-neurips.
PUBLISHED = {
    "random": (0.1617, 0.0012, 0.7660, 0),
    "top-k": (0.9444, 0.2222, 0.7748, 0),
    "leave-one-out": (0.6667, 0.6667, 0.9000, 30),
    "one-by-one": (1, 1, 0.8776, 30),
    "jointcore-legacy": (1, 0.9329, 0.8758, 10.956597),
    "jointcore": (1, 1, 0.8776, 11.126736),
}
PUBLISHED_JOINTCORE_QUERIES = {
    "n = 8": 8.113426,
    "n = 16": 10.118056,
    "n = 32": 12.130787,
    "n = 64": 14.144676,
    **dict.fromkeys(("singleton", "or", "threshold", "multi_min"), 10),
    "and": 11.638,
    "xor": 11.586,
    "proxy": 13.724,
    "delayed": 11.591,
    "stale": 11.602,
}
DEFAULT_METHODS = (*PUBLISHED, "ddmin", "gallop", "cheapest", "threshold")


@dataclass(frozen=True, slots=True)
class ExactCase:
    """One condition. A subset is sufficient when it contains a minimal set."""

    family: str
    records: tuple[Record, ...]
    minimal_sets: tuple[tuple[Record, ...], ...]
    noisy: bool


class Figures(NamedTuple):
    """One method's outcome on one condition, or its means over many."""

    sufficient: float
    minimum: float
    saving: float
    queries: float
    calls: float


@dataclass(frozen=True, slots=True)
class ExactResult:
    """Means by method: `overall`, and in `groups` for each family and each size (``"n = 8"``)."""

    conditions: int
    noisy: bool
    overall: Mapping[str, Figures]
    groups: Mapping[str, Mapping[str, Figures]]


def generate_cases(seed: int = 0, noisy: bool = False) -> list[ExactCase]:
    """The published grid, from our generator. If `noisy`, the seed block is the separation."""
    tasks = (each.task(seed, each.seed_block if noisy else None) for each in published_grid())
    return [
        ExactCase(task.rule.family, task.records, task.oracle.minimal_sets, noisy) for task in tasks
    ]


def with_ranks(case: ExactCase) -> ExactCase:
    """The same order of relevance, with scores evenly spaced from 1 down to 0."""
    order = sorted(case.records, key=lambda record: -record.relevance)
    score = {record.id: 1 - rank / max(len(order) - 1, 1) for rank, record in enumerate(order)}
    records = tuple(Record(r.id, r.text, r.cost, score[r.id]) for r in case.records)
    return replace(case, records=records)


class _CaseRow(BaseModel):
    family: str
    cost: list[float]
    relevance: list[float]
    minimal_sets: list[list[NonNegativeInt]]
    separation: float | None = None


def read_cases(path: Path) -> list[ExactCase]:
    """Conditions from JSON lines, plain or ``.xz``."""
    try:
        with (lzma.open if path.suffix == ".xz" else open)(
            path, "rt", encoding="utf-8-sig"
        ) as file:
            cases = [_case(line, f"{path}, line {n}") for n, line in _numbered(file)]
    except (OSError, EOFError, UnicodeError, lzma.LZMAError) as error:
        raise UsageError(f"Cannot read {path} ({error}). Give UTF-8 JSON lines.") from error
    if not cases:
        raise UsageError(f"{path} holds no conditions. Give one JSON object a line.")
    return cases


def _numbered(lines: Iterable[str]) -> Iterator[tuple[int, str]]:
    return ((number, line) for number, line in enumerate(lines, 1) if line.strip())


def _case(line: str, where: str) -> ExactCase:
    try:
        row = _CaseRow.model_validate_json(line)
    except ValidationError as error:
        problem = error.errors()[0]
        raise UsageError(
            f"{where}: {' '.join(map(str, problem['loc']))} {problem['msg']}."
        ) from None
    size = len(row.cost)
    in_range = all(position < size for each in row.minimal_sets for position in each)
    if not (row.minimal_sets and in_range and len(row.relevance) == size):
        raise UsageError(
            f"{where}: give a relevance for each cost, and minimal_sets of positions from 0."
        )
    records = tuple(Record(str(i), "", row.cost[i], row.relevance[i]) for i in range(size))
    minimal_sets = tuple(tuple(records[i] for i in sorted(set(each))) for each in row.minimal_sets)
    return ExactCase(row.family, records, minimal_sets, row.separation is not None)


def run_exact(
    cases: Sequence[ExactCase],
    methods: Iterable[str] = DEFAULT_METHODS,
    *,
    seed: int = 0,
    show_progress: bool = False,
) -> ExactResult:
    """Prune every case with every method, at the published Q = 256 and B = 4."""
    resolved = {name: resolve_method(name) for name in methods}
    found: dict[str, dict[str, list[Figures]]] = {name: defaultdict(list) for name in resolved}
    overall: dict[str, list[Figures]] = {name: [] for name in resolved}
    with progress("Exact stage", len(cases), show=show_progress) as advance:
        for index, case in enumerate(cases):
            judge = _Judge(case, stable_seed("exact", seed, index))
            for name, method in resolved.items():
                figures = judge.run(method)
                overall[name].append(figures)
                found[name][case.family].append(figures)
                found[name][f"n = {len(case.records)}"].append(figures)
            advance()
    return ExactResult(
        len(cases),
        any(case.noisy for case in cases),
        {name: _means(rows) for name, rows in overall.items()},
        {name: {key: _means(rows) for key, rows in found[name].items()} for name in found},
    )


class _Judge:
    def __init__(self, case: ExactCase, seed: int) -> None:
        self._records, self._seed = case.records, seed
        self._minimal_ids = [{record.id for record in each} for each in case.minimal_sets]
        self._cheapest = min(case.minimal_sets, key=_cost)
        self._full_cost = _cost(case.records)

    def sufficient(self, kept: Iterable[Record]) -> bool:
        return any(map({record.id for record in kept}.issuperset, self._minimal_ids))

    def run(self, method: Chain) -> Figures:
        found = prune(
            self._records, self.sufficient, method, seed=self._seed, cheapest=self._cheapest
        )
        cost = _cost(found.kept)
        minimal = {record.id for record in found.kept} in self._minimal_ids
        return Figures(
            self.sufficient(found.kept),
            minimal and cost == _cost(self._cheapest),
            1 - cost / self._full_cost if self._full_cost else 0,
            found.queries,
            found.calls,
        )


def _cost(records: Iterable[Record]) -> float:
    return math.fsum([record.cost for record in records])


def _means(rows: Sequence[Figures]) -> Figures:
    return Figures(*map(fmean, zip(*rows, strict=True)))


def exact_document(result: ExactResult) -> Document:
    """Our table, beside the published one unless the conditions are noisy."""
    notes = [
        "suff.: the kept set gives the full memory's decision. min.: it is a cheapest such set.",
        "Queries include subsets that were asked about before. Calls are the distinct ones.",
        *dict.fromkeys(caveat for method in result.overall for caveat in caveats(method)),
    ]
    tables = [_means_table(result)]
    if not result.noisy:
        tables.append(_queries_table(result.groups.get("jointcore", {})))
        notes.append(
            "The paper's relevance ranks the support first. To choose a method, use --noisy."
        )
    return Document("Exact stage", [Section("", tables)], notes=notes)


def _means_table(result: ExactResult) -> Table:
    names = ["suff. %", "min. %", "saving %", "queries"]
    rows = []
    for method, ours in result.overall.items():
        cells = _cells(ours)
        if not result.noisy:
            theirs = _cells(PUBLISHED[method]) if method in PUBLISHED else [""] * len(names)
            cells = [cell for pair in zip(cells, theirs, strict=True) for cell in pair]
        rows.append([method, *cells, f"{ours.calls:.2f}"])
    if not result.noisy:
        names = [cell for name in names for cell in (name, "paper")]
    kind = "noisy conditions" if result.noisy else "conditions"
    caption = f"Means over {result.conditions:,} {kind}, judged by the logical rule with no model"
    return Table(["method", *names, "calls"], rows, caption)


def _queries_table(groups: Mapping[str, Figures]) -> Table:
    rows = [
        [group, f"{groups[group].queries:.3f}", f"{queries:.3f}"]
        for group, queries in PUBLISHED_JOINTCORE_QUERIES.items()
        if group in groups
    ]
    caption = "Queries of jointcore, by size and by family"
    return Table(["conditions", "ours", "paper"], rows, caption)


def _cells(figures: Sequence[float]) -> list[str]:
    return [*(f"{100 * share:.2f}" for share in figures[:3]), f"{figures[3]:.3f}"]
