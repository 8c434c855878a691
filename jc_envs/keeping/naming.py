"""From the name of a keeper to the keeper."""

import inspect
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

from .. import registry
from ..errors import UsageError, unknown
from ..pruning.policy_file import Policy
from .keeper import FunctionKeeper, Keeper
from .trained import TrainedKeeper, load_keeper

PREFIX = "keep:"


@dataclass(frozen=True)
class KeeperChoice:
    """A keeper as the user named it, checked once. `make` gives a fresh one for each store.

    Attributes:
        source: The keeper's class, or a user's function.
        part: Its entry in the registry, if it is built in.
        policy: Its weights, if it is a trained one.
        settings: Further keyword arguments for its class or function.
    """

    source: Any
    part: registry.Part | None = None
    policy: Policy | None = None
    settings: Mapping[str, Any] = field(default_factory=dict, hash=False)

    @classmethod
    def of(cls, keeper: Any) -> "KeeperChoice":
        """Read a rule's name, a file, ``py:MODULE.ATTR``, a function or a `Keeper` class."""
        if isinstance(keeper, cls):
            return keeper
        if isinstance(keeper, Path):
            keeper = load_keeper(keeper.expanduser())
        if isinstance(keeper, Policy):
            return cls(TrainedKeeper, policy=keeper)
        if isinstance(keeper, str):
            keeper = keeper.removeprefix(PREFIX)
        if registry.is_plug_in(keeper):
            return cls(_checked(registry.load_plug_in(keeper)))
        built_in = registry.parts("keeper")
        if keeper in built_in:
            return cls(built_in[keeper].load(), built_in[keeper])
        if names_a_file(keeper):
            return cls.of(Path(keeper))
        raise unknown("keeper", keeper, [*built_in, "FILE.zip", "py:MODULE.FUNCTION"])

    def with_settings(self, settings: Mapping[str, Any]) -> "KeeperChoice":
        if settings and self.policy is not None:
            raise UsageError("A trained keeper takes no settings. Remove them.")
        registry.check_settings(self.source, settings, ("record", "store", "seed", "model"))
        return replace(self, settings=dict(settings))

    @property
    def is_own_code(self) -> bool:
        return self.part is None and self.policy is None

    def needs(self, supply: str) -> bool:
        """Whether the keeper's class asks for ``model`` or ``gold``."""
        return inspect.isclass(self.source) and supply in registry.required_arguments(self.source)

    def make(self, **supplies: Any) -> Keeper:
        """A keeper in its first state. Its class gets those of `supplies` that it names."""
        if self.policy is not None:
            return TrainedKeeper(self.policy)
        if not inspect.isclass(self.source):
            return FunctionKeeper(self.source, self.settings)
        made = registry.call_with(self.source, self.settings, supplies)
        return made if isinstance(made, Keeper) else FunctionKeeper(made)


def names_a_file(keeper: str) -> bool:
    """Whether the text after ``keep:`` is a path."""
    return not registry.is_plug_in(keeper) and any(mark in keeper for mark in "./\\")


def _checked(source: Any) -> Any:
    if inspect.isclass(source):
        return source
    try:
        inspect.signature(partial(source, None, None))
    except (TypeError, ValueError):
        raise UsageError(
            f"{registry.name_of(source)} is no keeper. Give a function of (record, store), or a "
            "subclass of jc_envs.keeping.Keeper."
        ) from None
    return source
