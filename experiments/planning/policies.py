"""Reading a policy: ``[LABEL=]PART[+PART…]``, or a user's own object."""

import copy
import functools
import inspect
import re
import tempfile
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

from jc_envs import JcEnvsError, Memory, Model, UsageError
from jc_envs._util.plugins import load_object
from jc_envs.abilities import Abilities
from jc_envs.agents.memories import MEMORIES, StoredMemory, is_memory, make_memory
from jc_envs.agents.retrieval import make_embedder
from jc_envs.errors import unknown
from jc_envs.pruning import PRUNERS, resolve_method, training_cost
from jc_envs.settings import Settings

from .config import Config, PolicySettings, PruningSettings
from .identity import fingerprint, portable

Policies = Mapping[str, Any] | Iterable[str] | str
NewMemory = Callable[[Model | None, int, Path], Memory]
Section = TypeVar("Section", bound=Settings)

_SUPPLIED = ("model", "seed", "folder", "embedder")
_LABELLED = re.compile(r"(?P<label>[^=:]*)=(?P<spec>.*)", re.DOTALL)
_FOLDERS = re.compile(r"(?<=:).*[/\\]")


@dataclass(frozen=True)
class Policy:
    """A memory, pruners, or both.

    Attributes:
        spec: As typed, or None for an object given in Python.
        new_memory: Makes an empty memory from a model, a seed and a folder. None for no memory.
        pruner: A `method` of `prune`, or None.
        identity: All that decides its results, without paths.
        learned_tasks: The ids of the tasks that its memory knows before the run.
        unread: The settings in `identity` that its memory does not read.
    """

    label: str
    spec: str | None
    new_memory: NewMemory | None
    abilities: Abilities
    pruner: Any
    pruning: PruningSettings
    identity: dict[str, Any]
    learned_tasks: frozenset[str] = frozenset()
    unread: frozenset[str] = frozenset()


def read_policies(policies: Policies | None, config: Config, model: Model | None) -> list[Policy]:
    """The policies asked for, and those that the settings define. Errors come before any work."""
    if isinstance(policies, Mapping):
        labelled = list(policies.items())
    else:
        texts = [policies] if isinstance(policies, str) else policies or ()
        labelled = [_label(text) for text in texts]
    labelled += [(label, own.spec) for label, own in config.policies.items() if own.spec]
    labels = [label for label, _ in labelled]
    for label in labels:
        if not isinstance(label, str) or not label.strip():
            raise UsageError(f"The label {label!r} is empty or not text. Name the policy.")
        if labels.count(label) > 1:
            raise UsageError(f"Two policies are labelled {label!r}. Name one: LABEL={label}.")
    if strays := config.policies.keys() - set(labels):
        raise unknown("label in [policies]", strays.pop(), labels)
    return [_read(label, spec, config, model) for label, spec in labelled]


def _label(text: Any) -> tuple[str, str]:
    if not isinstance(text, str):
        raise UsageError(f"Give {text!r} a label: policies={{'mine': ...}}.")
    if match := _LABELLED.fullmatch(text):
        return match["label"].strip(), match["spec"]
    return "+".join(_FOLDERS.sub("", part) for part in _split(text)), text


def _split(spec: str) -> list[str]:
    parts: list[str] = []
    for piece in spec.split("+"):
        inside_path = parts and ":" in parts[-1] and re.match(r"[^:]*[./\\]", piece)
        parts.append(f"{parts.pop()}+{piece}" if inside_path else piece)
    return [part.strip() for part in parts]


def _read(label: str, spec: Any, config: Config, model: Model | None) -> Policy:
    own = config.policies.get(label, PolicySettings())
    pruning = _overlay(config.pruning, own.pruning, f"[policies.{label}.pruning]")
    parts = _split(spec) if isinstance(spec, str) else spec if isinstance(spec, tuple) else [spec]
    parts = [load_object(p[3:]) if isinstance(p, str) and p[:3] == "py:" else p for p in parts]
    memories = [part for part in parts if _role(part) == "memory"]
    pruners: list[Any] = [part for part in parts if _role(part) == "pruner"]
    if len(memories) > 1:
        raise UsageError(f"{label!r} has more than one memory. Join one memory and any pruners.")
    identity: dict[str, Any] = {"memory": _identity(memories[0])} if memories else {}
    new_memory, abilities = None, Abilities(trains=False)
    learned = unread = frozenset[str]()
    if memories and memories != ["none"]:
        new_memory = _factory(label, memories[0], config, own)
        with tempfile.TemporaryDirectory() as folder:
            abilities, made = _try_out(label, new_memory, model, config.first_seed, folder)
        settings: dict[str, Any] = {}
        if isinstance(made, StoredMemory):
            settings, learned = made.settings.model_dump(), made.learned_tasks
            unread = made.unread_settings if isinstance(memories[0], str) else unread
        if ignored := sorted(unread & own.settings.keys()):
            raise UsageError(
                f"{label!r} would ignore the setting {ignored[0]!r}, which is for other memories. "
                f"It reads {', '.join(sorted(settings.keys() - unread))}."
            )
        if settings := settings if isinstance(memories[0], str) else own.settings:
            identity["settings"] = portable(settings)
        identity |= {"judges_itself": True} if abilities.judges_itself else {}
    elif own.settings:
        if not pruners or isinstance(pruners[0], str):
            raise UsageError(
                f"{label!r} has no memory or pruner of your own to take settings. "
                f"A built-in pruner's go in [policies.{label}.pruning]."
            )
        identity["settings"] = portable(own.settings)
        _check_takes(label, pruners[0], own.settings)
    if pruners:
        identity |= {"pruner": "+".join(map(_identity, pruners)), "pruning": pruning.model_dump()}
        if own.settings and not new_memory:
            pruners[0] = functools.partial(pruners[0], **own.settings)
        resolve_method(tuple(pruners))
        for part in pruners:
            if isinstance(part, str) and (cost := training_cost(part)):
                identity["training_cost"] = cost
    stages = tuple(map(_absolute, pruners))
    pruner = stages if len(stages) > 1 else next(iter(stages), None)
    spec = spec if isinstance(spec, str) else None
    return Policy(label, spec, new_memory, abilities, pruner, pruning, identity, learned, unread)


def _factory(label: str, source: Any, config: Config, own: PolicySettings) -> NewMemory:
    if isinstance(source, str):
        settings = config.memory.model_dump(exclude_unset=True) | own.memory | own.settings
        return functools.partial(_built_in_memory, _absolute(source), settings)
    if own.memory:
        raise UsageError(
            f"[policies.{label}.memory] is for built-in memories, and {label!r} would ignore it. "
            "Give your factory's arguments as settings = { ... }."
        )
    _check_takes(label, source, own.settings)
    return functools.partial(_own_memory, source, own.settings, config.memory.retrieval)


def _check_takes(label: str, source: Any, settings: Mapping[str, Any]) -> None:
    if settings and _is_instance(source):
        raise UsageError(f"{label!r} is already made. Give its class, so that it gets settings.")
    taken = inspect.signature(source).parameters if settings else {}
    if not any(parameter.kind is parameter.VAR_KEYWORD for parameter in taken.values()):
        for name in settings.keys() - taken.keys():
            raise unknown(f"setting of {label!r}", name, [n for n in taken if n not in _SUPPLIED])


def _try_out(
    label: str, new_memory: NewMemory, model: Model | None, seed: int, folder: str
) -> tuple[Abilities, Memory]:
    """Make one memory before any work, for its declared abilities and its settings."""
    try:
        memory = new_memory(model, seed, Path(folder))
    except JcEnvsError:
        raise
    except (Exception, SystemExit) as error:
        raise UsageError(f"Cannot make the memory of {label!r}: {error!r}.") from error
    abilities = Abilities.of(memory)
    if abilities.close:
        abilities.close()
    return abilities, memory


def _overlay(shared: Section, own: Mapping[str, Any], source: str) -> Section:
    return shared.parse({**shared.model_dump(), **own}, source) if own else shared


def _role(part: Any) -> str:
    if isinstance(part, str):
        name = part.partition(":")[0]
        if is_memory(part):
            return "memory"
        if name in PRUNERS:
            return "pruner"
        pruners = (pruner.usage for pruner in PRUNERS.values())
        raise unknown("policy", part, [*MEMORIES, "saved:PATH", *pruners, "py:module.attr"])
    if hasattr(part, "recall") or inspect.isclass(part):
        return "memory"
    if not callable(part):
        raise UsageError(
            f"{part!r:.80} is no policy. Give a name, a memory's class or factory, or a function "
            "method(records, sufficient)."
        )
    return "pruner" if len(set(_required(part)) - set(_SUPPLIED)) == 2 else "memory"


def _required(function: Any) -> list[str]:
    return [
        name
        for name, parameter in inspect.signature(function).parameters.items()
        if parameter.default is parameter.empty
        and parameter.kind not in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD)
    ]


def _identity(part: Any) -> str:
    if not isinstance(part, str):
        return f"py:{getattr(part, '__name__', type(part).__name__)} {fingerprint(part)}"
    name, _, argument = part.partition(":")
    return f"{name}:{portable(argument, 'file')}" if _names_a_file(part) else part


def _absolute(part: Any) -> Any:
    """Workers need not stand in the caller's folder."""
    if not (isinstance(part, str) and _names_a_file(part)):
        return part
    name, _, argument = part.partition(":")
    return f"{name}:{Path(argument).expanduser().resolve()}"


def _names_a_file(part: str) -> bool:
    name, _, argument = part.partition(":")
    if name in PRUNERS:
        return PRUNERS[name].argument == "PATH"
    return bool(argument) and (name == "saved" or "." in argument or "/" in argument)


def _is_instance(source: Any) -> bool:
    return hasattr(source, "recall") and not inspect.isclass(source)


def _built_in_memory(
    spec: str, settings: Mapping[str, Any], model: Model | None, seed: int, folder: Path
) -> Memory:
    return make_memory(spec, model=model, settings=settings, seed=seed)


def _own_memory(
    source: Any,
    settings: Mapping[str, Any],
    retrieval: str,
    model: Model | None,
    seed: int,
    folder: Path,
) -> Any:
    if _is_instance(source):
        try:
            return copy.deepcopy(source)
        except Exception as error:
            raise UsageError(
                f"Each seed needs a memory of its own, and this {type(source).__name__} cannot be "
                f"copied ({error}). Give its class, or a function of `folder` that makes one."
            ) from error
    taken = inspect.signature(source).parameters
    supplied: dict[str, Any] = {"model": model, "seed": seed}
    # A released factory may have a `folder` or an `embedder` of its own, with a default.
    wanted = {n for n, own in taken.items() if own.default is own.empty or own.default is None}
    if "folder" in wanted:
        folder.mkdir(parents=True, exist_ok=True)
        supplied["folder"] = folder
    if "embedder" in wanted:
        supplied["embedder"] = make_embedder(retrieval, model)
    by_name = {name: value for name, value in supplied.items() if name in taken} | dict(settings)
    others = [name for name in _required(source) if name not in by_name]
    if len(others) > ("model" not in by_name):
        raise UsageError(
            f"{source!r} needs {', '.join(others)}. A memory's factory gets only "
            f"{', '.join(_SUPPLIED)} and its policy's settings: give the rest there."
        )
    return source(*[model] * len(others), **by_name)
