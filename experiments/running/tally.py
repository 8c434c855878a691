"""What a run has done so far: its progress line, and its watch for an outage."""

import threading
from collections import Counter
from collections.abc import Callable, Mapping

from jc_envs.agents.models import PromptCutError, PromptTooLongError

from .crashes import Failure

REFUSED_IN_A_ROW = 8
"""A model that refuses this many different tasks, and takes none between them, is out of order."""


class RunTally:
    """Counts tasks, calls and tokens. Every stream reports to it, from its own thread.

    Attributes:
        reused: How many episodes the streams took from the store.
    """

    def __init__(self, advance: Callable[..., None], has_model: bool) -> None:
        self.reused = 0
        self._advance, self._has_model = advance, has_model
        self._spent: Counter[str] = Counter()
        self._refused: set[str] = set()
        self._lock = threading.Lock()

    def played(self, new_task: bool, figures: Mapping[str, float], paid_calls: int) -> None:
        """An episode has an outcome. A second try at a task is no `new_task`."""
        with self._lock:
            self._refused.clear()
            self._add(figures, paid_calls)
            self._advance(int(new_task), self._note())

    def taken_from_store(self, new_task: bool) -> None:
        with self._lock:
            self.reused += 1
            self._advance(int(new_task), self._note(), timed=False)

    def spent(self, counts: Mapping[str, float], paid_calls: int) -> None:
        """A memory made calls outside an episode."""
        with self._lock:
            self._add(counts, paid_calls)
            self._advance(0, self._note())

    def lost(self, task_id: str, failure: Failure) -> None:
        """An episode has no outcome. Raise the model's error if that is now an outage."""
        # One policy's prompts may all be too long. That must not keep the others from playing.
        too_long = isinstance(failure.refusal, (PromptTooLongError, PromptCutError))
        if failure.refusal and not too_long:
            with self._lock:
                self._refused.add(task_id)
                if len(self._refused) >= REFUSED_IN_A_ROW:
                    raise failure.refusal

    def _add(self, counts: Mapping[str, float], paid_calls: int) -> None:
        for name, amount in counts.items():
            if name.endswith("_calls"):
                self._spent["calls"] += int(amount)
            elif name.endswith(("_prompt_tokens", "_reply_tokens")):
                self._spent["tokens"] += int(amount)
        self._spent["paid"] += paid_calls

    def _note(self) -> str:
        # A recall's calls are paid for before their episode counts them.
        note = f"{max(self._spent['calls'], self._spent['paid']):,} calls"
        if self._has_model:
            note += f" ({self._spent['paid']:,} not cached), {self._spent['tokens']:,} tokens"
        return note
