"""What a worker does with a job, in whichever thread, process or machine it runs."""

import threading
import time
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Future
from dataclasses import dataclass
from typing import Any, TypeVar

from jc_envs import Memory, Observation, Origin, Record
from jc_envs.usage import metered, take_unassigned

from ..planning.envs import Env, EnvMaker
from ..planning.jobs import Job, Player
from .crashes import OTHER_TASK, Failure, contained
from .playing import PlayerEnv, corpus_for, demonstrate
from .transcript import Transcript

Result = TypeVar("Result")


class Abandoned(BaseException):
    """The run has stopped, and a thread's work ends with it."""


@dataclass(frozen=True, slots=True)
class Opening:
    """How a task begins, which is all that a memory may know of it."""

    task: str
    text: str
    task_type: str

    def observation(self) -> Observation:
        return {"task": self.task, "observation": self.text, "actions": (), "memory": ()}


@dataclass(frozen=True, slots=True)
class Finished:
    """An episode as a worker sends it back: packed already, since the writer is one process.

    Attributes:
        policy_error: What the memory, keeper or pruner raised, if that is why the episode failed.
    """

    success: bool
    score: float
    steps: int
    task_type: str
    mode: str | None
    figures: dict[str, float]
    made: tuple[Origin, ...]
    paid_calls: int
    packed: bytes
    seconds: float
    policy_error: Failure | None


class Worker:
    """Keeps one env for each thread and split, and does jobs on it.

    `open`, `demonstrate` and `play` return one result or `Failure` for each job.
    """

    def __init__(
        self,
        make_env: EnvMaker,
        make_training_env: EnvMaker,
        players: Mapping[str, Player],
        run_id: str | None,
    ) -> None:
        self._make_env, self._make_training_env = make_env, make_training_env
        self._players, self._run_id = players, run_id
        self._envs: dict[tuple[int, str], tuple[Env, dict[str, PlayerEnv]]] = {}
        self._stopped = False

    def __reduce__(self) -> tuple[Any, ...]:
        return Worker, (self._make_env, self._make_training_env, self._players, self._run_id)

    def open(self, jobs: Sequence[Job]) -> list[Opening | Failure]:
        return self._for_each(jobs, self._open)

    def demonstrate(self, jobs: Sequence[Job]) -> list[Transcript | Failure | None]:
        return self._for_each(jobs, self._demonstrate)

    def play(
        self, policy: str, jobs: Sequence[Job], memory: Memory | None = None
    ) -> list[Finished | Failure]:
        """Play the jobs. Each brings what was recalled for it, unless a `memory` is given."""
        return self._for_each(jobs, self._play, policy, memory)

    def corpus(self, policy: str, split: str, name: str, seed: int) -> Sequence[Record] | Failure:
        """The records that a policy's memory is to take in."""
        player = self._players[policy]
        with metered("learning", repetition=f"{seed}:0", policy=policy, run=self._run_id):
            result = contained(lambda: corpus_for(self._env(split), player, name))
        self._discard_after_crash(split, result)
        return result

    def do_now(self, method: Callable[..., Result], *arguments: Any) -> Future[Result]:
        """Run one of these methods in the caller's thread, and answer as a pool would."""
        future: Future[Result] = Future()
        future.set_result(method(self, *arguments))
        return future

    def stop(self) -> None:
        """Make the episodes under way raise `Abandoned` before their next decision."""
        self._stopped = True

    def check(self) -> None:
        if self._stopped:
            raise Abandoned

    def close(self) -> None:
        self.stop()
        for key in list(self._envs):
            contained(self._discard, key)

    def _for_each(
        self, jobs: Sequence[Job], work: Callable[..., Result], *arguments: Any
    ) -> list[Result | Failure]:
        results: list[Result | Failure] = []
        for job in jobs:
            results.append(contained(work, job, *arguments))
            self._discard_after_crash(job.split, results[-1])
        return results

    def _discard_after_crash(self, split: str, result: object) -> None:
        """The crash may have left the env broken."""
        if isinstance(result, Failure) and result != OTHER_TASK:
            contained(self._discard, (threading.get_ident(), split))

    def _env(self, split: str) -> Env:
        self.check()
        key = threading.get_ident(), split
        if key not in self._envs:
            make = self._make_training_env if split == "train" else self._make_env
            self._envs[key] = make(split), {}
        return self._envs[key][0]

    def _open(self, job: Job) -> Opening:
        options = {"task_id": job.task_id}
        seen, info = self._env(job.split).reset(seed=job.reset_seed, options=options)
        return Opening(seen["task"], seen["observation"], info.get("task_type", "all"))

    def _demonstrate(self, job: Job) -> Transcript | None:
        return demonstrate(self._env(job.split), job)

    def _play(self, job: Job, policy: str, memory: Memory | None) -> Finished:
        started = time.perf_counter()
        env, player = self._env(job.split), self._players[policy].in_split(job.split)
        # One that holds a memory is not kept, since that memory belongs to one seed.
        by_policy = self._envs[threading.get_ident(), job.split][1] if memory is None else {}
        if policy not in by_policy:
            by_policy[policy] = PlayerEnv(env, player, self.check, memory)
        with metered("acting", policy=policy, run=self._run_id):
            played, policy_error = by_policy[policy].play_or_forfeit(job)
            episode, figures = played.episode, played.figures
            if player.judge and job.split != "train" and "policy_errors" not in figures:
                figures |= player.judge(env.unwrapped, episode.steps[-1].action)
        figures |= take_unassigned()
        return Finished(
            episode.success,
            episode.score,
            len(episode.steps),
            episode.task_type,
            episode.mode,
            figures,
            played.made,
            played.paid_calls,
            Transcript.of(played, job).pack(),
            time.perf_counter() - started,
            policy_error,
        )

    def _discard(self, key: tuple[int, str]) -> None:
        if key in self._envs:
            self._envs.pop(key)[0].close()
