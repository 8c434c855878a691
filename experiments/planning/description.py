"""What a run stores about itself, and what reports and replays read back."""

from collections.abc import Mapping
from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict, model_validator

from jc_envs.agents.language.actor import ActorSettings
from jc_envs.agents.memories import MEMORIES, MemorySettings
from jc_envs.agents.models import ModelSettings

from .spec import PruningSettings, RunSpec

Quality = Literal["success", "score"]


class _Described(BaseModel):
    """A field that was never set is left out of the JSON."""

    model_config = ConfigDict(extra="forbid", protected_namespaces=(), defer_build=True)


class About(_Described):
    """The conditions of a run, as ``summary.json`` gives them. No field holds a path.

    Attributes:
        data: What the env says that its tasks are made from.
        actor: ``model-free``, ``language model``, or ``py:NAME`` for a user's own.
        agent: Whether that is an agent loop, which plays whole episodes.
        weights: What a server says of the weights that it serves.
        trajectories: The checksum of the demonstrations from elsewhere.
        task: What a task asks for, in one sentence.
        actor_note: What a reader must know of the env's model-free actor.
        actor_ranks: False if that actor can tell no memories apart.
        type_shares: Each task type's share of the sample, and its share of the split.
        left_out: The training tasks that were left out because they are also held out.
    """

    env: str
    env_args: dict[str, Any]
    data: dict[str, Any]
    model: dict[str, Any] | None
    actor: str
    eval_split: str
    eval_tasks: int
    split_tasks: int
    max_steps: int
    demos: int
    rounds: int
    train_tasks: int
    batch_size: int = 5
    eval_every: int | None = None
    agent: bool = False
    protocol: str = "frozen"
    group_size: int | None = None
    flipped_share: float | None = None
    memory_budget: int | None = None
    train_pool: int | None = None
    train_env: str | None = None
    train_env_args: dict[str, Any] | None = None
    judge: bool = False
    weights: str | None = None
    synthesis_model: dict[str, Any] | None = None
    trajectories: str | None = None

    # The fields from here on inform a reader. They may differ between runs that are compared.
    task: str | None = None
    headline: Quality = "success"
    cost_unit: str | None = None
    actor_note: str | None = None
    actor_ranks: bool = True
    capacity: float | None = None
    max_missing: float = 0.1
    price: dict[str, str] | None = None
    task_mix: str | None = None
    type_shares: dict[str, tuple[float, float]] = {}
    task_list: str | None = None
    left_out: int = 0
    remarks: list[str] = []

    @property
    def model_free(self) -> bool:
        return self.actor == "model-free"

    def settings(self) -> dict[str, Any]:
        """The fields that decide the results."""
        names = list(About.model_fields)
        return self.model_dump(include=set(names[: names.index("task")]), exclude_unset=True)


class RunSetup(_Described):
    """What else decides the results of every policy. Long lists and code appear as checksums.

    Attributes:
        env_source: The checksum of a user's env, as `actor_source` is that of their actor. It
            keeps unlike runs from being pooled, and never allows a stored episode to be reused.
        study: What a study changes in every policy.
    """

    held_out_tasks: str
    training_tasks: str | None = None
    step_limits: str | None = None
    env_defaults: dict[str, Any] = {}
    env_source: str | None = None
    actor_source: str | None = None
    model_settings: dict[str, Any] | None = None
    actor_settings: dict[str, Any] | None = None
    study: dict[str, Any] = {}

    @model_validator(mode="after")
    def _fill_in_newer_settings(self) -> Self:
        if self.model_settings is not None:
            defaults = ModelSettings().model_dump(exclude=set(ModelSettings.FREE_TO_CHANGE))
            self.model_settings = defaults | self.model_settings
        if self.actor_settings is not None:
            self.actor_settings = ActorSettings().model_dump() | self.actor_settings
        return self


class PolicyDescription(_Described):
    """One policy. A file that it reads, and a user's code, appear as checksums.

    Attributes:
        memory: The memory's name, as `keeper` and `pruner` are those of its other parts.
        settings: The settings of its memory, or of a user's pruner.
        keeper_settings: Those of its keeper.
        thoughts: Whether its memory has the actor think before it acts.
        ingests: Whether its memory takes in the env's records.
        training_cost: What the training of its pruner took.
        study: What a study changes in this policy.
        spec: The policy as it was typed, paths included. None for an object.
        summary: What it does, in one line.
        bound: Whether it reads the ground truth.
        reconstructed: Its parts that we rebuilt from a paper's description.
        keeps_env_records: Whether its keeper chooses among the env's records, not its memory's.
        one_build: Whether every seed starts from the same memory, which was built before the run.
        learned_held_out: How many held-out tasks it is known to have met before the run.
        doubt: What it depends on that could change unseen, such as ``"your memory py:Notes"``.
    """

    memory: str | None = None
    keeper: str | None = None
    pruner: str | None = None
    capacity: float | None = None
    settings: dict[str, Any] = {}
    keeper_settings: dict[str, Any] = {}
    pruning: dict[str, Any] = {}
    thoughts: bool = False
    ingests: bool = False
    recalls_every_step: bool = False
    judges_itself: bool = False
    training_cost: dict[str, int] | None = None
    study: dict[str, Any] = {}

    # The fields from here on follow from those above, or from the run.
    spec: str | None = None
    seeds: list[int] = []
    summary: str = ""
    bound: bool = False
    reconstructed: list[str] = []
    keeps_env_records: bool = False
    one_build: bool = False
    learned_held_out: int = 0
    doubt: str | None = None

    @model_validator(mode="after")
    def _fill_in_newer_settings(self) -> Self:
        if self.pruning:
            self.pruning = PruningSettings().model_dump() | self.pruning
        if self.settings and (self.memory or "").partition(":")[0] in MEMORIES:
            self.settings = MemorySettings().model_dump() | self.settings
        return self

    def changed(self, **values: Any) -> Self:
        return self.model_copy(update=values)

    def identity(self) -> dict[str, Any]:
        """The fields that decide its results. Two policies are the same if these are."""
        names = list(PolicyDescription.model_fields)
        return self.model_dump(include=set(names[: names.index("spec")]), exclude_defaults=True)


class SeedTasks(_Described):
    """The ids of the tasks that one seed learns from."""

    demos: list[str]
    rounds: list[str]


class RunDescription(_Described):
    """All that a run knows of itself, apart from its episodes.

    Attributes:
        held_out: The ids of the held-out tasks, in order.
        training: The training tasks by seed.
        given: The values of its `RunSpec` that the user gave, paths included. Objects, addresses
            and limits are left out.
        named: The keys of those values at any depth, over every command that added to the run.
        versions: The versions of Python and the libraries, once for each set that played in it.
        sweep: The ``keys`` and ``points`` of the sweep that chose its settings.
        doubt: What every policy depends on that could change unseen, such as a user's actor.
    """

    about: About
    setup: RunSetup
    policies: dict[str, PolicyDescription]
    held_out: list[str]
    training: dict[int, SeedTasks] = {}
    given: dict[str, Any] = {}
    named: list[str] = []
    versions: list[dict[str, str]] = []
    sweep: dict[str, Any] | None = None
    doubt: str | None = None

    @property
    def spec(self) -> RunSpec:
        return RunSpec.parse(self.given, "the run's stored settings")

    @property
    def seeds(self) -> list[int]:
        return sorted({seed for policy in self.policies.values() for seed in policy.seeds})

    def settings(self) -> dict[str, Any]:
        """All that decides the results of every policy, as JSON values."""
        return self.about.settings() | self.setup.model_dump(exclude_defaults=True)

    def to_json(self) -> dict[str, Any]:
        return self.model_dump(mode="json", exclude_unset=True)


def comparable(old: Mapping[str, Any], new: Mapping[str, Any]) -> list[dict[str, Any]]:
    """Two runs' settings, less what only one of them knows.

    A run may have had no training tasks, its server may have stated no weights, and an earlier
    release may have taken no checksum of its data's ``contents``.
    """
    sides = _without_unshared(old, new, {"training_tasks", "weights"})
    data = _without_unshared(old.get("data", {}), new.get("data", {}), {"contents"})
    return [side | {"data": its_data} for side, its_data in zip(sides, data, strict=True)]


def _without_unshared(
    old: Mapping[str, Any], new: Mapping[str, Any], optional: set[str]
) -> list[dict[str, Any]]:
    unshared = optional - (old.keys() & new.keys())
    return [{key: side[key] for key in side if key not in unshared} for side in (old, new)]
