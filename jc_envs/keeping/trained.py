"""A trained keeper: a small network from `FEATURES` to a priority, run with NumPy alone."""

from pathlib import Path
from typing import TYPE_CHECKING

from ..pruning.policy_file import Policy, load_policy
from ..records import Record
from .features import FEATURES, StoreView, StreamReader
from .keeper import Keeper

if TYPE_CHECKING:
    from .store import BoundedStore

KIND = "keeper"
ACTIONS = ("priority",)


class TrainedKeeper(Keeper):
    """Acts on a store as its policy acts in a ``-Keep-v0`` env."""

    def __init__(self, policy: Policy) -> None:
        self._policy = policy
        self._reader, self._view = StreamReader(), StoreView()

    def decide(self, record: Record, store: "BoundedStore") -> list[Record]:
        self._view.follow(store)
        arrival = self._reader.read(record)
        priority = float(self._policy.scores(self._view.features(arrival, store))[0])
        given_up = act(store, record, priority)
        self._view.update(arrival, given_up)
        return given_up


def act(store: "BoundedStore", record: Record, priority: float) -> list[Record]:
    """Carry out a priority from −1 to 1. At −1, the record is refused even if there is room."""
    return [record] if priority <= -1 else store.put(record, min(priority, 1.0))


def load_keeper(path: Path) -> Policy:
    return load_policy(path, KIND, FEATURES, ACTIONS)
