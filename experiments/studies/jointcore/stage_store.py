"""A study's folder: one row for each finished task, so that a stopped study goes on."""

import json
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import nullcontext
from pathlib import Path
from typing import Any

from jc_envs import UsageError
from jc_envs._util.files import write_text
from jc_envs._util.progress import progress
from jc_envs.experiments.running.folder import claim, refuse_changes

from .stage_tasks import StageTask

FORMAT = 1
Row = dict[str, Any]


def run_study(
    settings: Mapping[str, Any],
    tasks: Sequence[StageTask],
    measure: Callable[[StageTask], Row],
    summarise: Callable[[list[Row]], dict[str, Any]],
    out: str | Path | None,
    workers: int,
    show_progress: bool,
) -> dict[str, Any]:
    """Measure each task that `out` does not hold yet, and return the summary of all `tasks`."""
    if workers < 1:
        raise UsageError(f"workers is {workers}. Give 1 or more.")
    folder = None if out is None else Path(out)
    with nullcontext() if folder is None else claim(folder):
        rows = {} if folder is None else _stored_rows(folder, settings)
        waiting = [task for task in tasks if task.id not in rows]
        with progress(f"{settings['study']} study", len(waiting), show=show_progress) as advance:

            def keep(task: StageTask, row: Row) -> None:
                rows[task.id] = row
                _write(folder, "study.json", {"settings": settings, "tasks": rows})
                advance()

            _measure_all(waiting, measure, keep, workers)
        summary = {"settings": dict(settings), **summarise([rows[task.id] for task in tasks])}
        _write(folder, "summary.json", summary)
    return summary


def _measure_all(
    tasks: Sequence[StageTask],
    measure: Callable[[StageTask], Row],
    keep: Callable[[StageTask, Row], None],
    workers: int,
) -> None:
    if workers == 1:
        # In the main thread, Ctrl-C stops a task at once.
        for task in tasks:
            keep(task, measure(task))
        return
    pool = ThreadPoolExecutor(workers)
    try:
        running = {pool.submit(measure, task): task for task in tasks}
        for finished in as_completed(running):
            keep(running[finished], finished.result())
    finally:
        pool.shutdown(cancel_futures=True)


def _stored_rows(folder: Path, settings: Mapping[str, Any]) -> dict[str, Row]:
    path = folder / "study.json"
    if not path.exists():
        if (folder / "summary.json").exists():
            raise UsageError(f"{folder} holds the results of something else. Choose another --out.")
        return {}
    try:
        stored = json.loads(path.read_bytes())
        newer = stored["format"] > FORMAT
        earlier, rows = ({}, {}) if newer else (dict(stored["settings"]), dict(stored["tasks"]))
    except (ValueError, KeyError, TypeError):
        raise UsageError(
            f"{path} is damaged. Choose another --out: the model's replies are still in its cache."
        ) from None
    if newer:
        raise UsageError(
            f"{path} was written by a newer jc-envs. Upgrade, or choose another --out."
        )
    refuse_changes(earlier, settings, folder)
    return rows


def _write(folder: Path | None, name: str, content: Mapping[str, Any]) -> None:
    if folder is not None:
        write_text(folder / name, json.dumps({"format": FORMAT, **content}, indent=1) + "\n")
