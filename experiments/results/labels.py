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
                for label in run.policies:
                    identity = _identity(run, label)
                    _add_if_new(found[label], identity)
                    _add_if_new(in_group[label], identity)
                    _add_if_new(untuned[label], _without(identity, tuned))
            ambiguous |= {label for label, identities in in_group.items() if len(identities) > 1}
        self._identities = {
            label: identities if label in ambiguous or len(untuned[label]) > 1 else identities[:1]
            for label, identities in found.items()
        }

    def row(self, run: RunDescription, label: str) -> str:
        """The label, with a number where it has stood for more than one policy."""
        return self._numbered(label, _identity(run, label))

    def _numbered(self, label: str, identity: Identity) -> str:
        identities = self._identities[label]
        if len(identities) == 1:
            return label
        same = [not differences(other, identity) for other in identities]
        name = f"{label} [{same.index(True) + 1}]"
        while name in self._identities:
            name += "′"
        return name

    def notes(self) -> Iterator[str]:
        for label, (first, *others) in self._identities.items():
            for identity in others:
                yield (
                    f"{code(self._numbered(label, identity))} is another policy than "
                    f"{code(self._numbered(label, first))}. From that to it, "
                    f"{'; '.join(differences(first, identity))}."
                )


def _identity(run: RunDescription, label: str) -> Identity:
    """A capacity that is the whole run's makes another column, and not another policy."""
    identity = run.policies[label].identity()
    if identity.get("capacity") == run.about.capacity:
        identity.pop("capacity", None)
    return identity


def _add_if_new(known: list[Identity], identity: Identity) -> None:
    if all(differences(other, identity) for other in known):
        known.append(identity)


def _without(values: Identity, keys: set[str]) -> Identity:
    return {
        key: _without(value, keys) if isinstance(value, dict) else value
        for key, value in values.items()
        if key not in keys
    }
