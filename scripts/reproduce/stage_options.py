"""The options that `reproduce model`, `stress` and `transfer` share."""

import functools
import inspect
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from jc_envs import UsageError

from ..judge_options import Dtype, MaxQueries, ModelConfig, Prompts, model_settings
from ..model_options import BaseUrl, CacheDir, ContextSize, MaxCalls, ModelName, ModelRevision

if TYPE_CHECKING:
    from jc_envs.experiments.studies.jointcore.model_stage import ModelStage

Tasks = Annotated[int, typer.Option(help="How many tasks. Fewer than all are a balanced subset.")]
Out = Annotated[
    Path, typer.Option(metavar="DIR", help="Where results go. The same command on it goes on.")
]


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
    workers: Annotated[int, typer.Option(min=1, help="Tasks at once, with a server.")] = 1,
    model: ModelName = None,
    base_url: BaseUrl = None,
    model_revision: ModelRevision = None,
    cache_dir: CacheDir = None,
    max_calls: MaxCalls = None,
    context_size: ContextSize = None,
    dtype: Dtype = None,
    config: ModelConfig = None,
    prompts: Prompts = None,
) -> "ModelStage":
    from jc_envs.agents.models import load_model
    from jc_envs.experiments.studies.jointcore.model_stage import DEFAULT_METHODS, ModelStage

    if model is None:
        raise UsageError(
            "This study needs a model, as in --model hf:HuggingFaceTB/SmolLM2-360M-Instruct. "
            "`jc-envs reproduce exact` needs none."
        )
    settings = model_settings(
        config,
        base_url=base_url,
        revision=model_revision,
        cache_dir=cache_dir,
        max_calls=max_calls,
        context_size=context_size,
        dtype=dtype,
    )
    return ModelStage(
        load_model(model, **settings),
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
        print_study(study(stage, **options))
        print(f"Every figure and test is in {options['out'] / 'summary.json'}.")

    command.__signature__ = inspect.Signature([*own, *shared.values()])  # type: ignore[attr-defined]
    return command
