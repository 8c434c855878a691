"""Asking a stream's memory about tasks, before the workers play them."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace

from jc_envs import Memory, Recall, Task
from jc_envs.errors import UnpaidCallError
from jc_envs.wrappers.memory_observation import first_task, recall

from ..planning.jobs import Job
from ..planning.policies import PlannedPolicy
from ..planning.protocols import groups
from .crashes import BroughtRecall, Failure, contained
from .frozen import AskedTask, changed_by_recall
from .kept_memory import KeptMemory
from .ledger import Ledger
from .run import LiveRun
from .worker import Opening

OPENED_PER_MESSAGE = 8


class Recaller:
    """Puts what the memory recalls into each job, so that the memory never leaves this process."""

    def __init__(
        self, run: LiveRun, policy: PlannedPolicy, kept: KeptMemory, ledger: Ledger
    ) -> None:
        self._run, self._kept, self._ledger = run, kept, ledger
        self._budget = run.plan.players[policy.label].budget
        self._every_step = policy.abilities.recalls_every_step

    @contextmanager
    def recalled(self, jobs: Sequence[Job]) -> Iterator[list[Job]]:
        """Yield the jobs, ready to be played inside the block. Those that crashed are left out.

        A memory that is not ours is also checked: in a frozen test, its recalls must not change it.
        """
        if self._run.plan.model:
            jobs = [replace(job, replies={}) for job in jobs]
        memory = self._kept.memory
        is_checked = self._kept.is_foreign and not jobs[0].training
        if memory is None or (self._every_step and not is_checked):
            yield list(jobs)
            return
        tasks = self._open(jobs)
        asked = self._ask(memory, tasks)
        if self._every_step:
            # Each episode asks the memory for itself, so these answers only serve the check.
            yield [
                replace(job, replies=asked[job.id].replies) for job, _ in tasks if job.id in asked
            ]
        if is_checked:
            self._check_frozen(memory, tasks, asked)
        if not self._every_step:
            yield [asked[job.id] for job, _ in tasks if job.id in asked]

    def repeat(self, job: Job) -> None:
        """Ask again what a stored training episode asked, since a memory may take note of that."""
        memory = self._kept.memory
        if memory is None or not (self._kept.is_foreign and job.training):
            return
        stored = self._ledger.transcript(job)
        episode = stored.episode
        first = episode.steps[0].observation if episode.steps else episode.final_observation
        task = self._task(job, Opening(episode.task, first, episode.task_type))
        tasks = [task]
        if self._every_step:
            for number, step in enumerate(episode.steps[1:], 1):
                history = episode.steps[:number]
                tasks.append(replace(task, observation=step.observation, history=history))
        replies = dict(stored.replies or {})
        with self._ledger.metered(
            "synthesis", repetition=job.repetition, replies=replies, offline=True
        ):
            for task in tasks:
                try:
                    with self._run.memory_lock:
                        contained(recall, memory, task)
                except UnpaidCallError:
                    raise self._kept.not_rebuilt("it sends the model another prompt") from None

    def _open(self, jobs: Sequence[Job]) -> list[tuple[Job, Task]]:
        """What the memory is told of each job, in the jobs' order."""
        tasks: dict[str, Task] = {}

        def finish(group: Sequence[Job], openings: list[Opening | Failure]) -> None:
            for job, opening in zip(group, openings, strict=True):
                if isinstance(opening, Failure):
                    self._ledger.lose(job, opening)
                else:
                    tasks[job.id] = self._task(job, opening)

        self._run.executor.each(groups(jobs, OPENED_PER_MESSAGE), self._run.open_tasks, finish)
        return [(job, tasks[job.id]) for job in jobs if job.id in tasks]

    def _task(self, job: Job, opening: Opening) -> Task:
        info = {"task_id": job.task_id, "task_type": opening.task_type}
        parts = job.reset_seed, job.training, job.failures, self._budget
        return first_task(opening.observation(), info, *parts)

    def _ask(self, memory: Memory, tasks: Sequence[tuple[Job, Task]]) -> dict[str, Job]:
        """Each job with what was recalled for it, or with the error that the memory raised."""
        asked: dict[str, Job] = {}

        def ask(job: Job, task: Task) -> tuple[Job, Recall | Failure, int]:
            replies: dict[str, str] = {}
            with (
                self._run.recall_lock,
                self._ledger.metered(
                    "synthesis", repetition=job.repetition, replies=replies
                ) as meter,
            ):
                found = contained(recall, memory, task)
            if isinstance(found, Failure):
                brought = BroughtRecall((), task=task.text, failure=found)
            else:
                brought = BroughtRecall(found.records, found.mode, found.made, task=task.text)
            answered = replace(
                job, recalled=brought, recall_counts=dict(meter.counts), replies=replies
            )
            return answered, found, meter.paid_calls

        def finish(_: object, result: tuple[Job, Recall | Failure, int]) -> None:
            job, found, paid_calls = result
            if paid_calls:
                self._run.tally.spent({}, paid_calls)
            if isinstance(found, Failure) and found.refusal:
                self._ledger.lose(job, found)
            else:
                asked[job.id] = job

        executor = self._run.executor
        executor.each(tasks, lambda pair: executor.nearby(ask, *pair), finish)
        return asked

    def _check_frozen(
        self, memory: Memory, tasks: Sequence[tuple[Job, Task]], asked: dict[str, Job]
    ) -> None:
        questions = []
        for job, task in tasks:
            answered = asked.get(job.id)
            if (
                answered
                and isinstance(brought := answered.recalled, BroughtRecall)
                and not brought.failure
            ):
                replies = answered.replies or {}
                questions.append(AskedTask(task, brought, job.repetition, replies))
        with self._run.memory_lock, self._ledger.metered("synthesis"):
            if changed_by_recall(memory, questions):
                self._kept.add_facts(changed_by_recall=True)
