"""What a run records of its settings, code and files: their content, and not their place.

A fingerprint of code names a default folder and keeps unlike runs from being pooled. It cannot
see all that the code depends on, so it never allows a stored episode to be reused.
"""

import functools
import hashlib
import inspect
import os
import sys
from collections.abc import Iterator, Mapping
from pathlib import Path
from types import CodeType
from typing import Any

from jc_envs._util.keys import MASK, is_a_key

_PATH_WORDS = ("dir", "path", "file", "folder", "prompts")
_PLAIN = (str, bytes, int, float, bool, type(None))


def file_hash(*paths: Path) -> str:
    digest = hashlib.sha256()
    for path in paths:
        with path.open("rb") as file:
            digest.update(hashlib.file_digest(file, "sha256").digest())
    return f"sha256:{digest.hexdigest()[:16]}"


def portable(value: Any, key: str = "") -> Any:
    """A setting as JSON without paths or keys: a file is its hash, and code is its fingerprint."""
    if isinstance(value, Mapping):
        return {str(name): portable(item, str(name)) for name, item in value.items()}
    if isinstance(value, (list, tuple)):
        return [portable(item, key) for item in value]
    if is_a_key(key, value):
        return MASK
    if isinstance(value, Path) or (isinstance(value, str) and _names_a_path(key, value)):
        path = Path(value).expanduser()
        if os.path.isfile(path):  # noqa: PTH113 (Path.is_file raises on a long text)
            return file_hash(path)
        if os.path.isdir(path):  # noqa: PTH112
            # An env reports its data itself, which is far quicker than reading the folder.
            return file_hash(*sorted(path.glob("*.txt"))) if "prompt" in key else None
        return str(value)
    return value if isinstance(value, (str, int, float, type(None))) else fingerprint(value)


def fingerprint(plug_in: Any) -> str:
    """A hash of a user's class, function or object, with the values that it is bound to."""
    digest = hashlib.sha256("\n".join(_facts(plug_in, set())).encode("utf-8", "replace"))
    return f"sha256:{digest.hexdigest()[:16]}"


def _names_a_path(key: str, value: str) -> bool:
    return bool(value) and (key.endswith(_PATH_WORDS) or os.sep in value)


def _facts(thing: Any, seen: set[int]) -> Iterator[str]:
    if isinstance(thing, _PLAIN):
        yield repr(thing)
    elif isinstance(thing, (set, frozenset)):
        yield from sorted("".join(_facts(item, set())) for item in thing)
    elif isinstance(thing, CodeType):
        yield thing.co_code.hex()
        yield from _each((*thing.co_names, *thing.co_consts), seen)
    elif id(thing) not in seen and not inspect.ismodule(thing):
        seen.add(id(thing))
        yield from _each(_parts(thing), seen)


def _each(things: Any, seen: set[int]) -> Iterator[str]:
    for thing in things:
        yield from _facts(thing, seen)


def _parts(thing: Any) -> list[Any]:
    if isinstance(thing, (list, tuple)):
        return list(thing)
    if isinstance(thing, dict):
        return [part for pair in thing.items() for part in pair]
    if isinstance(thing, functools.partial):
        return [thing.func, *thing.args, thing.keywords]
    if inspect.ismethod(thing):
        return [thing.__func__, thing.__self__]
    if inspect.isfunction(thing):
        cells = [cell.cell_contents for cell in thing.__closure__ or ()]
        used = [thing.__globals__.get(name) for name in thing.__code__.co_names]
        # Lists and dicts that it can reach are working state, such as a cache or a log.
        bound = [v for v in (*cells, *used) if callable(v) or isinstance(v, (*_PLAIN, tuple))]
        code = _source_hash(thing) or thing.__code__
        return [thing.__qualname__, code, thing.__defaults__, thing.__kwdefaults__, *bound]
    if inspect.isclass(thing):
        if source := _source_hash(thing):
            return [thing.__qualname__, source, *thing.__bases__]
        members = [
            getattr(member, "fget", None) or getattr(member, "__func__", member)
            for name, member in vars(thing).items()
            if not name.startswith("_") or callable(member)
        ]
        kept = [m for m in members if inspect.isfunction(m) or isinstance(m, (*_PLAIN, tuple))]
        return [thing.__qualname__, *kept, *thing.__bases__]
    return [type(thing), getattr(thing, "__dict__", None)]


def _source_hash(thing: Any) -> str | None:
    """None for code in a script or notebook, which also holds the call that may change."""
    package = str(thing.__module__).partition(".")[0]
    if package in ("jc_envs", "gymnasium") or package in sys.stdlib_module_names - {"__main__"}:
        return package
    file = getattr(sys.modules.get(thing.__module__), "__file__", None)
    return (
        file_hash(Path(file)) if file and package != "__main__" and Path(file).is_file() else None
    )
