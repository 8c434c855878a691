"""Showing a memory's records in the observation."""

from typing import Any, SupportsFloat

import gymnasium as gym

from jc_envs import Memory, Observation, Recall, Record, Task, UsageError
from jc_envs.usage import metered


def recall(memory: Memory, task: Task) -> Recall:
    """Ask any memory, whichever of the two forms its answer takes."""
    answer = memory.recall(task)
    records = answer.records if isinstance(answer, Recall) else answer
    if not isinstance(records, (list, tuple)) or not all(isinstance(r, Record) for r in records):
        raise UsageError(
            f"{type(memory).__name__}.recall returned {answer!r:.80}. "
            "Return a list of jc_envs.Record(id, text), or an empty list."
        )
    if len({record.id for record in records}) < len(records):
        raise UsageError(
            f"{type(memory).__name__}.recall returned two records with one id. Give each its own."
        )
    return answer if isinstance(answer, Recall) else Recall(tuple(records))


class MemoryObservation(
    gym.Wrapper[Observation, str, Observation, str], gym.utils.RecordConstructorArgs
):
    """Adds what a memory recalls for the task to ``obs["memory"]``, after the env's own records.

    The memory is read once, at reset, and never written. The reset's `info` gains ``recall`` (a
    `Recall`) and ``synthesis_calls``.

    Args:
        env: A task env.
        memory: Anything with ``recall(task)``.
        training: Whether the memory may explore. Its chance comes from the reset seed.
    """

    def __init__(
        self, env: gym.Env[Observation, str], memory: Memory, training: bool = False
    ) -> None:
        gym.utils.RecordConstructorArgs.__init__(
            self, memory=memory, training=training, _disable_deepcopy=True
        )
        gym.Wrapper.__init__(self, env)
        self.memory = memory
        self.training = training
        self._recalled: tuple[Record, ...] = ()

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Observation, dict[str, Any]]:
        observation, info = self.env.reset(seed=seed, options=options)
        # Drawing from the env's generator would change the env's own chance.
        state = self.np_random.bit_generator.state
        chance = int(self.np_random.integers(2**63))
        self.np_random.bit_generator.state = state
        task = Task(observation["task"], observation["observation"], chance, self.training)
        with metered("synthesis") as meter:
            recalled = recall(self.memory, task)
        self._recalled = recalled.records
        added = {"recall": recalled, "synthesis_calls": meter.counts["synthesis_calls"]}
        return self._with_memory(observation), {**info, **added}

    def step(self, action: str) -> tuple[Observation, SupportsFloat, bool, bool, dict[str, Any]]:
        observation, reward, terminated, truncated, info = self.env.step(action)
        return self._with_memory(observation), reward, terminated, truncated, info

    def _with_memory(self, observation: Observation) -> Observation:
        return {**observation, "memory": observation["memory"] + self._recalled}
