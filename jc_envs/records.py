"""The unit of memory."""

import math
from dataclasses import dataclass
from numbers import Real
from typing import ClassVar

from .errors import UsageError


@dataclass(frozen=True, slots=True, init=False, eq=False)
class Record:
    """One immutable piece of memory.

    Args:
        id: Unique within one memory.
        text: What the agent reads.
        cost: The price of showing it, zero or more. Defaults to ``len(text)``.
        relevance: A retriever's score, higher for more relevant. Only the order matters, except
            to a learned selector.

    Attributes:
        recalled: Whether `MemoryObservation` added it, so that it is not the env's own.
    """

    id: str
    text: str
    cost: float
    relevance: float
    recalled: ClassVar[bool] = False

    def __init__(
        self, id: str, text: str, cost: float | None = None, relevance: float = 0.0
    ) -> None:
        if not isinstance(text, str):
            raise UsageError(f"Record {id!r} has the text {text!r}. Give a string.")
        if cost is None:
            cost = len(text)
        if not (_is_finite(cost) and cost >= 0):
            raise UsageError(f"Record {id!r} has the cost {cost!r}. Give a finite number ≥ 0.")
        if not _is_finite(relevance):
            raise UsageError(
                f"Record {id!r} has the relevance {relevance!r}. Give a finite number."
            )
        object.__setattr__(self, "id", id)
        object.__setattr__(self, "text", text)
        object.__setattr__(self, "cost", cost)
        object.__setattr__(self, "relevance", relevance)

    # Written out, so that a subclass that only marks a record still equals it.
    def __eq__(self, other: object) -> bool:
        return self._values() == other._values() if isinstance(other, Record) else NotImplemented

    def __hash__(self) -> int:
        return hash(self._values())

    def _values(self) -> tuple[str, str, float, float]:
        return self.id, self.text, self.cost, self.relevance


class RecalledRecord(Record):
    """A memory's record, as it stands in an observation."""

    __slots__ = ()
    recalled = True


def _is_finite(value: object) -> bool:
    # The built-in types come first because the check against Real is slow.
    return isinstance(value, (float, int, Real)) and math.isfinite(value)
