"""Measuring each task of a study once, with the finished ones kept in a journal."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from itertools import groupby
from pathlib import Path
from typing import Any

from jc_envs import UsageError
from jc_envs._util.interruption import as_they_finish, thread_pool
from jc_envs._util.progress import progress
from jc_envs.journal import Journal, open_journal
from jc_envs.migrate.studies import EARLIER_FILE, read_study
from jc_envs.model import PromptError
from jc_envs.usage import metered

from .stage_tasks import Row, StageTask

JOURNAL_FILE = "study.sqlite"
REFUSED_IN_A_ROW = 8
"""So many neighbouring tasks without an answer are an outage, and stop the study."""


@dataclass
class Measured:
    """What a study found.

    Attributes:
        rows: Those of the finished tasks, in the study's order.
        missing: For each task with a prompt that got no answer, the cause.
        reused: How many rows the journal held already.
    """

    rows: list[Row] = field(default_factory=list)
    missing: dict[str, str] = field(default_factory=dict)
    reused: int = 0


@contextmanager
def open_study(
    folder: Path | None, settings: Mapping[str, Any], doubt: str | None, resume: bool
) -> Iterator[Journal]:
    """The journal of the study with these settings. Without a folder, nothing is kept."""
    if folder and _holds_something_else(folder):
        raise UsageError(f"{folder} holds something else. Choose a new or empty --out.")
    with open_journal(folder / JOURNAL_FILE if folder else None) as journal:
        if folder and not journal and (folder / EARLIER_FILE).exists():
            earlier_settings, rows = read_study(folder / EARLIER_FILE)
            with journal.transaction():
                journal.check_settings(earlier_settings, "a study")
                journal.update(rows)
        journal.check_settings(settings, "a study", named=())
        journal.check_resume(resume, doubt)
        with metered("selection", run=journal.job_id(resume) if folder else None):
            yield journal


def _holds_something_else(folder: Path) -> bool:
    names = {path.name for path in folder.glob("[!.]*")}
    return bool(names) and names.isdisjoint({JOURNAL_FILE, EARLIER_FILE})


def measure_tasks(
    journal: Journal,
    tasks: Sequence[StageTask],
    measure: Callable[[StageTask], Row],
    workers: int,
    show_progress: bool,
) -> Measured:
    """Measure each task that the journal lacks. A missing one is tried again by the next call."""
    waiting = [task for task in tasks if task.id not in journal]
    missing: dict[str, str] = {}
    with (
        progress("Model stage", len(waiting), show=show_progress) as advance,
        _results(waiting, measure, workers) as results,
    ):
        for task, result in results:
            try:
                journal[task.id] = result()
            except PromptError as error:
                missing[task.id] = str(error)
                if _longest_gap(tasks, missing) >= min(REFUSED_IN_A_ROW, len(tasks)):
                    raise
            advance()
    rows = [journal[task.id] for task in tasks if task.id not in missing]
    return Measured(rows, dict(sorted(missing.items())), len(tasks) - len(waiting))


@contextmanager
def _results(
    tasks: Sequence[StageTask], measure: Callable[[StageTask], Row], workers: int
) -> Iterator[Iterator[tuple[StageTask, Callable[[], Row]]]]:
    """Each task with a function that returns its row or raises its error."""
    if workers == 1:
        # In the main thread, Ctrl-C stops a task at once.
        yield ((task, partial(measure, task)) for task in tasks)
        return
    with thread_pool(workers) as pool:
        running = {pool.submit(measure, task): task for task in tasks}
        yield ((running[finished], finished.result) for finished in as_they_finish(running))


def _longest_gap(tasks: Sequence[StageTask], missing: Mapping[str, str]) -> int:
    """The most missing tasks in a row. Scattered ones stay scattered when they are tried again."""
    stretches = groupby(tasks, key=lambda task: task.id in missing)
    return max(len(list(stretch)) for is_missing, stretch in stretches if is_missing)
