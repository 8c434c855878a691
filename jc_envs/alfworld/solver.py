"""A solver that reads the goal and knows where things are, so it never searches."""

from collections.abc import Iterable
from contextlib import suppress

from .world import World


class _StuckError(Exception):
    """The plan needs something that the game does not offer."""


def solve(world: World) -> list[str] | None:
    """Play a game from its start. Return the commands that won it, or None."""
    solver = _Solver(world)
    with suppress(_StuckError):
        solver.play()
    return solver.commands if world.won else None


class _Solver:
    def __init__(self, world: World) -> None:
        self.world = world
        self.facts = world.facts
        self.commands: list[str] = []

    def play(self) -> None:
        typed = self._asked("objecttype") + self._asked("receptacletype")
        kinds = {terms[0]: terms[1] for terms in typed}
        lamps = [thing for (thing,) in self._asked("istoggled")]
        targets: dict[str, str] = {}
        settled: list[str] = []
        for thing, target in self._asked("inreceptacle"):
            if thing not in lamps:
                if target not in targets:
                    targets[target] = self._choose_target(kinds.get(target), kinds.get(thing))
                settled.append(self._deliver(thing, kinds.get(thing), targets[target], settled))
        for _, thing in self._asked("holds"):
            self._fetch(self._things(kinds.get(thing)))
        for lamp in lamps:
            found, stand = self._nearest(self._things(kinds.get(lamp)), "toggleable")
            self._go_to(stand)
            self._do("toggleobject", o=found)
        if not self.commands:  # A game that is won from the start still ends with a step.
            self.commands.append(self._command("look"))

    def _asked(self, predicate: str) -> list[tuple[str, ...]]:
        return [atom.terms for atom in self.world.goal.atoms if atom.predicate == predicate]

    def _things(self, kind: str | None) -> list[str]:
        return [thing for thing, _ in self.facts.matching("objecttype", None, kind)]

    def _receptacles(self, kinds: Iterable[str | None]) -> list[str]:
        found = [r for kind in kinds for r, _ in self.facts.matching("receptacletype", None, kind)]
        return [r for r in found if r in self.world.place_of]

    def _choose_target(self, kind: str | None, thing_kind: str | None) -> str:
        """Prefer a receptacle that has none of the things yet, as most of its kind do."""
        things = self._things(thing_kind)
        ranked = sorted(
            self._receptacles([kind]),
            key=lambda r: (
                any(self.facts.has("inreceptacle", thing, r) for thing in things),
                self._effort(r),
            ),
        )
        if not ranked:
            raise _StuckError
        return ranked[0]

    def _deliver(self, variable: str, kind: str | None, target: str, settled: list[str]) -> str:
        # A treatment is shown even for a thing that has it already, which a player cannot see.
        needed = [
            action
            for action, treatment in self.world.treatments.items()
            if (variable,) in self._asked(treatment.makes)
        ]
        things = [thing for thing in self._things(kind) if thing not in settled]
        there = [thing for thing in things if self.facts.has("inreceptacle", thing, target)]
        if there and not needed:
            return there[0]
        thing = self._fetch(things)
        for action in needed:
            appliances = self._receptacles(self.world.treatments[action].appliances)
            if not appliances:
                raise _StuckError
            appliance = min(appliances, key=self._effort)
            self._go_to(appliance)
            self._do(action, r=appliance)
        self._reach_into(target)
        self._do("putobject", r=target)
        return thing

    def _fetch(self, things: list[str]) -> str:
        thing, source = self._nearest(things, "pickupable")
        self._reach_into(source)
        self._do("pickupobject", o=thing, r=source)
        return thing

    def _nearest(self, things: list[str], ability: str) -> tuple[str, str]:
        """A thing and its receptacle. Some things are in two at once: those come last."""
        options = [
            (len(homes) > 1, self._effort(home), self.world.names[thing], thing, home)
            for thing in things
            if self.facts.has(ability, thing)
            for homes in [self.facts.matching("inreceptacle", thing, None)]
            for _, home in homes
            if home in self.world.place_of
        ]
        if not options:
            raise _StuckError
        return min(options)[-2:]

    def _effort(self, receptacle: str) -> tuple[int, int, str]:
        """The steps that it takes to reach into a receptacle, and then its number."""
        away = self.world.place_of[receptacle] != self.world.location
        name = self.world.names[receptacle]
        return away + self.world.is_shut(receptacle), len(name), name

    def _go_to(self, receptacle: str) -> None:
        if self.world.place_of[receptacle] != self.world.location:
            self._do("gotolocation", r=receptacle)

    def _reach_into(self, receptacle: str) -> None:
        self._go_to(receptacle)
        if self.world.is_shut(receptacle):
            self._do("openobject", r=receptacle)

    def _do(self, action: str, **wanted: str) -> None:
        if not self.world.won:
            self.commands.append(self._command(action, **wanted))
            self.world.act(self.commands[-1])

    def _command(self, action: str, **wanted: str) -> str:
        for command in self.world.commands:
            move = self.world.move_for(command)
            if move and move[0] == action and wanted.items() <= move[1].items():
                return command
        raise _StuckError
