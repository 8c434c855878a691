"""What the streams of one run share."""

import functools
import threading
from collections.abc import Sequence
from concurrent.futures import Future
from contextlib import AbstractContextManager, nullcontext

from jc_envs import Episode

from ..planning.jobs import Job
from ..planning.plan import Plan
from ..planning.policies import PlannedPolicy
from .crashes import Failure
from .executors import Executor
from .store import RunStore
from .tally import RunTally
from .transcript import Transcript
from .worker import Opening, Worker


class LiveRun:
    """The plan, the store and the workers, and the work that is the same for every policy.

    Attributes:
        memory_lock: Held while a memory's code runs, so that memories which share a module or a
            library need not be thread-safe.
    """

    def __init__(self, plan: Plan, store: RunStore, executor: Executor, tally: RunTally) -> None:
        self.plan, self.store, self.executor = plan, store, executor
        self.tally = tally
        self.memory_lock = threading.RLock()
        self._policy_locks = {policy.label: threading.RLock() for policy in plan.policies}
        self._open = functools.lru_cache(maxsize=4096)(self._start_opening)
        self._seed_locks = {seed: threading.Lock() for seed in plan.seeds}
        self._failed_demonstrations: dict[int, Failure] = {}

    @property
    def recall_lock(self) -> AbstractContextManager[object]:
        """With a model on a server, recalls mostly wait, so they are made side by side."""
        return nullcontext() if self.executor.recalls_in_threads else self.memory_lock

    def learning_lock(self, policy: PlannedPolicy) -> AbstractContextManager[object]:
        """A local model answers many calls as fast as one, so built-in memories learn at once."""
        if self.plan.model and self.plan.model.batches and not policy.has_users_code:
            return self._policy_locks[policy.label]
        return self.memory_lock

    def open_tasks(self, jobs: Sequence[Job]) -> Future[list[Opening | Failure]]:
        """Start reading each task's text and first observation, once for all policies."""
        return self._open(tuple(Job("", job.split, job.task_id, job.reset_seed) for job in jobs))

    def demonstrations(self, seed: int) -> list[Episode] | Failure:
        """A seed's demonstrations. The first stream that needs them plays them for all."""
        jobs = self.plan.samples.demonstration_jobs(seed)

        def start(job: Job) -> Future[list[Transcript | Failure | None]]:
            return self.executor.submit(Worker.demonstrate, [job])

        def finish(job: Job, results: list[Transcript | Failure | None]) -> None:
            [result] = results
            if isinstance(result, Failure):
                self._failed_demonstrations[seed] = result
            else:
                self.store.add_demonstration(seed, job.id, result)

        with self._seed_locks[seed]:
            stored = self.store.demonstrations(seed)
            missing = [job for job in jobs if job.id not in stored]
            if missing and seed not in self._failed_demonstrations:
                self.executor.each(missing, start, finish)
                # Read back, so that a memory learns from the very same values after a stop.
                stored = self.store.demonstrations(seed)
        if seed in self._failed_demonstrations:
            return self._failed_demonstrations[seed]
        solved = [found.episode for job in jobs if (found := stored[job.id])]
        return [*self.plan.imported, *solved]

    def _start_opening(self, jobs: tuple[Job, ...]) -> Future[list[Opening | Failure]]:
        return self.executor.submit(Worker.open, jobs)
