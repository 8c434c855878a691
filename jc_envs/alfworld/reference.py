"""The alfworld package as a backend, kept from disturbing the process that it runs in."""

import os
import sys
import tempfile
import threading
import weakref
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from ..errors import UsageError, require
from ..task_env import Scene
from .games import Game

# The package's parsers and its planner's options are shared by the whole process.
_LOCK = threading.RLock()
# Each instance maps a private copy of a 34 MB library, so a closed one serves the next env.
_idle: list[Any] = []


@contextmanager
def _contained() -> Iterator[None]:
    with _LOCK:
        arguments = sys.argv
        try:
            yield
        finally:
            sys.argv = arguments


def _new_instance() -> Any:
    # On import, the package sets ALFWORLD_DATA and makes that folder.
    before = os.environ.get("ALFWORLD_DATA")
    os.environ["ALFWORLD_DATA"] = before or tempfile.gettempdir()
    try:
        package = require("alfworld.agents.environment.alfred_tw_env", "alfworld")
    finally:
        if before is None:
            del os.environ["ALFWORLD_DATA"]
    # Without the package's gym layer, which picks the games and ends them at its own step limit.
    return package.AlfredDemangler(require("textworld.envs.pddl", "alfworld").PddlEnv())


class Package:
    """One game at a time, played by the alfworld package."""

    def __init__(self) -> None:
        with _contained():
            self._instance = _idle.pop() if _idle else _new_instance()
        self.close = weakref.finalize(self, _idle.append, self._instance)
        self._commands: tuple[str, ...] = ()

    def start(self, game: Game, task_id: str) -> Scene:
        with _contained():
            try:
                self._instance.load(
                    {
                        "pddl_domain": game.domain,
                        "grammar": game.grammar,
                        "pddl_problem": game.problem,
                    }
                )
                state = self._instance.reset()
            except (Exception, SystemExit) as error:  # Its translator exits on bad PDDL.
                raise UsageError(
                    f"The alfworld package cannot load {task_id}: {error!r:.300}. Mend or "
                    "replace that game file."
                ) from error
        self._commands = tuple(state["admissible_commands"])
        return Scene(state.feedback, self._commands, success=bool(state["won"]))

    def act(self, command: str) -> Scene:
        valid = command.strip() in self._commands
        with _contained():
            state, _, _ = self._instance.step(command)
        self._commands = tuple(state["admissible_commands"])
        won = bool(state["won"])
        return Scene(state.feedback, self._commands, success=won, done=won, valid=valid)
