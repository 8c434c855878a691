"""From a run's stored episodes to its files and the terminal."""

import json
from pathlib import Path

from jc_envs import sections
from jc_envs._util.files import write_text
from jc_envs._util.terminal import echo

from ..results.model import Summary
from ..results.spreadsheet import episode_rows, write_csv
from ..results.summary import read_results
from ..running.store import RunStore
from .page import write_page
from .run_document import run_document

PAGE_NAME = "report.html"


def publish(store: RunStore, *, files: bool = True, show: bool = False) -> Summary:
    """Work out a run's results, and write its `summary.json`.

    Args:
        files: Whether to write `episodes.csv` and `report.html` too.
        show: Whether to print the results, which comes before the slower drawing of the page.
    """
    results = read_results(store)
    text = json.dumps(results.summary.to_dict(), indent=1, allow_nan=False)
    write_text(store.folder / "summary.json", text + "\n")
    if not (files or show):
        return results.summary
    document = run_document(results)
    if show:
        sections.show(document)
    if files:
        write_csv(store.folder / "episodes.csv", episode_rows(results))
        page = write_page(store.folder / PAGE_NAME, document)
        if show:
            echo(f"\nReport: {page}")
    return results.summary


def write_report(store: RunStore) -> Path:
    """Write only the run's page, and return it."""
    return write_page(store.folder / PAGE_NAME, run_document(read_results(store)))
