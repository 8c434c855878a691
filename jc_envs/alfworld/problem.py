"""A game's PDDL problem: what is true at first, what things are called, and the goal."""

import itertools
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import NamedTuple

from .domain import PREDICATES
from .facts import Atom, Fact, Facts
from .pddl import Expression, UnknownRulesError, parse, plain, show, typed_names

_SECTION = re.compile(r"\(\s*:(\w+)")
_INNERMOST = re.compile(r"\(([^()]*)\)")
_NUMBER = re.compile(r"\(\s*=\s*\([^()]*\)[^()]*\)")


class _Variable(NamedTuple):
    name: str
    type: str


@dataclass(frozen=True)
class PddlGoal:
    """Atoms that must hold together for some values of their variables, which start with ``?``."""

    atoms: tuple[Atom, ...]
    different: tuple[tuple[str, ...], ...]
    constants: Mapping[str, str]

    def holds(self, facts: Facts) -> bool:
        return any(
            all(row[one] != row[other] for one, other in self.different)
            for row in facts.solve(self.atoms, self.constants)
        )


@dataclass(frozen=True)
class Problem:
    facts: Mapping[str, set[Fact]]
    names: Mapping[str, str]
    goal: PddlGoal


def read_problem(text: str) -> Problem:
    # A problem has a thousand flat facts, for which the general parser is too slow.
    _, *pieces = _SECTION.split(plain(text))
    sections = dict(zip(pieces[::2], pieces[1::2], strict=True))
    if not sections.keys() >= {"objects", "init", "goal"}:
        raise UnknownRulesError("its problem lacks objects, an initial state or a goal")
    facts = _read_facts(_NUMBER.sub("", sections["init"]))
    _check_types(facts, typed_names(tuple(sections["objects"].replace(")", " ").split())))
    places = facts.get("receptacleatlocation", ())
    if len(facts.get("atlocation", ())) != 1 or len({r for r, _ in places}) != len(places):
        raise UnknownRulesError("its agent or one of its receptacles is not at exactly one place")
    entities = set(itertools.chain.from_iterable(itertools.chain.from_iterable(facts.values())))
    goal = sections["goal"]
    # The section ends with its own bracket and, if it comes last, with the problem's.
    formulas: Expression = parse("(" * (goal.count(")") - goal.count("(")) + goal)
    while len(formulas) == 1 and not isinstance(formulas[0], str):
        formulas = formulas[0]
    return Problem(facts, _display_names(entities), _read_goal(formulas))


def _read_facts(text: str) -> dict[str, set[Fact]]:
    found = _INNERMOST.findall(text)
    if len(found) != text.count("("):
        raise UnknownRulesError("its initial state is not a list of plain facts")
    facts = defaultdict(set)
    for words in filter(None, map(str.split, set(found))):
        facts[words[0]].add(tuple(words[1:]))
    return dict(facts)


def _check_types(facts: Mapping[str, set[Fact]], declared: Mapping[str, str]) -> None:
    """PDDL would ignore a fact about a thing of the wrong type, and the engine would not."""
    for predicate, types in PREDICATES.items():
        rows = facts.get(predicate, ())
        if set(map(len, rows)) - {len(types)}:
            raise UnknownRulesError(f"its problem gives {predicate!r} other arguments")
        for column, wanted in zip(zip(*rows, strict=True), types, strict=False):
            if strays := [e for e in set(column) if wanted not in ("object", declared.get(e))]:
                raise UnknownRulesError(f"its problem does not declare {min(strays)!r} as {wanted}")


def _display_names(entities: Iterable[str]) -> dict[str, str]:
    """Things of one kind are numbered from the last id to the first."""
    names = {}
    counts: Counter[str] = Counter()
    for entity in sorted(entities, reverse=True):
        kind, numbered, _ = entity.partition("_bar_")
        if numbered:
            kind += "basin" if "basin" in entity else ""
            counts[kind] += 1
        names[entity] = f"{kind} {counts[kind] if numbered else ''}"
    return names


def _read_goal(formula: Expression) -> PddlGoal:
    found = list(dict.fromkeys(_conjuncts(formula, {}, itertools.count())))
    waiting = [atom for atom in found if atom.predicate != "≠"]
    known = {term for atom in found for term in atom.terms if not term.startswith("?")}
    constants = {term: term for term in known}
    atoms = []
    while waiting:  # The most constrained atom comes next, which keeps the search narrow.
        atom = min(
            waiting, key=lambda a: (len(set(a.terms) - known), -len(set(a.terms) - set(constants)))
        )
        waiting.remove(atom)
        atoms.append(atom)
        known.update(atom.terms)
    different = tuple(atom.terms for atom in found if atom.predicate == "≠")
    if not atoms or not known.issuperset(itertools.chain.from_iterable(different)):
        raise UnknownRulesError(f"its goal is {show(formula):.80}")
    return PddlGoal(tuple(atoms), different, constants)


def _conjuncts(
    formula: Expression, scope: Mapping[str, _Variable], numbers: Iterator[int]
) -> Iterator[Atom]:
    """Flatten ``and`` and ``exists``. Each quantified variable gets a name of its own."""
    match formula:
        case ("and", *operands):
            for operand in operands:
                yield from _conjuncts(operand, scope, numbers)
        case ("exists", names, body):
            fresh = {
                name: _Variable(f"{name}/{next(numbers)}", kind)
                for name, kind in typed_names(names).items()
            }
            yield from _conjuncts(body, {**scope, **fresh}, numbers)
        case ("not", ("=", str(one), str(other))) if one in scope and other in scope:
            yield Atom("≠", (scope[one].name, scope[other].name))
        case (str(predicate), *terms) if _is_known(predicate, list(map(show, terms)), scope):
            named = tuple(scope[t].name if t in scope else t for t in map(show, terms))
            yield Atom(predicate, named)
        case _:
            raise UnknownRulesError(f"its goal asks for {show(formula):.80}")


def _is_known(predicate: str, terms: list[str], scope: Mapping[str, _Variable]) -> bool:
    """Whether the engine tracks the predicate, and no variable's type narrows it."""
    types = PREDICATES.get(predicate, ())
    return 0 < len(types) == len(terms) == len(set(terms)) and all(
        scope[term].type in (kind, "object") if term in scope else not term.startswith("?")
        for term, kind in zip(terms, types, strict=True)
    )
