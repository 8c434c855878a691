"""How a policy makes a new memory for each seed."""

import copy
import functools
import inspect
import tempfile
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from jc_envs import JcEnvsError, Memory, Model, UsageError
from jc_envs.abilities import Abilities
from jc_envs.agents.memories import make_memory
from jc_envs.agents.models import LanguageModel
from jc_envs.agents.retrieval import make_embedder
from jc_envs.registry import call_with, check_settings
from jc_envs.wrappers.keeping import KeeperStage

from .policy_text import FACTORY_ARGUMENTS, PolicyPart
from .spec import PolicySettings, RunSpec

NewMemory = Callable[[Model | None, int, Path], Memory]
"""Makes an empty memory from a model, a seed and a folder."""


def memory_factory(label: str, part: PolicyPart, spec: RunSpec, table: PolicySettings) -> NewMemory:
    return functools.partial(_counted_for, label, _factory(label, part, spec, table))


def _factory(label: str, part: PolicyPart, spec: RunSpec, table: PolicySettings) -> NewMemory:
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


def try_out(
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


def forgetting(
    factory: NewMemory, keeper: KeeperStage, model: Model | None, seed: int, folder: Path
) -> Memory:
    return keeper.around_memory(factory(model, seed, folder), seed)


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
