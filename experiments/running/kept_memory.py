"""A stream's memory: making it, writing to it at a counted cost, saving it and closing it."""

import hashlib
import math
import re
import shutil
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, TypeVar

from jc_envs import Memory, UsageError
from jc_envs.abilities import Abilities
from jc_envs.errors import UnpaidCallError

from ..planning.policies import PlannedPolicy
from .crashes import Failure, contained
from .ledger import Ledger
from .run import LiveRun

Result = TypeVar("Result")

REQUIRED_STEPS = ("memory", "learn", "log_outcomes", "ingest", "corpus")
"""The steps that a memory cannot go on without. An error in one is stored under the step's name."""


def memory_file(folder: Path, label: str, seed: int) -> Path:
    """Where a run saves one memory. A label that is no plain file name gets a hash beside it."""
    name = re.sub(r"[^a-z0-9+_-]", "_", label)[:80]
    if name != label:
        name += "-" + hashlib.sha256(label.encode("utf-8", "replace")).hexdigest()[:6]
    return folder / "memories" / f"{name}-seed{seed}.json"


class MemoryCrashedError(Exception):
    """The memory's state is now unknown, so its stream cannot go on."""


class KeptMemory:
    """The memory of one policy under one seed.

    After a stop it is rebuilt: it learns the stored episodes again, and the model's stored replies
    make that free.

    Attributes:
        memory: None before `renew`, and for a policy that has no memory.
        is_foreign: Whether the memory's code is a user's.
    """

    def __init__(self, run: LiveRun, policy: PlannedPolicy, ledger: Ledger) -> None:
        self._lock = run.learning_lock(policy)
        self.memory: Memory | None = None
        self.is_foreign = (policy.description.memory or "").startswith("py:")
        self._run, self._policy, self._ledger = run, policy, ledger
        self._place = policy.label, ledger.seed
        self._file = memory_file(run.store.folder, *self._place)
        self._folder = run.store.folder / "stores" / self._file.stem
        self._abilities = Abilities()

    def renew(self) -> None:
        """Start empty, also on disk, so that nothing is added twice after a stop."""
        self.close()
        if self._folder.exists():
            shutil.rmtree(self._folder)
        model, new_memory = self._run.plan.model, self._policy.new_memory
        assert new_memory is not None
        supplies = model and model.synthesis, self._ledger.seed, self._folder
        with self._ledger.metered("learning"):
            self.memory = self._required("memory", new_memory, *supplies)
        self._abilities = Abilities.of(self.memory)

    def update(self, method: str, given: Sequence[Any]) -> None:
        """Call ``learn``, ``log_outcomes`` or ``ingest`` if the memory has it. Keep the cost."""
        if not given or (method != "learn" and getattr(self._abilities, method) is None):
            return
        store, batch = self._run.store, self._ledger.batch
        stored = store.learning_replies(*self._place, batch)
        replies, offline = dict(stored or {}), self._ledger.is_repeating
        repetition = f"{self._ledger.seed}:0"
        with (
            self._lock,
            self._ledger.metered(
                "learning", repetition=repetition, replies=replies, offline=offline
            ) as meter,
        ):
            started = time.perf_counter()
            self._required(method, getattr(self.memory, method), given)
            seconds = time.perf_counter() - started
        if not offline and replies != stored:
            store.add_learning(*self._place, batch, {**meter.counts, "seconds": seconds}, replies)
            self._run.tally.spent(meter.counts, meter.paid_calls)

    def save(self) -> None:
        """Write the memory's file and its records' origins. A failure costs no episode."""
        if provenance := self._abilities.provenance:
            origins = self._optional("provenance", lambda: list(provenance())) or []
            self._run.store.add_origins(*self._place, self._ledger.batch, origins)
            self.add_facts(items=sum(bool(origin.text) for origin in origins))
        if self._abilities.save:
            self._file.parent.mkdir(exist_ok=True)
            self._optional("saving", self._abilities.save, self._file)
            if self._file.is_file():
                self.add_facts(bytes=self._file.stat().st_size)

    def record_facts(self) -> None:
        """Store the figures that the memory reports of itself, after its last episode."""
        if figures := self._abilities.figures:
            found = self._optional("figures", lambda: _finite(figures()))
            if found is not None:
                self.add_facts(figures=found)

    def add_facts(self, **facts: Any) -> None:
        self._run.store.add_memory_facts(*self._place, facts)

    def close(self) -> None:
        close, self._abilities, self.memory = self._abilities.close, Abilities(), None
        if close:
            self._optional("close", close)

    def checked(self, name: str, result: Result | Failure) -> Result:
        """The result of a step that the memory cannot do without."""
        if isinstance(result, Failure):
            self._ledger.record_crash(name, result)
            raise MemoryCrashedError
        return result

    def not_rebuilt(self, why: str) -> UsageError:
        label, seed = self._place
        return UsageError(
            f"{self._run.store.folder} cannot go on, because the memory of {label!r} (seed {seed}) "
            f"cannot be rebuilt as it was: {why}. Go back to the earlier release, code and data, "
            "or start anew with another --out."
        )

    def _required(self, name: str, work: Callable[..., Result], *arguments: Any) -> Result:
        try:
            with self._lock:
                result = contained(work, *arguments)
        except UnpaidCallError:
            raise self.not_rebuilt("the model gets a prompt that it did not get then") from None
        if isinstance(result, Failure) and self._ledger.is_repeating:
            raise self.not_rebuilt(f"it now fails with {result.message}")
        return self.checked(name, result)

    def _optional(self, name: str, work: Callable[..., Result], *arguments: Any) -> Result | None:
        with self._lock:
            result = contained(work, *arguments)
        if isinstance(result, Failure):
            self._ledger.record_crash(name, result)
            return None
        return result


def _finite(figures: Mapping[str, float]) -> dict[str, float]:
    numbers = {str(name): float(value) for name, value in figures.items()}
    if not all(map(math.isfinite, numbers.values())):
        raise ValueError(f"figures() gave {numbers}. Give finite numbers.")
    return numbers
