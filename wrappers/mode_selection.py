"""Choosing a memory's mode for each task, as a flat RL problem."""

from collections.abc import Callable, Sequence
from typing import Any, Protocol, runtime_checkable

import gymnasium as gym
import numpy as np
from numpy.typing import NDArray

from jc_envs import Actor, Episode, Memory, Observation, Task, UsageError
from jc_envs._util.seeding import stable_seed
from jc_envs.task_digest import digest_of

from .episode import play_episode
from .memory_observation import MemoryObservation, rough_tokens

Features = NDArray[np.float32]


@runtime_checkable
class MemoryWithModes(Memory, Protocol):
    """What `ModeSelection` asks of a memory. ``make_memory("anti-persistence")`` has it."""

    @property
    def modes(self) -> Sequence[str]: ...

    def mode_features(self, task: Task) -> Features:
        """A fixed number of values in [-1, 1]."""

    def reward(self, episode: Episode) -> float: ...

    def log_outcomes(self, episodes: Sequence[Episode]) -> None: ...


class ModeSelection(gym.Wrapper[Any, Any, Observation, str], gym.utils.RecordConstructorArgs):
    """A task env in which one step is a whole episode, and the action is the memory's mode.

    Observation: a `Box` of ``memory.mode_features(task)``. For anti-persistence these come from
    the task's text and the outcome log, which is all that the bandit knows.

    Action: `Discrete`, an index into ``memory.modes``. The memory recalls in that mode, and the
    actor plays the task to its end.

    Reward: clip(y − λκ, −1, 1). Every step terminates.

    Info: ``task_id`` and ``task_type`` at reset. After the step: ``task_id``, ``success``,
    ``score``, ``mode``, ``synthesis_calls``, and the `Episode` as ``played``.

    Args:
        env: A task env with a step limit.
        memory: A memory with modes.
        actor: Plays the episodes.
        round_size: If given, each outcome is logged, and the memory learns after this many
            episodes. By default the memory is only read, so a seed repeats an episode.
        budget: As in `MemoryObservation`, like `count_tokens`.

    Attributes:
        met_tasks: The digests of the tasks so far, which are saved with a trained policy.
    """

    def __init__(
        self,
        env: gym.Env[Observation, str],
        memory: Any,
        actor: Actor,
        round_size: int | None = None,
        budget: int | None = None,
        count_tokens: Callable[[str], int] = rough_tokens,
    ) -> None:
        gym.utils.RecordConstructorArgs.__init__(
            self,
            memory=memory,
            actor=actor,
            round_size=round_size,
            budget=budget,
            count_tokens=count_tokens,
            _disable_deepcopy=True,
        )
        gym.Wrapper.__init__(self, env)
        if not isinstance(memory, MemoryWithModes):
            raise UsageError(
                f"{type(memory).__name__} has no modes. Give make_memory('anti-persistence')."
            )
        if round_size is not None and round_size < 1:
            raise UsageError(f"round_size is {round_size}. Give 1 or more, or None.")
        self.memory = memory
        self.actor = actor
        self.round_size = round_size
        self.observation_space = gym.spaces.Box(-1, 1, memory.mode_features(Task("")).shape)
        self.action_space = gym.spaces.Discrete(len(memory.modes))
        self._start: tuple[Observation, dict[str, Any], int, Features] | None = None
        self._unlearned: list[Episode] = []
        self._written = 0
        self.met_tasks: set[str] = set()
        self._under_way = _UnderWay(env)
        self._remembering = MemoryObservation(self._under_way, memory, True, budget, count_tokens)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Features, dict[str, Any]]:
        observation, info = self.env.reset(seed=seed, options=options)
        features = self.memory.mode_features(Task(observation["task"], observation["observation"]))
        if seed is None:
            # Drawing from the env's generator would change the env's own chance.
            seed = stable_seed(str(self.np_random.bit_generator.state), info["task_id"])
        self._start = observation, info, seed, features
        return features, {key: info[key] for key in ("task_id", "task_type") if key in info}

    def step(self, action: int) -> tuple[Features, float, bool, bool, dict[str, Any]]:
        if self._start is None:
            raise gym.error.ResetNeeded("No task is under way. Call reset() first.")
        if not self.action_space.contains(action):
            raise UsageError(f"The action is {action!r}. Give an index into {self.memory.modes}.")
        (observation, info, seed, features), self._start = self._start, None
        episode = self._play(observation, info, self.memory.modes[int(action)], seed)
        self.met_tasks.add(digest_of(self.env, info["task_id"], observation["task"]))
        if self.round_size:
            self._written += 1
            self._unlearned.append(episode)
            self.memory.log_outcomes([episode])
            if len(self._unlearned) == self.round_size:
                self.memory.learn(self._unlearned)
                self._unlearned = []
        told = ("task_id", "success", "score", "mode", "synthesis_calls")
        info = {key: getattr(episode, key) for key in told} | {"played": episode}
        return features.copy(), self.memory.reward(episode), True, False, info

    def _play(
        self, observation: Observation, info: dict[str, Any], mode: str, seed: int
    ) -> Episode:
        self._under_way.start = observation, info
        return play_episode(
            self._remembering,
            self.actor,
            seed=seed,
            options={"mode": mode},
            id=f"selection-{self._written}-{seed % 16**8:08x}",
            round=1 + self._written // (self.round_size or 1),
        ).episode


class _UnderWay(gym.Wrapper[Observation, str, Observation, str]):
    """Hands the episode loop a task that was begun before its mode was chosen."""

    start: tuple[Observation, dict[str, Any]]

    def reset(self, **arguments: Any) -> tuple[Observation, dict[str, Any]]:
        return self.start
