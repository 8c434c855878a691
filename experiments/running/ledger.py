"""One stream's part of the store: what is there already, and writing what is new."""

from contextlib import AbstractContextManager
from typing import Any

from jc_envs._util.keys import without_keys
from jc_envs.usage import Meter, Purpose, metered, take_unassigned

from ..planning.jobs import Job
from ..planning.protocols import Play
from .crashes import Failure
from .store import Crash, EpisodeRow, RunStore
from .tally import RunTally
from .transcript import Transcript
from .worker import Finished


class Ledger:
    """Reads and writes the episodes and errors of one policy under one seed.

    Attributes:
        batch: The number of the batch under way.
        episode_seconds: A running mean of how long an episode takes, once one has been played.
    """

    def __init__(self, store: RunStore, tally: RunTally, label: str, seed: int) -> None:
        self.label, self.seed = label, seed
        self.batch = 0
        self.episode_seconds: float | None = None
        self._store, self._tally = store, tally
        self._last_stored_batch = 0
        self._complete = True
        self._run_id = store.run_id

    @property
    def is_repeating(self) -> bool:
        """Whether stored episodes came after this batch, so that it was done before a stop."""
        return self.batch < self._last_stored_batch

    def begin(self) -> None:
        """Forget the earlier crashes, since what they cost is now tried again."""
        self._last_stored_batch = self._store.extent(self.label, self.seed)[1]
        self._store.forget_crashes(self.label, self.seed)

    def end(self) -> None:
        if self._complete:
            self._store.mark_finished(self.label, self.seed, self.batch)

    def metered(self, purpose: Purpose, **options: Any) -> AbstractContextManager[Meter]:
        """A meter for the calls of this stream's memory."""
        return metered(purpose, policy=self.label, run=self._run_id, **options)

    def row(self, job: Job) -> EpisodeRow | None:
        return self._store.row(self.label, self.seed, job.id)

    def transcript(self, job: Job) -> Transcript:
        transcript = self._store.transcript(self.label, self.seed, job.id)
        assert transcript is not None
        return transcript

    def reuse(self, job: Job) -> bool:
        """Whether the job's episode was stored before a stop. If so, it counts as reused."""
        if self.batch > self._last_stored_batch or not self.row(job):
            return False
        self._tally.taken_from_store(job.attempt == 0)
        return True

    def was_played_out(self, job: Job) -> bool:
        """Whether the job's episode reached its end, so that there is something to learn from."""
        return self._store.outcome(self.label, self.seed, job.id) is not None

    def may_retry(self, job: Job) -> bool:
        return self._store.outcome(self.label, self.seed, job.id) is False

    def record(self, stage: Play, job: Job, result: Finished | Failure) -> None:
        if isinstance(result, Failure):
            self.lose(job, result)
            return
        figures = dict(result.figures)
        for name, amount in take_unassigned().items():
            figures[name] = figures.get(name, 0) + amount
        if job.flipped:
            figures["flipped"] = 1.0
        row = EpisodeRow(
            self.label,
            self.seed,
            job.id,
            stage.phase,
            job.round,
            self.batch,
            job.position,
            job.attempt,
            job.task_id,
            result.task_type,
            result.success,
            result.score,
            result.steps,
            result.mode,
            figures,
        )
        if stage.training and self.is_repeating:
            # This episode crashed before, so all that followed came from a memory without it.
            self._store.forget_after(self.label, self.seed, self.batch)
            self._last_stored_batch = self.batch
        error = self._crash(job.id, result.policy_error) if result.policy_error else None
        self._store.add_episode(row, result.packed, result.made, error)
        mean = self.episode_seconds or result.seconds
        self.episode_seconds = max(mean + (result.seconds - mean) / 4, 1e-6)
        self._tally.played(job.attempt == 0, result.figures, result.paid_calls)

    def lose(self, job: Job, failure: Failure) -> None:
        """The job has no outcome. It is missing, and is tried again when the run goes on."""
        self.record_crash(job.id, failure)
        self._tally.lost(job.task_id, failure)

    def record_crash(self, name: str, failure: Failure) -> None:
        self._complete = False
        self._store.add_crash(self._crash(name, failure))

    def _crash(self, name: str, failure: Failure) -> Crash:
        # Another process may not have known which variables hold keys.
        message, details = without_keys(failure.message), without_keys(failure.details)
        return Crash(self.label, self.seed, self.batch, name, message, details)
