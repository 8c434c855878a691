"""`jc-envs reproduce exact`."""

from pathlib import Path
from typing import Annotated

import typer

from jc_envs import UsageError
from jc_envs.sections import show


def command(
    method: Annotated[
        list[str] | None,
        typer.Option(
            "--method",
            "-p",
            help="A pruning method, or learned:FILE. Repeatable. Default: the paper's and ours.",
        ),
    ] = None,
    seed: Annotated[int, typer.Option(help="Another seed redraws every task.")] = 0,
    noisy: Annotated[
        bool, typer.Option("--noisy", help="Make relevance noisy and costs unequal.")
    ] = False,
    conditions: Annotated[
        Path | None, typer.Option(help="JSON lines of conditions, in place of generated ones.")
    ] = None,
    ranks: Annotated[
        bool, typer.Option("--ranks", help="Replace relevance by evenly spaced scores.")
    ] = False,
) -> None:
    """JointCore's exact stage on 6,912 conditions, beside the published table."""
    from jc_envs.experiments.studies.jointcore import exact

    if conditions and noisy:
        raise UsageError("--noisy changes the generated conditions. Drop it or --conditions.")
    cases = exact.read_cases(conditions) if conditions else exact.generate_cases(seed, noisy)
    if ranks:
        cases = [exact.with_ranks(case) for case in cases]
    methods = method or exact.DEFAULT_METHODS
    show(exact.exact_document(exact.run_exact(cases, methods, seed=seed, show_progress=True)))
