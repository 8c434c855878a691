"""ScienceWorld's simulator, in a JVM of its own because its state is global."""

import hashlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from .._util.seeding import stable_seed
from ..errors import require
from .jvm import Jvm, SimulatorError

_SEED_SCRAMBLE = 0x5DEECE66D  # java.util.Random.setSeed applies it, by its specification.
_NOT_UNDERSTOOD = ("No known action matches that input.", "Unknown action.")


@dataclass(frozen=True, slots=True)
class SimulatorReply:
    """The simulator's answer to an action.

    Attributes:
        text: The observation.
        score: From 0 to 100, or −100 after a wrong focus.
        completed: Whether the simulator calls the task finished.
        actions: The valid actions, if they are listed; else only an ambiguous request's choices.
    """

    text: str
    score: int
    completed: bool
    actions: tuple[str, ...]

    @property
    def won(self) -> bool:
        return self.completed and self.score >= 0

    @property
    def done(self) -> bool:
        return self.completed or self.score < 0

    @property
    def understood(self) -> bool:
        return not self.text.startswith(_NOT_UNDERSTOOD)


def jar() -> Path:
    return Path(require("scienceworld.constants", "scienceworld").JAR_PATH)


@cache
def simulator_identity() -> dict[str, str]:
    version = require("scienceworld", "scienceworld").__version__
    return {"scienceworld": version, "jar": hashlib.sha256(jar().read_bytes()).hexdigest()[:16]}


class Simulator:
    """One running simulator. Any failed call closes its JVM."""

    def __init__(self, list_actions: bool) -> None:
        self._list_actions = list_actions
        self.jvm = jvm = Jvm(jar())
        self._interface = jvm.new("scienceworld.runtime.pythonapi.PythonInterface")
        self.ambiguous = False
        self._random = jvm.call(jvm.scala_object("scala.util.Random"), "self")
        self._seed_field = jvm.call(jvm.call(self._random, "getClass"), "getDeclaredField", "seed")
        jvm.call(self._seed_field, "setAccessible", True)

    def start(
        self, task_type: str, variation: int, simplifications: Sequence[str]
    ) -> SimulatorReply:
        """Load a task and look around, as the package's `reset` does."""
        self._load(task_type, variation, simplifications)
        return self.step("look around")

    def task_text(self) -> str:
        return str(self.jvm.call(self._interface, "getTaskDescription"))

    def step(self, action: str) -> SimulatorReply:
        call = self.jvm.call
        text = call(self._interface, "step", action)
        score = round(100 * call(self._interface, "getScore"))
        completed = call(self._interface, "getCompleted")
        if self.ambiguous or text.startswith("Ambiguous request"):
            self.ambiguous = self._is_ambiguous()
        # Listing an ambiguous request's choices draws no random number.
        listed = self._list_actions or self.ambiguous
        return SimulatorReply(text, score, completed, self._valid_actions() if listed else ())

    def peek_valid_actions(self) -> tuple[str, ...]:
        """List the valid actions without changing the episode."""
        with self._keeping_chance():
            return self._valid_actions()

    def understands(self, action: str) -> bool:
        """Whether the parser finds one meaning. Not to be asked while a request is ambiguous."""
        jvm = self.jvm
        with self._keeping_chance(), jvm.scope():
            game = jvm.follow(self._interface, "agentInterface", "get")
            room = jvm.follow(game, "agent", "getContainer", "get")
            world = [jvm.call(game, part) for part in ("universe", "agent", "objMonitor")]
            goals = jvm.follow(game, "task", "goalSequence")
            parser = jvm.call(game, "inputParser")
            result = jvm.call(parser, "parse", action, room, *world, goals, room)
            jvm.call(parser, "clearAmbiguousState")
            return bool(jvm.call(result, "_1"))

    def gold_path(
        self, task_type: str, variation: int, simplifications: Sequence[str], attempt: int
    ) -> tuple[str, ...]:
        """What the simulator's solver does. Attempts after 0, the package's, have other luck."""
        jvm = self.jvm
        self._load(task_type, variation, simplifications)
        if attempt:
            jvm.call(self._random, "setSeed", stable_seed(variation, attempt))
        with jvm.scope():
            # The solver keeps random search routes from task to task.
            path_finder = jvm.scala_object("scienceworld.goldagent.PathFinder")
            jvm.follow(path_finder, "precomputedExhaustivePaths", "clear")
            maker = jvm.call(self._interface, "taskMaker")
            result = jvm.call(maker, "createGoldActions", task_type, variation, self._interface)
            jvm.call(self._interface, "goldActionsStr_$eq", jvm.call(result, "_1"))
        return jvm.strings(self._interface, "getGoldActionSequence")

    def _load(self, task_type: str, variation: int, simplifications: Sequence[str]) -> None:
        arguments = task_type, variation, ",".join(simplifications), False
        if error := self.jvm.call(self._interface, "load", *arguments):
            raise SimulatorError(f"ScienceWorld cannot load {task_type}/{variation}: {error}")

    @contextmanager
    def _keeping_chance(self) -> Iterator[None]:
        """Put back the random numbers that are drawn inside."""
        state = self.jvm.call(self._seed_field, "get", self._random)
        yield
        self.jvm.call(self._random, "setSeed", state ^ _SEED_SCRAMBLE)

    def _is_ambiguous(self) -> bool:
        with self.jvm.scope():
            path = "agentInterface", "get", "inputParser", "isInAmbiguousState"
            return bool(self.jvm.follow(self._interface, *path))

    def _valid_actions(self) -> tuple[str, ...]:
        return self.jvm.strings(self._interface, "getValidActionObjectCombinations")
