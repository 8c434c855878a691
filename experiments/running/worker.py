"""What a worker does with a job, in whichever thread, process or machine it runs."""

import threading
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from jc_envs import Memory, Observation, Origin

from ..planning.jobs import Job, Player
from ..planning.tasks import Env, EnvMaker
from .crashes import Failure, contained
from .playing import Table, demonstrate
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
    mode: str | None
    figures: dict[str, float]
    made: tuple[Origin, ...]
    paid_calls: int
    packed: bytes
    seconds: float


class Worker:
    """Keeps one env for each thread and split, and does jobs on it."""

    def __init__(
        self, make_env: EnvMaker, make_training_env: EnvMaker, players: Mapping[str, Player]
    ) -> None:
        self._makers = make_env, make_training_env
        self._players = players
        self._envs: dict[tuple[int, str], tuple[Env, dict[str, Table]]] = {}
        self._stopped = False

    def __reduce__(self) -> tuple[Any, ...]:
        return Worker, (*self._makers, self._players)

    def do(self, verb: str, policy: str, jobs: Sequence[Job], *more: Any) -> list[Any]:
        """For each job, the result of ``open``, ``play`` or ``demonstrate``, or a `Failure`."""
        results = []
        for job in jobs:
            results.append(contained(getattr(self, f"_{verb}"), policy, job, *more))
            if isinstance(results[-1], Failure):
                # The crash may have left the env broken.
                contained(self._discard, (threading.get_ident(), job.split))
        return results

    def env(self, split: str) -> Env:
        self._check()
        key = threading.get_ident(), split
        if key not in self._envs:
            self._envs[key] = self._makers[split == "train"](split), {}
        return self._envs[key][0]

    def close(self) -> None:
        self._stopped = True
        for key in list(self._envs):
            contained(self._discard, key)

    def _open(self, policy: str, job: Job) -> tuple[Observation, dict[str, Any]]:
        seen, info = self.env(job.split).reset(
            seed=job.reset_seed, options={"task_id": job.task_id}
        )
        return {**seen, "actions": (), "memory": ()}, {"task_type": info.get("task_type", "all")}

    def _demonstrate(self, policy: str, job: Job) -> Transcript | None:
        return demonstrate(self.env(job.split), job)

    def _play(self, policy: str, job: Job, memory: Memory | None = None) -> Finished:
        started = time.perf_counter()
        env, player = self.env(job.split), self._players[policy].in_split(job.split)
        tables = {} if memory else self._envs[threading.get_ident(), job.split][1]
        if policy not in tables:
            tables[policy] = Table(env, player, self._check, memory)
        played = tables[policy].play(job)
        episode, figures = played.episode, played.figures
        if player.judge and job.split != "train":
            figures |= player.judge(env.unwrapped, episode.steps[-1].action)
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
        )

    def _discard(self, key: tuple[int, str]) -> None:
        if key in self._envs:
            self._envs.pop(key)[0].close()

    def _check(self) -> None:
        if self._stopped:
            raise Abandoned
