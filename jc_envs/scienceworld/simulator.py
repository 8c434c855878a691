"""ScienceWorld's simulator, in a JVM of its own because its state is global."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from ..errors import require
from .jvm import Jvm, Ref, SimulatorError, static

_NOT_UNDERSTOOD = ("No known action matches that input.", "Unknown action.")


@dataclass(frozen=True, slots=True)
class Reply:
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
    return {"scienceworld": version, "jar": hashlib.sha256(jar().read_bytes()).hexdigest()}


class Simulator:
    """One running simulator. After a `SimulatorError` it is closed."""

    def __init__(self, list_actions: bool) -> None:
        import os

        self._list_actions = list_actions
        self.jvm = jvm = Jvm(jar(), os.environ.get("SWF", "").split())
        self._interface = jvm.new("scienceworld.runtime.pythonapi.PythonInterface")
        self._parser: Ref | None = None
        generator = jvm.call(jvm.scala_object("scala.util.Random"), "self")
        field = jvm.call(jvm.call(generator, "getClass"), "getDeclaredField", "seed")
        jvm.call(field, "setAccessible", True)
        self._random_state = jvm.call(field, "get", generator)

    def start(self, task_type: str, variation: int, simplifications: Sequence[str]) -> Reply:
        """Load a task and look around, as the package's `reset` does."""
        self._load(task_type, variation, simplifications, gold_path=False)
        return self.step("look around")

    def task_text(self) -> str:
        return str(self.jvm.call(self._interface, "getTaskDescription"))

    def step(self, action: str) -> Reply:
        call = self.jvm.call
        text = call(self._interface, "step", action)
        score = round(100 * call(self._interface, "getScore"))
        completed = call(self._interface, "getCompleted")
        # Listing an ambiguous request's choices draws no random number.
        listed = self._list_actions or (self._parser and call(self._parser, "isInAmbiguousState"))
        return Reply(text, score, completed, self._valid_actions() if listed else ())

    def peek_valid_actions(self) -> tuple[str, ...]:
        """List the valid actions, and put back the random numbers that listing draws."""
        state = self.jvm.call(self._random_state, "get")
        actions = self._valid_actions()
        self.jvm.call(self._random_state, "set", state)
        return actions

    def gold_path(
        self, task_type: str, variation: int, simplifications: Sequence[str]
    ) -> tuple[str, ...]:
        """What the simulator's own solver does. It need not win when it is played again."""
        # The solver keeps random search routes from task to task.
        path_finder = static("scienceworld.goldagent.PathFinder")
        self.jvm.follow(path_finder, "precomputedExhaustivePaths", "clear")
        self._load(task_type, variation, simplifications, gold_path=True)
        return self.jvm.strings(self._interface, "getGoldActionSequence")

    def _load(
        self, task_type: str, variation: int, simplifications: Sequence[str], *, gold_path: bool
    ) -> None:
        error = self.jvm.call(
            self._interface, "load", task_type, variation, ",".join(simplifications), gold_path
        )
        if error:
            raise SimulatorError(f"ScienceWorld cannot load {task_type}/{variation}: {error}")
        if self._parser:
            self.jvm.forget(self._parser)
        self._parser = self.jvm.follow(self._interface, "agentInterface", "get", "inputParser")

    def _valid_actions(self) -> tuple[str, ...]:
        return self.jvm.strings(self._interface, "getValidActionObjectCombinations")
