"""The options that `reproduce model`, `stress` and `transfer` share."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from jc_envs import JcEnvsError, UsageError
from jc_envs._util.terminal import echo
from jc_envs.sections import show

from .. import flags

if TYPE_CHECKING:
    from jc_envs.experiments.studies.jointcore.model_stage import ModelStage

STAGE_FLAGS = flags.CONFIG + flags.RESUME + flags.MODEL + flags.only(flags.RUNNING, "workers")
Tasks = Annotated[int, typer.Option(help="How many tasks. Fewer than all are a balanced subset.")]
Out = Annotated[
    Path, typer.Option(metavar="DIR", help="Where results go. The same command on it goes on.")
]
Methods = Annotated[
    list[str] | None,
    typer.Option(
        "--method",
        "-p",
        metavar="NAME",
        help="A pruning method, or learned:FILE. Repeatable. "
        "Default: one-by-one, jointcore and gallop.",
    ),
]
Seed = Annotated[int, typer.Option(help="Another seed redraws every task.")]
Sentences = Annotated[
    bool, typer.Option("--sentences", help="Show the env's whole sentences: twice the tokens.")
]


def open_stage(
    ctx: typer.Context,
    methods: list[str] | None,
    seed: int,
    max_queries: int,
    sentences: bool,
    prompts: Path | None,
) -> "ModelStage":
    from jc_envs.agents.models import load_model
    from jc_envs.experiments.studies.jointcore.model_stage import DEFAULT_METHODS, ModelStage

    spec = flags.read_spec(ctx)
    if spec.model_spec is None:
        raise UsageError(
            "This study needs a model, as in --model hf:HuggingFaceTB/SmolLM2-360M-Instruct. "
            "`jc-envs reproduce exact` needs none."
        )
    return ModelStage(
        load_model(spec.model_spec, **spec.model.given()),
        methods or DEFAULT_METHODS,
        seed=seed,
        max_queries=max_queries,
        prompts=prompts,
        sentences=sentences,
        workers=spec.workers,
        progress=True,
        resume=spec.resume,
    )


def show_study(summary: dict[str, Any], out: Path, dry_run: bool) -> None:
    from jc_envs.experiments.studies.jointcore.stage_report import study_document

    if dry_run:
        echo(str(summary["dry_run"]))
        return
    show(study_document(summary))
    echo(f"Every figure and test is in {out / 'summary.json'}.")
    if summary["unranked"]:
        raise JcEnvsError(summary["unranked"])
