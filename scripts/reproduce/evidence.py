"""`jc-envs reproduce evidence`."""

from pathlib import Path
from typing import Annotated

import typer

from jc_envs._util.terminal import echo

from .. import options
from ..compare import refuse_incomplete
from ..run_options import FOR_COMPARE, RunOptions, with_run_options

_FOR_MEMORIES = ("rounds", "train_tasks", "demos", "trajectories", "eval_every", "batch_size")


@with_run_options(*(name for name in FOR_COMPARE if name != "judge"), *_FOR_MEMORIES, "max_steps")
def command(
    parts: Annotated[
        list[str] | None,
        typer.Argument(
            help="first (a few minutes), retrievers, searches, ablations, musique, locomo or "
            "large. Default: all, in that order."
        ),
    ] = None,
    policy: options.PolicySpecs = None,
    out: Annotated[Path, typer.Option(help="Gets a run for each part.")] = Path("runs/evidence"),
    scorer: Annotated[
        Path | None, typer.Option(help="The file for `distilled`. By default one is trained.")
    ] = None,
    *,
    run: RunOptions,
) -> None:
    """Compare retrievers, searches and a distilled scorer on real questions.

    The reader is flan-t5-base unless you give --model. All parts take many hours on a CPU.
    """
    from jc_envs.experiments.studies.evidence.study import SEEN_IN_TRAINING, Study

    given = run.config, run.overrides, run.model, run.actor
    study = Study(parts or (), policy or (), out, scorer, *given)
    for line in study.estimates():
        echo(line)
    if not run.dry_run:
        summaries = list(study.run(run.running))
        echo(SEEN_IN_TRAINING)
        refuse_incomplete(summaries)
