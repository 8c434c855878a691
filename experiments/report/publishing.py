"""From a run's store to its files and the terminal."""

import json

from jc_envs._util.files import write_text
from jc_envs._util.terminal import echo

from ..results.model import Summary
from ..results.spreadsheet import episode_rows, write_csv
from ..results.summary import summarize
from ..results.terminal import print_summary
from ..running.store import RunStore


def publish(store: RunStore, *, files: bool = True, show: bool = False) -> Summary:
    """Summarise a run, and write its `summary.json`.

    Args:
        files: Whether to write `episodes.csv` and `report.html` too.
        show: Whether to print the results, which comes before the slower drawing of the page.
    """
    summary = summarize([store])
    text = json.dumps(summary.to_dict(), indent=1, allow_nan=False)
    write_text(store.folder / "summary.json", text + "\n")
    if show:
        print_summary(summary)
    if files:
        from .run_page import write_report

        write_csv(store.folder / "episodes.csv", episode_rows(store))
        page = write_report(store, summary)
        if show:
            echo(f"Report: {page}")
    return summary
