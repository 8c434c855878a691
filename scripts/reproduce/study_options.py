"""What `reproduce error-reproduction` and `ablations` share."""

import inspect
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from jc_envs._util.terminal import echo

from ..run_options import FOR_COMPARE, RunOptions, with_run_options

if TYPE_CHECKING:
    from jc_envs.experiments.studies.anti_persistence.setup import Study


def study_command(make: Callable[..., "Study"]) -> Callable[..., None]:
    """Make a command of ``make(setup, ...)``, with the shared options after its own."""

    def command(
        *,
        env: Annotated[str, typer.Argument(help="An id from `jc-envs list`.")] = "HiddenRule-v0",
        out: Annotated[
            Path | None, typer.Option(help="The study's folder. By default one under runs/.")
        ] = None,
        run: RunOptions,
        **own: Any,
    ) -> None:
        from jc_envs.experiments.estimating import estimate
        from jc_envs.experiments.studies.anti_persistence.setup import Setup

        setup = Setup(env, out, run.config, run.overrides, run.model, run.actor, run.running)
        study = make(setup, **own)
        if run.dry_run or study.plan.model:
            echo(str(estimate(study.plan)))
        if not run.dry_run:
            findings = study.run()
            page = findings.save(study.folder)
            findings.show()
            echo(f"Plots: {page}\nFigures: {page.with_suffix('.json')}")

    _, *first = inspect.signature(make).parameters.values()
    *shared, _ = inspect.signature(command).parameters.values()
    command.__signature__ = inspect.Signature([*first, *shared])  # type: ignore[attr-defined]
    command.__doc__ = make.__doc__
    return with_run_options(*FOR_COMPARE, "eval_every")(command)
