"""What `reproduce error-reproduction` and `ablations` share."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from jc_envs._util.terminal import echo

from .. import flags

if TYPE_CHECKING:
    from jc_envs.experiments.studies.anti_persistence.setup import Study

STUDY_FLAGS = flags.without(flags.STUDY, "eval_every")
Env = Annotated[str, typer.Argument(help="An id from `jc-envs list`.")]
Out = Annotated[Path | None, typer.Option(help="The study's folder. By default one under runs/.")]


def run_study(study: "Study", dry_run: bool) -> None:
    from jc_envs.experiments.forecasting import forecast

    if dry_run or study.plan.model:
        echo(str(forecast(study.plan)))
    if not dry_run:
        findings = study.run()
        page = findings.save(study.folder)
        findings.show()
        echo(f"Plots: {page}\nFigures: {page.with_suffix('.json')}")
