"""Options that several subcommands share."""

import json
from pathlib import Path
from typing import Annotated, Any

import typer

from jc_envs import UsageError


def protocol_option(summary: str, metavar: str = "N") -> Any:
    return typer.Option(metavar=metavar, help=summary, rich_help_panel="Protocol")


def _running_option(summary: str, metavar: str, **limits: Any) -> Any:
    return typer.Option(metavar=metavar, help=summary, rich_help_panel="Running", **limits)


EnvArgs = Annotated[
    list[str] | None,
    typer.Option("--env-arg", metavar="KEY=VALUE", help="An argument of the env. Repeatable."),
]
PolicySpecs = Annotated[
    list[str] | None,
    typer.Option(
        "--policy",
        "-p",
        metavar="SPEC",
        help="A memory, a pruner, or MEMORY+PRUNER, after an optional LABEL=. Repeatable.",
    ),
]
ConfigFile = Annotated[
    Path | None, typer.Option(metavar="FILE", help="Further settings, in TOML. Flags win.")
]
Demos = Annotated[int | None, protocol_option("Demonstrations that a memory starts from.")]
Rounds = Annotated[int | None, protocol_option("Rounds of training. Default: 10.")]
TrainTasks = Annotated[int | None, protocol_option("Training tasks per round. Default: 30.")]
EvalTasks = Annotated[int | None, protocol_option("The most held-out tasks to play.")]
EvalSplit = Annotated[str | None, protocol_option("test, or dev for tuning.", "SPLIT")]
Seeds = Annotated[int | None, protocol_option("How many seeds. Default: 3.")]
FirstSeed = Annotated[int | None, protocol_option("The first seed, for job arrays. Default: 0.")]
MaxSteps = Annotated[int | None, protocol_option("The step limit. Default: the env's own.")]
Workers = Annotated[
    int, _running_option("Episodes played at once. It never changes a result.", "N", min=1)
]
ExecutorName = Annotated[str, _running_option("auto, threads, processes or ray.", "NAME")]
RayAddress = Annotated[
    str | None, _running_option("A running Ray cluster. Default: start a local one.", "ADDRESS")
]

_PYTHON_WORDS = {"True": True, "False": False, "None": None}


def parse_env_args(pairs: list[str] | None) -> dict[str, Any]:
    """Read ``KEY=VALUE`` pairs. A value is JSON where it can be, and otherwise text."""
    arguments: dict[str, Any] = {}
    for pair in pairs or ():
        key, equals, value = pair.partition("=")
        if not (equals and key.isidentifier()):
            raise UsageError(f"--env-arg {pair!r} is not KEY=VALUE, such as n_records=32.")
        try:
            arguments[key] = value if key.endswith("_dir") else json.loads(value)
        except ValueError:
            arguments[key] = _PYTHON_WORDS.get(value, value)
    return arguments
