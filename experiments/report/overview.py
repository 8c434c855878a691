"""`jc-envs report`: one table of many runs."""

import logging
import re
import sys
from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from pathlib import Path

from jc_envs import UsageError
from jc_envs._util.files import write_text
from jc_envs.errors import unknown
from jc_envs.sections import as_text

from ..results.merging import PooledRuns, merge
from ..results.wording import METRICS, listed
from ..running.store import FILE_NAME as RUN_FILE
from ..running.store import RunStore, open_run
from .markup import as_latex, as_markdown
from .merged_document import merged_csv, merged_document
from .page import page_text
from .publishing import PAGE_NAME, write_report

_SUFFIXES = {".txt": "terminal", ".csv": "csv", ".md": "markdown", ".tex": "latex", ".html": "html"}
_RUN_FILES = (RUN_FILE, "summary.json", "episodes.csv", PAGE_NAME)
# Damaged bytes can be anything, such as a name that is no longer a key.
_UNREADABLE = (OSError, ValueError, LookupError, TypeError, AttributeError)
_log = logging.getLogger(__name__)


def tabulate_runs(
    runs: str | Path | Iterable[str | Path],
    *,
    format: str | None = None,
    out: str | Path | None = None,
    metrics: str | Sequence[str] | None = None,
) -> str:
    """Return one table of policies by benchmarks, a block for each model, with its notes.

    Runs that differ only in policies and seeds are merged into what one run would give. A run's
    ``report.html`` is written where it is missing or older than the run. A damaged run is left
    out, with a note.

    Args:
        runs: Run folders, or folders with runs anywhere below them.
        format: ``"terminal"``, ``"csv"``, ``"markdown"``, ``"latex"`` or ``"html"``. By default
            it follows the ending of `out`, and is ``"terminal"`` without one.
        out: A file to write the table to.
        metrics: Keys of a policy in ``summary.json``. By default each benchmark's headline, and
            in a CSV ``success``, ``score``, ``model_calls`` and ``memory_cost``.
    """
    file = Path(out).expanduser() if out else None
    format = format or (_format_of(file) if file else "terminal")
    if format not in _SUFFIXES.values():
        raise unknown("format", format, _SUFFIXES.values())
    asked = [metrics] if isinstance(metrics, str) else metrics
    names = list(dict.fromkeys(asked or ()))
    if strays := [name for name in names if name not in METRICS]:
        raise unknown("metric", strays[0], METRICS)
    if file and file.is_dir():
        raise UsageError(f"{file} is a folder. Give --out a file, such as {file / 'table.md'}.")
    if file and file.name in _RUN_FILES and file.with_name(RUN_FILE).exists():
        raise UsageError(f"{file} belongs to a run. Give --out another name.")
    folders = _find([runs] if isinstance(runs, (str, Path)) else runs)

    def table(folders: list[Path], notes: list[str]) -> str:
        with ExitStack() as opened:
            stores = [opened.enter_context(open_run(folder)) for folder in folders]
            benchmarks, differences = merge(stores)
            text = _formatted(format, benchmarks, names, notes + differences, file)
            for store in stores:
                _refresh(store)
        return text

    try:
        text = table(folders, [])
    except _UNREADABLE:
        # Only now is it worth reading all of each run, to find those that are at fault.
        faults = {folder: fault for folder in folders if (fault := _fault(folder))}
        if not faults:
            raise
        if len(faults) == len(folders):
            raise UsageError(" ".join(faults.values())) from None
        notes = [f"Left out: {fault}" for fault in faults.values()]
        for note in notes:
            _log.warning("%s", note)
        text = table([folder for folder in folders if folder not in faults], notes)
    if file:
        # Without the mark, Excel reads UTF-8 in the local code page.
        mark = "\ufeff" if format == "csv" and not text.isascii() else ""
        write_text(file, mark + text)
    return text


def _formatted(
    format: str,
    benchmarks: Sequence[PooledRuns],
    metrics: Sequence[str],
    notes: Sequence[str],
    file: Path | None,
) -> str:
    if format == "csv":
        return merged_csv(benchmarks, metrics, notes)
    document = merged_document(benchmarks, metrics, notes, file.parent if file else None)
    if format == "terminal":
        return as_text(document, None if file else sys.stdout)
    return {"markdown": as_markdown, "latex": as_latex, "html": page_text}[format](document)


def _fault(folder: Path) -> str | None:
    """Why a run cannot be read, if it cannot."""
    try:
        with open_run(folder) as store:
            [benchmark], _ = merge([store])
            for label, (source,) in benchmark.results.sources.items():
                for row in store.rows(label):
                    store.transcript(label, row.seed, row.id)
                for seed in source.seeds:
                    store.origins(label, seed)
    except (UsageError, OSError) as error:
        return str(error)
    except _UNREADABLE as error:
        return (
            f"{folder / RUN_FILE} is damaged ({type(error).__name__}). "
            "Restore it from a copy, or run it again in another folder."
        )
    return None


def _format_of(file: Path) -> str:
    if file.suffix.lower() not in _SUFFIXES:
        raise UsageError(
            f"The ending of {file} names no format. Add --format, or use {', '.join(_SUFFIXES)}."
        )
    return _SUFFIXES[file.suffix.lower()]


def _find(runs: Iterable[str | Path]) -> list[Path]:
    """Each run once. Files and folders that hold none, as ``runs/*`` gives, are passed over."""
    paths = [Path(run).expanduser() for run in runs]
    found: dict[Path, Path] = {}
    for path in paths:
        if not path.exists():
            raise UsageError(f"{path} does not exist. Give a folder that `compare` wrote.")
        files = [path] if path.name == RUN_FILE else sorted(path.rglob(RUN_FILE), key=_by_number)
        for file in files:
            found.setdefault(file.resolve(), file.parent)
    if not found:
        where = listed([str(path) for path in paths], most=4) or "an empty list"
        raise UsageError(f"There is no {RUN_FILE} in {where}. Give a folder that `compare` wrote.")
    # The points of a sweep were played on dev, and its run reports them.
    return [
        folder
        for file, folder in found.items()
        if not any(up.name == "dev" and up.with_name(RUN_FILE) in found for up in file.parents)
    ]


def _by_number(path: Path) -> str:
    """So that job-2 comes before job-10."""
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), str(path))


def _refresh(store: RunStore) -> None:
    page = store.folder / PAGE_NAME
    if page.exists() and page.stat().st_mtime >= (store.folder / RUN_FILE).stat().st_mtime:
        return
    try:
        _log.info("Wrote %s", write_report(store))
    except OSError as error:
        _log.warning("Could not write %s: %s.", page, error.strerror)
