"""Reading a policy: ``[LABEL=]PART[+PART]``, or a user's own object."""

import copy
import functools
import inspect
import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar, cast

from jc_envs import Memory, Model, UsageError
from jc_envs._util.plugins import load_object
from jc_envs.agents.memories import MEMORIES, make_memory
from jc_envs.errors import unknown
from jc_envs.pruning.selection import METHODS, resolve_method
from jc_envs.settings import Settings

from .config import Config, PolicySettings, PruningSettings
from .identity import fingerprint, portable

Policies = Mapping[str, Any] | Iterable[str] | str
Section = TypeVar("Section", bound=Settings)

_LABELLED = re.compile(r"(?P<label>[^=:]*)=(?P<spec>.*)", re.DOTALL)
_FOLDERS = re.compile(r"(?<=:).*[/\\]")


@dataclass(frozen=True)
class Policy:
    """A memory, a pruner, or one of each.

    Attributes:
        spec: As typed, or None for an object given in Python.
        new_memory: Makes an empty memory from the run's model and a seed. None for no memory.
        pruner: A `method` of `prune`, or None.
        identity: All that decides its results, without paths.
    """

    label: str
    spec: str | None
    new_memory: Callable[[Model | None, int], Memory] | None
    pruner: Any
    pruning: PruningSettings
    identity: dict[str, Any]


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
    settings = _overlay(config.memory, own.memory, f"[policies.{label}.memory]")
    pruning = _overlay(config.pruning, own.pruning, f"[policies.{label}.pruning]")
    parts = _split(spec) if isinstance(spec, str) else spec if isinstance(spec, tuple) else [spec]
    new_memory = pruner = None
    identity: dict[str, Any] = {}
    for part in parts:
        if isinstance(part, str) and part.startswith("py:"):
            part = load_object(part.removeprefix("py:"))
        role = _role(part)
        if role in identity:
            raise UsageError(f"{label!r} has more than one {role}. Join one memory and one pruner.")
        identity[role] = _identity(part)
        if role == "pruner":
            resolve_method(part)
            pruner = _absolute(part)
            identity["pruning"] = pruning.model_dump()
        elif not isinstance(part, str):
            new_memory = functools.partial(_own_memory, part)
        elif part != "none":
            new_memory = functools.partial(_built_in_memory, part, settings)
            new_memory(model, 0)
            identity["settings"] = portable(settings.model_dump())
    return Policy(
        label, spec if isinstance(spec, str) else None, new_memory, pruner, pruning, identity
    )


def _overlay(shared: Section, own: Mapping[str, Any], source: str) -> Section:
    return shared.parse({**shared.model_dump(), **own}, source) if own else shared


def _role(part: Any) -> str:
    if isinstance(part, str):
        name = part.partition(":")[0]
        if name in MEMORIES:
            return "memory"
        if name in METHODS or name == "learned":
            return "pruner"
        raise unknown("policy", part, [*MEMORIES, *METHODS, "learned:FILE", "py:module.attr"])
    if hasattr(part, "recall") or inspect.isclass(part):
        return "memory"
    if not callable(part):
        raise UsageError(
            f"{part!r:.80} is no policy. Give a name, a memory's class or factory, or a function "
            "method(records, sufficient)."
        )
    return "pruner" if len(set(_required(part)) - {"model", "seed"}) == 2 else "memory"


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
    name, colon, argument = part.partition(":")
    is_file = name == "learned" or "." in argument or "/" in argument
    return f"{name}{colon}{portable(argument, 'file') if is_file else argument}"


def _absolute(pruner: Any) -> Any:
    """Workers need not stand in the caller's folder."""
    if isinstance(pruner, str) and pruner.startswith("learned:"):
        return f"learned:{Path(pruner.removeprefix('learned:')).expanduser().resolve()}"
    return pruner


def _built_in_memory(spec: str, settings: Any, model: Model | None, seed: int) -> Memory:
    return make_memory(spec, model=model, settings=settings, seed=seed)


def _own_memory(source: Any, model: Model | None, seed: int) -> Memory:
    memory: Any
    if hasattr(source, "recall") and not inspect.isclass(source):
        memory = copy.deepcopy(source)
    else:
        offered = {"model": model, "seed": seed}
        names = inspect.signature(source).parameters
        by_name = {name: value for name, value in offered.items() if name in names}
        others = [name for name in _required(source) if name not in by_name]
        if len(others) > ("model" not in by_name):
            raise UsageError(
                f"{source!r} needs {', '.join(others)}. A memory's factory gets only `model` and "
                "`seed`: give the rest defaults, or bind them with functools.partial."
            )
        memory = source(*[model] * len(others), **by_name)
    if missing := [name for name in ("recall", "learn") if not hasattr(memory, name)]:
        raise UsageError(
            f"{type(memory).__name__} lacks {' and '.join(missing)}. "
            "A memory has recall(task) and learn(episodes)."
        )
    return cast(Memory, memory)
