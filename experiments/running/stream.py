"""One policy under one seed: a memory of its own, taken through the protocol's schedule.

Each stage that plays or learns is a batch, and batches are numbered from 1. A batch reads one
state of the memory and is learned in task order, so no result depends on which worker finished
first. After a stop the stream goes through the same stages, and takes each episode from the store
where it is there.
"""

from collections.abc import Callable, Sequence
from concurrent.futures import Future
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from statistics import fmean
from typing import Any

from jc_envs import Episode
from jc_envs._util.curves import curves

from ..planning.jobs import Job
from ..planning.policies import PlannedPolicy
from ..planning.protocols import Ingest, Learn, Play, Stage, groups
from .crashes import OTHER_TASK, Failure
from .kept_memory import KeptMemory, MemoryCrashedError, memory_file
from .ledger import Ledger
from .recalling import Recaller
from .run import LiveRun
from .worker import Finished, Worker

TASKS_AT_ONCE = 256
SECONDS_PER_MESSAGE = 0.05
JOBS_PER_MESSAGE = 32
Results = list[Finished | Failure]


class PolicyStream:
    """Plays one policy under one seed, from its first stage to its last."""

    def __init__(self, run: LiveRun, policy: PlannedPolicy, seed: int) -> None:
        self._run, self._policy, self._seed = run, policy, seed
        self._ledger = Ledger(run.store, run.tally, policy.label, seed)
        self._memory = KeptMemory(run, policy, self._ledger)
        self._recaller = Recaller(run, policy, self._memory, self._ledger)
        self._unlearned: list[Episode] = []
        self._tasks_learned = 0

    def play(self) -> None:
        """Go through the whole schedule, unless the memory crashes while it learns."""
        board = None
        if folder := self._run.plan.spec.tensorboard:
            board = Path(folder, memory_file(Path(), self._policy.label, self._seed).stem)
        self._ledger.begin()
        with curves(board) as plot, closing(self._memory):
            try:
                for stage in self._run.plan.schedule(self._policy, self._seed):
                    self._run.executor.check()
                    self._do(stage)
                    if board and isinstance(stage, Play):
                        self._plot(stage, plot)
                self._memory.record_facts()
            except MemoryCrashedError:
                pass
        self._ledger.end()

    def _do(self, stage: Stage) -> None:
        if isinstance(stage, Play):
            self._play_stage(stage)
        elif isinstance(stage, Learn) and stage.demonstrations:
            self._memory.renew()
            found = self._run.demonstrations(self._seed)
            self._update("learn", self._memory.checked("demonstrations", found))
        elif isinstance(stage, Learn):
            episodes, self._unlearned = self._unlearned, []
            self._update("learn", episodes)
        elif isinstance(stage, Ingest):
            self._memory.renew()
            where = self._policy.label, self._run.plan.spec.eval_split, stage.corpus
            corpus = self._run.executor.call(Worker.corpus, *where, self._seed)
            self._update("ingest", self._memory.checked("corpus", corpus))
        else:
            self._memory.save()

    def _update(self, method: str, given: Sequence[Any]) -> None:
        self._ledger.batch += 1
        self._memory.update(method, given)

    def _play_stage(self, stage: Play) -> None:
        self._ledger.batch += 1
        lessons: list[Episode] = []
        for jobs in groups(stage.jobs, TASKS_AT_ONCE):
            tries = self._play_with_retries(stage, jobs)
            if stage.training:
                lessons += self._lessons(stage, tries)
        if stage.training:
            self._tasks_learned += len(stage.jobs)
            self._unlearned += lessons
            self._update("log_outcomes", lessons)

    def _play_with_retries(self, stage: Play, jobs: Sequence[Job]) -> list[Job]:
        """Try each task until it succeeds or may be tried no more. Return all tries by task."""
        abilities = self._policy.abilities
        allowed = abilities.test_attempts if stage.scored else abilities.train_attempts
        by_task = [[replace(job, training=True) if stage.training else job] for job in jobs]
        unsolved = by_task
        for tries_left in reversed(range(allowed)):
            self._play_once(stage, [tries[-1] for tries in unsolved])
            if tries_left:
                unsolved = [tries for tries in unsolved if self._ledger.may_retry(tries[-1])]
                for tries in unsolved:
                    tries.append(self._retry(tries[-1]))
        return [job for tries in by_task for job in tries]

    def _play_once(self, stage: Play, jobs: Sequence[Job]) -> None:
        missing = []
        for job in jobs:
            if self._ledger.reuse(job):
                self._recaller.repeat(job)
            else:
                missing.append(job)
        if missing:
            with self._recaller.recalled(missing) as ready:
                self._send(stage, ready, beside_memory=self._policy.abilities.recalls_every_step)

    def _send(self, stage: Play, jobs: Sequence[Job], *, beside_memory: bool) -> None:
        """Have the jobs played, and store each episode as it comes back.

        Args:
            beside_memory: Whether to play in this process, where an episode can ask the memory.
        """
        executor, label = self._run.executor, self._policy.label
        mismatched: list[Job] = []

        def start(group: Sequence[Job]) -> Future[Results]:
            if beside_memory:
                return executor.nearby(play_here, group)
            return executor.submit(Worker.play, label, group)

        def play_here(group: Sequence[Job]) -> Results:
            with self._run.recall_lock:
                return executor.worker.play(label, group, self._memory.memory)

        def finish(group: Sequence[Job], results: Results) -> None:
            for job, result in zip(group, results, strict=True):
                if result == OTHER_TASK:
                    mismatched.append(job)
                else:
                    self._ledger.record(stage, job, result)

        executor.each(groups(jobs, self._jobs_per_message()), start, finish)
        if mismatched:  # The env does not repeat itself, so the memory cannot be asked ahead.
            self._send(stage, mismatched, beside_memory=True)

    def _jobs_per_message(self) -> int:
        """Sending a job to another process can take longer than playing it."""
        if not self._run.executor.remote or self._ledger.episode_seconds is None:
            return 1
        fitting = int(SECONDS_PER_MESSAGE / self._ledger.episode_seconds)
        return max(1, min(fitting, JOBS_PER_MESSAGE))

    def _retry(self, failed: Job) -> Job:
        attempt = failed.attempt + 1
        failures = (*failed.failures, self._ledger.transcript(failed).episode)
        id = f"{failed.id.partition('.')[0]}.{attempt}"
        return replace(failed, id=id, attempt=attempt, failures=failures)

    def _lessons(self, stage: Play, jobs: Sequence[Job]) -> list[Episode]:
        """The episodes as the memory is to hear of them."""
        lessons = []
        for job in filter(self._ledger.was_played_out, jobs):
            # Read back, so that a memory learns from the very same values after a stop.
            episode = self._ledger.transcript(job).episode
            if job.flipped and stage.scored:
                episode = replace(episode, success=not episode.success, score=1 - episode.score)
            lessons.append(episode)
        return lessons

    def _plot(self, stage: Play, plot: Callable[[int, dict[str, float]], None]) -> None:
        if rows := [row for job in stage.jobs if (row := self._ledger.row(job))]:
            success, score = fmean(row.success for row in rows), fmean(row.score for row in rows)
            means = {f"{stage.phase}/success": success, f"{stage.phase}/score": score}
            plot(self._tasks_learned, means)
