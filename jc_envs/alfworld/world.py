"""The engine: one game in play, by the rules in `domain.RULES` and in its own grammar's words."""

from collections.abc import Iterator

from ..task_env import Scene
from .domain import KNIVES, read_domain
from .facts import Binding, Facts
from .games import Game
from .grammar import read_grammar
from .pddl import UnknownRulesError
from .problem import read_problem
from .wording import compile_wording, plain_sentence

Move = tuple[str, Binding]
"""An action's name, and the values of its parameters."""
Menu = tuple[dict[str, Move], tuple[str, ...]]
"""The moves at one place by their commands, and all valid commands there, sorted."""

_CHANGING_NOTHING = frozenset({"look", "inventory", "help", "examinereceptacle", "examineobject"})


class World:
    """A game, from its start. Raises `UnknownRulesError` for one that it might play wrongly."""

    def __init__(self, game: Game) -> None:
        grammar, task = read_grammar(game.grammar)
        actions, self.treatments = read_domain(game.domain)
        self._wording = compile_wording(grammar, actions)
        problem = read_problem(game.problem)
        self.task = plain_sentence(task)
        self.facts = Facts(problem.facts)
        self.names = problem.names
        self.goal = problem.goal
        self.agent, self.location = self.facts.matching("atlocation", None, None)[0]
        places = self.facts.matching("receptacleatlocation", None, None)
        self.place_of = {fact[0]: fact[1] for fact in places}
        self._goal_names_a_place = any(atom.predicate == "atlocation" for atom in self.goal.atoms)
        if "gotolocation" not in self._wording.commands:
            raise UnknownRulesError("its domain has no way to move")
        self._trips = {
            self._wording.commands["gotolocation"](self, self._trip(receptacle)): receptacle
            for receptacle in self.place_of
        }
        self.won = self.goal.holds(self.facts)
        # The commands at each place, which stay the same while the agent only walks about.
        self._menus: dict[str, Menu] = {}
        self._local, self.commands = self._menu()

    def opening(self) -> Scene:
        return Scene(self._wording.intro(self, {}), self.commands, success=self.won)

    def act(self, command: str) -> Scene:
        move = self.move_for(command.strip())
        if move is None:
            return Scene(
                "Nothing happens.", self.commands, success=self.won, done=self.won, valid=False
            )
        action, binding = move
        if action not in _CHANGING_NOTHING:
            self._apply(action, binding)
            if action != "gotolocation":
                self._menus.clear()
            if action != "gotolocation" or self._goal_names_a_place:
                self.won = self.goal.holds(self.facts)
            self._local, self.commands = self._menus.get(self.location) or self._menu()
        feedback = self._wording.feedback[action](self, binding)
        return Scene(feedback, self.commands, success=self.won, done=self.won)

    def move_for(self, command: str) -> Move | None:
        """What a command would do now, if anything."""
        receptacle = self._trips.get(command)
        if receptacle and self.place_of[receptacle] != self.location:
            return "gotolocation", self._trip(receptacle)
        return self._local.get(command)

    def is_shut(self, receptacle: str) -> bool:
        return self.facts.has("openable", receptacle) and not self.facts.has("opened", receptacle)

    def _trip(self, receptacle: str) -> Binding:
        end = self.place_of[receptacle]
        # While commands are first worded, a trip may end where it starts.
        start = "" if end == self.location else self.location
        return {"a": self.agent, "lstart": start, "lend": end, "r": receptacle}

    def _menu(self) -> Menu:
        words, place_of, location = self._wording.commands, self.place_of, self.location
        local = {
            words[action](self, binding): (action, binding)
            for action, binding in self._local_moves()
            if action in words
        }
        trips = [command for command, r in self._trips.items() if place_of[r] != location]
        self._menus[location] = local, tuple(sorted([*trips, *local]))
        return self._menus[location]

    def _local_moves(self) -> Iterator[Move]:
        facts = self.facts
        agent = {"a": self.agent}
        here = {"a": self.agent, "l": self.location}
        yield "inventory", agent
        yield "help", agent
        yield "look", here
        held = [thing for _, thing in facts.matching("holds", self.agent, None)]
        for thing in held:
            yield "examineobject", {**agent, "o": thing}
            if any(facts.has("objecttype", thing, knife) for knife in KNIVES):
                for food, _ in facts.matching("objectatlocation", None, self.location):
                    if facts.has("sliceable", food):
                        yield "sliceobject", {**here, "co": food, "ko": thing}
        for receptacle, _ in facts.matching("receptacleatlocation", None, self.location):
            yield "examinereceptacle", {**agent, "r": receptacle}
            yield from self._moves_at({**here, "r": receptacle}, held)

    def _moves_at(self, at: Binding, held: list[str]) -> Iterator[Move]:
        facts, receptacle = self.facts, at["r"]
        shut = self.is_shut(receptacle)
        if facts.has("openable", receptacle):
            yield "openobject" if shut else "closeobject", at
        can_take = not shut and not facts.has("holdsany", self.agent)
        for thing, _ in facts.matching("inreceptacle", None, receptacle):
            if can_take and facts.has("pickupable", thing):
                yield "pickupobject", {**at, "o": thing}
            if facts.has("toggleable", thing):
                yield "toggleobject", {**at, "o": thing}
        for thing in held:
            for _, kind in facts.matching("receptacletype", receptacle, None):
                for _, thing_kind in facts.matching("objecttype", thing, None):
                    if not shut and facts.has("cancontain", kind, thing_kind):
                        yield "putobject", {**at, "o": thing, "ot": thing_kind, "rt": kind}
                for action, treatment in self.treatments.items():
                    if kind in treatment.appliances and facts.has(treatment.ability, thing):
                        yield action, {**at, "o": thing}

    def _apply(self, action: str, binding: Binding) -> None:
        facts, agent = self.facts, self.agent
        thing, receptacle = binding.get("o", ""), binding.get("r", "")
        match action:
            case "gotolocation":
                facts.remove("atlocation", agent, self.location)
                self.location = binding["lend"]
                facts.add("atlocation", agent, self.location)
            case "openobject":
                facts.add("opened", receptacle)
            case "closeobject":
                facts.remove("opened", receptacle)
            case "pickupobject" | "putobject":
                in_hand, in_place = facts.add, facts.remove
                if action == "putobject":
                    in_hand, in_place = in_place, in_hand
                in_hand("holds", agent, thing)
                in_hand("holdsany", agent)
                in_hand("not_inreceptacle", thing, receptacle)
                in_place("inreceptacle", thing, receptacle)
                in_place("objectatlocation", thing, self.location)
            case "toggleobject":
                facts.add("istoggled", thing)
            case "sliceobject":
                facts.add("issliced", binding["co"])
            case _:
                treatment = self.treatments[action]
                facts.add(treatment.makes, thing)
                if treatment.undoes:
                    facts.remove(treatment.undoes, thing)
