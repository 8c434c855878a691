"""The policies of a run, each checked and described before any work."""

import functools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from jc_envs import UsageError
from jc_envs.abilities import Abilities
from jc_envs.agents.memories import StoredMemory
from jc_envs.agents.models import LanguageModel
from jc_envs.errors import unknown
from jc_envs.evidence import EvidenceEnv
from jc_envs.keeping.naming import KeeperChoice
from jc_envs.pruning import met_tasks, resolve_method, training_cost
from jc_envs.pruning.learned_selector import LearnedSelector
from jc_envs.registry import PLUG_IN, check_settings
from jc_envs.task_env import declares, hook
from jc_envs.wrappers.keeping import KeeperStage

from .description import PolicyDescription
from .envs import Env
from .identity import portable
from .memories import NewMemory, forgetting, memory_factory, try_out
from .policy_text import PolicyPart, labelled, read_parts
from .protocols import find_protocol
from .spec import PolicySettings, PruningSettings, RunSpec

DEFAULT_MEMORIES = ("none", "trajectory", "abstraction", "joint", "anti-persistence")
"""What is compared in an env that declares no policies of its own."""
DEFAULT_KEEPERS = tuple(
    f"keep:{name}" for name in ("fifo", "random", "longest", "novel", "first-person")
)
"""What is compared on questions when a capacity is given."""


@dataclass(frozen=True)
class PlannedPolicy:
    """A memory, a keeper and pruners, or some of them.

    Attributes:
        new_memory: Makes an empty memory from a model, a seed and a folder. None for no memory.
        abilities: What that memory can do.
        keeper: Its keeper, if that chooses among the env's records. One that makes its memory
            forget is part of `new_memory`.
        pruner: A `method` of `prune`, or None.
        met_tasks: The digests of the tasks that its files met before the run.
        unread: The settings in its description that its memory does not read.
    """

    label: str
    description: PolicyDescription
    pruning: PruningSettings
    new_memory: NewMemory | None = None
    abilities: Abilities = Abilities(trains=False)  # noqa: RUF009 (it is frozen)
    keeper: KeeperStage | None = None
    pruner: Any = None
    met_tasks: frozenset[str] = frozenset()
    unread: frozenset[str] = frozenset()

    @property
    def doubt(self) -> str | None:
        """What it depends on that could change unseen, in words for a message."""
        return self.description.doubt

    @property
    def has_users_code(self) -> bool:
        parts = self.description.memory, self.description.keeper, self.description.pruner
        return any(PLUG_IN in part for part in parts if part)


def choose_policies(spec: RunSpec, env: Env, model: LanguageModel | None) -> list[PlannedPolicy]:
    """The policies that the spec names, or else those that suit the env."""
    protocol = find_protocol(spec.protocol)
    if not spec.policy and not any(table.spec for table in spec.policies.values()):
        spec = spec.changed(policy=_default_policies(spec, env))
    policies = [
        _read_policy(label, written, spec, env, model) for label, written in _labelled(spec)
    ]
    if protocol.needs_baseline and not any(map(_is_baseline, policies)):
        policies.insert(0, _read_policy("none", "none", spec, env, model))
    if spec.capacity and not any(policy.description.keeper for policy in policies):
        raise UsageError(
            "--capacity is the size of a keeper's store, and no policy has a keeper. Add one, as "
            "in -p keep:fifo or -p trajectory+keep:lru. To limit what is shown, use "
            "--memory-budget."
        )
    for policy in policies:
        stages = policy.pruner if isinstance(policy.pruner, tuple) else (policy.pruner,)
        if "oracle" in stages and not declares(env, "oracle_records"):
            raise UsageError(
                "This env does not say which records a task needs, so it has no oracle. "
                "Choose another pruner."
            )
        if policy.abilities.ingest and declares(env, "corpus") and not protocol.has_rounds:
            raise UsageError(
                f"{policy.label!r} takes in this env's records once, and is then frozen. "
                "Drop --protocol."
            )
    return policies


def _default_policies(spec: RunSpec, env: Env) -> Sequence[str]:
    if spec.capacity and isinstance(env.unwrapped, EvidenceEnv):
        has_gold = any(question.evidence for question in env.unwrapped.questions.values())
        return (*DEFAULT_KEEPERS, "keep:oracle") if has_gold else DEFAULT_KEEPERS
    declared: Sequence[str] = hook(env, "default_policies")
    return declared if declared and find_protocol(spec.protocol).has_rounds else DEFAULT_MEMORIES


def _is_baseline(policy: PlannedPolicy) -> bool:
    return policy.label == "none" or not (policy.new_memory or policy.keeper or policy.pruner)


def _labelled(spec: RunSpec) -> list[tuple[str, Any]]:
    """The policies in the spec's `policy`, and those that its ``[policies]`` tables define."""
    asked = labelled(spec.policy)
    asked += [(label, table.spec) for label, table in spec.policies.items() if table.spec]
    labels = [label for label, _ in asked]
    for label in labels:
        if not isinstance(label, str) or not label.strip():
            raise UsageError(f"The label {label!r} is empty or not text. Name the policy.")
        if labels.count(label) > 1:
            raise UsageError(f"Two policies are labelled {label!r}. Name one: LABEL={label}.")
    if strays := spec.policies.keys() - set(labels):
        raise unknown("label in [policies]", strays.pop(), labels)
    return asked


def _read_policy(
    label: str, written: Any, spec: RunSpec, env: Env, model: LanguageModel | None
) -> PlannedPolicy:
    table = spec.policies.get(label, PolicySettings())
    parts = read_parts(written)
    memories = [part for part in parts if part.role == "memory"]
    pruners = [part for part in parts if part.role == "pruner"]
    keepers = [part for part in parts if part.role == "keeper"]
    if len(memories) > 1 or len(keepers) > 1:
        raise UsageError(
            f"{label!r} has more than one {'memory' if len(memories) > 1 else 'keeper'}. "
            "Join at most one memory, one keeper and any pruners."
        )
    pruning = PruningSettings.parse(
        spec.pruning.given() | table.pruning, f"[policies.{label}.pruning]"
    )
    policy = PlannedPolicy(label, _describe(written, parts), pruning)
    if memories:
        policy = _with_memory(policy, memories[0], spec, table, model)
    unclaimed = {} if policy.new_memory else table.settings
    if keepers:
        settings = table.keeper
        if not settings and keepers[0].is_plug_in:
            settings, unclaimed = unclaimed, {}
        capacity = table.capacity or spec.capacity
        policy = _with_keeper(policy, keepers[0], settings, capacity, env, model)
    elif table.capacity or table.keeper:
        raise UsageError(
            f"{label!r} has a capacity or settings for a keeper, but no keeper. Add one, such as "
            "+keep:lru."
        )
    if unclaimed and not (pruners and pruners[0].is_plug_in):
        raise UsageError(
            f"{label!r} has no memory, and no keeper or pruner of your own, to take settings. "
            f"A built-in pruner's go in [policies.{label}.pruning]."
        )
    if pruners:
        policy = _with_pruners(policy, pruners, unclaimed)
    return policy


def _describe(written: Any, parts: list[PolicyPart]) -> PolicyDescription:
    """What follows from the names of the parts alone."""
    registered = [part.registered for part in parts if part.registered]
    doubts = [f"your {part.role} {part.name}" for part in parts if part.is_plug_in]
    doubts += [f"the model in {part.name}" for part in parts if _names_a_folder(part.name)]
    return PolicyDescription(
        spec=written if isinstance(written, str) else None,
        summary="; then ".join(part.summary.removesuffix(".") for part in parts),
        bound=any(part.bound for part in registered),
        reconstructed=[part.name for part in registered if part.reconstructed],
        doubt=" and ".join(doubts) or None,
    )


def _names_a_folder(name: str) -> bool:
    """Whether it ends in a local encoder, whose files we take no checksum of."""
    _, colon, last = name.rpartition(":")
    return bool(colon and last) and Path(last, "config.json").expanduser().is_file()


def _with_memory(
    policy: PlannedPolicy,
    part: PolicyPart,
    spec: RunSpec,
    table: PolicySettings,
    model: LanguageModel | None,
) -> PlannedPolicy:
    description = policy.description.changed(memory=part.identity)
    if part.source == "none":
        return replace(policy, description=description)
    new_memory = memory_factory(policy.label, part, spec, table)
    for_memory = model.synthesis if model else None
    memory, abilities = try_out(policy.label, new_memory, for_memory, spec.first_seed)
    settings = table.settings
    if isinstance(memory, StoredMemory):
        starts_filled = next(memory.provenance(), None) is not None
        description = description.changed(one_build=starts_filled)
        policy = replace(policy, met_tasks=memory.met_tasks)
        if not part.is_plug_in:
            settings = memory.settings.model_dump()
            policy = replace(policy, unread=memory.unread_settings)
        if not description.doubt and _names_a_folder(memory.settings.retrieval):
            description = description.changed(doubt="the model in its retrieval folder")
    if ignored := sorted(policy.unread & table.settings.keys()):
        raise UsageError(
            f"{policy.label!r} would ignore the setting {ignored[0]!r}, which is for other "
            f"memories. It reads {', '.join(sorted(settings.keys() - policy.unread))}."
        )
    description = description.changed(
        settings=portable(settings),
        judges_itself=abilities.judges_itself,
        recalls_every_step=abilities.recalls_every_step,
    )
    return replace(policy, description=description, new_memory=new_memory, abilities=abilities)


def _with_keeper(
    policy: PlannedPolicy,
    part: PolicyPart,
    settings: Mapping[str, Any],
    capacity: float | None,
    env: Env,
    model: LanguageModel | None,
) -> PlannedPolicy:
    """On questions it chooses among the env's records, and elsewhere among its memory's."""
    if capacity is None:
        raise UsageError(
            f"The keeper of {policy.label!r} needs to know the size of its store. Add --capacity: "
            "a share of the stream's tokens such as 0.1, or a number of tokens such as 20000."
        )
    for_keeper = model.synthesis.for_policy(policy.label) if model else None
    keeper = KeeperChoice.of(part.for_workers).with_settings(settings)
    stage = KeeperStage(keeper, capacity, for_keeper)
    on_questions = isinstance(env.unwrapped, EvidenceEnv)
    description = policy.description.changed(
        keeper=part.identity, capacity=capacity, keeps_env_records=on_questions
    )
    if settings:
        description = description.changed(keeper_settings=portable(settings))
    met = policy.met_tasks | (stage.met_tasks or frozenset())
    policy = replace(policy, description=description, met_tasks=met)
    if on_questions:
        stage.around_env(env)  # This refuses a capacity that no record fits.
        return replace(policy, keeper=stage)
    if policy.new_memory is None:
        raise UsageError(
            f"In this env a keeper chooses among what a memory stores, and {policy.label!r} has no "
            "memory. Join the two, as in -p trajectory+keep:lru."
        )
    new_memory = functools.partial(forgetting, policy.new_memory, stage)
    _, abilities = try_out(policy.label, new_memory, for_keeper, seed=0)
    return replace(policy, new_memory=new_memory, abilities=abilities)


def _with_pruners(
    policy: PlannedPolicy, parts: list[PolicyPart], settings: Mapping[str, Any]
) -> PlannedPolicy:
    """`settings` are for the first pruner, which is then a user's own."""
    stages = [part.for_workers for part in parts]
    description = policy.description.changed(
        pruner="+".join(part.identity for part in parts), pruning=policy.pruning.model_dump()
    )
    if settings:
        check_settings(stages[0], settings)
        stages[0] = functools.partial(stages[0], **settings)
        description = description.changed(settings=portable(settings))
    resolve_method(tuple(part.source for part in parts))
    met = policy.met_tasks
    for part in parts:
        if isinstance(part.source, LearnedSelector):
            met |= part.source.policy.met_tasks or frozenset()
        if part.is_plug_in:
            continue
        met |= met_tasks(part.source)
        if cost := training_cost(part.source):
            description = description.changed(training_cost=cost)
    pruner = tuple(stages) if len(stages) > 1 else stages[0]
    return replace(policy, description=description, pruner=pruner, met_tasks=met)
