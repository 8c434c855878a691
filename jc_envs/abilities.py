"""What a memory can do beyond `recall` and `learn`. It declares an ability by having it."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

from .errors import UsageError
from .experience import Episode, Origin
from .records import Record


class LogsOutcomes(Protocol):
    def log_outcomes(self, episodes: Sequence[Episode]) -> None:
        """Hear of each batch of training episodes, before the round is learned."""


class Ingests(Protocol):
    def ingest(self, records: Sequence[Record]) -> None:
        """Take in a conversation or a list of facts that several questions share, in order."""


class Saves(Protocol):
    def save(self, path: Path) -> None:
        """Write the memory to one file, once it has learned all that it will."""


class HasProvenance(Protocol):
    def provenance(self) -> Iterable[Origin]:
        """Everything that is or was stored."""


class HasFigures(Protocol):
    def figures(self) -> Mapping[str, float]:
        """Numbers of its own for the summary, asked for after the last episode."""


class Closes(Protocol):
    def close(self) -> None:
        """Release a lasting store. It is called however the run ends."""


@dataclass(frozen=True, slots=True)
class Abilities:
    """One memory's abilities, checked once. The first six are its attributes of the same name.

    Attributes:
        trains: False if rounds of training teach it nothing.
        train_attempts: Tries at a failed training task, the first included.
        test_attempts: The same for a held-out task.
        thoughts: Whether a language-model actor is to think before it acts.
        recalls_every_step: Whether it is asked before every step, and not once for a task.
        judges_itself: Whether it judges an episode's outcome itself, and ignores the true one.
    """

    trains: bool = True
    train_attempts: int = 1
    test_attempts: int = 1
    thoughts: bool = False
    recalls_every_step: bool = False
    judges_itself: bool = False
    log_outcomes: Callable[[Sequence[Episode]], None] | None = None
    ingest: Callable[[Sequence[Record]], None] | None = None
    save: Callable[[Path], None] | None = None
    provenance: Callable[[], Iterable[Origin]] | None = None
    figures: Callable[[], Mapping[str, float]] | None = None
    close: Callable[[], None] | None = None

    @classmethod
    def of(cls, memory: object, needs: Sequence[str] = ("recall", "learn")) -> "Abilities":
        """Read them, and refuse a memory that lacks one of `needs` or declares one wrongly."""
        kind = type(memory).__name__
        if missing := [name for name in needs if not callable(getattr(memory, name, None))]:
            raise UsageError(
                f"{kind} lacks {' and '.join(missing)}. "
                "A memory has recall(task) and learn(episodes)."
            )
        tries = {name: getattr(memory, name, 1) for name in ("train_attempts", "test_attempts")}
        for name, count in tries.items():
            if not hasattr(count, "__index__") or count < 1:
                raise UsageError(f"{kind}.{name} is {count!r}. Give a whole number, 1 or more.")
        return cls(
            bool(getattr(memory, "trains", True)),
            int(tries["train_attempts"]),
            int(tries["test_attempts"]),
            bool(getattr(memory, "thoughts", False)),
            bool(getattr(memory, "recalls_every_step", False)),
            bool(getattr(memory, "judges_itself", False)),
            _method(memory, LogsOutcomes),
            _method(memory, Ingests),
            _method(memory, Saves),
            _method(memory, HasProvenance),
            _method(memory, HasFigures),
            _method(memory, Closes),
        )


def _method(memory: object, ability: type) -> Callable[..., Any] | None:
    # Not isinstance, which from Python 3.12 misses what a wrapper passes on through __getattr__.
    [name] = (name for name in vars(ability) if not name.startswith("_"))
    method = getattr(memory, name, None)
    return method if callable(method) else None
