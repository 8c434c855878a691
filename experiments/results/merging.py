"""Which runs may be pooled. Those of a job array are, and those with other settings never."""

import itertools
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from jc_envs import Origin
from jc_envs._util.resuming import differences

from ..planning.description import comparable
from ..running.store import Crash, Phase, Row, RunStore
from ..running.transcript import Transcript
from .conditions import player
from .model import About, Summary
from .summary import summarize

# What tells one block of a paper's table from another. The budget follows the model's context.
_OF_THE_PLAYER = (
    *("actor", "actor_source", "actor_settings", "model", "model_settings"),
    *("weights", "synthesis_model", "memory_budget"),
)


@dataclass(frozen=True)
class Benchmark:
    """Runs with equal settings, as one. In a table, `player` names its block and `name` its column.

    Attributes:
        title: Tells it from all others.
    """

    name: str
    player: str
    title: str
    summary: Summary
    stores: Sequence[RunStore] = ()


@dataclass
class _Group:
    settings: dict[str, Any]
    player: str
    stores: list[RunStore] = field(default_factory=list)

    @property
    def of_the_task(self) -> dict[str, Any]:
        return {key: value for key, value in self.settings.items() if key not in _OF_THE_PLAYER}


class _Part(RunStore):
    """Some seeds of a run's policies, under the labels that they have in the table."""

    def __init__(self, whole: RunStore, labels: dict[str, str]) -> None:
        super().__init__(whole.journal)
        self.seeds: dict[str, list[int]] = defaultdict(list)
        self.stored = {shown: label for label, shown in labels.items()}

    def meta(self, key: str) -> Any:
        if key == "policies":
            identities = super().meta(key)
            return {label: identities[self.stored[label]] for label in self.seeds}
        if key == "sweep" and (sweep := super().meta(key)):
            shown = {self.stored[label]: label for label in self.seeds}
            points = (own for own in sweep["points"] if own["policy"] in shown)
            return sweep | {"points": [own | {"policy": shown[own["policy"]]} for own in points]}
        return self.seeds if key == "seeds" else super().meta(key)

    def rows(self, policy: str, phase: Phase | None = None) -> Iterator[Row]:
        seeds, stored = set(self.seeds[policy]), self.stored[policy]
        found = (row for row in super().rows(stored, phase) if row.seed in seeds)
        return found if stored == policy else (replace(row, policy=policy) for row in found)

    def crashes(self, policy: str) -> list[Crash]:
        found = super().crashes(self.stored[policy])
        return [replace(own, policy=policy) for own in found if own.seed in self.seeds[policy]]

    def learning_counts(self, policy: str, seed: int) -> list[dict[str, float]]:
        return super().learning_counts(self.stored[policy], seed)

    def learning_seconds(self, policy: str, seed: int) -> float:
        return super().learning_seconds(self.stored[policy], seed)

    def memory_facts(self, policy: str, seed: int) -> dict[str, Any]:
        return super().memory_facts(self.stored[policy], seed)

    def transcript(self, policy: str, seed: int, episode_id: str) -> Transcript | None:
        return super().transcript(self.stored[policy], seed, episode_id)

    def origins(self, policy: str, seed: int) -> dict[str, Origin]:
        return super().origins(self.stored[policy], seed)


def merge(stores: Sequence[RunStore]) -> tuple[list[Benchmark], list[str]]:
    """One summary for each set of settings, and notes on what was kept apart."""
    groups: list[_Group] = []
    for store in stores:
        settings = store.meta("settings")
        group = next((g for g in groups if not _changes(g.settings, settings)), None)
        if group is None:
            groups.append(group := _Group({}, player(About.model_validate(store.meta("about")))))
        group.settings |= settings
        group.stores.append(store)
    identities = _identities(groups)
    several = len({group.player for group in groups}) > 1
    benchmarks, notes = [], []
    for env, columns in _columns(groups).items():
        for number, column in enumerate(columns, 1):
            name = f"{env} [{number}]" if len(columns) > 1 else env
            for group in column:
                title = f"{name}, {group.player}" if several else name
                pooled = _pooled(group.stores, identities)
                benchmarks.append(Benchmark(name, group.player, title, *pooled))
            if number > 1:
                changes = "; ".join(_why_apart(columns[0], column))
                notes.append(f"{name} is not comparable with {env} [1]. From [1] to it, {changes}.")
    for label, (first, *others) in identities.items():
        notes += [
            f"{_label(label, identity, identities)} is another policy than "
            f"{_label(label, first, identities)}. From that to it, "
            f"{'; '.join(differences(first, identity))}."
            for identity in others
        ]
    return benchmarks, notes


def _identities(groups: Sequence[_Group]) -> dict[str, list[dict[str, Any]]]:
    """For each label, the policies that it stands for, each of which gets a row.

    A policy that was tuned for each benchmark is one policy, as long as no benchmark has two.
    """
    found: dict[str, list[dict[str, Any]]] = defaultdict(list)
    untuned: dict[str, list[dict[str, Any]]] = defaultdict(list)
    ambiguous = set()
    for group in groups:
        first: dict[str, dict[str, Any]] = {}
        for store in group.stores:
            keys = (store.meta("sweep") or {}).get("keys", ())
            local = {"learned_held_out", *(key.rpartition(".")[2] for key in keys)}
            for label, identity in store.meta("policies").items():
                for known, own in ((found, identity), (untuned, _without(identity, local))):
                    if all(differences(other, own) for other in known[label]):
                        known[label].append(own)
                if differences(first.setdefault(label, identity), identity):
                    ambiguous.add(label)
    return {
        label: own if label in ambiguous or len(untuned[label]) > 1 else own[:1]
        for label, own in found.items()
    }


def _without(values: dict[str, Any], keys: set[str]) -> dict[str, Any]:
    return {
        key: _without(value, keys) if isinstance(value, dict) else value
        for key, value in values.items()
        if key not in keys
    }


def _columns(groups: Sequence[_Group]) -> dict[str, list[list[_Group]]]:
    """For each env and protocol, the groups that differ only in who played."""

    def fits(group: _Group, other: _Group) -> bool:
        return group.player != other.player and not _changes(group.of_the_task, other.of_the_task)

    found: dict[str, list[list[_Group]]] = defaultdict(list)
    for group in groups:
        name = ", ".join(
            group.settings[key] for key in ("env", "protocol") if key in group.settings
        )
        columns = found[name]
        column = next((own for own in columns if all(fits(group, g) for g in own)), None)
        if column is None:
            columns.append(column := [])
        column.append(group)
    return found


def _why_apart(first: list[_Group], second: list[_Group]) -> list[str]:
    """Between different players, their own settings are no reason."""
    pairs = list(itertools.product(first, second))
    for old, new in pairs:
        if old.player == new.player:
            return _changes(old.settings, new.settings)
    return next(filter(None, (_changes(old.of_the_task, new.of_the_task) for old, new in pairs)))


def _changes(old: dict[str, Any], new: dict[str, Any]) -> list[str]:
    return differences(*comparable(old, new))


def _label(label: str, identity: dict[str, Any], known: dict[str, list[dict[str, Any]]]) -> str:
    """The label, with a number where it has stood for more than one policy."""
    if len(known[label]) == 1:
        return label
    number = next(n for n, own in enumerate(known[label], 1) if not differences(own, identity))
    name = f"{label} [{number}]"
    while name in known:
        name += "′"
    return name


def _pooled(
    stores: list[RunStore], identities: dict[str, list[dict[str, Any]]]
) -> tuple[Summary, list[_Part]]:
    parts = []
    holders: dict[tuple[str, int], list[_Part]] = defaultdict(list)
    for store in stores:
        policies, seeds = store.meta("policies"), store.meta("seeds")
        labels = {label: _label(label, own, identities) for label, own in policies.items()}
        parts.append(_Part(store, labels))
        for label, shown in labels.items():
            for seed in seeds[label]:
                holders[shown, seed].append(parts[-1])
    for (label, seed), own in holders.items():
        _furthest(own, label, seed).seeds[label].append(seed)
    parts = [part for part in parts if part.seeds]
    summary = summarize(parts)
    notes = summary.notes
    repeats: dict[str, list[str]] = defaultdict(list)
    for label in dict.fromkeys(label for (label, _), own in holders.items() if len(own) > 1):
        twice = [seed for (name, seed), own in holders.items() if name == label and len(own) > 1]
        repeats[_seeds(twice)].append(label)
    notes += [
        f"{', '.join(names)}: more than one run has {repeated}. Each seed counts once, from the "
        "first of the runs that got furthest."
        for repeated, names in repeats.items()
    ]
    for label in summary.policies:
        if len(seeds := [seed for name, seed in holders if name == label]) < len(summary.seeds):
            notes.append(f"{label}: only {_seeds(seeds)}.")
    return summary, parts


def _furthest(parts: list[_Part], label: str, seed: int) -> _Part:
    def progress(part: _Part) -> tuple[bool, int]:
        stored = part.stored[label]
        if part.is_finished(stored, seed):
            return True, 0
        return False, sum(row.seed == seed for row in RunStore.rows(part, stored))

    return max(parts, key=progress) if len(parts) > 1 else parts[0]


def _seeds(seeds: list[int]) -> str:
    return f"seed{'s' * (len(seeds) > 1)} {', '.join(map(str, sorted(seeds)))}"
