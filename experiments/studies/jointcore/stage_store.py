"""A study's folder: one row for each finished task, so that a stopped study goes on."""

import json
from collections.abc import Callable, Mapping, Sequence
from contextlib import nullcontext
from functools import partial
from pathlib import Path
from typing import Any

from jc_envs import UsageError
from jc_envs._util.files import write_text
from jc_envs._util.interruption import as_they_finish, thread_pool
from jc_envs._util.progress import progress
from jc_envs._util.resuming import check_format, claim, reading, refuse_changes, sealed, unsealed
from jc_envs.model import PromptError

from .stage_tasks import StageTask

FORMAT = 1
REFUSED_IN_A_ROW = 8
Row = dict[str, Any]


def run_study(
    settings: Mapping[str, Any],
    tasks: Sequence[StageTask],
    measure: Callable[[StageTask], Row],
    summarise: Callable[[list[Row], dict[str, str]], dict[str, Any]],
    out: str | Path | None,
    workers: int,
    show_progress: bool,
) -> dict[str, Any]:
    """Measure each task that `out` does not hold yet, and return the summary of all `tasks`.

    A task with a prompt that gets no answer is missing, and is tried again by the next call.
    `summarise` gets the other tasks' rows, and the cause for each missing one.
    """
    if workers < 1:
        raise UsageError(f"workers is {workers}. Give 1 or more.")
    folder = None if out is None else Path(out).expanduser()
    with nullcontext() if folder is None else claim(folder):
        rows = {} if folder is None else _stored_rows(folder, settings)
        missing: dict[str, str] = {}
        waiting = [task for task in tasks if task.id not in rows]
        with progress(f"{settings['study']} study", len(waiting), show=show_progress) as advance:

            def keep(task: StageTask, result: Callable[[], Row]) -> None:
                try:
                    rows[task.id] = result()
                except PromptError as error:
                    missing[task.id] = str(error)
                    # In the study's own order, or scattered ones would be a row after a stop.
                    marks = "".join("x" if each.id in missing else " " for each in tasks)
                    if "x" * min(REFUSED_IN_A_ROW, len(tasks)) in marks:
                        raise
                else:
                    study = {"format": FORMAT, "settings": settings, "tasks": rows}
                    _write(folder, "study.json", sealed(study))
                advance()

            _measure_all(waiting, measure, keep, workers)
        finished = [rows[task.id] for task in tasks if task.id in rows]
        summary = {"settings": dict(settings), **summarise(finished, dict(sorted(missing.items())))}
        _write(folder, "summary.json", {"format": FORMAT, **summary})
    return summary | {"reused": len(tasks) - len(waiting)}


def _measure_all(
    tasks: Sequence[StageTask],
    measure: Callable[[StageTask], Row],
    keep: Callable[[StageTask, Callable[[], Row]], None],
    workers: int,
) -> None:
    if workers == 1:
        # In the main thread, Ctrl-C stops a task at once.
        for task in tasks:
            keep(task, partial(measure, task))
        return
    with thread_pool(workers) as pool:
        running = {pool.submit(measure, task): task for task in tasks}
        for finished in as_they_finish(running):
            keep(running[finished], finished.result)


def _stored_rows(folder: Path, settings: Mapping[str, Any]) -> dict[str, Row]:
    path = folder / "study.json"
    if not path.exists():
        if (folder / "summary.json").exists():
            raise UsageError(f"{folder} holds the results of something else. Choose another --out.")
        return {}
    with reading(path):
        stored = unsealed(path.read_bytes())
        check_format(path, stored["format"], FORMAT)
        refuse_changes(stored["settings"], settings, folder)
        return dict(stored["tasks"])


def _write(folder: Path | None, name: str, content: Mapping[str, Any]) -> None:
    if folder is not None:
        write_text(folder / name, json.dumps(content, indent=1) + "\n")
