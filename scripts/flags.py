"""The flags that set a `RunSpec`, in groups that any command can take.

A command's module lists the groups that it takes, and reads them from typer's context::

    FLAGS = flags.MODEL + flags.SIZE

    def command(ctx: typer.Context, env: str) -> None:
        spec = flags.read_spec(ctx, env_id=env)

A flag's type, default and help are those of its setting.
"""

import typing
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, NamedTuple

import typer

from jc_envs.agents.models import ModelSettings
from jc_envs.experiments.planning.spec import RunSpec, load_spec
from jc_envs.settings import Settings

from .options import parse_cache_dir, parse_env_args, parse_price

_GIVEN = "jc_envs.flags"


@dataclass(frozen=True)
class Flag:
    """How one setting appears on the command line.

    Attributes:
        key: A field of `RunSpec` or of `ModelSettings`, or ``config`` for the TOML file.
        topic: The heading under which ``--help`` lists it.
        names: By default, the key with dashes.
        repeats: Whether it may be given several times.
        read: Turns what was typed into the setting's value.
    """

    key: str
    metavar: str | None = None
    topic: str | None = None
    names: tuple[str, ...] = ()
    repeats: bool = False
    read: Callable[[Any], Any] | None = None

    @property
    def name(self) -> str:
        return self.names[0] if self.names else f"--{self.key.replace('_', '-')}"


Flags = tuple[Flag, ...]

CONFIG: Flags = (Flag("config", "FILE"),)
POLICY: Flags = (Flag("policy", "SPEC", names=("--policy", "-p"), repeats=True),)
ENV_ARGS: Flags = (
    Flag("env", "KEY=VALUE", names=("--env-arg",), repeats=True, read=parse_env_args),
)
ACTOR: Flags = (Flag("actor_spec", "py:MODULE.ATTR", names=("--actor",)),)
AGENT: Flags = (Flag("agent", "py:MODULE.FUNCTION"),)
CAPACITY: Flags = (Flag("capacity", "SIZE", "Size"),)
RESUME: Flags = (Flag("resume"),)
MODEL: Flags = (
    Flag("model_spec", "SPEC", "Model", names=("--model",)),
    Flag("base_url", "URL", "Model"),
    Flag("api_key_env", "NAME", "Model"),
    Flag("revision", "TEXT", "Model", names=("--model-revision",)),
    Flag("context_size", "TOKENS", "Model"),
    Flag("dtype", "TYPE", "Model"),
    Flag("cache_dir", "DIR", "Model", read=parse_cache_dir),
    Flag("trust_cache", None, "Model"),
    Flag("max_calls", "N", "Model"),
    Flag("max_usd", "USD", "Model"),
    Flag("price", "IN,OUT[,CACHED]", "Model", read=parse_price),
)
MEMORY_MODELS: Flags = (
    Flag("synthesis_model", "SPEC", "Model"),
    Flag("synthesis_base_url", "URL", "Model"),
    Flag("synthesis_api_key_env", "NAME", "Model"),
    Flag("embedding_model", "SPEC", "Model"),
)
SIZE: Flags = (
    Flag("seeds", "N", "Size"),
    Flag("eval_tasks", "N", "Size"),
    Flag("rounds", "N", "Size"),
    Flag("train_tasks", "N", "Size"),
    Flag("train_pool", "N", "Size"),
    Flag("demos", "N", "Size"),
    Flag("max_steps", "N", "Size"),
    Flag("memory_budget", "TOKENS", "Size"),
)
SAMPLING: Flags = (
    Flag("eval_split", "SPLIT", "Protocol"),
    Flag("task_mix", "MIX", "Protocol"),
    Flag("trajectories", "FILE", "Protocol"),
    Flag("eval_every", "N", "Protocol"),
    Flag("batch_size", "N", "Protocol"),
    Flag("first_seed", "N", "Protocol"),
    Flag("max_missing", "SHARE", "Protocol"),
)
JUDGE: Flags = (Flag("judge", None, "Protocol"),)
PROTOCOL: Flags = (
    Flag("protocol", "NAME", "Protocol"),
    Flag("train_env", "ENV", "Protocol"),
    Flag("task_list", "LIST", "Protocol"),
)
RUNNING: Flags = (
    Flag("workers", "N", "Running"),
    Flag("executor", "NAME", "Running"),
    Flag("ray_address", "ADDRESS", "Running"),
    Flag("tensorboard", "DIR", "Running"),
)
STUDY = CONFIG + ENV_ARGS + ACTOR + RESUME + MODEL + MEMORY_MODELS + SIZE + SAMPLING + RUNNING
"""What a study takes that has a design of its own."""


class ModelChoice(NamedTuple):
    """The arguments of ``load_model(spec, **settings)``. `spec` is None without ``--model``."""

    spec: str | None
    settings: dict[str, Any]


def without(group: Flags, *keys: str) -> Flags:
    return tuple(flag for flag in group if flag.key not in keys)


def only(group: Flags, *keys: str) -> Flags:
    return tuple(flag for flag in group if flag.key in keys)


def given(ctx: typer.Context) -> dict[str, Any]:
    """The values of the flags that were given, by their keys."""
    return dict(ctx.meta.get(_GIVEN, {}))


def read_spec(ctx: typer.Context, **values: Any) -> RunSpec:
    """The spec from the ``--config`` file, the flags, and the command's own `values`."""
    from_flags = given(ctx)
    return load_spec(from_flags.pop("config", None), **(from_flags | values))


def read_model(ctx: typer.Context) -> ModelChoice:
    """For a command that needs only the model."""
    spec = read_spec(ctx)
    return ModelChoice(spec.model_spec, spec.model.given())


def add_flags(command: Any, flags: Iterable[Flag]) -> None:
    """Give a command these options. They do not become arguments of its function."""
    command.params = [*command.params, *map(_option, flags)]


def _option(flag: Flag) -> Any:
    def remember(ctx: typer.Context, value: Any) -> None:
        if value is not None:
            ctx.meta.setdefault(_GIVEN, {})[flag.key] = flag.read(value) if flag.read else value

    declared = typer.Option(
        *(flag.names or [flag.name]),
        metavar=flag.metavar,
        help=_help(flag),
        rich_help_panel=flag.topic,
        callback=remember,
        expose_value=False,
    )
    kind = _type(flag) | None

    # Typer makes an option only from a function's parameter.
    def holder(value: Annotated[kind, declared] = None) -> None: ...  # type: ignore[valid-type]

    app = typer.Typer(add_completion=False)
    app.command()(holder)
    [option] = typer.main.get_command(app).params
    option.name = f"setting_{flag.key}"  # The command may have an argument of the same name.
    return option


def _owner(flag: Flag) -> type[Settings]:
    return RunSpec if flag.key in RunSpec.model_fields else ModelSettings


def _type(flag: Flag) -> Any:
    if flag.key == "config":
        return Path
    if flag.repeats:
        return list[str]
    annotation = _owner(flag).model_fields[flag.key].annotation
    allowed = typing.get_args(annotation) or (annotation,)
    return next((kind for kind in (bool, int, float) if kind in allowed), str)


def _help(flag: Flag) -> str:
    if flag.key == "config":
        return "A TOML file with further settings. Flags take precedence over it."
    text = _owner(flag).meaning(flag.key).replace("``", "`")
    field = _owner(flag).model_fields[flag.key]
    if flag.repeats:
        return f"{text} Repeatable."
    if field.default is None or field.default is False:
        return text
    return f"{text} Default: {field.default}."
