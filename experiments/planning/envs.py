"""The envs of a run, opened by their ids: the scored one, and the one in which memories learn."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import gymnasium as gym
from gymnasium.envs.registration import EnvSpec, load_env_creator

from jc_envs import Observation, UsageError
from jc_envs._util.plugins import load_object
from jc_envs.errors import unknown
from jc_envs.registry import envs

from .spec import RunSpec
from .task_lists import TaskList, read_task_list

Env = gym.Env[Observation, str]
FALLBACK_STEP_LIMIT = 1000


@dataclass(frozen=True)
class EnvMaker:
    """Makes the env in any process, also where its id was never registered."""

    spec: EnvSpec
    arguments: Mapping[str, Any]

    @classmethod
    def find(cls, env_id: str, arguments: Mapping[str, Any]) -> "EnvMaker":
        """`env_id` is a registered id, or ``module:id`` where the module registers it.

        A file stands for the env that reads such files, with the file as its ``path``.
        """
        for env in envs().values():
            if env_id.lower().endswith(env.file_endings):
                return cls.find(env.name, {"path": env_id, **arguments})
        module, _, name = env_id.rpartition(":")
        if module:
            load_object(module)
        if name not in gym.registry:
            ours = [env.name for env in envs().values() if not env.for_training]
            raise unknown("env", env_id, [*ours, "your_module:YourEnv-v0"])
        spec = gym.registry[name]
        if isinstance(spec.entry_point, str):
            creator: Any = load_env_creator(spec.entry_point)
            spec = replace(spec, entry_point=creator)
        return cls(spec, dict(arguments))

    @property
    def built_in(self) -> bool:
        """False for a user's env, also one that they registered under an id of ours."""
        part = envs().get(self.spec.id)
        return part is not None and part.load() is self.spec.entry_point

    @property
    def has_users_tasks(self) -> bool:
        """Whether its tasks come from a user's code or file, and not from a benchmark."""
        return not self.built_in or "path" in self.arguments

    @property
    def step_limit(self) -> int:
        """An env with no limit of its own gets one, or an actor could loop for ever."""
        limit = self.arguments.get("max_episode_steps") or self.spec.max_episode_steps
        if limit is not None and not (isinstance(limit, int) and limit > 0):
            raise UsageError(f"max_episode_steps is {limit!r}. Give a whole number above 0.")
        return limit or FALLBACK_STEP_LIMIT

    def __call__(self, split: str, *, for_training: bool = False) -> Env:
        """With `for_training`, a text env that `compare` cannot play is taken too."""
        arguments = {**self.arguments, "max_episode_steps": self.step_limit, "split": split}
        advice = (
            "Check the env's arguments. A plain text env needs the adapter, and a flat env is "
            "for training only: see docs/extending.md."
        )
        try:
            env = gym.make(self.spec, disable_env_checker=True, **arguments)
        except TypeError as error:
            cause = str(error).partition(" was raised from")[0]
            raise UsageError(f"Cannot make {self.spec.id}: {cause}. {advice}") from error
        part = envs().get(self.spec.id)
        is_refused = part and part.for_training and not for_training
        if is_refused or not hasattr(env.unwrapped, "task_ids"):
            env.close()
            raise UsageError(f"{self.spec.id} is not a task env. {advice}")
        return env


@dataclass(frozen=True)
class Envs:
    """`training` is `scored` itself, unless memories learn in another env."""

    scored: EnvMaker
    training: EnvMaker
    task_list: TaskList | None


def find_envs(spec: RunSpec) -> Envs:
    if not spec.env_id:
        raise UsageError("Name the env, such as JointCore-v0. `jc-envs list` has them all.")
    step_limit = {"max_episode_steps": spec.max_steps} if spec.max_steps else {}
    scored = EnvMaker.find(spec.env_id, spec.env | step_limit)
    task_list = None
    if spec.task_list:
        task_list = read_task_list(spec.task_list, scored.spec.id)
        published = dict(task_list.env_args)
        if task_list.step_limit:
            published["max_episode_steps"] = task_list.step_limit
        scored = replace(scored, arguments={**published, **scored.arguments})
    training = scored
    if spec.train_env:
        training = EnvMaker.find(spec.train_env, spec.train_env_args | step_limit)
    return Envs(scored, training, task_list)
