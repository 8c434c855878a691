"""What came from what, and what is in quarantine. Nothing here is ever erased."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

from jc_envs import Origin, UsageError


@dataclass(slots=True)
class Hold:
    """One quarantine. If it `spreads`, it also takes descendants that arrive later."""

    ids: set[str]
    spreads: bool


class Lineage:
    """An item descends from its sources, and from what was shown when it was made."""

    def __init__(self) -> None:
        self.origins: dict[str, Origin] = {}
        self.holds: dict[str, Hold] = {}

    def add(self, origin: Origin) -> None:
        self.origins[origin.id] = origin
        for hold in self.holds_over((*origin.sources, *origin.shown)):
            hold.ids.add(origin.id)

    def holds_over(self, parents: Iterable[str]) -> list[Hold]:
        """The quarantines that would take a new item with these parents."""
        ids = set(parents)
        return [hold for hold in self.holds.values() if hold.spreads and hold.ids & ids]

    def hidden(self) -> set[str]:
        return {id for hold in self.holds.values() for id in hold.ids}

    def in_order(self, ids: set[str]) -> tuple[str, ...]:
        return tuple(id for id in self.origins if id in ids)

    def descendants(self, id: str) -> set[str]:
        self._check(id)
        children = defaultdict(list)
        for origin in self.origins.values():
            for parent in (*origin.sources, *origin.shown):
                children[parent].append(origin.id)
        found: set[str] = set()
        waiting = [id]
        while waiting:
            new = set(children[waiting.pop()]) - found
            found |= new
            waiting += new
        return found - {id}

    def quarantine(self, id: str, descendants: bool) -> set[str]:
        self._check(id)
        ids = {id, *(self.descendants(id) if descendants else ())}
        hold = self.holds.setdefault(id, Hold(set(), descendants))
        hold.ids |= ids
        hold.spreads |= descendants
        return ids

    def restore(self, id: str) -> set[str]:
        self._check(id)
        before = self.hidden()
        self.holds.pop(id, None)
        for hold in self.holds.values():
            hold.ids.discard(id)
        return before - self.hidden()

    def _check(self, id: str) -> None:
        if id not in self.origins:
            raise UsageError(
                f"This memory has no record {id!r}. Take an id from memory.provenance()."
            )
