"""Where each policy's episodes are stored, and the results that were worked out from them."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from ..planning.description import PolicyDescription
from ..running.store import Crash, EpisodeRow, RunStore
from .model import Summary


@dataclass(frozen=True)
class Source:
    """Some seeds of one policy in one run. `label` is the policy's label in that run."""

    store: RunStore
    label: str
    seeds: Sequence[int]

    @property
    def policy(self) -> PolicyDescription:
        return self.store.description.policies[self.label]

    def rows(self) -> Iterator[EpisodeRow]:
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
    policies = store.description.policies
    return {label: [Source(store, label, policy.seeds)] for label, policy in policies.items()}


def stores_of(sources: Sources) -> list[RunStore]:
    return list(dict.fromkeys(source.store for parts in sources.values() for source in parts))
