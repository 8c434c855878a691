"""The options of every command that takes a language model. Each defaults to None."""

from pathlib import Path
from typing import Annotated, Any

import typer


def _option(flag: str, metavar: str, summary: str, **limits: Any) -> Any:
    return typer.Option(flag, metavar=metavar, help=summary, rich_help_panel="Model", **limits)


ModelName = Annotated[
    str | None,
    _option(
        "--model",
        "SPEC",
        "hf:NAME for a local Transformers model, or openai:NAME for an OpenAI-compatible server.",
    ),
]
BaseUrl = Annotated[
    str | None,
    _option(
        "--base-url",
        "URL",
        "The server's address, such as http://localhost:8000/v1. A key is read from "
        "OPENAI_API_KEY.",
    ),
]
ModelRevision = Annotated[
    str | None,
    _option(
        "--model-revision",
        "TEXT",
        "A Hub branch, tag or commit. For a server, any label: change it when the weights change, "
        "so that old replies are not reused.",
    ),
]
CacheDir = Annotated[
    Path | None,
    _option("--cache-dir", "DIR", "Where the model's replies are kept.", file_okay=False),
]
MaxCalls = Annotated[
    int | None,
    _option("--max-calls", "N", "Stop after this many calls. Cached replies are free.", min=0),
]
ContextSize = Annotated[
    int | None,
    _option(
        "--context-size",
        "TOKENS",
        "The most tokens in a prompt and its reply. By default a local model's own, and 8192 for "
        "a server.",
        min=1,
    ),
]
