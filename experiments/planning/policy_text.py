"""Reading how a policy is written: ``[LABEL=]PART[+PART…]``, or a user's own objects."""

import inspect
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from jc_envs import UsageError
from jc_envs.agents.memories import MEMORIES, is_memory
from jc_envs.errors import unknown
from jc_envs.keeping import Keeper
from jc_envs.keeping.naming import PREFIX as KEEP
from jc_envs.keeping.naming import names_a_file
from jc_envs.registry import PLUG_IN, Part, load_plug_in, name_of, parts, required_arguments

from .identity import fingerprint, portable

Policies = Mapping[str, Any] | Iterable[str] | str
Role = Literal["memory", "keeper", "pruner"]
FACTORY_ARGUMENTS = ("model", "seed", "folder", "embedder")
"""What a user's memory factory is given, if it names them."""

_LABELLED = re.compile(r"(?P<label>[^=:]*)=(?P<spec>.*)", re.DOTALL)
_FOLDERS = re.compile(r"(?<=:).*[/\\]")


@dataclass(frozen=True)
class PolicyPart:
    """One part of a policy.

    Attributes:
        source: ``NAME[:ARGUMENT]`` for a built-in part, such as ``keep:lru``, and otherwise
            the user's object.
    """

    role: Role
    source: Any

    @property
    def is_plug_in(self) -> bool:
        return not isinstance(self.source, str)

    @property
    def registered(self) -> Part | None:
        if self.is_plug_in:
            return None
        return parts(self.role).get(self.source.removeprefix(KEEP).partition(":")[0])

    @property
    def name(self) -> str:
        return f"{PLUG_IN}{name_of(self.source)}" if self.is_plug_in else str(self.source)

    @property
    def summary(self) -> str:
        if self.registered:
            return self.registered.summary
        if self.is_plug_in:
            return f"your own {self.role}"
        return "a trained keeper" if self.role == "keeper" else "a memory that an earlier run saved"

    @property
    def identity(self) -> str:
        """Its name, with a checksum in the place of a path or beside a user's code."""
        if self.is_plug_in:
            return f"{self.name} {fingerprint(self.source)}"
        name, _, argument = self.name.partition(":")
        return f"{name}:{portable(argument, 'file')}" if self._names_a_file else self.name

    @property
    def for_workers(self) -> Any:
        """`source` with an absolute path, since a worker may stand in another folder."""
        if not self._names_a_file:
            return self.source
        name, _, argument = self.name.partition(":")
        return f"{name}:{Path(argument).expanduser().resolve()}"

    @property
    def _names_a_file(self) -> bool:
        name, _, argument = self.name.partition(":")
        if self.is_plug_in or not argument:
            return False
        if self.role == "keeper":
            return names_a_file(argument)
        if self.registered and self.registered.argument:
            return self.registered.argument == "PATH"
        return name == "saved" or "." in argument or "/" in argument


def labelled(policies: Policies | None) -> list[tuple[str, Any]]:
    """Each policy with its label. One that has none is labelled by its text, less any folders."""
    if isinstance(policies, Mapping):
        return list(policies.items())
    pairs = []
    for text in [policies] if isinstance(policies, str) else policies or ():
        if not isinstance(text, str):
            raise UsageError(f"Give {text!r} a label: policies={{'mine': ...}}.")
        if match := _LABELLED.fullmatch(text):
            pairs.append((match["label"].strip(), match["spec"]))
        else:
            pairs.append(("+".join(_FOLDERS.sub("", part) for part in _split(text)), text))
    return pairs


def read_parts(policy: Any) -> list[PolicyPart]:
    """The parts of a text, of a tuple, or of one object."""
    if isinstance(policy, str):
        return [_read_part(text) for text in _split(policy)]
    return [_read_part(part) for part in (policy if isinstance(policy, tuple) else [policy])]


def _split(text: str) -> list[str]:
    """Split at each plus that is not inside a path."""
    pieces: list[str] = []
    for piece in text.split("+"):
        if pieces and ":" in pieces[-1] and re.match(r"[^:]*[./\\]", piece):
            pieces[-1] += f"+{piece}"
        else:
            pieces.append(piece)
    return [piece.strip() for piece in pieces]


def _read_part(part: Any) -> PolicyPart:
    if isinstance(part, PolicyPart):
        return part
    if isinstance(part, str) and part.startswith(KEEP):
        keeper = part.removeprefix(KEEP)
        return PolicyPart("keeper", load_plug_in(keeper) if keeper.startswith(PLUG_IN) else part)
    if isinstance(part, str) and part.startswith(PLUG_IN):
        part = load_plug_in(part)
    if isinstance(part, str):
        if is_memory(part):
            return PolicyPart("memory", part)
        if part.partition(":")[0] in parts("pruner"):
            return PolicyPart("pruner", part)
        pruners = (pruner.usage for pruner in parts("pruner").values())
        keepers = (KEEP + name for name in (*parts("keeper"), "PATH"))
        known = [*MEMORIES, "saved:PATH", *keepers, *pruners, "py:module.attr"]
        raise unknown("policy", part, known)
    if inspect.isclass(part) and issubclass(part, Keeper):
        return PolicyPart("keeper", part)
    if hasattr(part, "recall") or inspect.isclass(part):
        return PolicyPart("memory", part)
    if not callable(part):
        raise UsageError(
            f"{part!r:.80} is no policy. Give a name, a memory's class or factory, or a function "
            "method(records, sufficient)."
        )
    arguments = [name for name in required_arguments(part) if name not in FACTORY_ARGUMENTS]
    if arguments == ["record", "store"]:
        return PolicyPart("keeper", part)
    return PolicyPart("pruner" if len(arguments) == 2 else "memory", part)
