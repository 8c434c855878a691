"""What a worker does with a job, in whichever thread, process or machine it runs."""

import threading
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from ..planning.tasks import Env, EnvMaker
from .crashes import Failure, contained
from .playing import Job, Player, demonstrate, play
from .transcript import Transcript


class Abandoned(BaseException):
    """The run has stopped, and a thread's episode ends with it."""


@dataclass(frozen=True, slots=True)
class Finished:
    """An episode as a worker sends it back: packed already, since the writer is one process."""

    success: bool
    score: float
    steps: int
    task_type: str
    figures: dict[str, float]
    paid_calls: int
    packed: bytes
    seconds: float


class Worker:
    """Keeps one env for each thread and split, and does jobs on it."""

    def __init__(self, make_env: EnvMaker, players: Mapping[str, Player]) -> None:
        self._make_env = make_env
        self._players = players
        self._envs: dict[tuple[int, str], Env] = {}
        self._stopped = False

    def __reduce__(self) -> tuple[Any, ...]:
        return Worker, (self._make_env, self._players)

    def do(self, verb: str, policy: str, jobs: Sequence[Job]) -> list[Any]:
        """For each job, the result of ``open``, ``play`` or ``demonstrate``, or a `Failure`."""
        verbs: dict[str, Callable[[str, Job], Any]] = {
            "open": self._open,
            "play": self._play,
            "demonstrate": self._demonstrate,
        }
        results = []
        for job in jobs:
            results.append(contained(verbs[verb], policy, job))
            if isinstance(results[-1], Failure):
                # The crash may have left the env broken.
                contained(self._discard, (threading.get_ident(), job.split))
        return results

    def close(self) -> None:
        self._stopped = True
        for key in list(self._envs):
            contained(self._discard, key)

    def _open(self, policy: str, job: Job) -> tuple[str, str]:
        observation, _ = self._env(job).reset(seed=job.reset_seed, options={"task_id": job.task_id})
        return observation["task"], observation["observation"]

    def _demonstrate(self, policy: str, job: Job) -> Transcript | None:
        return demonstrate(self._env(job), job)

    def _play(self, policy: str, job: Job) -> Finished:
        started = time.perf_counter()
        played = play(self._env(job), self._players[policy], job, self._check)
        episode = played.transcript.episode
        return Finished(
            episode.success,
            episode.score,
            len(episode.steps),
            played.task_type,
            played.figures,
            played.paid_calls,
            played.transcript.pack(),
            time.perf_counter() - started,
        )

    def _env(self, job: Job) -> Env:
        self._check()
        key = threading.get_ident(), job.split
        if key not in self._envs:
            self._envs[key] = self._make_env(job.split)
        return self._envs[key]

    def _discard(self, key: tuple[int, str]) -> None:
        if key in self._envs:
            self._envs.pop(key).close()

    def _check(self) -> None:
        if self._stopped:
            raise Abandoned
