"""Small ALFWorld games in the official format, and a cheap way to unpack the real ones."""

import json
import random
import tarfile
from pathlib import Path

from jc_envs.alfworld import TASK_TYPES
from jc_envs.alfworld.domain import PREDICATES, RULES

GAMES_PER_TYPE = {"train": 4, "valid_seen": 1, "valid_unseen": 2}
# The two shelves stand at one place.
FURNITURE = (
    "CounterTop",
    "Cabinet",
    "Cabinet",
    "Desk",
    "Shelf",
    "Shelf",
    "Fridge",
    "Microwave",
    "SinkBasin",
)
OPENABLE = ("Cabinet", "Fridge", "Microwave")
STORES = ("CounterTop", "Cabinet", "Desk", "Shelf")
FOOD = "pickupable cleanable heatable coolable"
THINGS = {
    "Apple": f"{FOOD} sliceable",
    "Potato": f"{FOOD} sliceable",
    "Mug": f"{FOOD} isReceptacleObject",
    "Knife": "pickupable cleanable",
    "DeskLamp": "toggleable",
}
TREATED = dict(
    zip(TASK_TYPES[2:5], (("clean", "isClean"), ("hot", "isHot"), ("cool", "isCool")), strict=True)
)


def write_games(folder, grammar="move"):
    """Write 24 train, 6 dev and 12 test games of the six types. Returns the `data_dir`."""
    for split, count in GAMES_PER_TYPE.items():
        for task_type in TASK_TYPES:
            for number in range(count):
                chance = random.Random(f"{split} {task_type} {number}")
                thing = chance.choice(("Apple", "Potato", "Mug"))
                target = "DeskLamp" if task_type.startswith("look") else chance.choice(STORES)
                task, goal = _task(task_type, thing, target)
                game = {
                    "pddl_domain": domain_text(grammar),
                    "grammar": grammar_text(grammar, task),
                    "pddl_problem": _problem(chance, thing, target, goal),
                    "solvable": True,
                }
                name = f"{split}/{task_type}-{thing}-None-{target}-{number + 1}/trial_T{number}"
                path = game_path(folder, name)
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_text(json.dumps(game), encoding="utf-8")
    return Path(folder)


def game_path(folder, task_id):
    return Path(folder, "json_2.1.1", task_id, "game.tw-pddl")


def edit_game(folder, task_id, **edits):
    """Pass each named field of a game through a function, which must change it."""
    path = game_path(folder, task_id)
    game = json.loads(path.read_bytes())
    for field, edit in edits.items():
        changed = edit(game[field])
        assert changed != game[field]
        game[field] = changed
    path.write_text(json.dumps(game), encoding="utf-8")


def unpack_reference(reference, folder, grammar="move", train_every=60):
    """Unpack the real validation games, and every n-th training game. Returns the `data_dir`.

    Only the "move" grammar has training games. It takes about 2 s, and "put" a tenth of that.
    """
    training = 0
    with tarfile.open(Path(reference, "alfworld", f"games_{grammar}.tar.xz")) as archive:
        for member in archive:
            if member.name.endswith("game.tw-pddl"):
                training += "/train/" in member.name
                if "/train/" not in member.name or training % train_every == 0:
                    path = Path(folder, member.name)
                    path.parent.mkdir(parents=True, exist_ok=True)
                    path.write_bytes(archive.extractfile(member).read())
    return Path(folder)


def domain_text(grammar):
    predicates = {**PREDICATES, "checked": ("object",), "ison": ("object",)}
    declared = [
        f"({name} {' '.join(f'?x{n} - {kind}' for n, kind in enumerate(types))})"
        for name, types in predicates.items()
    ]
    actions = [
        f"(:action {name}\n :parameters ({rule.parameters})\n"
        f" :precondition (and {rule.precondition})\n :effect (and {rule.effect}))"
        for name, rule in RULES.items()
        if name != "help" or grammar == "move"
    ]
    types = "agent location receptacle object rtype otype"
    head = f"(define (domain alfred) (:requirements :adl :typing) (:types {types})"
    return "\n".join([head, "(:predicates", *declared, ")", *actions, ")"])


def grammar_text(grammar, task):
    new = grammar == "move"
    joint = "to" if new else "in/on"
    here = "atlocation(a:agent, l:location) & receptacleatlocation(r:receptacle, l:location)"
    left = (
        f"{here} & objectatlocation(o:object, l:location) & "
        "not_inreceptacle(o:object, r:receptacle)"
    )
    inside = "[{'a ' + o.name | inreceptacle(o:object, r:receptacle)}]"
    symbols = {
        "intro": ["-= Welcome to TextWorld, ALFRED! =-\n\n#view#\n\n#task#"],
        "task": [f"Your task is to: {task}"],
        "view": [
            (
                here,
                f"You are facing the [{{r.name | {here}}}]. "
                f"Next to it, you see [{{'a ' + o.name | {left}}}].",
            ),
            "You are in the middle of a room. Looking quickly around you, you see "
            "[{'a ' + r.name | receptacleatlocation(r:receptacle, l:location)}].",
        ],
        "contents": [
            ("opened(r:receptacle)", f"The {{r.name}} is open. In it, you see {inside}."),
            ("openable(r:receptacle)", "The {r.name} is closed."),
            f"On the {{r.name}}, you see {inside}.",
        ],
        "carried": [
            (
                "holdsany(a:agent)",
                "You are carrying: [{'a ' + o.name | holds(a:agent, o:object)}].",
            ),
            "You are not carrying anything.",
        ],
        "state": [
            *(
                (f"is{word}(o:object)", f"This is a {word} {{o.name}}.")
                for word in ("sliced", "hot", "cool", "clean")
            ),
            "There's nothing special about {o.name}.",
        ],
        "list_empty": ["nothing"],
        "list_separator": [", "],
        "list_last_separator": [", and "],
    }
    actions = {
        "GotoLocation": (
            "go to {r}",
            f"You arrive at {{{'r' if new else 'lend'}.name}}. #contents#",
        ),
        "OpenObject": ("open {r}", "You open the {r.name}. #contents#"),
        "CloseObject": ("close {r}", "You close the {r.name}."),
        "PickupObject": ("take {o} from {r}", "You pick up the {o.name} from the {r.name}."),
        "PutObject": (
            f"{grammar} {{o}} {joint} {{r}}",
            f"You {grammar} the {{o.name}} {joint} the {{r.name}}.",
        ),
        **{
            f"{verb.title()}Object": (
                f"{verb} {{o}} with {{r}}",
                f"You {verb} the {{o.name}} using the {{r.name}}.",
            )
            for verb in ("clean", "heat", "cool")
        },
        "ToggleObject": ("use {o}", "You turn on the {o.name}."),
        "SliceObject": ("slice {co} with {ko}", "You sliced the {co.name} with the {ko.name}."),
        "examineReceptacle": ("examine {r}", "#contents#"),
        "examineObject": ("examine {o}", "#state#"),
        "inventory": ("inventory", "#carried#"),
        "look": ("look", "#view#"),
        **({"help": ("help", "\nAvailable commands:\n  look: look around\n")} if new else {}),
    }
    rules = {
        name: [
            {"rhs": rule} if isinstance(rule, str) else {"condition": rule[0], "rhs": rule[1]}
            for rule in productions
        ]
        for name, productions in symbols.items()
    }
    return f'grammar :: """\n{json.dumps(rules, indent=1)}\n""";\n' + "".join(
        f'\naction {name} {{\n template :: "{template}";\n feedback :: "{feedback}";\n}}\n'
        for name, (template, feedback) in actions.items()
    )


def _task(task_type, thing, target):
    def placed(variable, more=""):
        return (
            f"(exists ({variable} - object) (and (objectType {variable} {thing}Type)"
            f" (inReceptacle {variable} ?r) {more}))"
        )

    name, place = thing.lower(), target.lower()
    if task_type == "look_at_obj_in_light":
        return f"look at {name} under the {place}.", (
            "(exists (?lamp - object ?r - receptacle ?a - agent ?l - location)"
            f" (and (objectType ?lamp {target}Type) (isToggled ?lamp) (inReceptacle ?lamp ?r)"
            " (receptacleAtLocation ?r ?l) (atLocation ?a ?l)))"
            f" (exists (?o - object ?a - agent) (and (objectType ?o {thing}Type) (holds ?a ?o)))"
        )
    if task_type in TREATED:
        word, predicate = TREATED[task_type]
        text, more = f"put a {word} {name} in {place}.", f"({predicate} ?o)"
    elif task_type == "pick_two_obj_and_place":
        text, more = f"put two {name} in {place}.", placed("?other", "(not (= ?o ?other))")
    else:
        text, more = f"put a {name} in {place}.", ""
    return text, (
        f"(exists (?r - receptacle) (and (receptacleType ?r {target}Type) {placed('?o', more)}))"
    )


def _problem(chance, wanted, target, goal):
    types = {"agent1": "agent", "loc_bar_start": "location"}
    facts = ["atLocation agent1 loc_bar_start"]
    homes = []
    for number, kind in enumerate(FURNITURE):
        name = f"Sink_bar_{number}_bar_SinkBasin" if kind == "SinkBasin" else f"{kind}_bar_{number}"
        place = f"loc_bar_{'shelves' if kind == 'Shelf' else number}"
        types |= {name: "receptacle", place: "location", f"{kind}Type": "rtype"}
        facts += [f"receptacleType {name} {kind}Type", f"receptacleAtLocation {name} {place}"]
        facts += [f"openable {name}"] * (kind in OPENABLE)
        facts += [
            f"canContain {kind}Type {t}Type" for t in THINGS if (t, kind) != ("Knife", "Fridge")
        ]
        homes += [(kind, name, place)] * (kind in STORES)
    for number, kind in enumerate([*THINGS, wanted]):
        if kind == "DeskLamp":
            choices = [home for home in homes if home[0] == "Desk"]
        else:
            choices = [home for home in homes if kind != wanted or home[0] != target]
        _, home, place = chance.choice(choices)
        name = f"{kind}_bar__plus_0{number}_dot_50"
        types |= {name: "object", f"{kind}Type": "otype"}
        facts += [f"{ability} {name}" for ability in THINGS[kind].split()]
        facts += [f"objectType {name} {kind}Type", f"inReceptacle {name} {home}"]
        facts += [f"objectAtLocation {name} {place}"]
    objects = "\n".join(f"{name} - {kind}" for name, kind in types.items())
    init = "\n".join(f"({fact})" for fact in dict.fromkeys(facts))
    return (
        f"(define (problem small)\n(:domain alfred)\n(:objects\n{objects}\n)\n"
        f"(:init\n{init}\n)\n(:goal (and {goal}))\n)\n"
    )
