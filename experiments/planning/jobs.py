"""What is sent to a worker: one episode to play, and who plays it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from jc_envs import Actor, Episode, Recall
from jc_envs.wrappers.keeping import KeeperStage
from jc_envs.wrappers.memory_observation import rough_tokens

from .spec import PruningSettings


@dataclass(frozen=True, slots=True)
class Job:
    """One episode. All up to `attempt` is the same for every policy.

    Attributes:
        position: The task's place in its round, or in the held-out sample.
        max_steps: A limit of this task's own.
        flipped: Whether the repair protocol first teaches the opposite of its outcome.
        hidden: The env's own records that are out of view: some by id, or all if it is True.
        recalled: What the memory recalled, where the memory is. `recall_counts` is what that took.
        replies: The model's replies in this episode, by the hash of their request.
    """

    id: str
    split: str
    task_id: str
    reset_seed: int
    seed: int = 0
    round: int = 0
    position: int = 0
    max_steps: int | None = None
    flipped: bool = False
    attempt: int = 0
    training: bool = False
    failures: tuple[Episode, ...] = ()
    hidden: frozenset[str] | bool = False
    recalled: Recall | None = None
    recall_counts: Mapping[str, Any] = field(default_factory=dict, hash=False)
    replies: dict[str, str] | None = field(default=None, hash=False)

    @property
    def repetition(self) -> str:
        """Seeds and attempts get model replies of their own, and policies share theirs."""
        return f"{self.seed}:{self.attempt}"


@dataclass(frozen=True)
class Player:
    """An actor with its pruner, if it has one, and its room for recalled memory.

    Attributes:
        training_actor: The actor for the training split, where that is another env's.
        judge: Takes the env and the last action of a held-out episode, and gives further figures.
        keeper: Chooses which of the env's own records are there at all.
    """

    actor: Actor
    pruner: Any = None
    pruning: PruningSettings = field(default_factory=PruningSettings)
    budget: int | None = None
    count_tokens: Callable[[str], int] = rough_tokens
    training_actor: Actor | None = None
    judge: Callable[[Any, str], Mapping[str, float]] | None = None
    keeper: KeeperStage | None = None

    def in_split(self, split: str) -> "Player":
        elsewhere = self.training_actor if split == "train" else None
        return replace(self, actor=elsewhere) if elsewhere else self
