"""Options that several subcommands share."""

import json
from typing import Annotated, Any

import typer

from jc_envs import UsageError

EnvArgs = Annotated[
    list[str] | None,
    typer.Option("--env-arg", metavar="KEY=VALUE", help="An argument of the env. Repeatable."),
]
Workers = Annotated[
    int, typer.Option(min=1, help="Episodes played at once. It never changes a result.")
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
