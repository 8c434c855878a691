"""A memory of episodes that forgets, so as to stay within a capacity."""

from collections.abc import Sequence
from typing import Any

from .._util.words import count_tokens
from ..errors import UsageError
from ..experience import Episode, Recall, Task
from ..records import Record
from .store import BoundedStore, check_capacity, check_some_record_fits


class BoundedMemory:
    """Offers a keeper each item that a memory stores, and makes the memory forget what it gives up.

    An item is used when it is shown in an episode that the memory then learns from. Recalling
    alone changes nothing, so a frozen test stays frozen.

    Args:
        memory: One with ``stored()``, which lists its items as records, and ``forget(ids)``.
            Its other abilities pass through.
        capacity: A number of tokens or, under 1, a share of all that the memory has made so far.
        keeper: As in `BoundedStore`.
    """

    def __init__(self, memory: Any, capacity: float, keeper: Any = "lru", seed: int = 0) -> None:
        if not all(callable(getattr(memory, name, None)) for name in ("stored", "forget")):
            raise UsageError(
                f"A keeper cannot work on {type(memory).__name__}. The memory needs stored(), "
                "which lists what it stores, and forget(ids)."
            )
        self.memory = memory
        self._capacity = check_capacity(capacity)
        self.store = BoundedStore(max(capacity, 1), keeper, seed=seed)
        self._forgotten = 0
        self._offered_tokens: float = 0
        self._keep_new_items()  # A loaded memory comes with some.

    def __getattr__(self, name: str) -> Any:
        if name == "memory":  # It is not set yet while a copy is being made.
            raise AttributeError(name)
        return getattr(self.memory, name)

    def recall(self, task: Task) -> Sequence[Record] | Recall:
        found: Sequence[Record] | Recall = self.memory.recall(task)
        return found

    def learn(self, episodes: Sequence[Episode]) -> None:
        for episode in episodes:
            self.store.use(record.id for record in episode.recalled)
        self.memory.learn(episodes)
        self._keep_new_items()

    def figures(self) -> dict[str, float]:
        own = self.memory.figures() if hasattr(self.memory, "figures") else {}
        return {
            **own,
            "capacity_tokens": self.store.capacity,
            "stored_tokens": self.store.used,
            "stream_tokens": self._offered_tokens,
            "forgotten_items": self._forgotten,
        }

    def _keep_new_items(self) -> None:
        texts = {item.id: item.text for item in self.memory.stored()}
        # A memory may delete or rewrite items by itself.
        for record in self.store.records:
            if texts.get(record.id) != record.text:
                self.store.remove(record.id)
        new = [Record(id, t, count_tokens(t)) for id, t in texts.items() if id not in self.store]
        is_first = not self._offered_tokens
        self._offered_tokens += sum(record.cost for record in new)
        if self._capacity < 1:
            self.store.capacity = max(int(self._capacity * self._offered_tokens), 1)
        elif is_first and len(new) > 1:
            check_some_record_fits(self._capacity, [new])
        if forgotten := [given_up.id for record in new for given_up in self.store.add(record)]:
            self.memory.forget(forgotten)
            self._forgotten += len(forgotten)
