"""Building a memory from its name, or from its file."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NoReturn, cast

from jc_envs import Model, UsageError
from jc_envs.errors import unknown
from jc_envs.migrate import migrate
from jc_envs.migrate.memories import with_later_keys
from jc_envs.prompts import read_prompt
from jc_envs.registry import parts

from .base import StoredMemory
from .settings import MemorySettings
from .shelves import pack

SAVED = "saved"
_BY_NAME: Mapping[str, type[StoredMemory]] = {
    name: part.load() for name, part in parts("memory").items()
}
MEMORIES: Mapping[str, str] = {name: memory.summary for name, memory in _BY_NAME.items()}
"""Each built-in memory's name, with a line about it."""


def is_memory(spec: str) -> bool:
    """Whether `make_memory` knows the name in a spec."""
    return spec.partition(":")[0] in (*MEMORIES, SAVED)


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
            ``random``, a mode, or a file from ``jc-envs train mode``. ``saved:PATH`` is a stored
            memory, which ignores demonstrations and learns on unless ``learns`` is set false.
        model: The language model for synthesis. Without one, synthesis is model-free.
        settings: A `MemorySettings`, or a mapping of its keys and the memory's own. For a saved
            memory, those that are given take the place of the stored ones.
        seed: Mixed into the mode policy's chance.
    """
    name, colon, argument = spec.partition(":")
    if isinstance(settings, MemorySettings):
        settings = settings.model_dump(exclude_unset=True)
    given = dict(settings or {})
    if name == SAVED and argument:
        if not isinstance(learns := given.pop("learns", True), bool):
            raise UsageError(f"The setting learns is {learns!r}. Give true or false.")
        memory = _read(Path(argument).expanduser(), model, given)
        memory._enter_new_run(learns=learns)
        return memory
    if name not in _BY_NAME:
        raise unknown("memory", name, [*MEMORIES, f"{SAVED}:PATH"])
    if _BY_NAME[name].needs_model and model is None:
        raise UsageError(
            f"The baseline {name!r} needs a language model. Give one with --model hf:NAME or "
            "--model openai:NAME (in Python, model=load_model(...))."
        )
    parsed = _BY_NAME[name].settings_class.parse(given, f"the memory settings of {name!r}")
    # A wrong prompt folder is to stop a run at its start.
    read_prompt("abstraction", parsed.prompts)
    memory = _BY_NAME[name](model, parsed, seed)
    if colon:
        memory._take_argument(argument)
    memory._check()
    return memory


class _AbsentModel:
    """Lets a memory be inspected and edited without its model, but never run without it."""

    def _refuse(self, *arguments: object, **options: object) -> NoReturn:
        raise UsageError(
            "This memory was built with a language model, and needs one for this. "
            "Load it with load_memory(path, model=load_model(...))."
        )

    count_tokens = generate = choose = embed = _refuse
    context_size = property(_refuse)


def load_memory(path: str | Path, model: Model | None = None) -> StoredMemory:
    """A saved memory, such as RUN/memories/NAME.json. `model` is needed only for synthesis."""
    return _read(path, model, {})


def _read(path: str | Path, model: Model | None, settings: Mapping[str, Any]) -> StoredMemory:
    try:
        state = json.loads(
            Path(path).read_bytes(),
            object_hook=lambda item: pack(item) if "final_observation" in item else item,
        )
        state = with_later_keys(migrate("memories", state, Path(path)))
        if model is None and state["language_model"]:
            model = cast(Model, _AbsentModel())
        kind = _BY_NAME[state["memory"]]
        parsed = kind.settings_class.parse({**state["settings"], **settings}, str(path))
        memory = kind(model, parsed, state["seed"])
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
