"""The check that an env keeps the contract on which comparisons rest."""

import itertools
import math
import os
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import gymnasium as gym

from ._util.plugins import load_object
from ._util.seeding import stable_seed
from .errors import UsageError, unknown
from .registry import envs
from .spaces import observation_space
from .task_env import SPLITS

Maker = Callable[..., gym.Env[Any, Any]]
WRONG_ACTIONS = ("\tno such action 없음 {0} %s\n", "")

FIXES = {
    "task-env": "Subclass TaskEnv, or use TextEnvAdapter for a plain text env.",
    "split": "Take `split` in __init__, and pass it to super().__init__.",
    "task-ids": "Return the same distinct strings from list_tasks every time.",
    "empty-split": "Give train and test at least one task each.",
    "overlap": "Put each task in one split only, or a memory is tested on what it has seen.",
    "chosen-task": "Start the task named in options['task_id'], and report it in info.",
    "observation": "Give a string as task and observation, strings as actions, Records as memory.",
    "record-ids": "Give each record of an observation its own id.",
    "info": "Report task_id, success (a bool) and score (a float) at every reset and step.",
    "score": "Scale the score so that the best is 1.",
    "rewards": "Pay the change in score, and nothing else.",
    "sample": "List only valid actions, or override sample_actions where none can be listed.",
    "wrong-action": "Answer any string that is not understood with Scene(..., valid=False).",
    "success": "Set success only when the task is won, and not whenever it is done.",
    "repeatable": "Draw all chance from self.np_random, and set all state afresh in start.",
    "other-process": (
        "Worker processes must agree: sort sets before use, do not use hash(), and keep the class "
        "in a module that can be imported."
    ),
    "demonstration": "Return actions that win from the task's start, or None.",
    "crash": "Mend the error in the env.",
    "gymnasium": "Run gymnasium.utils.env_checker.check_env on it for the details.",
}


class ContractError(UsageError):
    """An env breaks the contract. `breaches` maps each broken rule to what was seen."""

    def __init__(self, breaches: Mapping[str, str]) -> None:
        super().__init__(dict(breaches))
        self.breaches = dict(breaches)

    def __str__(self) -> str:
        lines = (f"- {rule}: {seen} {FIXES[rule]}" for rule, seen in self.breaches.items())
        return "\n".join(["The env breaks the contract:", *lines])


def check_contract(
    env: str | Maker, /, *, tasks: int = 3, steps: int = 8, **arguments: Any
) -> None:
    """Play a few tasks, here and in another process, and raise `ContractError` on any breach.

    The error names each broken rule, with what was seen and the fix. The check sees only the
    episodes that it plays, and cannot tell whether an observation gives the answer away.

    | rules | what must hold |
    |---|---|
    | `task-env`, `split` | the env has `task_ids` and takes ``split=`` |
    | `task-ids`, `empty-split`, `overlap` | ids are distinct strings, each in one split |
    | `chosen-task` | ``reset(options={"task_id": ...})`` starts that task |
    | `observation`, `record-ids`, `info` | the types are right, and records' ids differ |
    | `score`, `rewards` | the score stays within 0 to 1, and rewards add up to it |
    | `sample`, `wrong-action`, `success` | samples are valid; a wrong string is a flagged step |
    | `demonstration` | a demonstration wins |
    | `repeatable`, `other-process` | task, seed and actions decide an episode, in any process |
    | `crash`, `gymnasium` | nothing raises, and Gymnasium's `check_env` gives no warning |

    `other-process` and `gymnasium` are checked once the rest hold.

    Args:
        env: A registered id, ``module:id``, or a class or function that takes ``split=``.
        tasks: How many tasks to play, of train and of test.
        steps: The most random actions in an episode.
        **arguments: For the env's constructor.
    """
    if not (isinstance(env, str) or callable(env)):
        raise UsageError("check_contract makes an env of each split. Give the env's id or class.")
    if min(tasks, steps) < 1:
        raise UsageError(f"tasks is {tasks} and steps is {steps}. Give 1 or more of each.")
    if isinstance(env, str):
        module, _, name = env.rpartition(":")
        if module:
            load_object(module)
        if name not in gym.registry:
            raise unknown("env", name, [*envs(), "your_module:YourEnv-v0"])
        env = partial(gym.make, gym.spec(name), disable_env_checker=True)
    checker = _Checker(partial(env, **arguments), tasks, steps)
    checker.run()
    if checker.breaches:
        raise ContractError(checker.breaches)


@dataclass
class _Play:
    """An episode: how to play it again, and all that the env returned, as text."""

    task_id: str
    seed: int
    actions: list[str] = field(default_factory=list)
    results: list[str] = field(default_factory=list)


class _Checker:
    def __init__(self, make: Maker, tasks: int, steps: int) -> None:
        self.breaches: dict[str, str] = {}
        self._make, self._tasks, self._steps = make, tasks, steps

    def run(self) -> None:
        with ExitStack() as stack, self._blaming("crash", "The env"):
            envs = {}
            for split in (*SPLITS, "all"):
                try:
                    envs[split] = stack.enter_context(closing(self._make(split=split)))
                except TypeError as error:
                    if "'split'" not in str(error):
                        raise
                    rule = "split" if self._makes_a_task_env() else "task-env"
                    self._report(rule, f"It cannot be made with split={split!r}.")
                    return
                if not hasattr(envs[split].unwrapped, "task_ids"):
                    self._report("task-env", "It has no task_ids.")
                    return
            ids = {split: _task_ids(env) for split, env in envs.items()}
            self._check_splits(ids)
            if self.breaches.keys() & {"task-ids", "empty-split"}:
                return
            plays = {
                split: [self._explore(envs[split], task_id) for task_id in self._pick(ids[split])]
                for split in ("train", "test")
            }
            self._check_demonstrations(envs["train"], plays["train"])
            self._check_repeats(envs, plays)
            # These two would say an earlier breach again, less clearly.
            if not self.breaches:
                self._check_other_process(ids, plays)
            if not self.breaches:
                self._check_gymnasium(envs["train"])

    def _makes_a_task_env(self) -> bool:
        with closing(self._make()) as env:
            return hasattr(env.unwrapped, "task_ids")

    def _check_splits(self, ids: Mapping[str, Sequence[str]]) -> None:
        for split, names in ids.items():
            if not all(isinstance(name, str) for name in names):
                self._report("task-ids", f"The {split} split has ids that are not strings.")
            elif list(names) != sorted(set(names)):
                self._report("task-ids", f"The ids of the {split} split repeat, or are unsorted.")
            elif missing := set(names) - set(ids["all"]):
                self._report("task-ids", f"{min(missing)!r} is in {split} and not in all.")
            elif not names and split in ("train", "test"):
                self._report("empty-split", f"The {split} split is empty.")
        for one, other in itertools.combinations(SPLITS, 2):
            if shared := set(ids[one]) & set(ids[other]):
                self._report("overlap", f"{min(shared)!r} is in {one} and in {other}.")

    def _pick(self, ids: Sequence[str]) -> list[str]:
        return sorted(ids, key=stable_seed)[: self._tasks]

    def _explore(self, env: gym.Env[Any, Any], task_id: str) -> _Play:
        """Try wrong actions at the start, then play at random, and keep the random play."""
        seed = stable_seed(task_id) % 2**31
        for action in WRONG_ACTIONS:
            observation, before = env.reset(seed=seed, options={"task_id": task_id})
            with self._blaming("wrong-action", f"The action {action!r} in {task_id!r}"):
                info = env.step(action)[4]
                if action and observation["actions"] and info.get("valid_action", True):
                    self._report("wrong-action", f"{action!r} passes as valid in {task_id!r}.")
                if info.get("success") and not before.get("success"):
                    self._report("success", f"The action {action!r} wins {task_id!r}.")
        env.action_space.seed(seed)
        play = _Play(task_id, seed)
        samples = (env.action_space.sample() for _ in range(self._steps))
        for latest in self._play(env, play, samples):
            if play.actions and not latest.get("valid_action", True):
                self._report("sample", f"{play.actions[-1]!r} is invalid in {task_id!r}.")
        return play

    def _play(
        self, env: gym.Env[Any, Any], play: _Play, actions: Iterable[str]
    ) -> Iterator[Mapping[str, Any]]:
        """Fill `play` in and check each result on the way, yielding its info."""
        paid = 0.0
        for result in _results(env, play, actions):
            observation, info = result[0], result[-1]
            self._check_result(env, play.task_id, observation, info)
            if play.actions and "info" not in self.breaches:
                paid += result[1]
                if not math.isclose(paid, info["score"], abs_tol=1e-6):
                    seen = f"{paid:g} is paid in {play.task_id!r} at the score {info['score']:g}."
                    self._report("rewards", seen)
            yield info

    def _check_result(
        self, env: gym.Env[Any, Any], task_id: str, observation: Any, info: Mapping[str, Any]
    ) -> None:
        with_tools = isinstance(observation, dict) and "tools" in observation
        if observation not in observation_space(with_tools=with_tools):
            self._report("observation", f"In {task_id!r} it is {observation!r:.300}.")
        elif len({record.id for record in observation["memory"]}) < len(observation["memory"]):
            self._report("record-ids", f"Two records share an id in {task_id!r}.")
        kinds = {"task_id": str, "success": bool, "score": float}
        if wrong := [key for key, kind in kinds.items() if not isinstance(info.get(key), kind)]:
            self._report("info", f"info[{wrong[0]!r}] is {info.get(wrong[0])!r} in {task_id!r}.")
            return
        if info["task_id"] != task_id:
            self._report("chosen-task", f"Asked for {task_id!r}, it plays {info['task_id']!r}.")
        # TaskEnv clips the score, which would hide one that runs to 100.
        unclipped = getattr(getattr(env.unwrapped, "scene", None), "score", None) or 0.0
        if not 0 <= info["score"] <= 1 or unclipped > 1 + 1e-6:
            self._report("score", f"It is {unclipped or info['score']:g} in {task_id!r}.")

    def _check_demonstrations(self, env: gym.Env[Any, Any], plays: Sequence[_Play]) -> None:
        demonstrate = getattr(env.unwrapped, "demonstrate", lambda task_id: None)
        for task_id, seed in ((play.task_id, play.seed) for play in plays):
            with self._blaming("demonstration", f"The demonstration of {task_id!r}"):
                env.reset(seed=seed, options={"task_id": task_id})
                if actions := demonstrate(task_id):
                    *_, last = self._play(env.unwrapped, _Play(task_id, seed), actions)
                    if not last.get("success"):
                        self._report("demonstration", f"That of {task_id!r} does not win.")

    def _check_repeats(
        self, envs: Mapping[str, gym.Env[Any, Any]], plays: Mapping[str, Sequence[_Play]]
    ) -> None:
        for split, kept in plays.items():
            if seen := _replay(envs[split], kept[::-1]):
                self._report("repeatable", seen)

    def _check_other_process(
        self, ids: Mapping[str, Sequence[str]], plays: Mapping[str, Sequence[_Play]]
    ) -> None:
        with self._blaming("other-process", "Playing in another process"):
            if seen := _in_other_process(partial(_replay_afresh, self._make, ids, plays)):
                self._report("other-process", seen)

    def _check_gymnasium(self, env: gym.Env[Any, Any]) -> None:
        from gymnasium.utils.env_checker import check_env

        with self._blaming("gymnasium", "Gymnasium's checker"), warnings.catch_warnings():
            warnings.filterwarnings("error", module="gymnasium")
            check_env(env.unwrapped, skip_render_check=True)

    def _report(self, rule: str, seen: str) -> None:
        self.breaches.setdefault(rule, seen)

    @contextmanager
    def _blaming(self, rule: str, what: str) -> Iterator[None]:
        try:
            yield
        except UsageError:
            raise  # It already names its cause and its fix, such as missing data.
        except Exception as error:
            import traceback

            place = traceback.extract_tb(error.__traceback__)[-1]
            self._report(rule, f"{what} raised {error!r} at {place.filename}:{place.lineno}.")


def _task_ids(env: gym.Env[Any, Any]) -> tuple[str, ...]:
    task_env: Any = env.unwrapped
    return tuple(task_env.task_ids)


def _results(env: gym.Env[Any, Any], play: _Play, actions: Iterable[str]) -> Iterator[Any]:
    result: Any = env.reset(seed=play.seed, options={"task_id": play.task_id})
    play.results.append(repr(result))
    yield result
    for action in actions:
        result = env.step(action)
        play.actions.append(action)
        play.results.append(repr(result))
        yield result
        if result[2] or result[3]:
            return


def _replay(env: gym.Env[Any, Any], plays: Iterable[_Play]) -> str:
    """The first difference from the earlier plays, or nothing."""
    for play in plays:
        again = _Play(play.task_id, play.seed)
        for step, _ in enumerate(_results(env, again, play.actions)):
            before, now = play.results[step], again.results[step]
            if before != now:
                pairs = enumerate(itertools.zip_longest(before, now))
                at = max(next(i for i, (one, other) in pairs if one != other) - 30, 0)
                return (
                    f"With the same seed and actions, step {step} of {play.task_id!r} gives "
                    f"…{before[at : at + 80]}… and then …{now[at : at + 80]}…"
                )
    return ""


def _replay_afresh(
    make: Maker, ids: Mapping[str, Sequence[str]], plays: Mapping[str, Sequence[_Play]]
) -> str:
    for split, kept in plays.items():
        with closing(make(split=split)) as env:
            if _task_ids(env) != ids[split]:
                return f"The {split} split has other tasks there."
            if seen := _replay(env, kept):
                return seen
    return ""


def _in_other_process(work: Callable[[], str]) -> str:
    """Run it where strings hash otherwise, as they do in a run's workers."""
    from loky import ProcessPoolExecutor

    hash_seed = "2" if os.environ.get("PYTHONHASHSEED") == "1" else "1"
    with ProcessPoolExecutor(1, env={"PYTHONHASHSEED": hash_seed}) as pool:
        return str(pool.submit(work).result())
