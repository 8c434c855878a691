"""The one registry of parts: envs, memories, pruners and every other kind.

A part is named as ``NAME`` or ``NAME:ARGUMENT``, and a user's own as ``py:MODULE.ATTR``. Its
settings are keyword arguments.

To add a part, put one new file in its kind's folder (`HOMES`). The file either lists `Part`
objects in ``PARTS``, or holds a class that states its own ``name`` and ``summary``.
"""

import functools
import importlib
import importlib.util
import inspect
import pkgutil
from collections.abc import Callable, Container, Iterator, Mapping
from dataclasses import dataclass, field
from types import MappingProxyType, ModuleType
from typing import Any, Literal

import gymnasium as gym

from ._util.plugins import load_object
from .errors import UsageError, unknown

Kind = Literal["env", "memory", "keeper", "pruner", "actor", "agent", "model", "grader", "protocol"]
HOMES: Mapping[Kind, str] = {
    "env": "jc_envs.env_ids",
    "memory": "jc_envs.agents.memories",
    "keeper": "jc_envs.keeping.keepers",
    "pruner": "jc_envs.pruning.methods",
    "actor": "jc_envs.agents.actors",
    "agent": "jc_envs.agents.loops",
    "model": "jc_envs.agents.models.kinds",
    "grader": "jc_envs.agents.audit.graders",
    "protocol": "jc_envs.experiments.planning.protocols",
}
"""The folder or module of each kind's built-in parts. It is imported when it is first needed."""
PLUG_IN = "py:"


@dataclass(frozen=True)
class Part:
    """Something that can be chosen by name.

    Attributes:
        summary: One line about it, for lists and reports.
        source: The class or function that makes it, or the part itself where there is nothing to
            make. ``"module:attr"`` puts off a heavy import.
        argument: What follows the colon, as help shows it, such as ``K``. ``PATH`` marks a file,
            which a run then records by its content.
        caveat: What a report that shows its results must say.
        bound: Whether it reads the ground truth, so that it is shown but never wins.
        reconstructed: Whether we rebuilt it from a paper's description.
    """

    name: str
    summary: str
    source: Any
    argument: str = ""
    caveat: str = ""
    bound: bool = False
    reconstructed: bool = False

    @property
    def usage(self) -> str:
        return f"{self.name}:{self.argument}" if self.argument else self.name

    def load(self) -> Any:
        return pkgutil.resolve_name(self.source) if isinstance(self.source, str) else self.source


@dataclass(frozen=True)
class EnvPart(Part):
    """A Gymnasium id. Its `source` is a string, so that registering it imports nothing.

    Attributes:
        step_limit: Gymnasium's ``max_episode_steps``.
        defaults: The env's arguments under this id.
        for_training: Whether it is only for training, so that `compare` cannot play it.
        compared_as: For such an env, the id on which a policy trained there is compared.
        file_endings: A file with such an ending may be named in the place of this id.
    """

    step_limit: int | None = None
    defaults: Mapping[str, Any] = field(default_factory=dict)
    for_training: bool = False
    compared_as: str | None = None
    file_endings: tuple[str, ...] = ()


@functools.cache
def parts(kind: Kind) -> Mapping[str, Part]:
    """The built-in parts of one kind by name, in the order of their files."""
    found: dict[str, Part] = {}
    for module in _modules(HOMES[kind]):
        for part in _parts_in(module):
            if found.setdefault(part.name, part) is not part:
                raise UsageError(f"Two {kind} parts are named {part.name!r}. Rename one.")
    return MappingProxyType(found)


def envs() -> dict[str, EnvPart]:
    return {name: part for name, part in parts("env").items() if isinstance(part, EnvPart)}


def is_plug_in(spec: object) -> bool:
    """Whether this is a user's own code: an object, or ``py:MODULE.ATTR``."""
    return not isinstance(spec, str) or spec.startswith(PLUG_IN)


def load_plug_in(spec: Any) -> Any:
    """The object that ``py:MODULE.ATTR`` names. An object is returned as it is."""
    return load_object(spec.removeprefix(PLUG_IN)) if isinstance(spec, str) else spec


def find(kind: Kind, spec: str) -> tuple[Part, str]:
    """The built-in part that ``NAME[:ARGUMENT]`` names, and the argument."""
    name, _, argument = spec.partition(":")
    if name not in parts(kind):
        raise unknown(kind, spec, [part.usage for part in parts(kind).values()])
    return parts(kind)[name], argument


def make(kind: Kind, spec: Any, settings: Mapping[str, Any] = {}, /, **supplies: Any) -> Any:
    """Make a built-in part, or a user's own.

    A built-in part's source is called with the text after the colon, if the part takes one. A
    user's class is called too, while their function or object is the part itself.

    Args:
        settings: Keyword arguments from the user. One that the part does not take is refused.
        **supplies: What the caller can offer, such as the model. A part gets those that it names.
    """
    if is_plug_in(spec):
        source = load_plug_in(spec)
        if inspect.isclass(source):
            return call_with(source, settings, supplies)
        check_settings(source, settings, supplies)
        return functools.partial(source, **settings) if settings else source
    part, argument = find(kind, spec)
    if bool(argument) != bool(part.argument):
        raise UsageError(f"Write the {kind} {spec!r} as {part.usage}.")
    source = part.load()
    if part.argument:
        source = functools.partial(source, argument)
    return call_with(source, settings, supplies)


def call_with(
    factory: Callable[..., Any], settings: Mapping[str, Any], supplies: Mapping[str, Any]
) -> Any:
    """Call a factory with the user's settings, and with those supplies that it names."""
    check_settings(factory, settings, supplies)
    parameters = inspect.signature(factory).parameters
    arguments = {name: value for name, value in supplies.items() if name in parameters}
    arguments.update(settings)
    if missing := [name for name in required_arguments(factory) if name not in arguments]:
        offered = f" It is only given {', '.join(supplies)}." if supplies else ""
        raise UsageError(
            f"{name_of(factory)} needs {', '.join(missing)}.{offered} "
            "Give the rest in its settings."
        )
    return factory(**arguments)


def check_settings(
    factory: Callable[..., Any], settings: Mapping[str, Any], supplied: Container[str] = ()
) -> None:
    """Refuse a setting that the factory has no argument for."""
    if not settings:
        return
    parameters = inspect.signature(factory).parameters
    if any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters.values()):
        return
    for name in settings:
        if name not in parameters:
            known = [known for known in parameters if known not in supplied]
            raise unknown(f"setting of {name_of(factory)}", name, known)


def required_arguments(function: Callable[..., Any]) -> list[str]:
    return [
        name
        for name, parameter in inspect.signature(function).parameters.items()
        if parameter.default is parameter.empty
        and parameter.kind not in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD)
    ]


def name_of(plug_in: object) -> str:
    return getattr(plug_in, "__name__", type(plug_in).__name__)


def register_envs() -> None:
    """Give every built-in id to Gymnasium."""
    for env in envs().values():
        # Gymnasium's passive checker raises a TypeError on a step after a failed first reset.
        # `check_contract` runs the full checker.
        gym.register(
            env.name,
            env.source,
            max_episode_steps=env.step_limit,
            disable_env_checker=True,
            kwargs=dict(env.defaults),
        )


def _modules(home: str) -> Iterator[ModuleType]:
    """The modules of a kind's home. A kind with no built-in part has no folder."""
    if importlib.util.find_spec(home) is None:
        return
    package = importlib.import_module(home)
    yield package
    for module in pkgutil.iter_modules(getattr(package, "__path__", ())):
        yield importlib.import_module(f"{home}.{module.name}")


def _parts_in(module: ModuleType) -> Iterator[Part]:
    yield from getattr(module, "PARTS", ())
    for value in list(vars(module).values()):
        defined_here = inspect.isclass(value) and value.__module__ == module.__name__
        if defined_here and all(isinstance(vars(value).get(k), str) for k in ("name", "summary")):
            facts = ("argument", "caveat", "bound", "reconstructed")
            stated = {fact: vars(value)[fact] for fact in facts if fact in vars(value)}
            yield Part(value.name, value.summary, value, **stated)
