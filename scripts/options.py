"""Options that several subcommands share."""

import json
from pathlib import Path
from typing import Annotated, Any

import typer

from jc_envs import UsageError

DryRun = Annotated[
    bool,
    typer.Option("--dry-run", help="Print the calls, tokens and dollars to expect, and stop."),
]
EnvArgs = Annotated[
    list[str] | None,
    typer.Option("--env-arg", metavar="KEY=VALUE", help="An argument of the env. Repeatable."),
]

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


def parse_cache_dir(text: str) -> str:
    if Path(text).expanduser().is_file():
        raise UsageError(f"--cache-dir {text} is a file. Give a folder for the model's replies.")
    return text


def parse_price(text: str) -> dict[str, float]:
    try:
        amounts = [float(part.strip().lstrip("$")) for part in text.split(",")]
    except ValueError:
        amounts = []
    if len(amounts) not in (2, 3):
        raise UsageError(
            f"--price is {text!r}. Give dollars per million prompt tokens and reply tokens, and "
            "cached tokens if they cost less, as in --price 1.25,10 or --price 1.25,10,0.125."
        )
    return dict(zip(("input", "output", "cached"), amounts, strict=False))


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
