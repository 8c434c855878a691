"""The policies of a run, each checked and described before any work."""

import copy
import functools
import inspect
import tempfile
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from jc_envs import JcEnvsError, Memory, Model, UsageError
from jc_envs.abilities import Abilities
from jc_envs.agents.memories import StoredMemory, make_memory
from jc_envs.agents.models import LanguageModel
from jc_envs.agents.retrieval import make_embedder
from jc_envs.errors import unknown
from jc_envs.pruning import met_tasks, resolve_method, training_cost
from jc_envs.pruning.learned_selector import LearnedSelector
from jc_envs.registry import call_with, check_settings
from jc_envs.task_env import declares, hook

from .description import PolicyDescription
from .identity import portable
from .policy_text import FACTORY_ARGUMENTS, PolicyPart, labelled, read_parts
from .protocols import find_protocol
from .spec import PolicySettings, PruningSettings, RunSpec
from .tasks import Env

NewMemory = Callable[[Model | None, int, Path], Memory]
DEFAULT_MEMORIES = ("none", "trajectory", "abstraction", "joint", "anti-persistence")
"""What is compared in an env that declares no policies of its own."""


@dataclass(frozen=True)
class Policy:
    """A memory, pruners, or both.

    Attributes:
        new_memory: Makes an empty memory from a model, a seed and a folder. None for no memory.
        abilities: What that memory can do.
        pruner: A `method` of `prune`, or None.
        met_tasks: The digests of the tasks that its files met before the run.
        unread: The settings in its description that its memory does not read.
    """

    label: str
    description: PolicyDescription
    pruning: PruningSettings
    new_memory: NewMemory | None = None
    abilities: Abilities = Abilities(trains=False)  # noqa: RUF009 (it is frozen)
    pruner: Any = None
    met_tasks: frozenset[str] = frozenset()
    unread: frozenset[str] = frozenset()

    @property
    def doubt(self) -> str | None:
        """What it depends on that could change unseen, in words for a message."""
        return self.description.doubt


def choose_policies(spec: RunSpec, env: Env, model: LanguageModel | None) -> list[Policy]:
    """The policies that the spec names, or else those that suit the env."""
    protocol = find_protocol(spec.protocol)
    if not spec.policy and not any(table.spec for table in spec.policies.values()):
        suited = hook(env, "default_policies") if protocol.has_rounds else ()
        spec = spec.changed(policy=suited or DEFAULT_MEMORIES)
    policies = read_policies(spec, model)
    has_baseline = any(p.label == "none" or not (p.new_memory or p.pruner) for p in policies)
    if protocol.needs_baseline and not has_baseline:
        policies.insert(0, _read_policy("none", "none", spec, None))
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


def read_policies(spec: RunSpec, model: LanguageModel | None) -> list[Policy]:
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
    return [_read_policy(label, written, spec, model) for label, written in asked]


def _read_policy(label: str, written: Any, spec: RunSpec, model: LanguageModel | None) -> Policy:
    table = spec.policies.get(label, PolicySettings())
    parts = read_parts(written)
    memories = [part for part in parts if part.role == "memory"]
    pruners = [part for part in parts if part.role == "pruner"]
    if len(memories) > 1:
        raise UsageError(f"{label!r} has more than one memory. Join one memory and any pruners.")
    pruning = PruningSettings.parse(
        spec.pruning.given() | table.pruning, f"[policies.{label}.pruning]"
    )
    policy = Policy(label, _describe(written, parts), pruning)
    if memories:
        policy = _with_memory(policy, memories[0], spec, table, model)
    if table.settings and not policy.new_memory and not (pruners and pruners[0].is_plug_in):
        raise UsageError(
            f"{label!r} has no memory or pruner of your own to take settings. "
            f"A built-in pruner's go in [policies.{label}.pruning]."
        )
    if pruners:
        policy = _with_pruners(policy, pruners, {} if policy.new_memory else table.settings)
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
    policy: Policy,
    part: PolicyPart,
    spec: RunSpec,
    table: PolicySettings,
    model: LanguageModel | None,
) -> Policy:
    description = policy.description.changed(memory=part.identity)
    if part.source == "none":
        return replace(policy, description=description)
    factory = _memory_factory(policy.label, part, spec, table)
    new_memory = functools.partial(_counted_for, policy.label, factory)
    for_memory = model.synthesis if model else None
    memory, abilities = _try_out(policy.label, new_memory, for_memory, spec.first_seed)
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


def _with_pruners(policy: Policy, parts: list[PolicyPart], settings: Mapping[str, Any]) -> Policy:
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


def _memory_factory(
    label: str, part: PolicyPart, spec: RunSpec, table: PolicySettings
) -> NewMemory:
    if not part.is_plug_in:
        settings = spec.memory.given() | table.memory | table.settings
        return functools.partial(_built_in_memory, part.for_workers, settings)
    if table.memory:
        raise UsageError(
            f"[policies.{label}.memory] is for built-in memories, and {label!r} would ignore it. "
            "Give your factory's arguments as settings = { ... }."
        )
    if hasattr(part.source, "recall") and not inspect.isclass(part.source):
        if table.settings:
            raise UsageError(
                f"{label!r} is already made. Give its class, so that it gets settings."
            )
        return functools.partial(_copied_memory, part.source)
    check_settings(part.source, table.settings, FACTORY_ARGUMENTS)
    return functools.partial(_users_memory, part.source, table.settings, spec.memory.retrieval)


def _try_out(
    label: str, new_memory: NewMemory, model: Model | None, seed: int
) -> tuple[Memory, Abilities]:
    """Make one memory before any work, to see that it can be made and what it can do."""
    with tempfile.TemporaryDirectory() as folder:
        try:
            memory = new_memory(model, seed, Path(folder))
        except JcEnvsError:
            raise
        except (Exception, SystemExit) as error:
            raise UsageError(f"Cannot make the memory of {label!r}: {error!r}.") from error
        abilities = Abilities.of(memory)
        if abilities.close:
            abilities.close()
    return memory, abilities


def _counted_for(
    label: str, factory: NewMemory, model: Model | None, seed: int, folder: Path
) -> Memory:
    """Calls from a thread of the memory's own are then still counted for its policy."""
    if isinstance(model, LanguageModel):
        model = model.for_policy(label)
    return factory(model, seed, folder)


def _built_in_memory(
    name: str, settings: Mapping[str, Any], model: Model | None, seed: int, folder: Path
) -> Memory:
    return make_memory(name, model=model, settings=settings, seed=seed)


def _copied_memory(memory: Memory, model: Model | None, seed: int, folder: Path) -> Memory:
    try:
        return copy.deepcopy(memory)
    except Exception as error:
        raise UsageError(
            f"Each seed needs a memory of its own, and this {type(memory).__name__} cannot be "
            f"copied ({error}). Give its class, or a function of `folder` that makes one."
        ) from error


def _users_memory(
    factory: Callable[..., Memory],
    settings: Mapping[str, Any],
    retrieval: str,
    model: Model | None,
    seed: int,
    folder: Path,
) -> Memory:
    named = inspect.signature(factory).parameters
    if "folder" in named:
        folder.mkdir(parents=True, exist_ok=True)
    embedder = make_embedder(retrieval, model) if "embedder" in named else None
    supplies = {"model": model, "seed": seed, "folder": folder, "embedder": embedder}
    memory: Memory = call_with(factory, settings, supplies)
    return memory
