"""Which runs may be pooled. Those of a job array are, and those with other settings never."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ..planning.identity import comparable
from ..running.folder import differences
from ..running.store import Crash, Phase, Row, RunStore, open_run
from .summary import summarize


@dataclass(frozen=True)
class Benchmark:
    """The summary of runs with equal settings, under a name of its own."""

    name: str
    summary: dict[str, Any]


@dataclass
class _Group:
    settings: dict[str, Any]
    folders: list[Path] = field(default_factory=list)


class _Part(RunStore):
    """Some seeds of a run's policies, under the labels that they have in the table."""

    def __init__(self, whole: RunStore, labels: dict[str, str]) -> None:
        super().__init__(whole._db, whole.folder)
        self.seeds: dict[str, list[int]] = defaultdict(list)
        self.stored = {shown: label for label, shown in labels.items()}

    def meta(self, key: str) -> Any:
        if key == "policies":
            identities = super().meta(key)
            return {label: identities[self.stored[label]] for label in self.seeds}
        return self.seeds if key == "seeds" else super().meta(key)

    def rows(self, policy: str, phase: Phase | None = None) -> Iterator[Row]:
        seeds = set(self.seeds[policy])
        return (row for row in super().rows(self.stored[policy], phase) if row.seed in seeds)

    def crashes(self, policy: str) -> list[Crash]:
        found = super().crashes(self.stored[policy])
        return [crash for crash in found if crash.seed in self.seeds[policy]]

    def learning_counts(self, policy: str, seed: int) -> list[dict[str, float]]:
        return super().learning_counts(self.stored[policy], seed)


def merge(folders: Sequence[Path]) -> tuple[list[Benchmark], list[str]]:
    """One summary for each set of settings, and notes on what was kept apart."""
    groups: list[_Group] = []
    identities: dict[str, list[dict[str, Any]]] = defaultdict(list)
    for folder in folders:
        with open_run(folder) as store:
            settings = store.meta("settings")
            for label, identity in store.meta("policies").items():
                if all(differences(known, identity) for known in identities[label]):
                    identities[label].append(identity)
        group = next((g for g in groups if not _changes(g.settings, settings)), None)
        if group is None:
            groups.append(group := _Group({}))
        group.settings |= settings
        group.folders.append(folder)
    by_env = defaultdict(list)
    for group in groups:
        by_env[group.settings["env"]].append(group)
    benchmarks, notes = [], []
    for env, own in by_env.items():
        for number, group in enumerate(own, 1):
            name = f"{env} [{number}]" if len(own) > 1 else env
            benchmarks.append(Benchmark(name, _pooled(group.folders, identities)))
            if number > 1:
                changes = "; ".join(_changes(own[0].settings, group.settings))
                notes.append(f"{name} is not comparable with {env} [1]. From [1] to it, {changes}.")
    for label, (first, *others) in identities.items():
        notes += [
            f"{_label(label, identity, identities)} is another policy than "
            f"{_label(label, first, identities)}. From that to it, "
            f"{'; '.join(differences(first, identity))}."
            for identity in others
        ]
    return benchmarks, notes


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


def _pooled(folders: list[Path], identities: dict[str, list[dict[str, Any]]]) -> dict[str, Any]:
    with ExitStack() as opened:
        parts = []
        holders: dict[tuple[str, int], list[_Part]] = defaultdict(list)
        for folder in folders:
            store = opened.enter_context(open_run(folder))
            policies, seeds = store.meta("policies"), store.meta("seeds")
            labels = {label: _label(label, own, identities) for label, own in policies.items()}
            parts.append(_Part(store, labels))
            for label, shown in labels.items():
                for seed in seeds[label]:
                    holders[shown, seed].append(parts[-1])
        for (label, seed), own in holders.items():
            _furthest(own, label, seed).seeds[label].append(seed)
        summary = summarize([part for part in parts if part.seeds])
        versions = {own.get("jc-envs", "") for part in parts for own in part.meta("versions")}
    notes = list(dict.fromkeys(summary["notes"]))
    repeats: dict[str, list[str]] = defaultdict(list)
    for label in dict.fromkeys(label for (label, _), own in holders.items() if len(own) > 1):
        twice = [seed for (name, seed), own in holders.items() if name == label and len(own) > 1]
        repeats[_seeds(twice)].append(label)
    notes += [
        f"{', '.join(names)}: more than one run has {repeated}. Each seed counts once, from the "
        "first of the runs that got furthest."
        for repeated, names in repeats.items()
    ]
    for label in summary["policies"]:
        if len(seeds := [seed for name, seed in holders if name == label]) < len(summary["seeds"]):
            notes.append(f"{label}: only {_seeds(seeds)}.")
    if len(versions) > 1:
        notes.append(f"Played with different versions of jc-envs: {', '.join(sorted(versions))}.")
    return summary | {"notes": notes}


def _furthest(parts: list[_Part], label: str, seed: int) -> _Part:
    def progress(part: _Part) -> tuple[bool, int]:
        stored = part.stored[label]
        if part.is_finished(stored, seed):
            return True, 0
        return False, sum(row.seed == seed for row in RunStore.rows(part, stored))

    return max(parts, key=progress) if len(parts) > 1 else parts[0]


def _seeds(seeds: list[int]) -> str:
    return f"seed{'s' * (len(seeds) > 1)} {', '.join(map(str, sorted(seeds)))}"
