"""One policy under one seed: a memory of its own, taken through the protocol's schedule.

A batch reads one snapshot of the memory and is learned in task order, so no result depends on
which worker finished first. A resumed stream goes through the same stages, and takes each episode
from the store where it is there.
"""

import tempfile
from collections.abc import Sequence
from concurrent.futures import Future
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import fmean
from typing import TYPE_CHECKING, Any

from jc_envs import Episode, Task
from jc_envs._util.curves import curves
from jc_envs.task_env import hook
from jc_envs.usage import metered
from jc_envs.wrappers.memory_observation import first_task, recall

from ..planning.jobs import Job
from ..planning.policies import Policy
from ..planning.protocols import Ingest, Learn, Play, groups
from .crashes import Failure, contained
from .kept_memory import KeptMemory, MemoryCrashedError, memory_file
from .store import Crash, Row
from .waiting import Waits, each
from .worker import Finished

if TYPE_CHECKING:
    from .runner import Runner

TASKS_AT_ONCE = 256
SECONDS_PER_MESSAGE = 0.05
JOBS_PER_MESSAGE = 32


@dataclass(slots=True)
class _Attempt:
    """One try at one task, from its recall to its outcome."""

    job: Job
    task: Task | None = None
    success: bool | None = None


class Stream:
    """Goes through a schedule. One that is `finished` only checks what is stored."""

    def __init__(self, runner: "Runner", policy: Policy, seed: int, *, finished: bool) -> None:
        self.policy, self.seed = policy, seed
        self._runner, self._store, self._finished = runner, runner.store, finished
        self._place = policy.label, seed
        self._batch = self._trained_in = self._tasks_learned = 0
        self._last_stored_batch = self._store.extent(*self._place)[1]
        self._started = self._crashed = self._unsaved = False
        self._unlearned: list[Episode] = []
        self._episode_seconds = SECONDS_PER_MESSAGE
        self._kept: KeptMemory

    def run(self) -> Waits[None]:
        if not self._last_stored_batch:
            yield from self._start()
        board = None if self._finished else self._runner.tensorboard
        board = board and board / memory_file(board, *self._place).stem
        with tempfile.TemporaryDirectory() as scratch, curves(board) as self._plot:
            # A check leaves the files of a finished memory alone.
            folder = Path(scratch) if self._finished else self._store.folder
            self._kept = KeptMemory(
                self._runner, self.policy, self.seed, folder, self._record_crash
            )
            try:
                yield from self._follow_schedule()
            except MemoryCrashedError:
                pass
            finally:
                self._kept.close()
        self._runner.checked(self)
        if not (self._crashed or self._finished):
            self._store.mark_finished(*self._place, self._batch)

    def _follow_schedule(self) -> Waits[None]:
        for stage in self._runner.plan.schedule(self.policy, self.seed):
            if isinstance(stage, Play):
                yield from self._play_stage(stage)
            elif isinstance(stage, Ingest):
                self._kept.renew(stored=self._batch < self._last_stored_batch)
                env = self._runner.worker.env(self._runner.plan.config.eval_split)
                yield from self._update("ingest", hook(env, "corpus")(stage.corpus))
            elif isinstance(stage, Learn):
                episodes, self._unlearned = self._unlearned, []
                if stage.demonstrations:
                    self._kept.renew(stored=self._batch < self._last_stored_batch)
                    found = yield from self._runner.demonstrations(self)
                    episodes = self._kept.checked("demonstrations", found)
                yield from self._update("learn", episodes)
            else:
                self._unsaved = True
        if not self._finished:
            yield from self._start()
            self._kept.record_facts(self._batch)

    def _start(self) -> Waits[None]:
        """Wait for leave to play and to write."""
        if not self._started:
            yield from self._runner.start(self)
            self._started = True
            self._store.forget_crashes(*self._place)
        if self._unsaved:
            self._unsaved = False
            self._kept.save(self._batch)

    def _update(self, method: str, given: Sequence[Any]) -> Waits[None]:
        self._batch += 1
        # Stored episodes that came after it show that this update was made before.
        stored = self._finished or self._batch < self._last_stored_batch
        if given and self._kept.can(method):
            if not stored:
                yield from self._start()
            self._kept.update(method, given, self._batch, stored=stored)

    def _play_stage(self, stage: Play) -> Waits[None]:
        self._batch += 1
        played: list[Episode] = []
        for jobs in groups(stage.jobs, TASKS_AT_ONCE):
            played += yield from self._play(stage, jobs)
        self._tasks_learned += len(stage.jobs) * stage.training
        if self._runner.tensorboard:
            rows = [row for job in stage.jobs if (row := self._store.row(*self._place, job.id))]
            for name in ("success", "score") if rows else ():
                mean = fmean(getattr(row, name) for row in rows)
                self._plot(self._tasks_learned, {f"{stage.phase}/{name}": mean})
        if stage.training:
            self._unlearned += played
            yield from self._update("log_outcomes", played)

    def _play(self, stage: Play, jobs: Sequence[Job]) -> Waits[list[Episode]]:
        """Training episodes come back in task order, as the memory is to hear of them."""
        abilities = self.policy.abilities
        tries = abilities.test_attempts if stage.scored else abilities.train_attempts
        attempts = [
            _Attempt(replace(job, training=True) if stage.training else job) for job in jobs
        ]
        by_task = [[attempt] for attempt in attempts]
        for number in range(1, tries + 1):
            missing = [attempt for attempt in attempts if not self._take_stored(attempt)]
            if missing:
                yield from self._start()
                yield from self._send(stage, (yield from self._recall(missing)))
            failed = [own for own in by_task if own[-1].success is False and number < tries]
            attempts = [self._retry(own[-1]) for own in failed]
            for own, attempt in zip(failed, attempts, strict=True):
                own.append(attempt)
        learned = (a for own in by_task if stage.training for a in own if a.success is not None)
        return [self._episode(a.job, flip=a.job.flipped and stage.scored) for a in learned]

    def _take_stored(self, attempt: _Attempt) -> bool:
        stored = self._batch <= self._last_stored_batch
        if not (row := stored and self._store.row(*self._place, attempt.job.id)):
            return False
        every_step = self.policy.abilities.recalls_every_step
        self._runner.checker.check(row, attempt.job, self._kept.memory, every_step)
        attempt.success = row.success
        if not self._finished:
            self._runner.reused += 1
            self._runner.report(row.attempt == 0, timed=False)
        return True

    def _retry(self, failed: _Attempt) -> _Attempt:
        job, number = failed.job, failed.job.attempt + 1
        failures = (*job.failures, self._episode(job))
        id = f"{job.id.partition('.')[0]}.{number}"
        return _Attempt(replace(job, id=id, attempt=number, failures=failures))

    def _episode(self, job: Job, *, flip: bool = False) -> Episode:
        # Read back from the store, so that a resumed memory learns from the very same values.
        transcript = self._store.transcript(*self._place, job.id)
        assert transcript is not None
        true = transcript.episode
        return replace(true, success=not true.success, score=1 - true.score) if flip else true

    def _recall(self, attempts: list[_Attempt]) -> Waits[list[_Attempt]]:
        """Put what the memory recalls into each job, and return those that did not crash."""
        memory, runner, ready = self._kept.memory, self._runner, []
        if memory is None or self.policy.abilities.recalls_every_step:
            for attempt in attempts if runner.plan.model else ():
                attempt.job = replace(attempt.job, replies={})
            return attempts
        budget = runner.plan.players[self.policy.label].budget

        def opening(group: Sequence[_Attempt]) -> Future[Any]:
            jobs = (attempt.job for attempt in group)
            return runner.open_tasks(tuple(Job("", j.split, j.task_id, j.reset_seed) for j in jobs))

        def opened(group: Sequence[_Attempt], openings: list[Any]) -> None:
            for attempt, found in zip(group, openings, strict=True):
                job = attempt.job
                if isinstance(found, Failure):
                    self._lose(job, found)
                else:
                    seen, info = found[0], {**found[1], "task_id": job.task_id}
                    parts = job.reset_seed, job.training, job.failures, budget
                    attempt.task = first_task(seen, info, *parts)

        def ask(attempt: _Attempt) -> int:
            assert attempt.task is not None
            with metered("synthesis", repetition=attempt.job.repetition, replies={}) as meter:
                found = recall(memory, attempt.task)
            brought: Any = {"recall_counts": dict(meter.counts), "replies": meter.replies}
            attempt.job = replace(attempt.job, recalled=found, **brought)
            return meter.paid_calls

        def asked(attempt: _Attempt, paid: int | Failure) -> None:
            if isinstance(paid, Failure):
                self._lose(attempt.job, paid)
            else:
                ready.append(attempt)
                runner.report(0, paid=paid)

        yield from each(groups(attempts, 8), opening, opened)
        askable = [attempt for attempt in attempts if attempt.task is not None]
        yield from each(askable, lambda own: runner.executor.nearby(contained, ask, own), asked)
        return ready

    def _send(self, stage: Play, attempts: list[_Attempt]) -> Waits[None]:
        executor, label = self._runner.executor, self.policy.label

        def start(group: Sequence[_Attempt]) -> Future[list[Finished | Failure]]:
            jobs = [attempt.job for attempt in group]
            if self.policy.abilities.recalls_every_step:
                return executor.nearby(
                    self._runner.worker.do, "play", label, jobs, self._kept.memory
                )
            return executor.submit("play", label, jobs)

        def finish(group: Sequence[_Attempt], results: list[Finished | Failure]) -> None:
            for attempt, result in zip(group, results, strict=True):
                if isinstance(result, Failure):
                    self._lose(attempt.job, result)
                else:
                    self._record(stage, attempt.job, result)
                    attempt.success = result.success

        quick = min(int(SECONDS_PER_MESSAGE / self._episode_seconds), JOBS_PER_MESSAGE)
        yield from each(groups(attempts, max(quick, 1) if executor.remote else 1), start, finish)

    def _record(self, stage: Play, job: Job, result: Finished) -> None:
        if stage.training and self._trained_in != self._batch:
            # If this one crashed before, all that followed came from a memory without it.
            self._store.forget_after(*self._place, self._batch)
            self._last_stored_batch = min(self._last_stored_batch, self._batch)
            self._trained_in = self._batch
        row = Row(
            *self._place,
            job.id,
            stage.phase,
            job.round,
            self._batch,
            job.position,
            job.attempt,
            job.task_id,
            result.task_type,
            result.success,
            result.score,
            result.steps,
            result.mode,
            result.figures | {"flipped": 1.0} if job.flipped else result.figures,
        )
        self._store.add_episode(row, result.packed, result.made)
        self._episode_seconds += (result.seconds - self._episode_seconds) / 4
        self._runner.report(job.attempt == 0, result.figures, result.paid_calls)
        self._runner.watch_refusals(job.task_id, None)

    def _lose(self, job: Job, failure: Failure) -> None:
        self._record_crash(job.id, failure)
        self._runner.watch_refusals(job.task_id, failure)

    def _record_crash(self, name: str, failure: Failure) -> None:
        self._crashed = True
        crash = Crash(*self._place, self._batch, name, failure.message, failure.details)
        self._store.add_crash(crash)
