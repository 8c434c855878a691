"""The one list of model options, for every command that takes a language model."""

import functools
import inspect
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any, TypeVar

import typer

from jc_envs import UsageError

Result = TypeVar("Result")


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
        "The most tokens in a prompt and its reply. By default what the model or its server "
        "states, or else 8192.",
        min=1,
    ),
]
_Dtype = Annotated[
    str | None,
    _option("--dtype", "TYPE", "A local model's number type: float32, bfloat16 or float16."),
]
_MaxUsd = Annotated[
    float | None,
    _option("--max-usd", "USD", "Stop after this many dollars. Cached replies are free.", min=0),
]
_Price = Annotated[
    str | None,
    _option(
        "--price",
        "IN,OUT[,CACHED]",
        "Your own price, in dollars per million tokens. By default the model's list price.",
    ),
]
_SynthesisModel = Annotated[
    str | None,
    _option("--synthesis-model", "SPEC", "Another model for memories to write and learn with."),
]
_SynthesisBaseUrl = Annotated[
    str | None, _option("--synthesis-base-url", "URL", "Its server, if that is another.")
]
_EmbeddingModel = Annotated[
    str | None,
    _option(
        "--embedding-model",
        "SPEC",
        "sentence-transformers:NAME or openai:NAME, for memories that embed.",
    ),
]

# Each name but the first is a field of `ModelSettings`.
_OPTIONS = {
    "model": ModelName,
    "base_url": BaseUrl,
    "revision": ModelRevision,
    "context_size": ContextSize,
    "dtype": _Dtype,
    "cache_dir": CacheDir,
    "max_calls": MaxCalls,
    "max_usd": _MaxUsd,
    "price": _Price,
    "synthesis_model": _SynthesisModel,
    "synthesis_base_url": _SynthesisBaseUrl,
    "embedding_model": _EmbeddingModel,
}
FOR_MEMORIES = ("synthesis_model", "synthesis_base_url", "embedding_model")
"""The options that a command without memory policies leaves out."""


@dataclass(frozen=True)
class ModelOptions:
    """What the model options were given as.

    Attributes:
        spec: ``--model``.
        given: The others that were given, as fields of `ModelSettings`.
    """

    spec: str | None = None
    given: dict[str, Any] = field(default_factory=dict)

    def settings(self, config: Path | None = None) -> dict[str, Any]:
        """The arguments of `load_model`: a TOML file's model table, and the options over it."""
        if config is None:
            return dict(self.given)
        from jc_envs.experiments.planning.config import load_config

        return load_config(config, {}).model.model_dump(exclude_unset=True) | self.given


def with_model_options(
    *without: str,
) -> Callable[[Callable[..., Result]], Callable[..., Result]]:
    """Put the model options, less those named, in the place of a function's `model` parameter.

    The function gets them as one `ModelOptions`.
    """
    names = [name for name in _OPTIONS if name not in without]

    def decorate(function: Callable[..., Result]) -> Callable[..., Result]:
        @functools.wraps(function, assigned=("__name__", "__doc__"))
        def command(*arguments: Any, **options: Any) -> Result:
            given = {
                name: value for name in names if (value := options.pop(name, None)) is not None
            }
            if "cache_dir" in given:
                given["cache_dir"] = str(given["cache_dir"])
            if "price" in given:
                given["price"] = _read_price(given["price"])
            model = ModelOptions(given.pop("model", None), given)
            return function(*arguments, model=model, **options)

        by_name = inspect.Parameter.KEYWORD_ONLY
        own = [p for p in inspect.signature(function).parameters.values() if p.name != "model"]
        added = [inspect.Parameter(n, by_name, default=None, annotation=_OPTIONS[n]) for n in names]
        command.__signature__ = inspect.Signature([*own, *added])  # type: ignore[attr-defined]
        return command

    return decorate


def _read_price(text: str) -> dict[str, float]:
    try:
        prompt, reply, *cached = (float(part.strip().lstrip("$")) for part in text.split(","))
        return {"input": prompt, "output": reply} | dict(
            zip(["cached"] * bool(cached), cached, strict=True)
        )
    except ValueError:
        raise UsageError(
            f"--price is {text!r}. Give dollars per million prompt tokens and reply tokens, and "
            "cached tokens if they cost less, as in --price 1.25,10 or --price 1.25,10,0.125."
        ) from None
