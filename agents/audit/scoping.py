"""Keeping users apart: which records belong to which case."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from jc_envs import UsageError

from ..store import Store, StoredRecord
from ..store.record import Scope
from ..store.shapes.fields import scope_of
from .cases import Case
from .views import View


class Scopes:
    """Records, grouped by whose they are. `field` is a further field that limits a case."""

    def __init__(self, records: View, field: str | None) -> None:
        self._records = records
        self._places: dict[tuple[tuple[str, tuple[str, ...]], ...], list[int]] = defaultdict(list)
        for place, record in enumerate(records):
            self._places[tuple(_scope(record, field).items())].append(place)

    def records_in(self, scope: Scope) -> View:
        if not scope:
            return self._records
        groups = (places for key, places in self._places.items() if _within(dict(key), scope))
        return tuple(self._records[place] for place in sorted(p for each in groups for p in each))

    def values(self, name: str, scope: Scope) -> list[tuple[str, ...]]:
        """The different values of one field among the records in this scope."""
        owners = (owner for owner in map(dict, self._places) if _within(owner, scope))
        return sorted({owner[name] for owner in owners if name in owner})


def scoped_cases(
    cases: Sequence[Case], store: Store, field: str | None, shared: bool
) -> list[Case]:
    """The cases, each limited by those of its fields that the store has. Refuses a mix of users."""
    scopes = Scopes(store.records, field)
    if field and not scopes.values(field, {}):
        raise UsageError(f"--scope names {field!r}, and no record has that field.")
    for name in sorted({name for case in cases for name in case.scope}):
        if not scopes.values(name, {}):
            if not (shared or field):
                _refuse_unknown_field(name, cases, store)
            cases = [_less_field(case, name) for case in cases]
    examples = {tuple(case.scope.items()): case for case in reversed(cases)}.values()
    name = field or "user_id"
    for case in reversed(examples):
        if (
            not shared
            and name not in case.scope
            and len(found := scopes.values(name, case.scope)) > 1
        ):
            raise UsageError(
                f"The store holds records with {len(found):,} different values of {name}, and case "
                f"{case.id} does not say whose it is. One user's true record could be deleted to "
                f"mend another's case. Give each case its {name}. If your agent is meant to see "
                "the records of all users, add --shared."
            )
    if not any(scopes.records_in(case.scope) for case in examples):
        raise UsageError(
            f"No case has any record in its scope. Case {cases[0].id} has "
            f"{_in_words(cases[0].scope)}, and the first record has "
            f"{_in_words(_scope(store.records[0], field))}."
        )
    return list(cases)


def _refuse_unknown_field(name: str, cases: Sequence[Case], store: Store) -> None:
    """One user's cases may name them although their own export does not."""
    values = {case.scope[name] for case in cases if name in case.scope}
    if len(values) > 1 or len({record.owner for record in store.records}) > 1:
        raise UsageError(
            f"The cases have a {name}, and no record has one, so users cannot be kept apart. Give "
            "the cases the field that the records have (a namespace, or any other with --scope "
            "FIELD). If every case is meant to see the whole store, add --shared."
        )


def _less_field(case: Case, name: str) -> Case:
    return replace(case, scope={key: value for key, value in case.scope.items() if key != name})


def _scope(record: StoredRecord, field: str | None) -> Scope:
    if not field or field in record.scope:
        return record.scope
    original = record.original
    if isinstance(original, list) and original:  # A tool call with its results.
        original = original[0]
    return {**record.scope, **(scope_of(original, [field]) if isinstance(original, dict) else {})}


def _within(owner: Scope, scope: Scope) -> bool:
    for name, wanted in scope.items():
        has = owner.get(name, ())
        if name == "namespace":
            wanted, has = _levels(wanted), _levels(has)
            if has[: len(wanted)] != wanted:
                return False
        elif set(has).isdisjoint(wanted):
            return False
    return True


def _levels(namespace: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(level for part in namespace for level in part.split("/") if level)


def _in_words(scope: Scope) -> str:
    return ", ".join(f"{name} {'/'.join(value)!r}" for name, value in scope.items()) or "no scope"
