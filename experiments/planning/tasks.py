"""Opening an env by its id."""

import dataclasses
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import gymnasium as gym
from gymnasium.envs.registration import EnvSpec, load_env_creator

from jc_envs import Observation, UsageError
from jc_envs._util.plugins import load_object
from jc_envs.errors import unknown
from jc_envs.registry import envs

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
            spec = dataclasses.replace(spec, entry_point=creator)
        return cls(spec, dict(arguments))

    @property
    def built_in(self) -> bool:
        """False for a user's env, also one that they registered under an id of ours."""
        part = envs().get(self.spec.id)
        return part is not None and part.load() is self.spec.entry_point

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
