"""Turning a grammar into functions that word commands and feedback, as TextWorld would."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import lru_cache, partial
from typing import Protocol

from .domain import PREDICATES, variables
from .facts import Atom, Binding, Facts
from .grammar import Grammar
from .pddl import UnknownRulesError

# TextWorld knows a negative fact only once an action has made it so. The engine keeps
# not_inreceptacle in the same way, and no action ever makes not_istoggled true.
_ARITIES = {name: len(types) for name, types in PREDICATES.items()} | {
    "not_inreceptacle": 2,
    "not_istoggled": 1,
}
_LITERAL = r'[^;|"<>\[\]#{}]+'
_PIECE = re.compile(
    r"\[\{(?P<item>[^|{}]+?)\s*(?:\|(?P<given>[^{}]+))?\}\]"
    r"|\{(?P<value>[^|{}]+)\}"
    r"|#(?P<symbol>[^#]+)#"
    rf"|(?P<literal>{_LITERAL})"
    r"|(?s:.)"
)
_TERM = re.compile(
    r"'(?P<text>[^'\\]*)'"
    r"|(?P<article>\w+)\.indefinite"
    r"|(?P<name>\w+)(?:\.name(?:\s+or\s+\w+\.id)?)?"
)
_ATOM = re.compile(r"\s*(\w+)\s*\(([^()]*)\)\s*")


class Stage(Protocol):
    """What text is made from."""

    facts: Facts
    names: Mapping[str, str]
    task: str


Text = Callable[[Stage, Binding], str]
Query = tuple[Atom, ...]


@dataclass(frozen=True)
class GameWording:
    intro: Text
    commands: Mapping[str, Text]
    feedback: Mapping[str, Text]


def plain_sentence(text: str) -> str:
    if not re.fullmatch(_LITERAL, text):
        raise UnknownRulesError(f"its grammar has markup in the task {text!r:.80}")
    return text.lstrip()


@lru_cache(maxsize=8)
def compile_wording(grammar: Grammar, actions: frozenset[str]) -> GameWording:
    """Compile all the text that these actions can reach, so that no step meets a surprise."""
    compiler = _Compiler(grammar)

    def compile_each(texts: Mapping[str, str]) -> dict[str, Text]:
        if missing := actions - texts.keys():
            raise UnknownRulesError(f"its grammar has no words for {min(missing)!r}")
        return {name: compiler.text(texts[name], variables(name)) for name in sorted(actions)}

    return GameWording(
        compiler.text("#intro#", frozenset()),
        compile_each(dict(grammar.commands)),
        compile_each(dict(grammar.feedback)),
    )


class _Compiler:
    def __init__(self, grammar: Grammar) -> None:
        self._symbols = dict(grammar.symbols)
        self._open: set[str] = set()

    def text(self, source: str, bound: frozenset[str]) -> Text:
        parts: list[str | Text] = []
        # TextWorld's parser takes leading white space for a comment.
        for piece in _PIECE.finditer(source.lstrip()):
            if piece["literal"]:
                parts.append(piece["literal"])
            elif piece["symbol"]:
                parts.append(self._symbol(piece["symbol"], bound))
            elif piece["value"]:
                parts += self._value(piece["value"], bound)
            elif piece["item"]:
                query = _read_query(piece["given"] or "")
                inner = bound.union(*(atom.terms for atom in query))
                item = partial(_joined, self._value(piece["item"], inner))
                empty, comma, last = (
                    self._symbol(f"list_{name}", bound)
                    for name in ("empty", "separator", "last_separator")
                )
                parts.append(partial(_listed, query, item, empty, comma, last))
            else:
                raise UnknownRulesError(f"its grammar has the text {source!r:.80}")
        if len(parts) == 1 and not isinstance(parts[0], str):
            return parts[0]
        return partial(_joined, parts)

    def _symbol(self, name: str, bound: frozenset[str]) -> Text:
        if name == "task":
            return _task
        if name in self._open or name not in self._symbols:
            raise UnknownRulesError(f"its grammar does not define #{name}#, or only by itself")
        self._open.add(name)
        choices: list[tuple[Query, Text]] = []
        for condition, source in self._symbols[name]:
            text = self.text(source, bound)
            if not condition:
                self._open.remove(name)
                return partial(_chosen, choices, text) if choices else text
            choices.append((_read_query(condition), text))
        raise UnknownRulesError(f"its grammar has no default for #{name}#")

    def _value(self, source: str, bound: frozenset[str]) -> list[str | Text]:
        if source.startswith("#"):
            return [self.text(source, bound)]
        parts: list[str | Text] = []
        for operand in source.split("+"):
            term = _TERM.fullmatch(operand.strip())
            if term and term["text"] is not None:
                parts.append(term["text"])
            elif term and term["article"] in bound:
                parts.append("a")
            elif term and term["name"] in bound:
                parts.append(partial(_name, term["name"]))
            else:
                raise UnknownRulesError(f"its grammar has the expression {source!r:.80}")
        return parts


def _read_query(source: str) -> Query:
    atoms = []
    for conjunct in source.split("&") if source else ():
        found = _ATOM.fullmatch(conjunct)
        terms = tuple(t.partition(":")[0].strip() for t in found[2].split(",")) if found else ()
        if not (found and _ARITIES.get(found[1]) == len(terms) == len(set(terms))):
            raise UnknownRulesError(f"its grammar has the condition {conjunct.strip()!r:.80}")
        atoms.append(Atom(found[1], terms))
    return tuple(atoms)


def _answers(query: Query, stage: Stage, known: Binding) -> list[Binding]:
    """In TextWorld, different variables stand for different things."""
    rows = stage.facts.solve(query, known)
    return rows and [row for row in rows if len(set(row.values())) == len(row)]


def _task(stage: Stage, known: Binding) -> str:
    return stage.task


def _name(variable: str, stage: Stage, known: Binding) -> str:
    return stage.names[known[variable]]


def _joined(parts: list[str | Text], stage: Stage, known: Binding) -> str:
    text = ""
    for part in parts:
        text += part if isinstance(part, str) else part(stage, known)
    return text


def _chosen(choices: list[tuple[Query, Text]], default: Text, stage: Stage, known: Binding) -> str:
    for query, text in choices:
        if _answers(query, stage, known):
            return text(stage, known)
    return default(stage, known)


def _listed(
    query: Query, item: Text, empty: Text, comma: Text, last: Text, stage: Stage, known: Binding
) -> str:
    items = [item(stage, row) for row in _answers(query, stage, known)]
    if len(items) < 2:
        return items[0] if items else empty(stage, known)
    return comma(stage, known).join(items[:-1]) + last(stage, known) + items[-1]
