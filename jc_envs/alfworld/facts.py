"""The state of a game as ground facts, and conjunctive queries over them."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

Fact = tuple[str, ...]
Binding = Mapping[str, str]


class Atom(NamedTuple):
    predicate: str
    terms: tuple[str, ...]


class Facts:
    """What is true now. Answers are sorted, and remembered until their predicate changes."""

    def __init__(self, initial: Mapping[str, Iterable[Fact]]) -> None:
        self._true = {predicate: set(facts) for predicate, facts in initial.items()}
        self._answers: dict[str, dict[tuple[str | None, ...], list[Fact]]] = {}

    def has(self, predicate: str, *fact: str) -> bool:
        return fact in self._true.get(predicate, ())

    def matching(self, predicate: str, *pattern: str | None) -> list[Fact]:
        """The facts that fit a pattern, in which None stands for anything."""
        answers = self._answers.setdefault(predicate, {})
        found = answers.get(pattern)
        if found is None:
            facts: Iterable[Fact] = self._true.get(predicate, ())
            for place, value in enumerate(pattern):
                if value is not None:
                    facts = [fact for fact in facts if fact[place] == value]
            found = answers[pattern] = sorted(facts)
        return found

    def solve(self, atoms: Iterable[Atom], known: Binding) -> list[Binding]:
        """Every extension of `known` that makes all the atoms true."""
        rows = [known]
        for predicate, terms in atoms:
            extended: list[Binding] = []
            for row in rows:
                for fact in self.matching(predicate, *map(row.get, terms)):
                    # Atoms have one or two terms, so this sets them all, and faster than zip.
                    extended.append({**row, terms[0]: fact[0], terms[-1]: fact[-1]})
            rows = extended
            if not rows:
                break
        return rows

    def add(self, predicate: str, *fact: str) -> None:
        self._true.setdefault(predicate, set()).add(fact)
        self._answers.pop(predicate, None)

    def remove(self, predicate: str, *fact: str) -> None:
        self._true.setdefault(predicate, set()).discard(fact)
        self._answers.pop(predicate, None)
