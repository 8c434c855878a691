"""The options that `reproduce model`, `stress` and `transfer` share."""

import functools
import inspect
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from jc_envs import JcEnvsError, UsageError
from jc_envs._util.terminal import echo

from ..judge_options import MaxQueries, ModelConfig, Prompts
from ..model_options import FOR_MEMORIES, ModelOptions, with_model_options

if TYPE_CHECKING:
    from jc_envs.experiments.studies.jointcore.model_stage import ModelStage

Tasks = Annotated[int, typer.Option(help="How many tasks. Fewer than all are a balanced subset.")]
Out = Annotated[
    Path, typer.Option(metavar="DIR", help="Where results go. The same command on it goes on.")
]
DryRun = Annotated[
    bool, typer.Option("--dry-run", help="Give the calls, tokens and dollars to expect, and stop.")
]


@with_model_options(*FOR_MEMORIES)
def _open_stage(
    method: Annotated[
        list[str] | None,
        typer.Option(
            "--method",
            "-p",
            metavar="NAME",
            help="A pruning method, or learned:FILE. Repeatable. "
            "Default: one-by-one, jointcore and gallop.",
        ),
    ] = None,
    seed: Annotated[int, typer.Option(help="Another seed redraws every task.")] = 0,
    max_queries: MaxQueries = 64,
    sentences: Annotated[
        bool, typer.Option("--sentences", help="Show the env's whole sentences: twice the tokens.")
    ] = False,
    workers: Annotated[int, typer.Option(min=1, help="Tasks at once.")] = 1,
    config: ModelConfig = None,
    prompts: Prompts = None,
    *,
    model: ModelOptions,
) -> "ModelStage":
    from jc_envs.agents.models import load_model
    from jc_envs.experiments.studies.jointcore.model_stage import DEFAULT_METHODS, ModelStage

    if model.spec is None:
        raise UsageError(
            "This study needs a model, as in --model hf:HuggingFaceTB/SmolLM2-360M-Instruct. "
            "`jc-envs reproduce exact` needs none."
        )
    return ModelStage(
        load_model(model.spec, **model.settings(config)),
        method or DEFAULT_METHODS,
        seed=seed,
        max_queries=max_queries,
        prompts=prompts,
        sentences=sentences,
        workers=workers,
        progress=True,
    )


def stage_command(study: Callable[..., dict[str, Any]]) -> Callable[..., None]:
    """Make a command of ``study(stage, ..., out)``, with the stage's options after its own."""
    _, *own = inspect.signature(study).parameters.values()
    shared = inspect.signature(_open_stage).parameters

    @functools.wraps(study, assigned=("__doc__",))
    def command(**options: Any) -> None:
        from jc_envs.experiments.studies.jointcore.stage_report import print_study

        stage = _open_stage(**{name: options.pop(name) for name in shared})
        print_study(summary := study(stage, **options))
        if not options["dry_run"]:
            echo(f"Every figure and test is in {options['out'] / 'summary.json'}.")
        if summary.get("too_many_missing"):
            raise JcEnvsError("Too many tasks are missing. The same command tries them again.")

    command.__signature__ = inspect.Signature([*own, *shared.values()])  # type: ignore[attr-defined]
    return command
