"""The protocol: demonstrations, rounds of training, and evaluation with the memory frozen.

Each policy and seed is one stream with a memory of its own. A batch reads one snapshot of that
memory and is learned in task order, so no result depends on which worker finished first. A resumed
stream goes through the same steps, and takes each episode from the store where it is there.
"""

import functools
import hashlib
import re
from collections import Counter
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, TypeVar

from jc_envs import Episode, Memory, Origin, Task
from jc_envs._util.seeding import stable_seed
from jc_envs.usage import Meter, metered
from jc_envs.wrappers.memory_observation import recall

from ..planning.plan import Plan
from ..planning.policies import Policy
from .crashes import Failure, contained
from .executors import Executor
from .playing import Job
from .store import Crash, Phase, Row, RunStore
from .transcript import Transcript
from .waiting import Waits, each, run_all
from .worker import Finished

Item = TypeVar("Item")

HELD_OUT_AT_ONCE = 256
SECONDS_PER_MESSAGE = 0.05
JOBS_PER_MESSAGE = 32


def memory_file(folder: Path, label: str, seed: int) -> Path:
    """Where a run saves one memory. A label that is no plain file name gets a hash beside it."""
    name = re.sub(r"[^a-z0-9+_-]", "_", label)[:80]
    if name != label:
        name += "-" + hashlib.sha256(label.encode("utf-8", "replace")).hexdigest()[:6]
    return folder / "memories" / f"{name}-seed{seed}.json"


class Runner:
    """Plays all that a plan asks for and the store lacks."""

    def __init__(self, plan: Plan, store: RunStore, executor: Executor) -> None:
        self.plan = plan
        self.store = store
        self.executor = executor
        self.open_tasks = functools.lru_cache(maxsize=4096)(self._open_tasks)
        self.demonstrations: dict[int, list[Episode] | Failure] = {}
        self._advance: Callable[..., None] = lambda *amount, **how: None
        self._spent: Counter[str] = Counter()
        self._streams = [
            _Stream(self, policy, seed)
            for seed in plan.seeds
            for policy in plan.policies
            if not store.is_finished(policy.label, seed)
        ]

    @property
    def tasks(self) -> int:
        """How many tasks the unfinished streams have in all."""
        return sum(stream.tasks for stream in self._streams)

    def run(self, advance: Callable[..., None]) -> None:
        self._advance = advance
        seeds = sorted({stream.seed for stream in self._streams if stream.policy.new_memory})
        run_all(self._demonstrate(seed) for seed in seeds)
        # A stream's memory is freed when it ends.
        generators, self._streams = [stream.run() for stream in self._streams], []
        run_all(generators)

    def report(self, tasks: int, counts: Any = None, paid: int = 0, *, timed: bool = True) -> None:
        """Show progress, with the calls and tokens of this process."""
        for name, amount in (counts or {}).items():
            self._spent[name.rpartition("_")[2]] += int(amount)
        self._spent["paid"] += paid
        note = f"{self._spent['calls']:,} calls"
        if self.plan.model:
            note += f" ({self._spent['paid']:,} not cached), {self._spent['tokens']:,} tokens"
        self._advance(tasks, note, timed=timed)

    def _open_tasks(self, jobs: tuple[Job, ...]) -> Future[Any]:
        """Each task's text and first observation, which all policies of a seed share."""
        return self.executor.submit("open", "", jobs)

    def _demonstrate(self, seed: int) -> Waits[None]:
        jobs = self.plan.demonstration_jobs(seed) if self.plan.training else []
        known = self.store.demonstrations(seed)

        def keep(job: Job, results: list[Transcript | Failure | None]) -> None:
            [result] = results
            if isinstance(result, Failure):
                self.demonstrations[seed] = result
            else:
                known[job.id] = result
                self.store.add_demonstration(seed, job.id, result)

        missing = [job for job in jobs if job.id not in known]
        yield from each(missing, lambda job: self.executor.submit("demonstrate", "", [job]), keep)
        shown = [transcript.episode for job in jobs if (transcript := known.get(job.id))]
        self.demonstrations.setdefault(seed, shown)


@dataclass(slots=True)
class _Attempt:
    """One try at one task, from its recall to its outcome."""

    position: int
    job: Job
    task: Task | None = None
    failures: tuple[Episode, ...] = ()
    made: tuple[Origin, ...] = ()
    recall_meter: Meter | None = None
    success: bool | None = None


class _MemoryCrashedError(Exception):
    """The memory's state is now unknown, so its stream cannot go on."""


class _Stream:
    def __init__(self, runner: Runner, policy: Policy, seed: int) -> None:
        self.policy = policy
        self.seed = seed
        self._runner = runner
        self._store = runner.store
        self._config = runner.plan.config
        self._batch = 0
        self._crashed = False
        self._episode_seconds = SECONDS_PER_MESSAGE
        self._store.forget_crashes(policy.label, seed)
        make = policy.new_memory
        built = contained(make, runner.plan.model, seed) if make else None
        self._unbuilt = built if isinstance(built, Failure) else None
        self._memory: Memory | None = None if isinstance(built, Failure) else built
        self.tasks = sum(runner.plan.task_counts(self._memory))

    def run(self) -> Waits[None]:
        try:
            self._checked("memory", self._unbuilt)
            if self._memory is not None:
                yield from self._train()
            yield from self._evaluate("test", self._config.rounds)
        except _MemoryCrashedError:
            pass
        if not self._crashed:
            self._store.mark_finished(self.policy.label, self.seed, self._batch)
        self._memory = None

    def _train(self) -> Waits[None]:
        plan = self._runner.plan
        demonstrations = self._checked("demonstrations", self._runner.demonstrations[self.seed])
        self._update("learn", demonstrations)
        tasks = plan.training_tasks(self.seed)
        for round in range(1, plan.rounds_for(self._memory) + 1):
            if round - 1 in plan.curve_for(self._memory):
                yield from self._evaluate("curve", round - 1)
            episodes: list[Episode] = []
            jobs = list(enumerate(plan.round_jobs(self.seed, round, tasks)))
            for batch in _groups(jobs, self._config.batch_size):
                self._batch += 1
                played = yield from self._play("train", batch)
                self._update("log_outcomes", played)
                episodes += played
            self._update("learn", episodes)
        self._checked("saving", contained(self._save))

    def _evaluate(self, phase: Phase, round: int) -> Waits[None]:
        self._batch += 1
        jobs = list(enumerate(self._runner.plan.held_out_jobs(self.seed, round)))
        for group in _groups(jobs, HELD_OUT_AT_ONCE):
            yield from self._play(phase, group)

    def _update(self, method: str, episodes: list[Episode]) -> None:
        """Write to the memory. The model's replies are kept, so that a resume writes the same."""
        self._batch += 1
        if not (episodes and hasattr(self._memory, method)):
            return
        place = self.policy.label, self.seed, self._batch
        replies = self._store.learning_replies(*place)
        known = len(replies)
        with metered("synthesis", repetition=f"{self.seed}:0", replies=replies) as meter:
            self._checked(method, contained(getattr(self._memory, method), episodes))
        if meter.counts and (len(replies) > known or not known):
            self._store.add_learning(*place, meter.counts, replies)
            self._runner.report(0, meter.counts, meter.paid_calls)

    def _save(self) -> None:
        memory: Any = self._memory
        if hasattr(memory, "provenance"):
            self._store.add_origins(self.policy.label, self.seed, self._batch, memory.provenance())
        if hasattr(memory, "save"):
            path = memory_file(self._store.folder, self.policy.label, self.seed)
            path.parent.mkdir(exist_ok=True)
            memory.save(path)

    def _play(self, phase: Phase, jobs: Sequence[tuple[int, Job]]) -> Waits[list[Episode]]:
        """Play tasks on one snapshot of the memory. Training episodes come back in task order."""
        tries = getattr(self._memory, "train_attempts" if phase == "train" else "test_attempts", 1)
        attempts = [_Attempt(position, job) for position, job in jobs]
        everything = list(attempts)
        for number in range(1, tries + 1):
            for attempt in attempts:
                attempt.success = self._store.outcome(self.policy.label, self.seed, attempt.job.id)
            missing = [attempt for attempt in attempts if attempt.success is None]
            if number == 1:
                self._runner.report(len(attempts) - len(missing), timed=False)
            if self._memory is not None:
                missing = yield from self._recall(self._memory, missing, phase == "train")
            yield from self._send(phase, missing)
            failed = [attempt for attempt in attempts if attempt.success is False]
            attempts = [self._retry(attempt) for attempt in failed] if number < tries else []
            everything += attempts
        everything.sort(key=lambda attempt: attempt.position)
        learned = everything if phase == "train" else []
        return [self._episode(attempt) for attempt in learned if attempt.success is not None]

    def _retry(self, failed: _Attempt) -> _Attempt:
        number = failed.job.attempt + 1
        episode_id = f"{failed.job.id.partition('.')[0]}.{number}"
        job = replace(failed.job, id=episode_id, attempt=number)
        return _Attempt(
            failed.position, job, failed.task, (*failed.failures, self._episode(failed))
        )

    def _episode(self, attempt: _Attempt) -> Episode:
        # Read back from the store, so that a resumed memory learns from the very same values.
        transcript = self._store.transcript(self.policy.label, self.seed, attempt.job.id)
        assert transcript is not None
        return transcript.episode

    def _recall(
        self, memory: Memory, attempts: list[_Attempt], training: bool
    ) -> Waits[list[_Attempt]]:
        """Put what the memory recalls into each job, and return those that did not crash."""
        ready = []

        def opened(group: Sequence[_Attempt], openings: list[tuple[str, str] | Failure]) -> None:
            for attempt, opening in zip(group, openings, strict=True):
                if isinstance(opening, Failure):
                    self._record_crash(attempt.job.id, opening)
                else:
                    attempt.task = Task(*opening, training=training)

        def ask(attempt: _Attempt) -> None:
            job = attempt.job
            assert attempt.task is not None
            chance = stable_seed("recall", job.reset_seed, job.attempt)
            task = replace(attempt.task, seed=chance, failures=attempt.failures)
            with metered("synthesis", repetition=job.repetition) as meter:
                found = recall(memory, task)
            calls = meter.counts["synthesis_calls"]
            attempt.job = replace(
                job, recalled=found.records, mode=found.mode, synthesis_calls=calls
            )
            attempt.made, attempt.recall_meter = found.made, meter

        def asked(attempt: _Attempt, failure: Failure | None) -> None:
            if failure:
                self._record_crash(attempt.job.id, failure)
            else:
                ready.append(attempt)
            if (meter := attempt.recall_meter) and meter.counts:
                self._runner.report(0, meter.counts, meter.paid_calls)

        executor = self._runner.executor
        unopened = [attempt for attempt in attempts if attempt.task is None]
        yield from each(
            _groups(unopened, 8),
            lambda group: self._runner.open_tasks(tuple(attempt.job for attempt in group)),
            opened,
        )
        askable = [attempt for attempt in attempts if attempt.task is not None]
        yield from each(askable, lambda attempt: executor.nearby(contained, ask, attempt), asked)
        return ready

    def _send(self, phase: Phase, attempts: list[_Attempt]) -> Waits[None]:
        executor = self._runner.executor

        def start(group: Sequence[_Attempt]) -> Future[list[Finished | Failure]]:
            return executor.submit("play", self.policy.label, [attempt.job for attempt in group])

        def finish(group: Sequence[_Attempt], results: list[Finished | Failure]) -> None:
            for attempt, result in zip(group, results, strict=True):
                if isinstance(result, Failure):
                    self._record_crash(attempt.job.id, result)
                else:
                    self._record(phase, attempt, result)

        quick = min(int(SECONDS_PER_MESSAGE / self._episode_seconds), JOBS_PER_MESSAGE)
        yield from each(_groups(attempts, max(quick, 1) if executor.remote else 1), start, finish)

    def _record(self, phase: Phase, attempt: _Attempt, result: Finished) -> None:
        job, recalling = attempt.job, attempt.recall_meter or Meter("synthesis")
        figures = dict(result.figures)
        for name, amount in recalling.counts.items():
            figures[name] = figures.get(name, 0.0) + amount
        row = Row(
            self.policy.label,
            self.seed,
            job.id,
            phase,
            job.round,
            self._batch,
            attempt.position,
            job.attempt,
            job.task_id,
            result.task_type,
            result.success,
            result.score,
            result.steps,
            job.mode,
            figures,
        )
        self._store.add_episode(row, result.packed, attempt.made)
        attempt.success = result.success
        self._episode_seconds += (result.seconds - self._episode_seconds) / 4
        self._runner.report(job.attempt == 0, result.figures, result.paid_calls)

    def _record_crash(self, name: str, failure: Failure) -> None:
        self._crashed = True
        label = self.policy.label
        self._store.add_crash(
            Crash(label, self.seed, self._batch, name, failure.message, failure.details)
        )

    def _checked(self, name: str, result: Item | Failure) -> Item:
        if isinstance(result, Failure):
            self._record_crash(name, result)
            raise _MemoryCrashedError
        return result


def _groups(items: Sequence[Item], size: int) -> list[Sequence[Item]]:
    return [items[start : start + size] for start in range(0, len(items), size)]
