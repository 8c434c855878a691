"""Building a memory from its name, or from its file."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NoReturn, cast

from jc_envs import Model, UsageError
from jc_envs.errors import unknown

from ..prompts import read_prompt
from .anti_persistence import AntiPersistenceMemory
from .autorefine import AutoRefine
from .base import FORMAT, NoMemory, StoredMemory
from .baselines import React, Reflexion, Retry
from .expel import Expel
from .persistent import AbstractionMemory, JointMemory, TrajectoryMemory
from .settings import MemorySettings
from .shelves import pack

_CLASSES: tuple[type[StoredMemory], ...] = (
    NoMemory,
    TrajectoryMemory,
    AbstractionMemory,
    JointMemory,
    AntiPersistenceMemory,
    React,
    Retry,
    Reflexion,
    Expel,
    AutoRefine,
)
_BY_NAME = {memory.name: memory for memory in _CLASSES}
MEMORIES: Mapping[str, str] = {memory.name: memory.summary for memory in _CLASSES}


def make_memory(
    spec: str,
    *,
    model: Model | None = None,
    settings: MemorySettings | Mapping[str, Any] | None = None,
    seed: int = 0,
) -> StoredMemory:
    """An empty memory or baseline.

    Args:
        spec: A name in `MEMORIES`. ``anti-persistence:POLICY`` sets the mode policy: ``bandit``,
            ``random``, a mode, or a file from ``jc-envs train mode``.
        model: The language model for synthesis. Without one, synthesis is model-free.
        settings: A `MemorySettings`, or a mapping of its keys.
        seed: Mixed into the mode policy's chance.
    """
    name, colon, argument = spec.partition(":")
    if name not in _BY_NAME:
        raise unknown("memory", name, MEMORIES)
    if _BY_NAME[name].needs_model and model is None:
        raise UsageError(
            f"The baseline {name!r} needs a language model. Give one with --model hf:NAME or "
            "--model openai:NAME (in Python, model=load_model(...))."
        )
    if not isinstance(settings, MemorySettings):
        settings = MemorySettings.parse(settings or {}, "the memory settings")
    # A wrong prompt folder is to stop a run at its start.
    read_prompt("abstraction", settings.prompts)
    memory = _BY_NAME[name](model, settings, seed)
    if colon:
        if not isinstance(memory, AntiPersistenceMemory):
            raise UsageError(f"The memory {name!r} takes no argument. Drop ':{argument}'.")
        memory._use_policy(argument)
    return memory


class _AbsentModel:
    """Lets a memory be inspected and edited without its model, but never run without it."""

    def _refuse(self, *arguments: object, **options: object) -> NoReturn:
        raise UsageError(
            "This memory was built with a language model, and needs one for this. "
            "Load it with load_memory(path, model=load_model(...))."
        )

    count_tokens = generate = choose = _refuse
    context_size = property(_refuse)


def load_memory(path: str | Path, model: Model | None = None) -> StoredMemory:
    """A saved memory, such as RUN/memories/NAME.json. `model` is needed only for synthesis."""
    try:
        state = json.loads(
            Path(path).read_bytes(),
            object_hook=lambda item: pack(item) if "final_observation" in item else item,
        )
        if state["format"] > FORMAT:
            raise UsageError(
                f"{path} has memory format {state['format']}, and this version of jc-envs reads "
                f"up to {FORMAT}. Upgrade jc-envs."
            )
        if model is None and state["language_model"]:
            model = cast(Model, _AbsentModel())
        settings = MemorySettings.parse(state["settings"], str(path))
        memory = _BY_NAME[state["memory"]](model, settings, state["seed"])
        memory._load(state)
    except UsageError:
        raise
    except (OSError, ValueError, LookupError, TypeError, AttributeError) as error:
        cause = " ".join(str(error).partition("[type=")[0].split())
        raise UsageError(
            f"Cannot read {path} as a saved memory ({type(error).__name__}: {cause:.200}). "
            "Give a file from memory.save(), or from a run's memories folder."
        ) from error
    memory._apply_quarantine()
    return memory
