"""A plain Gymnasium env with string observations and actions, as a task env."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import gymnasium as gym

from .errors import UsageError, unknown
from .experience import Observation
from .task_env import SPLITS, Scene, TaskEnv

PlainEnv = gym.Env[Any, Any]
DEFAULT_SEEDS = {"train": range(1000), "dev": range(1000, 1200), "test": range(1200, 1400)}


@dataclass(frozen=True, slots=True)
class Transition:
    """What the plain env returned last. After a reset, the rewards are 0."""

    observation: str
    info: Mapping[str, Any]
    reward: float = 0.0
    total_reward: float = 0.0
    terminated: bool = False


Reader = str | Callable[[Transition], Any] | None


class TextEnvAdapter(TaskEnv):
    """Makes a task of each reset seed of a plain text env. The id of seed 7 is ``seed-7``.

    `task`, `actions`, `success` and `score` are each a key of the plain env's info, or a function
    of an object with ``observation``, ``info``, ``reward``, ``total_reward`` and ``terminated``, as
    in ``score=lambda step: step.total_reward / 100``.

    Every string is passed to the plain env. It counts as invalid if ``info["valid_action"]`` says
    so, or else if actions were listed and it was not among them.

    The seed must decide the task. An env with few tasks can make the same one from two seeds, and
    so in two splits: if your seed indexes a list of tasks, give `seeds` that cover the list once.

    Args:
        env: The plain env, its class, a function that makes it, or its registered id.
        split: ``"train"``, ``"dev"``, ``"test"`` or ``"all"``.
        seeds: The seeds of each split, with none in two. Defaults to 1,000, 200 and 200, from 0.
        task: The task's text. Defaults to ``info["task"]``, or else the first observation.
        actions: The listed actions. Defaults to ``info["actions"]``, or else none.
        success: The win flag. Defaults to ``info["success"]`` or ``info["is_success"]``. Without
            those, the only reward must be the last: 1 for a win, and 0 or −1 for a loss.
        score: The score so far, from 0 to 1. Defaults to 1 on success and 0 otherwise.
        solve: Given the plain env just after a reset, returns winning actions, to demonstrate.
        action_syntax: How actions are written, in words for a prompt.
        render_mode: ``"ansi"`` or ``"human"``.
        **arguments: For the plain env's constructor.
    """

    def __init__(
        self,
        env: PlainEnv | Callable[..., PlainEnv] | str,
        split: str = "train",
        *,
        seeds: Mapping[str, Iterable[int]] = DEFAULT_SEEDS,
        task: Reader = None,
        actions: Reader = None,
        success: Reader = None,
        score: Reader = None,
        solve: Callable[[Any], Iterable[str]] | None = None,
        action_syntax: str = "Reply with one action. If actions are listed, choose one of them.",
        render_mode: str | None = None,
        **arguments: Any,
    ) -> None:
        super().__init__(split, render_mode)
        self.action_syntax = action_syntax
        self._seeds = _checked_seeds(seeds)
        self._readers = {"task": task, "actions": actions, "success": success, "score": score}
        self._solve = solve
        self._rewards: list[float] = []
        self._truncated = False
        self.plain_env = _make(env, arguments)

    def list_tasks(self, split: str) -> Iterable[str]:
        return (f"seed-{seed}" for seed in self._seeds.get(split, ()))

    def start(self, task_id: str) -> tuple[str, Scene]:
        self._rewards, self._truncated = [], False
        observation, info = self.plain_env.reset(seed=_seed_of(task_id))
        first = Transition(_text(observation), info)
        task = self._read("task", first, observation, needed=True)
        return _text(task, "task"), self._scene(first, valid=True)

    def act(self, action: str) -> Scene:
        listed = self.scene.actions if self.scene else ()
        observation, reward, terminated, self._truncated, info = self.plain_env.step(action)
        self._rewards.append(float(reward))
        last = Transition(_text(observation), info, float(reward), sum(self._rewards), terminated)
        return self._scene(last, valid=info.get("valid_action", not listed or action in listed))

    def step(self, action: str) -> tuple[Observation, float, bool, bool, dict[str, Any]]:
        observation, reward, terminated, _, info = super().step(action)
        return observation, reward, terminated, bool(self._truncated), info

    def demonstrate(self, task_id: str) -> Sequence[str] | None:
        if self._solve is None:
            return None
        self.scene = None
        self.plain_env.reset(seed=_seed_of(task_id))
        return tuple(self._solve(self.plain_env))

    def close(self) -> None:
        self.plain_env.close()

    def _scene(self, last: Transition, valid: bool) -> Scene:
        actions = self._read("actions", last, (), needed=not self._rewards)
        if isinstance(actions, str) or not isinstance(actions, Iterable):
            raise UsageError(f"The listed actions are {actions!r}. Give a list of strings.")
        score = self._read("score", last, None, needed=last.terminated)
        if self._readers["score"] is None:
            score = None  # An info["score"] can be on any scale, so it counts only if named.
        elif score is None:
            score = self.scene.score if self.scene else None
        elif not score <= 1 + 1e-9:
            raise UsageError(f"The score is {score!r}. Scale score= so that the best is 1.")
        return Scene(
            last.observation,
            # A set's order differs from process to process.
            tuple(sorted(actions) if isinstance(actions, set | frozenset) else actions),
            success=self._has_won(last),
            done=last.terminated,
            score=score,
            valid=valid,
        )

    def _has_won(self, last: Transition) -> bool:
        flag = self._read("success", last, last.info.get("is_success"), needed=last.terminated)
        if flag is not None or not last.terminated:
            return bool(flag)
        if any(self._rewards[:-1]) or last.reward not in (-1, 0, 1):
            raise UsageError(
                f"An episode ended with the reward {last.reward:g} and {last.total_reward:g} in "
                "all, which does not say whether it was won. Put 'success' in the plain env's "
                "info, or tell the adapter, such as with success=lambda step: step.reward > 0."
            )
        return last.reward == 1

    def _read(self, name: str, last: Transition, default: Any, *, needed: bool) -> Any:
        """`needed` says that a key which the user named must be in the info by now."""
        reader = self._readers[name]
        if callable(reader):
            return reader(last)
        if needed and reader is not None and reader not in last.info:
            raise UsageError(
                f"{name}={reader!r} is not in the plain env's info, which has {list(last.info)}. "
                "Name another key, or give a function."
            )
        return last.info.get(reader or name, default)


def _make(env: PlainEnv | Callable[..., PlainEnv] | str, arguments: dict[str, Any]) -> PlainEnv:
    if isinstance(env, str):
        return gym.make(env, disable_env_checker=True, **arguments)
    if arguments and not callable(env):
        raise UsageError(
            f"The plain env is already made, so it cannot take {', '.join(arguments)}. "
            "Check the spelling, or give the adapter the env's class."
        )
    made = env(**arguments) if callable(env) else env
    if not isinstance(made, gym.Env):
        raise UsageError(f"The adapter got {made!r}. Give a gymnasium.Env, its class or its id.")
    return made


def _checked_seeds(seeds: Mapping[str, Iterable[int]]) -> dict[str, tuple[int, ...]]:
    if not isinstance(seeds, Mapping) or not all(isinstance(s, Iterable) for s in seeds.values()):
        raise UsageError(f"seeds is {seeds!r}. Give each split's seeds, such as {DEFAULT_SEEDS}.")
    checked = {split: tuple(values) for split, values in seeds.items()}
    homes: dict[int, str] = {}
    for split, values in checked.items():
        if split not in SPLITS:
            raise unknown("split", split, SPLITS)
        for seed in values:
            if not str(seed).isdecimal():
                raise UsageError(f"The {split} split has the seed {seed!r}. Give integers ≥ 0.")
            if int(seed) in homes:
                raise UsageError(
                    f"Seed {seed} is in {homes[int(seed)]} and again in {split}. Give each once."
                )
            homes[int(seed)] = split
    return checked


def _seed_of(task_id: str) -> int:
    return int(task_id.removeprefix("seed-"))


def _text(value: object, what: str = "observation") -> str:
    if not isinstance(value, str):
        raise UsageError(
            f"The plain env's {what} is of type {type(value).__name__}, and must be a string. "
            "Turn it into text first, such as with gymnasium.wrappers.TransformObservation."
        )
    return value
