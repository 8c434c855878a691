"""Any object with string observations and actions, as a task env."""

import inspect
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import gymnasium as gym

from ._util.shared_chance import GlobalChance
from .errors import UsageError, unknown
from .experience import Observation
from .task_env import SPLITS, Scene, TaskEnv

PlainEnv = Any
"""Any object with ``reset`` and a five-value ``step``. It need not be a `gymnasium.Env`."""
DEFAULT_SEEDS = {"train": range(1000), "dev": range(1000, 1200), "test": range(1200, 1400)}


@dataclass(frozen=True, slots=True)
class Transition:
    """What the plain env returned last. After a reset, the rewards are 0."""

    observation: str
    info: Mapping[str, Any]
    reward: float = 0.0
    total_reward: float = 0.0
    terminated: bool = False


KeyOrFunction = str | Callable[[Transition], Any] | None


class TextEnvAdapter(TaskEnv):
    """Makes a task of each reset seed of a plain text env. The id of seed 7 is ``seed-7``.

    The plain env is any object with ``reset(seed=)``, which returns an observation and an info, and
    ``step(action)``, which returns Gymnasium's five values. If ``reset`` takes no seed, the
    object's ``seed`` method gets it.

    `task`, `actions`, `tools`, `success` and `score` are each a key of the plain env's info, or a
    function of an object with ``observation``, ``info``, ``reward``, ``total_reward`` and
    ``terminated``, as in ``score=lambda step: step.total_reward / 100``.

    Every string is passed to the plain env. It counts as invalid if ``info["valid_action"]`` says
    so, or else if actions were listed, no tools are offered, and it was not among the actions.
    An ``info["right_answer"]`` at the end is passed on to memories that learn from one.

    The seed must decide the task. An env with few tasks can make the same one from two seeds, and
    so in two splits: if your seed indexes a list of tasks, give `seeds` that cover the list once.

    Args:
        env: The plain env, its class, a function that makes it, or its registered id.
        split: ``"train"``, ``"dev"``, ``"test"`` or ``"all"``.
        seeds: The seeds of each split, with none in two. Defaults to 1,000, 200 and 200, from 0.
        task: The task's text. Defaults to ``info["task"]``, or else the first observation.
        actions: The listed actions. Defaults to ``info["actions"]``, or else none.
        tools: OpenAI function schemas, on offer until others are given. Defaults to
            ``info["tools"]``, or else none.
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
        env: PlainEnv,
        split: str = "train",
        *,
        seeds: Mapping[str, Iterable[int]] = DEFAULT_SEEDS,
        task: KeyOrFunction = None,
        actions: KeyOrFunction = None,
        tools: KeyOrFunction = None,
        success: KeyOrFunction = None,
        score: KeyOrFunction = None,
        solve: Callable[[Any], Iterable[str]] | None = None,
        action_syntax: str = "Reply with one action. If actions are listed, choose one of them.",
        render_mode: str | None = None,
        **arguments: Any,
    ) -> None:
        super().__init__(split, render_mode)
        self.action_syntax = action_syntax
        self._seeds = _checked_seeds(seeds)
        self._readers = {"task": task, "actions": actions, "success": success, "score": score}
        self._readers["tools"] = tools
        self._chance = GlobalChance()
        self._solve = solve
        self._rewards: list[float] = []
        self._truncated = False
        with GlobalChance().lent():  # A constructor may reset the env, and so draw.
            self.plain_env = _make(env, arguments)

    def list_tasks(self, split: str) -> Iterable[str]:
        return (f"seed-{seed}" for seed in self._seeds.get(split, ()))

    def start(self, task_id: str) -> tuple[str, Scene]:
        self._rewards, self._truncated = [], False
        observation, info = self._reset_plain_env(task_id)
        first = Transition(_text(observation), info)
        task = self._read("task", first, observation, needed=True)
        return _text(task, "task"), self._scene(first, valid=True)

    def act(self, action: str) -> Scene:
        listed = self.scene.actions if self.scene and not self._tools else ()
        with self._chance.lent():
            result = self.plain_env.step(action)
        observation, reward, terminated, self._truncated, info = _five_values(result)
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
        self._reset_plain_env(task_id)
        with self._chance.lent():
            return tuple(self._solve(self.plain_env))

    def close(self) -> None:
        if hasattr(self.plain_env, "close"):
            self.plain_env.close()

    def _reset_plain_env(self, task_id: str) -> tuple[Any, Mapping[str, Any]]:
        env, seed = self.plain_env, int(task_id.removeprefix("seed-"))
        with self._chance.lent(seed):
            if _takes_seed(env.reset):
                result = env.reset(seed=seed)
            else:
                if callable(getattr(env, "seed", None)):
                    env.seed(seed)
                result = env.reset()
        if isinstance(result, tuple | list) and len(result) == 2:
            return result[0], _info(result[1])
        return result, {}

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
        answer = last.info.get("right_answer") if last.terminated else None
        return Scene(
            last.observation,
            # A set's order differs from process to process.
            tuple(sorted(actions) if isinstance(actions, set | frozenset) else actions),
            success=self._has_won(last),
            done=last.terminated,
            score=score,
            valid=valid,
            info={} if answer is None else {"right_answer": str(answer)},
            tools=self._read("tools", last, None, needed=not self._rewards),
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


def _make(env: PlainEnv, arguments: dict[str, Any]) -> PlainEnv:
    if isinstance(env, str):
        return gym.make(env, disable_env_checker=True, **arguments)
    is_factory = inspect.isclass(env) or (callable(env) and not _is_env(env))
    if arguments and not is_factory:
        raise UsageError(
            f"The plain env is already made, so it cannot take {', '.join(arguments)}. "
            "Check the spelling, or give the adapter the env's class."
        )
    made = env(**arguments) if is_factory else env
    if not _is_env(made):
        raise UsageError(
            f"The adapter got {made!r:.80}. Give a gymnasium.Env or any other object with reset "
            "and step, its class, or a registered id."
        )
    return made


def _is_env(value: object) -> bool:
    return all(callable(getattr(value, method, None)) for method in ("reset", "step"))


def _takes_seed(reset: Callable[..., Any]) -> bool:
    parameters = inspect.signature(reset).parameters.values()
    return any(each.name == "seed" or each.kind is each.VAR_KEYWORD for each in parameters)


def _five_values(result: Any) -> tuple[Any, float, bool, bool, Mapping[str, Any]]:
    if not (isinstance(result, tuple | list) and len(result) == 5):
        raise UsageError(
            f"The plain env's step returned {result!r:.80}. Return five values: observation, "
            "reward, terminated, truncated and info. For an env that returns four, put False "
            "before the info."
        )
    observation, reward, terminated, truncated, info = result
    return observation, reward, bool(terminated), bool(truncated), _info(info)


def _info(info: object) -> Mapping[str, Any]:
    if not isinstance(info, Mapping | None):
        raise UsageError(
            f"The plain env's info is {info!r:.80}. Return a dict, which may be empty."
        )
    return info or {}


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


def _text(value: object, what: str = "observation") -> str:
    if not isinstance(value, str):
        raise UsageError(
            f"The plain env's {what} is of type {type(value).__name__}, and must be a string. "
            "Turn it into text first, such as with gymnasium.wrappers.TransformObservation."
        )
    return value
