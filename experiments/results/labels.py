"""The rows of merged runs: one label can stand for different policies in different runs."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

from jc_envs._util.resuming import differences

from ..planning.description import RunDescription
from .wording import code

Identity = dict[str, Any]


class Labels:
    """Gives each distinct policy a row. `groups` are the runs with equal settings.

    A policy that was tuned for each benchmark is one policy, as long as no benchmark has two.
    """

    def __init__(self, groups: Sequence[Sequence[RunDescription]]) -> None:
        found: dict[str, list[Identity]] = defaultdict(list)
        untuned: dict[str, list[Identity]] = defaultdict(list)
        ambiguous = set()
        for runs in groups:
            in_group: dict[str, list[Identity]] = defaultdict(list)
            for run in runs:
                tuned = {key.rpartition(".")[2] for key in (run.sweep or {}).get("keys", ())}
                for label, policy in run.policies.items():
                    _add_if_new(found[label], policy.identity())
                    _add_if_new(in_group[label], policy.identity())
                    _add_if_new(untuned[label], _without(policy.identity(), tuned))
            ambiguous |= {label for label, identities in in_group.items() if len(identities) > 1}
        self._identities = {
            label: identities if label in ambiguous or len(untuned[label]) > 1 else identities[:1]
            for label, identities in found.items()
        }

    def row(self, label: str, identity: Identity) -> str:
        """The label, and what tells this policy from others that have had it."""
        identities = self._identities[label]
        if len(identities) == 1:
            return label
        if self._differ_only_in_capacity(label):
            name = f"{label} [capacity {identity['capacity']:g}]"
        else:
            same = [not differences(other, identity) for other in identities]
            name = f"{label} [{same.index(True) + 1}]"
        while name in self._identities:
            name += "′"
        return name

    def notes(self) -> Iterator[str]:
        for label, (first, *others) in self._identities.items():
            for identity in [] if self._differ_only_in_capacity(label) else others:
                yield (
                    f"{code(self.row(label, identity))} is another policy than "
                    f"{code(self.row(label, first))}. From that to it, "
                    f"{'; '.join(differences(first, identity))}."
                )

    def _differ_only_in_capacity(self, label: str) -> bool:
        identities = self._identities[label]
        rest = [_without(identity, {"capacity"}) for identity in identities]
        have_one = all("capacity" in identity for identity in identities)
        return have_one and not any(differences(rest[0], other) for other in rest)


def _add_if_new(known: list[Identity], identity: Identity) -> None:
    if all(differences(other, identity) for other in known):
        known.append(identity)


def _without(values: Identity, keys: set[str]) -> Identity:
    return {
        key: _without(value, keys) if isinstance(value, dict) else value
        for key, value in values.items()
        if key not in keys
    }
