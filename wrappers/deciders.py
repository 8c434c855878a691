"""What the pruning wrappers share: turning an env, an actor or a function into a decider."""

import inspect
from collections.abc import Callable, Hashable, Sequence
from typing import Any

import gymnasium as gym

from jc_envs import Observation, Step, UsageError
from jc_envs.jointcore import JointCoreEnv
from jc_envs.pruning.probe import Decider


class StepDecider:
    """Gives the decider for one step of an env.

    Args:
        env: A task env.
        decide: An actor, a function of the kept records alone, or None for the env's own oracle.
    """

    def __init__(self, env: gym.Env[Any, Any], decide: Callable[..., Hashable] | None) -> None:
        self._env: Any = env.unwrapped
        self._decide = decide
        self.has_oracle = isinstance(self._env, JointCoreEnv)
        if decide is None and not self.has_oracle:
            raise UsageError(
                f"{type(self._env).__name__} has no rule of its own to decide by. "
                "Pass decide=, usually your actor."
            )
        self._is_actor = decide is not None and _is_actor(decide)

    def at(self, observation: Observation, history: Sequence[Step], seed: int) -> Decider:
        decide = self._decide or self._env.oracle.decide
        if self._is_actor:
            return lambda kept: decide({**observation, "memory": kept}, history, seed)
        return decide


def _is_actor(decide: Callable[..., Hashable]) -> bool:
    if not callable(decide):
        raise UsageError(
            f"decide is {decide!r:.80}. Give an actor, or a function of the kept records."
        )
    try:
        inspect.signature(decide).bind("observation", "history", "seed")
    except (TypeError, ValueError):
        return False
    return True


def episode_seed(env: gym.Env[Any, Any]) -> int:
    """A seed that follows from the reset's, and leaves the env's own chance as it was."""
    state = env.np_random.bit_generator.state
    seed = int(env.np_random.integers(2**63))
    env.np_random.bit_generator.state = state
    return seed
