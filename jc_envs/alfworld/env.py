"""ALFWorld-v0."""

import hashlib
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence

from ..chat.placements import translate
from ..errors import UsageError, unknown
from ..task_env import SPLITS, Scene, TaskEnv
from . import games
from .pddl import UnknownRulesError
from .reference import Package
from .solver import solve
from .syntax import describe_actions, grammar_name
from .world import World

BACKENDS = ("python", "reference")


class ALFWorldEnv(TaskEnv):
    """ALFWorld's household tasks in text (Shridhar et al., 2021), from the official game files.

    The engine is pure Python and part of the base install. ``jc-envs data download alfworld``
    gets the games: 3,553 train, 140 dev and 134 test. Like the alfworld package, the env leaves
    out games that are marked unsolvable, and those about slicing or movable receptacles.

    Observation: ``observation`` is the game's text, byte for byte as the alfworld package gives
    it, and ``actions`` its sorted admissible commands. ``task`` is what follows
    "Your task is to: ". ``memory`` is empty.

    Action: a command, such as ``take mug 1 from shelf 2``. Only white space around it is
    forgiven; any other string gives "Nothing happens.".

    Reward: 1 on the step that reaches the goal, and otherwise 0.

    End: terminated when the goal holds. ``ALFWorld-v0`` truncates after 50 steps.

    | task type | goal |
    |---|---|
    | `pick_and_place_simple` | an object is in a receptacle |
    | `look_at_obj_in_light` | the agent holds an object beside a lamp that it has switched on |
    | `pick_clean_then_place_in_recep` | a clean object is in a receptacle |
    | `pick_heat_then_place_in_recep` | a hot one is |
    | `pick_cool_then_place_in_recep` | a cool one is |
    | `pick_two_obj_and_place` | two objects of one kind are in one receptacle |

    ## Quirks

    The original's quirks are kept, so that scores compare with published ones:

    - Several receptacles can stand at one place. Going from one to another gives
      "Nothing happens.", and all are within reach.
    - Only the held object can be examined.
    - Some objects are in two receptacles at once, and taking one leaves it in the other. A few
      games are therefore won by cleaning, heating or cooling an object, without placing it.

    ## Two grammars

    The game files decide the wording. Say which grammar you used when you publish:
    ``jc-envs data status`` names it, and `action_syntax` describes it for a prompt. The env takes
    only its own grammar, and `translate` turns the other's placements into it.

    | grammar | placing | arriving | `help` |
    |---|---|---|---|
    | `put` (old files) | `put mug 1 in/on desk 2` | "You arrive at loc 12." | no |
    | `move` (new files) | `move mug 1 to desk 2` | "You arrive at desk 2." | yes |

    ## Demonstrations

    Our solver wins all 3,827 games in 3 to 10 steps. It **knows where things are**, so a
    demonstration shows the order of a task's steps, and no search. It opens only what it must, and
    cools an object even if it starts cold, which a player could not see.

    ## Backends

    The engine compares a game's PDDL domain with the rules that it plays. The appliances, the
    wording and the goal are read from the game. A game with another action, precondition, effect
    or kind of goal is refused at `reset`, with the cause. Play it with ``backend="reference"``.

    That backend's extra compiles a planner for some minutes (g++ and make; one dependency is
    GPL-3), and fails on Apple Silicon. It has the engine's task ids, info and step limit, and
    closes these traps of the package:

    | the package | ``backend="reference"`` |
    |---|---|
    | lists games in disk order, and moves on at each reset | plays the task that was asked for |
    | reports `done` at its step limit too | terminates only on a win |
    | hangs when it finds no games | raises an error at once |
    | is not thread-safe | lets threads take turns; use processes for speed |
    | overwrites `sys.argv` and sets `ALFWORLD_DATA` | restores both |
    | maps a 34 MB library for every env ever made | hands a closed env's copy to the next |
    | has a planner that can hang | never searches with it |

    ## How it is checked

    The tests compare observation, admissible commands and win, byte for byte, with 404 recorded
    episodes of alfworld 0.4.2 (7,528 steps), and with the live package in seeded random play.
    The `put` games there are the 274 released validation games. The `move` games were converted
    from the released ones with the edits of ALFWorld's own patch script. **The official archives
    of new games have not been tried**, but the domain and grammar that alfworld 0.4.2 ships have.

    Args:
        split: ``"train"``, ``"dev"`` (valid_seen), ``"test"`` (valid_unseen) or ``"all"``.
            A task id is ``valid_unseen/<task>/<trial>``.
        data_dir: The folder that holds ``json_2.1.1``. By default ``ALFWORLD_DATA``, and then
            what ``jc-envs data`` has put in the cache.
        task_types: Names from `TASK_TYPES`, as a list or separated by commas. By default all six.
        backend: ``"python"`` is our engine, which refuses a game whose rules it does not know.
            ``"reference"`` drives the alfworld package, and needs the ``alfworld`` extra.
        render_mode: ``"ansi"`` or ``"human"``.
    """

    # The solver knows where things are, and an actor has to look for them.
    steps_over_solution = 1.35

    def __init__(
        self,
        split: str = "train",
        data_dir: str | os.PathLike[str] | None = None,
        task_types: str | Iterable[str] | None = None,
        backend: str = "python",
        render_mode: str | None = None,
    ) -> None:
        super().__init__(split, render_mode)
        if backend not in BACKENDS:
            raise unknown("backend", backend, BACKENDS)
        if not isinstance(data_dir, str | os.PathLike | None):
            raise UsageError(f"data_dir is {data_dir!r}. Give a folder's path.")
        self.backend = backend
        self.task_types = _read_task_types(task_types)
        self._root = games.find_games(data_dir)
        self._scanned: dict[str, dict[str, int]] = {}
        self.action_syntax = describe_actions(games.read_game(self._root, self._first_task()))
        self._player: World | Package | None = Package() if backend == "reference" else None

    def list_tasks(self, split: str) -> Iterable[str]:
        return filter(self._is_wanted, self._games(split))

    def task_type(self, task_id: str) -> str:
        return games.type_of(task_id)

    def start(self, task_id: str) -> tuple[str, Scene]:
        game = games.read_game(self._root, task_id)
        if self.backend == "reference":
            if not isinstance(self._player, Package):
                self._player = Package()
            scene = self._player.start(game, task_id)
        else:
            try:
                self._player = World(game)
            except UnknownRulesError as error:
                raise UsageError(
                    f"The engine does not know the rules of {task_id}: {error}. Pass "
                    'backend="reference" to play it with the alfworld package (the alfworld '
                    f"extra). Or is the file damaged? {games.MEND}"
                ) from None
            scene = self._player.opening()
        self.action_syntax = describe_actions(game)
        last_paragraph = scene.observation.rpartition("\n\n")[2]
        return last_paragraph.removeprefix("Your task is to: "), scene

    def act(self, action: str) -> Scene:
        assert self._player is not None
        return self._player.act(action)

    def translate(self, action: str) -> str:
        """A placement of the other grammar as this game writes it, if it is possible now."""
        return translate(action, self.scene.actions if self.scene else ())

    def demonstrate(self, task_id: str) -> Sequence[str] | None:
        """A direct solution, by a solver that knows where things are. None under unknown rules."""
        if not any(task_id in self._games(split) for split in self._splits_of(task_id)):
            raise UsageError(f"There is no task {task_id!r}. Take one of env.unwrapped.task_ids.")
        try:
            return solve(World(games.read_game(self._root, task_id)))
        except UnknownRulesError:
            return None

    def data_identity(self) -> Mapping[str, str]:
        """The grammar, a digest that names the set of games, and a checksum of all their bytes."""
        digest, contents = hashlib.sha256(), 0
        grammars = set()
        for found in filter(None, map(self._games, SPLITS)):
            first = games.read_game(self._root, next(iter(found)))
            grammars.add(grammar_name(first))
            digest.update(ascii((found, first.domain, first.grammar, first.problem)).encode())
            contents = games.checksum(self._root, found, contents)
        return {
            "grammar": " and ".join(sorted(grammars)),
            "games": ", ".join(f"{len(self._games(split))} {split}" for split in SPLITS),
            "digest": digest.hexdigest()[:16],
            "contents": f"{contents:08x}",
        }

    def close(self) -> None:
        if isinstance(self._player, Package):
            self._player.close()
        self._player = self.scene = None

    def _games(self, split: str) -> dict[str, int]:
        if split not in self._scanned:
            self._scanned[split] = dict(games.scan(self._root, split))
        return self._scanned[split]

    def _is_wanted(self, task_id: str) -> bool:
        return games.type_of(task_id) in self.task_types

    def _splits_of(self, task_id: str) -> Iterator[str]:
        return (s for s, name in games.SPLIT_FOLDERS.items() if task_id.startswith(f"{name}/"))

    def _first_task(self) -> str:
        for split in SPLITS if self.split == "all" else [self.split]:
            for task_id, _ in games.scan(self._root, split):
                if self._is_wanted(task_id):
                    return task_id
        narrowed = self.task_types != games.TASK_TYPES
        raise UsageError(
            f"{self._root} has no ALFWorld games for split={self.split!r}"
            + (f" and task_types={list(self.task_types)}" if narrowed else "")
            + f". Choose another split, or get all the games. {games.MEND}"
        )


def _read_task_types(given: str | Iterable[str] | None) -> tuple[str, ...]:
    if given is None:
        return games.TASK_TYPES
    if isinstance(given, str):
        given = given.replace(",", " ").split()
    names = list(given) if isinstance(given, Iterable) else [given]
    for name in names or [""]:
        if name not in games.TASK_TYPES:
            raise unknown("task type", name, games.TASK_TYPES)
    return tuple(name for name in games.TASK_TYPES if name in names)
