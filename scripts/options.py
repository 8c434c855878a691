"""Options that several subcommands share."""

import json
from pathlib import Path
from typing import Annotated, Any

import typer

from jc_envs import UsageError


def protocol_option(summary: str, metavar: str = "N") -> Any:
    return typer.Option(metavar=metavar, help=summary, rich_help_panel="Protocol")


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
        help="A memory, pruners, or both, joined by + and after an optional LABEL=. Repeatable.",
    ),
]
ConfigFile = Annotated[
    Path | None, typer.Option(metavar="FILE", help="Further settings, in TOML. Flags win.")
]
Demos = Annotated[int | None, protocol_option("Demonstrations that a memory starts from.")]
MaxSteps = Annotated[int | None, protocol_option("The step limit. Default: the env's own.")]

_PYTHON_WORDS = {"True": True, "False": False, "None": None}


def parse_env_args(pairs: list[str] | None) -> dict[str, Any]:
    """Read ``KEY=VALUE`` pairs. A value is JSON where it can be, and otherwise text."""
    arguments: dict[str, Any] = {}
    for pair in pairs or ():
        key, equals, value = pair.partition("=")
        if not (equals and key.isidentifier()):
            raise UsageError(f"--env-arg {pair!r} is not KEY=VALUE, such as n_records=32.")
        arguments[key] = value if key.endswith("_dir") else _value(value)
    return arguments


def parse_sweeps(sweeps: list[str]) -> dict[str, list[Any]]:
    grid = {}
    for sweep in sweeps:
        key, equals, values = (part.strip() for part in sweep.partition("="))
        key = key if "." in key else key.replace("-", "_")
        if not equals or key in grid:
            raise UsageError(
                f"--sweep {sweep!r}: give each key once, as in memory.gamma=0.98,0.998."
            )
        grid[key] = [_value(value.strip()) for value in values.split(",")]
    return grid


def _value(text: str) -> Any:
    try:
        return json.loads(text)
    except ValueError:
        return _PYTHON_WORDS.get(text, text)
