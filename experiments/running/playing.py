"""Playing a job: the wrappers that it needs, around the one episode loop."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, SupportsFloat

import gymnasium as gym

from jc_envs import Actor, JcEnvsError, Memory, Observation, Recall, Record, Task
from jc_envs.agents.bridge import AgentLoop
from jc_envs.model import PromptError
from jc_envs.task_env import hook
from jc_envs.usage import count_event, metered
from jc_envs.wrappers import JointCorePruning, MemoryObservation, Played, play_episode
from jc_envs.wrappers.episode import OpenEpisode

from ..planning.envs import Env
from ..planning.jobs import Job, Player
from .crashes import OTHER_TASK, Blamed, BroughtRecall, CrashError, Failure, PolicyError, failure_of
from .transcript import Transcript


class PlayerEnv:
    """An env set up for one player. It plays any number of jobs, one at a time.

    Args:
        check: Runs before each decision, and may raise to give up.
        memory: A memory to ask here. By default a job brings what was recalled for it.
    """

    def __init__(
        self,
        env: Env,
        player: Player,
        check: Callable[[], None] = lambda: None,
        memory: Memory | None = None,
    ) -> None:
        self._watched = _Watched(env)
        self._view = _View(_kept(self._watched, player))
        self._brought = _Brought()
        self._actor: Actor = Blamed(player.actor, CrashError, check)
        self._agent = player.actor if isinstance(player.actor, AgentLoop) else None
        self._check = check
        asked = self._brought if memory is None else _BlamedMemory(memory)
        self._remembering = MemoryObservation(
            self._view, asked, False, player.budget, player.count_tokens
        )
        self._env: Env = self._remembering
        if (pruner := player.pruner) is not None:
            stages = pruner if isinstance(pruner, tuple) else (pruner,)
            method = tuple(s if isinstance(s, str) else Blamed(s, PolicyError) for s in stages)
            self._env = JointCorePruning(self._env, self._actor, method, **dict(player.pruning))

    def play(self, job: Job, offline: bool = False) -> Played:
        """Play the job, and raise `PolicyError` if the policy's own code raises."""
        played, failure = self.play_or_forfeit(job, offline)
        if failure:
            raise PolicyError(failure)
        return played

    def play_or_forfeit(self, job: Job, offline: bool = False) -> tuple[Played, Failure | None]:
        """Play the job. If the policy's own code raises, return a failed episode and the error.

        The model's replies are read from `job.replies`, and added there. With `offline`, a reply
        that would have to be paid for is an error.
        """
        self._view.job = self._brought.job = job
        self._remembering.training = job.training
        options = {"task_id": job.task_id, "failures": job.failures}
        episode, failure = OpenEpisode(self._env, job.reset_seed, options), None
        with metered(
            "acting", repetition=job.repetition, replies=job.replies, offline=offline
        ) as meter:
            try:
                episode.reset()
                if self._agent:
                    failure = self._let_agent_play(self._agent, episode)
                else:
                    episode.play(self._actor)
            except PolicyError as error:
                failure = error.failure
                count_event("policy_errors")
                episode.forfeit(*self._watched.last_shown)
        return episode.result(meter, job.id, job.round), failure

    def _let_agent_play(self, agent: AgentLoop, episode: OpenEpisode) -> Failure | None:
        """An agent that raises after the last step has an outcome, which must not go missing."""
        try:
            agent.play(episode, self._check)
        except Exception as error:
            stops_the_run = isinstance(error, JcEnvsError) and not isinstance(error, PromptError)
            if stops_the_run or not episode.done:
                raise
            return failure_of(error)
        return None


def demonstrate(env: Env, job: Job) -> Transcript | None:
    """Play the env's own solution, past the step limit if need be. None if it has none."""
    options = {"task_id": job.task_id}
    env.reset(seed=job.reset_seed, options=options)
    if not (actions := hook(env, "demonstrate")(job.task_id)):
        return None
    view = _View(env)
    view.job = replace(job, max_steps=len(actions))
    played = play_episode(
        view,
        lambda _, done, __: actions[len(done)],
        seed=job.reset_seed,
        options=options,
        id=job.id,
    )
    return Transcript(replace(played.episode, demonstration=True), job.reset_seed)


def corpus_for(env: Env, player: Player, name: str) -> tuple[Record, ...]:
    """The records of one of the env's corpora that the player's memory is to take in."""
    if player.keeper:
        return tuple(player.keeper.around_env(env).corpus(name))
    return tuple(hook(env, "corpus")(name))


def _kept(env: "_Watched", player: Player) -> Env:
    return _BlamedKeeper(player.keeper.around_env(env)) if player.keeper else env


class _Watched(gym.Wrapper[Observation, str, Observation, str]):
    """Lies directly around the env, so that its own crashes and its last scene are known."""

    last_shown: tuple[Observation, dict[str, Any]]

    def reset(self, **arguments: Any) -> tuple[Observation, dict[str, Any]]:
        observation, info = Blamed(self.env.reset, CrashError)(**arguments)
        self.last_shown = observation, info
        return observation, info

    def step(self, action: str) -> tuple[Observation, SupportsFloat, bool, bool, dict[str, Any]]:
        result = self.env.step(action)
        self.last_shown = result[0], result[4]
        return result


class _BlamedKeeper(gym.Wrapper[Observation, str, Observation, str]):
    """A keeper goes through its stream at the reset. If it raises there, no evidence is left."""

    def reset(self, **arguments: Any) -> tuple[Observation, dict[str, Any]]:
        try:
            observation, info = Blamed(self.env.reset, PolicyError)(**arguments)
        except PolicyError:
            if hook(self, "oracle_records")():
                count_event("evidence_kept", 0)
            raise
        return observation, info


class _View(gym.Wrapper[Observation, str, Observation, str]):
    """Hides the env's records that a job hides, and ends it at its own step limit."""

    job: Job

    def reset(self, **arguments: Any) -> tuple[Observation, dict[str, Any]]:
        observation, info = self.env.reset(**arguments)
        self._steps = 0
        return self._visible(observation), info

    def step(self, action: str) -> tuple[Observation, SupportsFloat, bool, bool, dict[str, Any]]:
        observation, reward, terminated, truncated, info = self.env.step(action)
        self._steps += 1
        if self.job.max_steps:
            truncated = self._steps >= self.job.max_steps
        return self._visible(observation), reward, terminated, truncated, info

    def _visible(self, observation: Observation) -> Observation:
        if not (hidden := self.job.hidden):
            return observation
        kept = () if hidden is True else (r for r in observation["memory"] if r.id not in hidden)
        return {**observation, "memory": tuple(kept)}


class _Brought:
    """Stands in a worker for the memory, which was asked in the process that holds it."""

    job: Job

    def recall(self, task: Task) -> Recall:
        for name, amount in self.job.recall_counts.items():
            count_event(name, amount)
        if isinstance(brought := self.job.recalled, BroughtRecall):
            if brought.task != task.text:
                raise CrashError(OTHER_TASK)
            if brought.failure:
                raise PolicyError(brought.failure)
        return self.job.recalled or Recall(())

    def learn(self, episodes: object) -> None:
        pass


class _BlamedMemory:
    """A memory that is asked during the episode, and whose exceptions are the policy's failure."""

    def __init__(self, memory: Memory) -> None:
        self.recall, self.learn = Blamed(memory.recall, PolicyError), memory.learn
        self.recalls_every_step = getattr(memory, "recalls_every_step", False)
