"""Which runs may be pooled. Those of a job array are, and those with other settings never."""

import itertools
import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from jc_envs._util.resuming import differences

from ..planning.description import comparable
from ..running.store import RunStore
from .conditions import player
from .labels import Labels
from .model import Summary
from .sources import Results, Source, sources_of, stores_of
from .summary import summarize
from .wording import code

# What tells one block of a paper's table from another. The budget follows the model's context.
_OF_THE_PLAYER = (
    *("actor", "actor_source", "actor_settings", "model", "model_settings"),
    *("weights", "synthesis_model", "memory_budget"),
)
_CHANGED_UNSEEN = (
    "the same episodes ended differently, so your code, your data or the server's weights changed"
)


@dataclass(frozen=True)
class PooledRuns:
    """Runs with equal settings, as one. In a table, `player` names its block and `name` its column.

    Attributes:
        title: Tells it from all others.
        difference: The settings in which it differs from other runs of its env, if there are any.
    """

    name: str
    player: str
    title: str
    results: Results
    difference: str = ""

    @property
    def full_title(self) -> str:
        return f"{self.title} ({self.difference})" if self.difference else self.title

    @property
    def summary(self) -> Summary:
        return self.results.summary


@dataclass(eq=False)
class _Group:
    settings: dict[str, Any]
    player: str
    stores: list[RunStore] = field(default_factory=list)

    @property
    def of_the_task(self) -> dict[str, Any]:
        return {key: value for key, value in self.settings.items() if key not in _OF_THE_PLAYER}


def merge(stores: Sequence[RunStore]) -> tuple[list[PooledRuns], list[str]]:
    """One summary for each set of settings, and notes on what was kept apart."""
    groups: list[_Group] = []
    for store in stores:
        settings = store.description.settings()
        if capacity := store.description.about.capacity:
            settings["capacity"] = capacity
        alike = (group for group in groups if not _changes(group.settings, settings))
        group = next((g for g in alike if not any(_disagree(store, s) for s in g.stores)), None)
        if group is None:
            groups.append(group := _Group({}, player(store.description.about)))
        group.settings |= settings
        group.stores.append(store)
    labels = Labels([[store.description for store in group.stores] for group in groups])
    several = len({group.player for group in groups}) > 1
    benchmarks, notes = [], []
    for env, columns in _columns(groups).items():
        for number, column in enumerate(columns, 1):
            name = f"{env} [{number}]" if len(columns) > 1 else env
            for group in column:
                title = f"{name}, {group.player}" if several else name
                results = _pooled(group.stores, labels)
                difference = _own_settings(group, columns)
                benchmarks.append(PooledRuns(name, group.player, title, results, difference))
            if number > 1:
                changes = "; ".join(_why_apart(columns[0], column)) or _CHANGED_UNSEEN
                notes.append(f"{name} is not comparable with {env} [1]. From [1] to it, {changes}.")
    return benchmarks, [*notes, *labels.notes()]


def by_capacity(benchmarks: Sequence[PooledRuns]) -> list[list[PooledRuns]]:
    """The sets of two or more benchmarks that differ in nothing but their capacity."""

    def settings(benchmark: PooledRuns) -> dict[str, Any]:
        return stores_of(benchmark.results.sources)[0].description.settings()

    sets: list[list[PooledRuns]] = []
    for benchmark in benchmarks:
        if benchmark.summary.about.capacity:
            alike = (each for each in sets if not _changes(settings(each[0]), settings(benchmark)))
            if (found := next(alike, None)) is None:
                sets.append(found := [])
            found.append(benchmark)
    return [each for each in sets if len(each) > 1]


def _disagree(first: RunStore, second: RunStore) -> bool:
    """Whether a user's code or a server's weights changed between two runs with equal settings.

    That shows where the same policy, seed and task ended differently.
    """
    for label, policy in first.description.policies.items():
        other = second.description.policies.get(label)
        if other is None or other.identity() != policy.identity():
            continue
        if first.description.doubt or second.description.doubt or policy.doubt:
            scores = {(row.seed, row.id): row.score for row in first.rows(label, "test")}
            rows = second.rows(label, "test")
            if any(scores.get((row.seed, row.id), row.score) != row.score for row in rows):
                return True
    return False


def _columns(groups: Sequence[_Group]) -> dict[str, list[list[_Group]]]:
    """For each env, protocol and capacity, the groups that differ only in who played."""

    def fits(group: _Group, other: _Group) -> bool:
        return group.player != other.player and not _changes(group.of_the_task, other.of_the_task)

    found: dict[str, list[list[_Group]]] = defaultdict(list)
    for group in groups:
        parts = [group.settings[key] for key in ("env", "protocol") if key in group.settings]
        if "capacity" in group.settings:
            parts.append(f"capacity {group.settings['capacity']:g}")
        columns = found[", ".join(parts)]
        column = next((each for each in columns if all(fits(group, g) for g in each)), None)
        if column is None:
            columns.append(column := [])
        column.append(group)
    return found


def _own_settings(group: _Group, columns: list[list[_Group]]) -> str:
    """Its values of the settings that set the columns of one env apart, such as ``rounds=2``."""
    others = [other for column in columns if group not in column for other in column]
    same_player = [other for other in others if other.player == group.player]
    keys: dict[str, None] = {}
    for other in same_player or others:
        ours, theirs = comparable(
            *((g.settings if same_player else g.of_the_task) for g in (group, other))
        )
        keys |= {key: None for key in ours if ours[key] != theirs.get(key)}
    named = [_setting(key, group.settings[key]) for key in keys]
    return ", ".join(filter(None, named))


def _setting(key: str, value: Any) -> str:
    """Nothing for a checksum, which tells a reader nothing."""
    if isinstance(value, dict):
        return ", ".join(filter(None, (_setting(name, inner) for name, inner in value.items())))
    return "" if re.search("[0-9a-f]{12}", str(value)) else f"{key}={value}"


def _why_apart(first: list[_Group], second: list[_Group]) -> list[str]:
    """Between different players, their own settings are no reason."""
    pairs = list(itertools.product(first, second))
    for old, new in pairs:
        if old.player == new.player:
            return _changes(old.settings, new.settings)
    changes = (_changes(old.of_the_task, new.of_the_task) for old, new in pairs)
    return next(filter(None, changes), [])


def _changes(old: dict[str, Any], new: dict[str, Any]) -> list[str]:
    return differences(*comparable(old, new))


def _pooled(stores: list[RunStore], labels: Labels) -> Results:
    """The runs as one. A seed that several of them hold is taken from the one that got furthest."""
    holders: dict[str, dict[int, list[Source]]] = defaultdict(lambda: defaultdict(list))
    for store in stores:
        for stored, (source,) in sources_of(store).items():
            label = labels.row(store.description, stored)
            for seed in source.seeds:
                holders[label][seed].append(source)
    sources = {}
    for label, by_seed in holders.items():
        taken: dict[RunStore, Source] = {}
        for seed in sorted(by_seed):
            source = _furthest(by_seed[seed], seed)
            before = taken[source.store].seeds if source.store in taken else ()
            taken[source.store] = replace(source, seeds=(*before, seed))
        sources[label] = list(taken.values())
    results = summarize(sources)
    results.summary.notes += _seed_notes(holders, results.summary)
    return results


def _furthest(sources: list[Source], seed: int) -> Source:
    def progress(source: Source) -> tuple[bool, int]:
        if source.store.is_finished(source.label, seed):
            return True, 0
        return False, sum(row.seed == seed for row in source.rows())

    return max(sources, key=progress) if len(sources) > 1 else sources[0]


def _seed_notes(holders: Mapping[str, Mapping[int, list[Source]]], summary: Summary) -> list[str]:
    repeats: dict[str, list[str]] = defaultdict(list)
    for label, by_seed in holders.items():
        if twice := [seed for seed, sources in by_seed.items() if len(sources) > 1]:
            repeats[_seeds(twice)].append(code(label))
    notes = [
        f"{', '.join(names)}: more than one run has {repeated}. Each seed counts once, from the "
        "first of the runs that got furthest."
        for repeated, names in repeats.items()
    ]
    return notes + [
        f"{code(label)}: only {_seeds(list(by_seed))}."
        for label, by_seed in holders.items()
        if len(by_seed) < len(summary.seeds)
    ]


def _seeds(seeds: list[int]) -> str:
    return f"{'seeds' if len(seeds) > 1 else 'seed'} {', '.join(map(str, sorted(seeds)))}"
