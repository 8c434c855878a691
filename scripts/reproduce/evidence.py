"""`jc-envs reproduce evidence`."""

from pathlib import Path
from typing import Annotated

import typer

from jc_envs._util.terminal import echo

from .. import flags
from ..compare import refuse_unranked
from ..options import DryRun

FLAGS = flags.without(
    flags.POLICY + flags.STUDY + flags.JUDGE,
    *("rounds", "train_tasks", "demos", "trajectories", "eval_every", "batch_size", "max_steps"),
)


def command(
    ctx: typer.Context,
    parts: Annotated[
        list[str] | None,
        typer.Argument(
            help="first (a few minutes), retrievers, searches, ablations, musique, locomo or "
            "large. Default: all, in that order."
        ),
    ] = None,
    out: Annotated[Path, typer.Option(help="Gets a run for each part.")] = Path("runs/evidence"),
    scorer: Annotated[
        Path | None, typer.Option(help="The file for `distilled`. By default one is trained.")
    ] = None,
    dry_run: DryRun = False,
) -> None:
    """Compare retrievers, searches and a distilled scorer on real questions.

    The reader is flan-t5-base unless you give --model. All parts take many hours on a CPU.
    """
    from jc_envs.experiments.studies.evidence.study import SEEN_IN_TRAINING, EvidenceStudy

    study = EvidenceStudy(parts or (), flags.read_spec(ctx), out, scorer)
    for line in study.forecasts():
        echo(line)
    if not dry_run:
        summaries = list(study.run(show=True))
        echo(SEEN_IN_TRAINING)
        refuse_unranked(summaries)
