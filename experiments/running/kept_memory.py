"""A stream's memory: making it, writing to it at a counted cost, saving it and closing it."""

import hashlib
import math
import re
import shutil
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from jc_envs import Memory
from jc_envs.abilities import Abilities
from jc_envs.usage import metered

from ..planning.policies import Policy
from .crashes import Failure, contained

if TYPE_CHECKING:
    from .runner import Runner

Result = TypeVar("Result")


def memory_file(folder: Path, label: str, seed: int) -> Path:
    """Where a run saves one memory. A label that is no plain file name gets a hash beside it."""
    name = re.sub(r"[^a-z0-9+_-]", "_", label)[:80]
    if name != label:
        name += "-" + hashlib.sha256(label.encode("utf-8", "replace")).hexdigest()[:6]
    return folder / "memories" / f"{name}-seed{seed}.json"


class MemoryCrashedError(Exception):
    """The memory's state is now unknown, so its stream cannot go on."""


class KeptMemory:
    """Where a step was `stored`, it is being repeated: it must then cost nothing and not fail."""

    def __init__(
        self,
        runner: "Runner",
        policy: Policy,
        seed: int,
        folder: Path,
        on_crash: Callable[[str, Failure], None],
    ) -> None:
        self.memory: Memory | None = None
        self._runner, self._policy, self._seed, self._on_crash = runner, policy, seed, on_crash
        self._file = memory_file(folder, policy.label, seed)
        self._folder = folder / "stores" / self._file.stem
        self._abilities = Abilities()
        self._items: int | None = None

    def renew(self, *, stored: bool) -> None:
        """Start empty, also on disk, so that a resume adds nothing twice."""
        self.close()
        if self._folder.exists():
            shutil.rmtree(self._folder)
        model, new_memory = self._runner.plan.model, self._policy.new_memory
        assert new_memory is not None
        supplies = model and model.synthesis, self._seed, self._folder
        self.memory = self._attempt("memory", stored, new_memory, *supplies)
        self._abilities = Abilities.of(self.memory)

    def can(self, method: str) -> bool:
        return method == "learn" or getattr(self._abilities, method) is not None

    def update(self, method: str, given: Sequence[Any], batch: int, *, stored: bool) -> None:
        """The model's replies are kept, so that a resume writes the same."""
        store, place = self._runner.store, (self._policy.label, self._seed, batch)
        known = store.learning_replies(*place)
        replies, started = dict(known or {}), time.perf_counter()
        repetition = f"{self._seed}:0"
        with metered("learning", repetition=repetition, replies=replies, offline=stored) as meter:
            self._attempt(method, stored, getattr(self.memory, method), given)
        if not stored and replies != known:
            seconds = time.perf_counter() - started
            store.add_learning(*place, {**meter.counts, "seconds": seconds}, replies)
            self._runner.report(0, meter.counts, meter.paid_calls)

    def save(self, batch: int) -> None:
        """A failure here is recorded, and takes nothing from the evaluation."""
        if provenance := self._abilities.provenance:
            origins = self._optional("provenance", lambda: list(provenance())) or []
            self._runner.store.add_origins(self._policy.label, self._seed, batch, origins)
            self._items = sum(bool(origin.text) for origin in origins)
        if self._abilities.save:
            self._file.parent.mkdir(exist_ok=True)
            self._optional("saving", self._abilities.save, self._file)

    def record_facts(self, batch: int) -> None:
        size = self._file.stat().st_size if self._file.is_file() else None
        figures = self._abilities.figures and self._optional("figures", self._own_figures)
        facts = {"bytes": size, "items": self._items, "figures": figures}
        if facts := {name: value for name, value in facts.items() if value is not None}:
            self._runner.store.add_memory_facts(self._policy.label, self._seed, facts)

    def close(self) -> None:
        close, self._abilities, self.memory = self._abilities.close, Abilities(), None
        if close:
            self._optional("close", close)

    def checked(self, name: str, result: Result | Failure) -> Result:
        if isinstance(result, Failure):
            self._on_crash(name, result)
            raise MemoryCrashedError
        return result

    def _attempt(self, name: str, stored: bool, work: Callable[..., Any], *arguments: Any) -> Any:
        if stored:
            where = f"rebuilding the memory of {self._policy.label}/{self._seed}"
            return self._runner.checker.offline(where, work, *arguments)
        return self.checked(name, contained(work, *arguments))

    def _optional(self, name: str, work: Callable[..., Result], *arguments: Any) -> Result | None:
        if isinstance(result := contained(work, *arguments), Failure):
            self._on_crash(name, result)
            return None
        return result

    def _own_figures(self) -> dict[str, float]:
        assert self._abilities.figures is not None
        figures = {str(name): float(value) for name, value in self._abilities.figures().items()}
        if not all(map(math.isfinite, figures.values())):
            raise ValueError(f"figures() gave {figures}. Give finite numbers.")
        return figures
