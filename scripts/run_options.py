"""The one list of options for commands that play a comparison."""

import functools
import inspect
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from .model_options import ModelOptions, with_model_options
from .options import ConfigFile, EnvArgs, parse_env_args

if TYPE_CHECKING:
    from jc_envs.experiments.comparison import Running


def _option(
    panel: str, kind: Any, metavar: str | None, summary: str, *flags: str, **more: Any
) -> Any:
    option = typer.Option(*flags, metavar=metavar, help=summary, rich_help_panel=panel, **more)
    return Annotated[kind, option]


_size = functools.partial(_option, "Size", int | None, "N")
_protocol = functools.partial(_option, "Protocol")
_running = functools.partial(_option, "Running")

# Each name is a field of `Config`.
_SETTINGS = {
    "seeds": _size("How many seeds."),
    "eval_tasks": _size("The most held-out tasks to play."),
    "rounds": _size("Rounds of training."),
    "train_tasks": _size("Training tasks per round."),
    "train_pool": _size("Draw all training tasks from so many. Default: the whole split."),
    "demos": _size("Demonstrations that a memory starts from."),
    "max_steps": _size("The step limit. Default: the env's own."),
    "memory_budget": _option(
        "Size",
        int | None,
        "TOKENS",
        "Recalled memory, the same for every policy. Default: 40% of a model's context.",
    ),
    "protocol": _protocol(
        str | None, "NAME", "frozen (the default), online, transfer, replay or repair."
    ),
    "train_env": _protocol(str | None, "ENV", "For transfer: the env in which memories learn."),
    "eval_split": _protocol(str | None, "SPLIT", "test, dev for tuning, or all if nothing trains."),
    "task_list": _protocol(
        str | None,
        "LIST",
        "A published list, such as expel-134, or a file with one task id a line.",
    ),
    "task_mix": _protocol(str | None, "MIX", "Sample task types balanced, or as in the benchmark."),
    "trajectories": _protocol(Path | None, "FILE", "Demonstrations from elsewhere."),
    "eval_every": _protocol(int | None, "N", "Also evaluate every N rounds, for a learning curve."),
    "batch_size": _protocol(int | None, "N", "Training tasks that read one snapshot. Default: 5."),
    "first_seed": _protocol(int | None, "N", "The first seed, for job arrays. Default: 0."),
    "max_missing": _protocol(
        float | None,
        "SHARE",
        "Missing held-out episodes past which nothing is ranked. Default: 0.1.",
    ),
    "judge": _protocol(bool | None, None, "On questions: a model's verdict, beside F1.", "--judge"),
}
# Each name is a field of `Running`.
_RUNNING = {
    "workers": _running(int, "N", "Episodes played at once. It never changes a result.", min=1),
    "executor": _running(str, "NAME", "auto, threads, processes or ray."),
    "ray_address": _running(
        str | None, "ADDRESS", "A running Ray cluster. Default: start a local one."
    ),
    "tensorboard": _running(Path | None, "DIR", "Write curves there while the run goes."),
}
_COMMON = {
    "dry_run": Annotated[
        bool,
        typer.Option("--dry-run", help="Print the calls, tokens and dollars to expect, and stop."),
    ],
    "env_arg": EnvArgs,
    "config": ConfigFile,
    "actor": Annotated[
        str | None,
        typer.Option(metavar="py:MODULE.ATTR", help="Your own agent in the actor's place."),
    ],
}
_DEFAULTS = {"dry_run": False, "workers": 1, "executor": "auto"}
FOR_COMPARE = ("protocol", "train_env", "task_list", "judge")
"""The options that a study with a design of its own leaves out."""


@dataclass(frozen=True)
class RunOptions:
    """What the options were given as. `overrides` win over the file `config`."""

    config: Path | None
    overrides: dict[str, Any]
    model: str | None
    actor: str | None
    dry_run: bool
    running: "Running"


def with_run_options(*without: str) -> Callable[[Callable[..., None]], Callable[..., None]]:
    """Put these options and the model's, less those named, in the place of a parameter `run`."""
    groups = _COMMON, {"model": ModelOptions}, _SETTINGS, _RUNNING
    options = {
        name: kind for group in groups for name, kind in group.items() if name not in without
    }

    def decorate(function: Callable[..., None]) -> Callable[..., None]:
        @functools.wraps(function, assigned=("__name__", "__doc__"))
        def command(**own: Any) -> None:
            from jc_envs.experiments.comparison import Running

            given = {name: own.pop(name) for name in options}
            overrides = {name: given.get(name) for name in _SETTINGS}
            overrides |= {"env": parse_env_args(given["env_arg"]), "model": given["model"].given}
            running = Running(**{name: given[name] for name in _RUNNING}, show=True)
            rest = given["model"].spec, given["actor"], given["dry_run"], running
            function(run=RunOptions(given["config"], overrides, *rest), **own)

        parameters = [p for p in inspect.signature(function).parameters.values() if p.name != "run"]
        parameters += [
            inspect.Parameter(
                name, inspect.Parameter.KEYWORD_ONLY, default=_DEFAULTS.get(name), annotation=kind
            )
            for name, kind in options.items()
        ]
        command.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        return with_model_options()(command)

    return decorate
