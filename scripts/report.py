"""`jc-envs report`."""

import logging
from pathlib import Path
from typing import Annotated

import typer

from jc_envs._util.terminal import echo


def command(
    runs: Annotated[
        list[Path], typer.Argument(metavar="RUN...", help="Run folders, or folders of them.")
    ],
    format: Annotated[
        str | None,
        typer.Option(
            metavar="NAME",
            help="terminal, csv, markdown, latex or html. Default: by the ending of --out.",
        ),
    ] = None,
    out: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write the table here instead.")
    ] = None,
    metric: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME",
            help="success, score, model_calls, memory_cost, usd, ... Repeatable.",
        ),
    ] = None,
) -> None:
    """Merge runs into one table of policies by benchmarks.

    Also writes a run's report.html where it is missing or out of date.
    """
    from jc_envs.experiments.report import tabulate_runs

    log = logging.getLogger("jc_envs.experiments.report")
    log.addHandler(logging.StreamHandler())
    log.setLevel(logging.INFO)
    table = tabulate_runs(runs, format=format, out=out, metrics=metric)
    echo(f"Wrote {out}\n" if out else table.replace("\r\n", "\n"), end="")
