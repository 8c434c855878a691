"""What pruning a person's memory found, as data and in words."""

import json
import math
from collections.abc import Iterable, Iterator
from dataclasses import asdict, dataclass, field, fields
from typing import Any

from jc_envs import Record
from jc_envs._util.terminal import visible

from ..store import Masker

FORMAT = 1


@dataclass(frozen=True, slots=True)
class Check:
    """The result judged again, with dropped records shown as `masking` and choices as `labels`."""

    masking: str
    labels: str
    decision: str | None
    passed: bool


@dataclass(frozen=True, slots=True)
class MemoryReport:
    """What `prune_memory` found. A decision is None where a model's reply named no choice.

    Attributes:
        decision: The decision on all of `records`.
        without_memory: The decision on no records.
        expected: The decision that was asked for in its place, if any.
        records: The memory that the search began with, with costs and relevance.
        kept: What to show. It is all of `records` if nothing was found, or after a fallback.
        found: Whether `kept` gives `expected`, or with none `decision`.
        pinned: The ids that were kept whatever the search found.
        complete: Whether the search ended within its budget. With `expected`, that shows that no
            smaller removal works.
        checks: What `verify` tried.
        fell_back: Whether a failed check put the full memory in the result's place.
        cost_unit: ``tokens``, ``characters``, or ``units`` for costs from the file.
        relevance: Where relevance came from.
        calls: The decisions that were asked for in all, cached or not.
        search_cost: The cost of the records that those calls showed.
        search_tokens: Their prompt and reply tokens, or None if no model of ours counted them.
        notes: What a reader should know before relying on the result.
        read_as: The shape that the file was taken for.
        mask: Hides the store's secrets in the text and the JSON.
    """

    decision: str
    without_memory: str | None
    expected: str | None
    records: tuple[Record, ...]
    kept: tuple[Record, ...]
    found: bool
    pinned: tuple[str, ...]
    complete: bool
    checks: tuple[Check, ...]
    fell_back: bool
    cost_unit: str
    relevance: str
    calls: int
    search_cost: float
    search_tokens: int | None
    notes: tuple[str, ...]
    read_as: str
    mask: Masker = field(repr=False, compare=False)

    @property
    def removed(self) -> tuple[Record, ...]:
        kept = set(self.kept)
        return tuple(record for record in self.records if record not in kept)

    @property
    def saving(self) -> float:
        """The share of the memory's cost that `kept` saves."""
        return total_cost(self.removed) / (total_cost(self.records) or 1)

    @property
    def needs_memory(self) -> bool:
        """Whether the empty memory gives another decision. If not, a saving means nothing."""
        return self.decision != self.without_memory

    def to_json(self) -> str:
        content: dict[str, Any] = {"format": FORMAT}
        content |= {each.name: getattr(self, each.name) for each in fields(self)}
        del content["records"], content["mask"]
        content |= {
            "kept": list(map(_as_data, self.kept)),
            "removed": list(map(_as_data, self.removed)),
            "checks": list(map(asdict, self.checks)),
            "saving": self.saving,
            "needs_memory": self.needs_memory,
        }
        return json.dumps(self.mask.data(content), indent=1) + "\n"

    def __str__(self) -> str:
        return "\n".join(visible(self.mask(line)) for line in self._lines())

    def _lines(self) -> Iterator[str]:
        yield f"Decision with all {len(self.records)} records: {self.decision}"
        yield f"Decision with no memory: {_shown(self.without_memory)}"
        yield ""
        yield from self._kept_lines() if self.expected is None else self._removal_lines()
        yield ""
        if self.expected is None and self.needs_memory:
            full, saved = total_cost(self.records), total_cost(self.removed)
            yield f"Saving: {saved:,.10g} of {full:,.10g} {self.cost_unit} ({self.saving:.0%})"
        spent = f"{self.search_cost:,.10g} {self.cost_unit} of records"
        if self.search_tokens is not None:
            spent = f"{self.search_tokens:,} tokens"
        yield f"The search cost: {spent}, in {self.calls} calls"
        yield f"Relevance: {self.relevance}"
        yield f"Read as: {self.read_as}"
        for check in self.checks:
            yield (
                f"Check {'passed' if check.passed else 'FAILED'}: dropped records "
                f"{check.masking}, choices {check.labels}: {_shown(check.decision)}"
            )
        yield from (f"Note: {note}" for note in self.notes)

    def _kept_lines(self) -> Iterator[str]:
        if self.fell_back:
            yield f"Kept all {len(self.records)} records: a smaller set changed the decision."
        else:
            yield f"Kept {len(self.kept)} of {len(self.records)} records{':' if self.kept else '.'}"
            yield from self._listed(self.kept)

    def _removal_lines(self) -> Iterator[str]:
        if self.fell_back:
            yield f"Removed nothing: the removal that gave {self.expected} failed a check."
        elif not self.found:
            tried = "No removal" if self.complete else "No removal that was tried"
            yield f"{tried} gives {self.expected}."
        elif not self.removed:
            yield f"The full memory already gives {self.expected}. There is nothing to remove."
        else:
            proof = "no smaller removal works" if self.complete else "the smallest removal found"
            yield f"To get {self.expected}, remove {len(self.removed)} ({proof}):"
            yield from self._listed(self.removed)

    def _listed(self, records: Iterable[Record]) -> Iterator[str]:
        for record in records:
            yield f"  [{record.id}] {record.text}{' (pinned)' if record.id in self.pinned else ''}"


def total_cost(records: Iterable[Record]) -> float:
    return math.fsum(record.cost for record in records)


def _as_data(record: Record) -> dict[str, Any]:
    return {each.name: getattr(record, each.name) for each in fields(Record)}


def _shown(decision: str | None) -> str:
    return "(the reply named no choice)" if decision is None else decision
