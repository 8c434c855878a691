"""`RunSpec`: all that a user asks of a comparison, from flags, a TOML file or arguments."""

import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import Field

from jc_envs import UsageError
from jc_envs.agents.memories import MemorySettings
from jc_envs.agents.models import ModelSettings
from jc_envs.chat.settings import ActorSettings
from jc_envs.settings import Settings

ConfigSource = str | Path | Mapping[str, Any] | None


class PruningSettings(Settings):
    """How pruners search.

    Attributes:
        max_queries: The most subsets that a search may ask about at one decision.
        k: How many records `top-k` and `random` keep, and how many of the most relevant ones
            `jointcore`, `gallop` and `cheapest` order by cost.
        min_f1: On questions, how closely (as F1) an answer from fewer records must agree with the
            answer from the whole memory.
    """

    max_queries: int = Field(default=256, ge=0)
    k: int = Field(default=4, ge=1)
    min_f1: float = Field(default=1.0, gt=0, le=1)


class PolicySettings(Settings):
    """The settings of one policy, which take the place of the shared ones.

    Attributes:
        spec: The policy, written as for ``-p``. Without it, ``-p`` must give this label.
        settings: The settings of its memory or, if it has none, of your own keeper or pruner.
        keeper: The settings of its keeper, where `settings` are another part's.
        memory: Its own values for keys of ``[memory]``.
        pruning: Its own values for keys of ``[pruning]``.
        capacity: Its own capacity, if it has a keeper.
    """

    spec: str | None = None
    settings: dict[str, Any] = Field(default_factory=dict)
    memory: dict[str, Any] = Field(default_factory=dict)
    keeper: dict[str, Any] = Field(default_factory=dict)
    pruning: dict[str, Any] = Field(default_factory=dict)
    capacity: float | None = Field(default=None, gt=0)


class RunSpec(Settings):
    """Everything that can be set. Each field is a key of the TOML file.

    Attributes:
        env_id: An id from `jc-envs list`, your_module:YourEnv-v0, or a .jsonl file of questions.
        policy: A policy to compare: a memory, a keeper and pruners, any of them, joined by +. It
            may begin with LABEL=.
        model_spec: hf:NAME for a local Transformers model, or openai:NAME for an OpenAI-compatible
            server.
        actor_spec: Your own function, which chooses each action in place of our actor.
        agent: Your own agent loop, which plays each whole episode.
        seeds: How many seeds to play. Each builds a memory of its own.
        first_seed: The first seed. The others follow it.
        eval_tasks: The most held-out tasks to play.
        rounds: How many rounds of training a memory gets.
        train_tasks: How many training tasks each round has.
        train_pool: Draw all training tasks from a pool of this size. By default they come from
            the whole split.
        demos: How many demonstrations a memory starts from. By default 12, or 0 if the env has
            none.
        max_steps: The step limit of an episode. By default the env's own, or else 1,000.
        memory_budget: The most tokens of recalled memory, the same for every policy. By default
            40% of the model's context up to 16,000, or 3,276 if its context size is unknown.
            Without a model there is no limit.
        capacity: The size of a keeper's store. Under 1 it is a share of the stream's tokens, and
            otherwise a number of tokens.
        protocol: When memories learn and when they are measured. `jc-envs list` has the choices.
        eval_split: The split that is scored: test, dev for tuning, or all if no policy trains.
        eval_every: Also play the held-out tasks before the first round and after every so many
            rounds, for a learning curve.
        batch_size: How many training tasks read the same state of the memory, and so can run at
            once. A bandit learns more slowly from large batches.
        group_size: For ``replay`` and ``repair``, the number of tasks between two measurements.
        flipped_share: For ``repair``, the share of outcomes that a memory is first told wrongly.
        train_env: For the transfer protocol, the env in which memories learn.
        train_env_args: The arguments of that env.
        task_list: The held-out tasks: a published list such as expel-134, or a file with one task
            id on each line.
        task_mix: How task types are sampled: balanced, or as in the benchmark. By default the env
            decides.
        trajectories: A file of demonstrations from elsewhere.
        max_missing: The share of held-out episodes that a policy may lack and still be ranked.
        judge: On questions, also have the model judge each answer.
        resume: Reuse stored episodes that depend on your own code, or on a server whose weights
            are unknown. You vouch that neither has changed.
        workers: How many episodes are played at once. This never changes a result.
        executor: Where episodes run: auto, threads, processes or ray.
        ray_address: The address of a running Ray cluster. By default a local one is started.
        tensorboard: A folder to write curves to while the run goes on.
        env: An argument of the env.
    """

    env_id: str | None = None
    # In Python, each of these four may also hold objects.
    policy: Any = None
    model_spec: Any = None
    actor_spec: Any = None
    agent: Any = None

    seeds: int = Field(default=3, ge=1, le=10_000)
    first_seed: int = Field(default=0, ge=0, lt=2**31)
    eval_tasks: int = Field(default=200, ge=1)
    rounds: int = Field(default=10, ge=0, le=100_000)
    train_tasks: int = Field(default=30, ge=1, le=1_000_000)
    train_pool: int | None = Field(default=None, ge=1)
    demos: int | None = Field(default=None, ge=0, le=100_000)
    max_steps: int | None = Field(default=None, ge=1)
    memory_budget: int | None = Field(default=None, ge=0)
    capacity: float | None = Field(default=None, gt=0)

    protocol: str = "frozen"
    eval_split: Literal["dev", "test", "all"] = "test"
    eval_every: int | None = Field(default=None, ge=1)
    batch_size: int = Field(default=5, ge=1)
    group_size: int = Field(default=20, ge=1)
    flipped_share: float = Field(default=1.0, gt=0, le=1)
    train_env: str | None = None
    train_env_args: dict[str, Any] = Field(default_factory=dict)
    task_list: str | None = None
    task_mix: Literal["balanced", "benchmark"] | None = None
    trajectories: str | None = None
    max_missing: float = Field(default=0.1, ge=0, le=1)
    judge: bool = False

    resume: bool = False
    workers: int = Field(default=1, ge=1, le=1024)
    executor: str = "auto"
    ray_address: str | None = None
    tensorboard: str | None = None

    env: dict[str, Any] = Field(default_factory=dict)
    memory: MemorySettings = Field(default_factory=MemorySettings)
    pruning: PruningSettings = Field(default_factory=PruningSettings)
    model: ModelSettings = Field(default_factory=ModelSettings)
    actor: ActorSettings = Field(default_factory=ActorSettings)
    policies: dict[str, PolicySettings] = Field(default_factory=dict)

    def changed(self, **values: Any) -> Self:
        """A copy with other values. A table, such as ``memory={...}``, keeps its other keys."""
        return self.parse(_merged(self.given(), values))

    def with_defaults(self, **values: Any) -> Self:
        """A copy that has these values wherever the user gave none."""
        return self.parse(_merged(values, self.given()))


def load_spec(config: ConfigSource = None, /, **values: Any) -> RunSpec:
    """The spec from a TOML file or a mapping, and from values that take precedence over it.

    A value of None counts as not given. A key of ``[model]``, such as ``base_url``, may be given
    without its table.
    """
    if isinstance(config, (str, Path)):
        from_file = _read_toml(Path(config).expanduser())
        RunSpec.parse(from_file, str(config))
    else:
        from_file = dict(config or {})
    given: dict[str, Any] = {}
    for_model = dict(values.pop("model", None) or {})
    for key, value in values.items():
        if key == "model_revision":
            for_model["revision"] = value
        elif key in ModelSettings.model_fields and key not in RunSpec.model_fields:
            for_model[key] = value
        elif value is not None or key not in RunSpec.model_fields:
            given[key] = _path_as_text(value)
    for_model = {key: _path_as_text(value) for key, value in for_model.items() if value is not None}
    if for_model:
        given["model"] = for_model
    return RunSpec.parse(_merged(from_file, given))


def _path_as_text(value: Any) -> Any:
    return str(value) if isinstance(value, Path) else value


def _merged(below: Mapping[str, Any], above: Mapping[str, Any]) -> dict[str, Any]:
    merged = dict(below)
    for key, value in above.items():
        is_table = key != "policy" and isinstance(value, Mapping)
        if is_table and isinstance(merged.get(key), Mapping):
            merged[key] = {**merged[key], **value}
        else:
            merged[key] = value
    return merged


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
