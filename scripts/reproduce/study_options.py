"""The options that `reproduce error-reproduction` and `ablations` share."""

import functools
import inspect
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from .. import model_options as llm
from .. import options
from ..compare import model_overrides

if TYPE_CHECKING:
    from jc_envs.experiments.studies.anti_persistence.setup import Study

_Out = Annotated[Path | None, typer.Option(help="The study's folder. By default one under runs/.")]
_Actor = Annotated[
    str | None, typer.Option(metavar="py:MODULE.ATTR", help="Your own agent in the actor's place.")
]
_PROTOCOL = {
    "demos": options.Demos,
    "rounds": Annotated[int | None, options.protocol_option("Rounds of training.")],
    "train_tasks": Annotated[int | None, options.protocol_option("Training tasks per round.")],
    "eval_tasks": options.EvalTasks,
    "eval_split": options.EvalSplit,
    "seeds": Annotated[int | None, options.protocol_option("How many seeds. Default: 5.")],
    "first_seed": options.FirstSeed,
    "max_steps": options.MaxSteps,
}
_MODEL = {
    "base_url": llm.BaseUrl,
    "model_revision": llm.ModelRevision,
    "cache_dir": llm.CacheDir,
    "max_calls": llm.MaxCalls,
    "context_size": llm.ContextSize,
}
_SHARED: dict[str, Any] = {
    "env": Annotated[str, typer.Argument(help="An id from `jc-envs list`.")],
    "out": _Out,
    "dry_run": Annotated[
        bool, typer.Option("--dry-run", help="Print the calls to expect, and stop.")
    ],
    "env_arg": options.EnvArgs,
    "config": options.ConfigFile,
    "actor": _Actor,
    **_PROTOCOL,
    "model": llm.ModelName,
    **_MODEL,
    "workers": options.Workers,
    "executor": options.ExecutorName,
    "ray_address": options.RayAddress,
}
_DEFAULTS = {"env": "HiddenRule-v0", "dry_run": False, "workers": 1, "executor": "auto"}


def study_command(make: Callable[..., "Study"]) -> Callable[..., None]:
    """Make a command of ``make(setup, ...)``, with the shared options after its own."""

    @functools.wraps(make, assigned=("__doc__",))
    def command(**given: Any) -> None:
        from jc_envs.experiments.studies.anti_persistence.memories import expected_calls
        from jc_envs.experiments.studies.anti_persistence.setup import Setup

        shared = {name: given.pop(name) for name in _SHARED}
        overrides = {name: shared[name] for name in _PROTOCOL} | {
            "env": options.parse_env_args(shared["env_arg"]),
            "model": model_overrides(*(shared[name] for name in _MODEL)),
        }
        same = "out", "config", "model", "actor", "workers", "executor", "ray_address"
        study = make(
            Setup(shared["env"], overrides=overrides, **{n: shared[n] for n in same}), **given
        )
        if shared["dry_run"] or study.plan.model:
            print(expected_calls(study.plan), flush=True)
        if not shared["dry_run"]:
            findings = study.run()
            page = findings.save(study.folder)
            findings.show()
            print(f"Plots: {page}\nFigures: {page.with_suffix('.json')}")

    _, *own = inspect.signature(make).parameters.values()
    by_name = inspect.Parameter.KEYWORD_ONLY
    parameters = [
        inspect.Parameter(name, by_name, default=_DEFAULTS.get(name), annotation=annotation)
        for name, annotation in _SHARED.items()
    ]
    command.__signature__ = inspect.Signature([*own, *parameters])  # type: ignore[attr-defined]
    return command
