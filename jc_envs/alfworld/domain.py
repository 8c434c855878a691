"""The rules that the engine plays, and the check that a game's domain says the same."""

import re
from collections.abc import Mapping
from functools import lru_cache
from typing import NamedTuple

from .pddl import Expression, UnknownRulesError, parse, plain, show, typed_names


class PddlRule(NamedTuple):
    parameters: str
    precondition: str
    effect: str


PREDICATES = {
    "atlocation": ("agent", "location"),
    "receptacleatlocation": ("receptacle", "location"),
    "objectatlocation": ("object", "location"),
    "inreceptacle": ("object", "receptacle"),
    "inreceptacleobject": ("object", "object"),
    "receptacletype": ("receptacle", "rtype"),
    "objecttype": ("object", "otype"),
    "cancontain": ("rtype", "otype"),
    "holds": ("agent", "object"),
    "holdsany": ("agent",),
    "openable": ("receptacle",),
    "opened": ("receptacle",),
    **dict.fromkeys(
        ("pickupable", "cleanable", "heatable", "coolable", "toggleable", "sliceable"), ("object",)
    ),
    **dict.fromkeys(
        ("isreceptacleobject", "isclean", "ishot", "iscool", "istoggled", "issliced"), ("object",)
    ),
}
"""The predicates that the engine keeps up to date, with the types of their arguments."""


class Treatment(NamedTuple):
    """What an appliance does to a held object that has the `ability`."""

    ability: str
    appliances: tuple[str, ...]
    makes: str
    undoes: str | None = None


TREATMENTS = {
    "cleanobject": Treatment("cleanable", ("sinktype", "sinkbasintype"), "isclean"),
    "heatobject": Treatment("heatable", ("microwavetype",), "ishot", "iscool"),
    "coolobject": Treatment("coolable", ("fridgetype",), "iscool", "ishot"),
}
KNIVES = ("knifetype", "butterknifetype")

_AT_RECEPTACLE = "?a - agent ?l - location ?r - receptacle"
_WITH_OBJECT = f"{_AT_RECEPTACLE} ?o - object"
_HERE = "(atlocation ?a ?l) (receptacleatlocation ?r ?l)"
_REACHABLE = "(or (not (openable ?r)) (opened ?r))"


def _any_of(predicate: str, variable: str, kinds: tuple[str, ...]) -> str:
    return f"(or {' '.join(f'({predicate} {variable} {kind})' for kind in kinds)})"


def _treating(treatment: Treatment) -> PddlRule:
    ability, appliances, makes, undoes = treatment
    return PddlRule(
        _WITH_OBJECT,
        f"{_HERE} (holds ?a ?o) ({ability} ?o) {_any_of('receptacletype', '?r', appliances)}",
        f"({makes} ?o)" + (f" (not ({undoes} ?o))" if undoes else ""),
    )


# Preconditions and effects are conjunctions.
RULES = {
    "look": PddlRule("?a - agent ?l - location", "(atlocation ?a ?l)", "(checked ?l)"),
    "inventory": PddlRule("?a - agent", "", "(checked ?a)"),
    "help": PddlRule("?a - agent", "", "(checked ?a)"),
    "examinereceptacle": PddlRule(
        "?a - agent ?r - receptacle", f"(exists (?l - location) (and {_HERE}))", "(checked ?r)"
    ),
    # The released domain has this comma. Nothing is of the type "location,", so the first
    # alternative never holds and only a held object can be examined.
    "examineobject": PddlRule(
        "?a - agent ?o - object",
        "(or (exists (?l - location, ?r - receptacle)"
        f" (and {_HERE} (inreceptacle ?o ?r) {_REACHABLE})) (holds ?a ?o))",
        "(checked ?o)",
    ),
    "gotolocation": PddlRule(
        "?a - agent ?lstart ?lend - location ?r - receptacle",
        "(atlocation ?a ?lstart) (receptacleatlocation ?r ?lend)",
        "(not (atlocation ?a ?lstart)) (atlocation ?a ?lend)",
    ),
    "openobject": PddlRule(
        _AT_RECEPTACLE, f"{_HERE} (openable ?r) (not (opened ?r))", "(opened ?r) (checked ?r)"
    ),
    "closeobject": PddlRule(
        _AT_RECEPTACLE, f"{_HERE} (openable ?r) (opened ?r)", "(not (opened ?r))"
    ),
    "pickupobject": PddlRule(
        _WITH_OBJECT,
        f"{_HERE} {_REACHABLE} (pickupable ?o) (inreceptacle ?o ?r) (not (holdsany ?a))",
        "(holds ?a ?o) (holdsany ?a) (not (inreceptacle ?o ?r)) (not (objectatlocation ?o ?l))",
    ),
    "putobject": PddlRule(
        f"{_WITH_OBJECT} ?ot - otype ?rt - rtype",
        f"{_HERE} {_REACHABLE} (holds ?a ?o)"
        " (objecttype ?o ?ot) (receptacletype ?r ?rt) (cancontain ?rt ?ot)",
        "(inreceptacle ?o ?r) (objectatlocation ?o ?l) (not (holds ?a ?o)) (not (holdsany ?a))",
    ),
    "toggleobject": PddlRule(
        _WITH_OBJECT,
        f"{_HERE} (toggleable ?o) (inreceptacle ?o ?r)",
        "(istoggled ?o) (when (ison ?o) (not (ison ?o))) (when (not (ison ?o)) (ison ?o))",
    ),
    "sliceobject": PddlRule(
        "?a - agent ?l - location ?co ?ko - object",
        "(atlocation ?a ?l) (objectatlocation ?co ?l) (sliceable ?co) (holds ?a ?ko) "
        + _any_of("objecttype", "?ko", KNIVES),
        "(issliced ?co)",
    ),
    **{name: _treating(treatment) for name, treatment in TREATMENTS.items()},
}


class PddlDomain(NamedTuple):
    actions: frozenset[str]
    treatments: Mapping[str, Treatment]


def variables(action: str) -> frozenset[str]:
    """An action's parameters, as the grammar names them."""
    return frozenset(name.lstrip("?") for name in typed_names(parse(RULES[action].parameters)))


@lru_cache(maxsize=8)
def read_domain(text: str) -> PddlDomain:
    """A domain's actions, each of which means what the engine takes it to mean."""
    bodies = _action_bodies(text)
    treatments = {}
    for name, body in bodies.items():
        if name not in RULES:
            raise UnknownRulesError(f"its domain has the new action {name!r}")
        rule = RULES[name]
        if name in TREATMENTS:
            # Releases differ here: in some a sink cleans, and in others only its basin.
            appliances = tuple(re.findall(r"\(receptacletype \?r (\w+)\)", show(body)))
            treatments[name] = TREATMENTS[name]._replace(appliances=appliances)
            rule = _treating(treatments[name])
        known = parse(
            f":parameters ({rule.parameters}) :precondition (and {rule.precondition})"
            f" :effect (and {rule.effect})"
        )
        if _meaning(body) != _meaning(known):
            raise UnknownRulesError(f"its domain has other rules for {name!r}")
    return PddlDomain(frozenset(bodies), treatments)


def _action_bodies(text: str) -> dict[str, tuple[Expression, ...]]:
    match parse(plain(text)):
        case (("define", ("domain", _), *sections),):
            bodies: dict[str, tuple[Expression, ...]] = {}
        case _:
            raise UnknownRulesError("its domain is not one PDDL domain")
    for section in sections:
        match section:
            case (":requirements" | ":predicates" | ":functions", *_):
                pass
            case (":types", *types) if set(typed_names(tuple(types)).values()) == {"object"}:
                pass
            case (":action", str(name), *body) if name not in bodies:
                bodies[name] = tuple(body)
            case _:
                raise UnknownRulesError(f"its domain has the section {show(section):.60}")
    return bodies


def _meaning(body: tuple[Expression, ...]) -> Mapping[Expression, object]:
    parts = dict(zip(body[::2], body[1::2], strict=False))
    return {
        "parameters": typed_names(parts.pop(":parameters", ())),
        "precondition": _canonical(parts.pop(":precondition", ())),
        **{key: _canonical(value) for key, value in parts.items()},
    }


def _canonical(formula: Expression) -> Expression:
    """One spelling for formulas that differ in order, needless brackets or action costs."""
    match formula:
        case str():
            return formula
        case ("increase", ("total-cost",), _):
            return ()
        case ("exists", names, body):
            return ("exists", tuple(sorted(typed_names(names).items())), _canonical(body))
        case ("and" | "or" as connective, *operands):
            parts: set[Expression] = set()
            for part in map(_canonical, operands):
                parts.update(part[1:] if part[:1] == (connective,) else [part])
            if connective == "and":
                parts.discard(())
                if not parts:
                    return ()
            return parts.pop() if len(parts) == 1 else (connective, *sorted(parts, key=show))
    return tuple(map(_canonical, formula))
