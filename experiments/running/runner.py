"""Playing a plan: one stream for each policy and seed, side by side."""

import functools
from collections import Counter
from collections.abc import Callable, Mapping
from concurrent.futures import Future
from pathlib import Path
from typing import Any

from jc_envs import Episode

from ..planning.jobs import Job
from ..planning.plan import Plan
from ..planning.protocols import Play
from .crashes import Failure
from .executors import Executor
from .resuming import Checker
from .store import RunStore
from .stream import Stream
from .transcript import Transcript
from .waiting import Waits, each, run_all
from .worker import Worker

REFUSED_IN_A_ROW = 8
"""So many different tasks that a model refuses, with none taken between, are an outage."""


class Runner:
    """Plays all that a plan asks for and the store lacks.

    Nothing is played or written until every stream has been through what is stored of it. Then
    `on_start` is called.

    Attributes:
        tasks: How many tasks the unfinished streams have in all.
        reused: How many of the plan's episodes were taken from the store.
    """

    def __init__(
        self,
        plan: Plan,
        store: RunStore,
        worker: Worker,
        executor: Executor,
        on_start: Callable[[], None],
        tensorboard: Path | None = None,
    ) -> None:
        self.plan, self.store, self.worker, self.executor = plan, store, worker, executor
        self.checker = Checker(plan, store, worker)
        self.open_tasks = functools.lru_cache(maxsize=4096)(self._open_tasks)
        self.tasks = self.reused = 0
        self.tensorboard = tensorboard
        self._on_start = on_start
        self._started: Future[None] = Future()
        self._advance: Callable[..., None] = lambda *amount, **how: None
        self._spent: Counter[str] = Counter()
        self._refused: set[str] = set()
        self._demonstrations: dict[int, Future[list[Episode] | Failure]] = {}
        self._streams: list[Stream] = []
        stored_seeds = store.meta("seeds") or {}
        for policy in plan.policies:
            finished = [
                s for s in stored_seeds.get(policy.label, ()) if store.is_finished(policy.label, s)
            ]
            # The seeds of a policy share its code, so one finished memory shows a change in it.
            self._streams += [Stream(self, policy, seed, finished=True) for seed in finished[:1]]
            self.reused += sum(
                store.extent(policy.label, s)[0] for s in finished if s in plan.seeds
            )
            unfinished = [seed for seed in plan.seeds if seed not in finished]
            self._streams += [Stream(self, policy, seed, finished=False) for seed in unfinished]
            stages = plan.schedule(policy, plan.seeds[0]) if unfinished else ()
            self.tasks += len(unfinished) * sum(len(s.jobs) for s in stages if isinstance(s, Play))
        self._checking = set(self._streams)

    def run(self, advance: Callable[..., None]) -> None:
        self._advance = advance
        self.checker.check_other_policies()
        # A stream's memory is freed when it ends.
        streams, self._streams = sorted(self._streams, key=lambda stream: stream.seed), []
        run_all([stream.run() for stream in streams])

    def checked(self, stream: Stream) -> None:
        """The stream has nothing more to check before it goes on."""
        self._checking.discard(stream)
        if not (self._checking or self._started.done()):
            self._on_start()
            self._started.set_result(None)

    def start(self, stream: Stream) -> Waits[None]:
        """Wait until all streams have been checked."""
        self.checked(stream)
        if not self._started.done():
            yield [self._started]

    def report(
        self, tasks: int, counts: Mapping[str, float] = {}, paid: int = 0, *, timed: bool = True
    ) -> None:
        """Show progress, with the calls and tokens of this process."""
        for name, amount in counts.items():
            if name.endswith(("_calls", "_prompt_tokens", "_reply_tokens")):
                self._spent[name.rpartition("_")[2]] += int(amount)
        self._spent["paid"] += paid
        # A recall's calls are paid for before their episode counts them.
        note = f"{max(self._spent['calls'], self._spent['paid']):,} calls"
        if self.plan.model:
            note += f" ({self._spent['paid']:,} not cached), {self._spent['tokens']:,} tokens"
        self._advance(tasks, note, timed=timed)

    def watch_refusals(self, task_id: str, failure: Failure | None) -> None:
        if failure is None:
            self._refused.clear()
        elif failure.refusal:
            self._refused.add(task_id)
            if len(self._refused) >= REFUSED_IN_A_ROW:
                raise failure.refusal

    def demonstrations(self, stream: Stream) -> Waits[list[Episode] | Failure]:
        """A seed's demonstrations, which the first stream to need them plays for all."""
        seed, jobs = stream.seed, self.plan.samples.demonstration_jobs(stream.seed)
        known = self.store.demonstrations(seed)
        failures = []

        def keep(job: Job, results: list[Transcript | Failure | None]) -> None:
            if isinstance(result := results[0], Failure):
                failures.append(result)
            else:
                self.store.add_demonstration(seed, job.id, result)

        if missing := [job for job in jobs if job.id not in known]:
            yield from self.start(stream)
            if played := self._demonstrations.get(seed):
                yield from each([played], lambda future: future, lambda *_: None)
                return played.result()
            played = self._demonstrations[seed] = Future()
            yield from each(missing, lambda j: self.executor.submit("demonstrate", "", [j]), keep)
            # Read back, so that a resumed memory learns from the very same values.
            known = self.store.demonstrations(seed)
        shown = [found.episode for job in jobs if (found := known.get(job.id))]
        result = failures[0] if failures else [*self.plan.imported, *shown]
        if missing:
            self._demonstrations[seed].set_result(result)
        return result

    def _open_tasks(self, jobs: tuple[Job, ...]) -> Future[Any]:
        """Each task's text and first observation, which all policies of a seed share."""
        return self.executor.submit("open", "", jobs)
