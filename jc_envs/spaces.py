"""Spaces for any Unicode text, which also work in an async vector env's shared memory.

Gymnasium's `Text` is read from shared memory once, before anything is written, and its
`Sequence` refuses shared memory altogether.
"""

import ctypes
import multiprocessing
import pickle
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from gymnasium import spaces
from gymnasium.vector.utils import (
    create_shared_memory,
    read_from_shared_memory,
    write_to_shared_memory,
)

from .errors import UsageError
from .records import Record

Value = TypeVar("Value")
SHARED_BYTES = 2 * 2**20


class ObjectSpace(spaces.Space[Value]):
    """A space of Python objects of no fixed size."""

    @property
    def is_np_flattenable(self) -> bool:
        return False

    def __eq__(self, other: object) -> bool:
        return type(other) is type(self)

    def __repr__(self) -> str:
        return f"{type(self).__name__}()"

    def _word(self) -> str:
        return "".join(map(chr, self.np_random.integers(ord("a"), ord("z") + 1, size=8)))


class AnyText(ObjectSpace[str]):
    """Any string."""

    def contains(self, x: Any) -> bool:
        return isinstance(x, str)

    def sample(self, mask: Any = None, probability: Any = None) -> str:
        return self._word()


class TextAction(AnyText):
    """Any string. Samples are valid in the env's current state."""

    def __init__(self) -> None:
        super().__init__()
        self.valid: Callable[[], Sequence[str]] = tuple

    def sample(self, mask: Any = None, probability: Any = None) -> str:
        valid = self.valid()
        return valid[int(self.np_random.integers(len(valid)))] if valid else self._word()

    def __getstate__(self) -> dict[str, Any]:
        # Vector envs copy spaces, and a copy must not drag its env along.
        return {**self.__dict__, "valid": tuple}


class Texts(ObjectSpace[tuple[str, ...]]):
    """A tuple of strings."""

    def contains(self, x: Any) -> bool:
        return isinstance(x, tuple) and all(isinstance(item, str) for item in x)

    def sample(self, mask: Any = None, probability: Any = None) -> tuple[str, ...]:
        return (self._word(),)


class Records(ObjectSpace[tuple[Record, ...]]):
    """A tuple of records."""

    def contains(self, x: Any) -> bool:
        return isinstance(x, tuple) and all(isinstance(item, Record) for item in x)

    def sample(self, mask: Any = None, probability: Any = None) -> tuple[Record, ...]:
        return (Record(self._word(), self._word()),)


class Dicts(ObjectSpace[Sequence[dict[str, Any]]]):
    """A list or tuple of JSON objects, such as an env's tools or the messages of a chat."""

    def contains(self, x: Any) -> bool:
        return isinstance(x, list | tuple) and all(isinstance(item, dict) for item in x)

    def sample(self, mask: Any = None, probability: Any = None) -> Sequence[dict[str, Any]]:
        return [{"role": "user", "content": self._word()}]


def observation_space(*, with_tools: bool = False) -> spaces.Dict:
    """The observation space of every task env."""
    space = spaces.Dict(task=AnyText(), observation=AnyText(), actions=Texts(), memory=Records())
    if with_tools:
        space["tools"] = Dicts()
    return space


class _SharedValues(Sequence[Any]):
    """A live view of one value per env. The vector env's deep copy turns it into a tuple."""

    def __init__(self, buffers: Sequence[Any]) -> None:
        self._buffers = buffers

    def __len__(self) -> int:
        return len(self._buffers)

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice):
            return tuple(self)[index]
        return pickle.loads(self._buffers[index])

    def __deepcopy__(self, memo: dict[int, Any]) -> tuple[Any, ...]:
        return tuple(self)


@create_shared_memory.register(ObjectSpace)
def _create(space: ObjectSpace[Any], n: int = 1, ctx: Any = multiprocessing) -> Any:
    return tuple(ctx.RawArray(ctypes.c_char, SHARED_BYTES) for _ in range(n))


@read_from_shared_memory.register(ObjectSpace)
def _read(space: ObjectSpace[Any], shared_memory: Any, n: int = 1) -> Any:
    return _SharedValues(shared_memory)


@write_to_shared_memory.register(ObjectSpace)
def _write(space: ObjectSpace[Any], index: int, value: Any, shared_memory: Any) -> None:
    data = pickle.dumps(value)
    if len(data) > SHARED_BYTES:
        raise UsageError(
            f"A part of the observation takes {len(data):,} bytes, and shared memory holds "
            f"{SHARED_BYTES:,}. Pass vector_kwargs={{'shared_memory': False}} to gym.make_vec."
        )
    shared_memory[index][: len(data)] = data
