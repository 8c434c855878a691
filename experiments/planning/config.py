"""The settings of a comparison, from a TOML file and from arguments."""

import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal

from pydantic import Field

from jc_envs import UsageError
from jc_envs.agents.language.actor import ActorSettings
from jc_envs.agents.memories import MemorySettings
from jc_envs.agents.models import ModelSettings
from jc_envs.settings import Settings

ConfigSource = str | Path | Mapping[str, Any] | None


class PruningSettings(Settings):
    """Arguments of `JointCorePruning`.

    Attributes:
        max_queries: The most subsets that a search may ask about at one decision.
        k: How many records `top-k` and `random` keep, and how many of the most relevant ones
            `jointcore`, `gallop` and `cheapest` order by cost.
        min_f1: On questions: the F1 with the full memory's answer that a search must keep.
    """

    max_queries: int = Field(default=256, ge=0)
    k: int = Field(default=4, ge=1)
    min_f1: float = Field(default=1.0, gt=0, le=1)


class PolicySettings(Settings):
    """One label's own spec, its factory's arguments, and its departures from shared sections.

    Attributes:
        spec: The policy, as for ``-p``. Without it, the label must be given there.
        settings: Keyword arguments of your own factory or pruner, or a built-in memory's settings.
        memory: Its own values for keys of ``[memory]``.
        pruning: Its own values for keys of ``[pruning]``.
    """

    spec: str | None = None
    settings: dict[str, Any] = Field(default_factory=dict)
    memory: dict[str, Any] = Field(default_factory=dict)
    pruning: dict[str, Any] = Field(default_factory=dict)


class Config(Settings):
    """Everything that can be set.

    Attributes:
        demos: Demonstrations that a memory starts from. By default 12, or 0 if the env has none.
        rounds: Rounds of training.
        train_tasks: Training tasks per round.
        train_pool: Draw all training tasks from so many. By default from the whole split.
        eval_tasks: Held-out tasks, or the whole split if it is smaller.
        eval_split: ``dev`` is for tuning, and ``all`` for policies that do not train.
        eval_every: Also play the held-out tasks before round 1 and after every so many rounds.
        seeds: How many seeds, which are consecutive. Each builds its own memory.
        first_seed: The first of them.
        batch_size: Training tasks that read one snapshot of the memory, and so can run at once.
            A bandit learns more slowly from large batches.
        max_steps: The step limit. By default the env's own, or else 1,000.
        protocol: ``frozen``, ``online``, ``transfer``, ``replay`` or ``repair``.
        group_size: For ``replay`` and ``repair``: the tasks between two measurements.
        flipped_share: For ``repair``: the share of outcomes that are first told wrongly.
        train_env: For ``transfer``: the env in which memories learn.
        train_env_args: Its arguments.
        task_list: The held-out tasks: a published list's name, or a file with one id a line.
        task_mix: Sample task types ``balanced``, or as in the ``benchmark``. By default the env
            decides.
        trajectories: A file of demonstrations from elsewhere.
        memory_budget: Tokens of recalled memory, the same for every policy. By default 40% of a
            model's context, up to 16,000, and no limit without a model.
        max_missing: The share of missing held-out episodes past which nothing is ranked.
        judge: On questions: whether a model's verdict is given beside F1.
        env: The env's arguments, as for ``--env-arg``.
    """

    demos: int | None = Field(default=None, ge=0, le=100_000)
    rounds: int = Field(default=10, ge=0, le=100_000)
    train_tasks: int = Field(default=30, ge=1, le=1_000_000)
    train_pool: int | None = Field(default=None, ge=1)
    eval_tasks: int = Field(default=200, ge=1)
    eval_split: Literal["dev", "test", "all"] = "test"
    eval_every: int | None = Field(default=None, ge=1)
    seeds: int = Field(default=3, ge=1, le=10_000)
    first_seed: int = Field(default=0, ge=0, lt=2**31)
    batch_size: int = Field(default=5, ge=1)
    max_steps: int | None = Field(default=None, ge=1)
    protocol: str = "frozen"
    group_size: int = Field(default=20, ge=1)
    flipped_share: float = Field(default=1.0, gt=0, le=1)
    train_env: str | None = None
    train_env_args: dict[str, Any] = Field(default_factory=dict)
    task_list: str | None = None
    task_mix: Literal["balanced", "benchmark"] | None = None
    trajectories: str | None = None
    memory_budget: int | None = Field(default=None, ge=0)
    max_missing: float = Field(default=0.1, ge=0, le=1)
    judge: bool = False
    env: dict[str, Any] = Field(default_factory=dict)
    memory: MemorySettings = Field(default_factory=MemorySettings)
    pruning: PruningSettings = Field(default_factory=PruningSettings)
    model: ModelSettings = Field(default_factory=ModelSettings)
    actor: ActorSettings = Field(default_factory=ActorSettings)
    policies: dict[str, PolicySettings] = Field(default_factory=dict)


def load_config(source: ConfigSource, overrides: Mapping[str, Any]) -> Config:
    """Read a file or a mapping, and lay over it each override that is not None."""
    if isinstance(source, (str, Path)):
        values = _read_toml(Path(source))
        Config.parse(values, str(source))
    else:
        values = dict(source or {})
    for key, value in overrides.items():
        if key == "model" and isinstance(value, Mapping):
            value = {name: given for name, given in value.items() if given is not None}
        if isinstance(value, Mapping) and isinstance(values.get(key), Mapping):
            value = {**values[key], **value}
        if isinstance(value, Path):
            value = str(value)
        if value is not None or key not in Config.model_fields:
            values[key] = value
    return Config.parse(values)


def _read_toml(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise UsageError(f"Cannot read the settings in {path}: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise UsageError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
    except tomllib.TOMLDecodeError as error:
        raise UsageError(
            f"{path} is not valid TOML: {error}. Write key = value, with text in straight "
            "quotes, decimals with a point, and true or false in lower case."
        ) from None
