"""Where each policy's episodes are stored, and the results that were worked out from them."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from ..running.store import Crash, Row, RunStore
from .model import About, Summary


@dataclass(frozen=True)
class Definition:
    memory: str | None
    keeper: str | None
    pruner: str | None
    learned_held_out: int
    bound: bool
    judges_itself: bool
    training_cost: dict[str, int] | None
    summary: str
    reconstructed: Sequence[str]


@dataclass(frozen=True)
class Source:
    """Some seeds of one policy in one run. `label` is the policy's label in that run."""

    store: RunStore
    label: str
    seeds: Sequence[int]

    @property
    def about(self) -> About:
        return About.model_validate(self.store.meta("about"))

    @property
    def definition(self) -> Definition:
        found: dict[str, Any] = self.store.meta("policies")[self.label]
        return Definition(
            found.get("memory"),
            found.get("keeper"),
            found.get("pruner"),
            found.get("learned_held_out", 0),
            "oracle" in found.get("pruner", "").split("+"),
            found.get("judges_itself", False),
            found.get("training_cost"),
            "",
            (),
        )

    def rows(self) -> Iterator[Row]:
        return (row for row in self.store.rows(self.label) if row.seed in self.seeds)

    def crashes(self) -> list[Crash]:
        return [crash for crash in self.store.crashes(self.label) if crash.seed in self.seeds]


Sources = Mapping[str, Sequence[Source]]
"""By the label that a policy has in the results. Merged runs give a policy several sources."""


@dataclass(frozen=True)
class Results:
    """The figures of one run or of merged runs, with the open runs that hold their episodes."""

    summary: Summary
    sources: Sources


def sources_of(store: RunStore) -> Sources:
    """All that one run holds."""
    seeds = store.meta("seeds")
    return {label: [Source(store, label, seeds[label])] for label in store.meta("policies")}


def stores_of(sources: Sources) -> list[RunStore]:
    return list(dict.fromkeys(source.store for parts in sources.values() for source in parts))
