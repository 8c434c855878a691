"""What passes between an env, an actor and a memory."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NotRequired, Protocol, TypedDict

from .records import Record


class Observation(TypedDict):
    """What every task env shows. It holds no ground truth.

    Only an env that offers tools has ``tools``, a tuple of OpenAI function schemas.
    """

    task: str
    observation: str
    actions: tuple[str, ...]
    memory: tuple[Record, ...]
    tools: NotRequired[tuple[dict[str, Any], ...]]


@dataclass(frozen=True, slots=True)
class Decision:
    """An actor's answer. Only `action` counts when two decisions are compared.

    Attributes:
        action: What the env is given.
        thought: The reasoning given with it, if any.
        shown: The ids of the records that reached the model, if the actor had to leave some out.
    """

    action: str
    thought: str = ""
    shown: tuple[str, ...] | None = None


@dataclass(frozen=True, slots=True)
class Step:
    """What the actor saw, and what it did about it.

    Attributes:
        observation: The text seen before acting.
        actions: The actions that were listed with it.
        action: The action taken. Its result is the next step's observation.
        thought: The reasoning given with the action, if any.
        valid: Whether the env understood the action.
    """

    observation: str
    actions: tuple[str, ...]
    action: str
    thought: str = ""
    valid: bool = True


@dataclass(frozen=True, slots=True)
class Episode:
    """One finished attempt at a task, as a memory learns from it.

    Attributes:
        id: Unique for one memory, such as ``demo-3`` or ``r2-17``.
        task_id: The env's id of the task. Attempts at one task share it.
        task: The task's text.
        steps: Every step, in order.
        final_observation: The result of the last action.
        success: The benchmark's own win flag.
        score: The final score, in [0, 1].
        round: The training round, from 1. Demonstrations have round 0.
        demonstration: Whether the env's solver played it, and not the actor.
        attempt: 0 for the first try at the task.
        records: The env's own records at decision steps, also those that a pruner hid.
        recalled: The memory's records that were shown at decision steps.
        mode: The mode in which they were recalled, for memories that have modes.
        synthesis_calls: The calls that recalling them took (κ).
        task_type: The task's type.
        memory_tokens: The tokens of recalled memory that the actor read, over all steps.
        synthesis_tokens: The tokens that recalling took.
        task_digest: Recognises the task by its text and answer. Empty if it is not known.
        right_answer: What the env revealed at the end, in ``info["right_answer"]``, if anything.
    """

    id: str
    task_id: str
    task: str
    steps: tuple[Step, ...]
    final_observation: str
    success: bool
    score: float
    round: int = 0
    demonstration: bool = False
    attempt: int = 0
    records: tuple[Record, ...] = ()
    recalled: tuple[Record, ...] = ()
    mode: str | None = None
    synthesis_calls: int = 0
    task_type: str = "all"
    memory_tokens: int = 0
    synthesis_tokens: int = 0
    task_digest: str = ""
    right_answer: str | None = None


@dataclass(frozen=True, slots=True)
class Task:
    """All that a memory is told when it recalls.

    Attributes:
        text: The task's text.
        observation: The first observation.
        seed: The source of any chance in the recall.
        training: False in evaluation, where a memory must not explore.
        mode: A mode that the caller has chosen in the memory's place.
        failures: Earlier failed attempts at this very task, for memories that retry.
        id: The env's id of the task. It is given in training only.
        type: The task's type, given in training only.
        history: The steps so far, for a memory that recalls at every step. `observation` is then
            the latest one.
        budget: The most tokens that will be shown, if there is a limit.
    """

    text: str
    observation: str = ""
    seed: int = 0
    training: bool = False
    mode: str | None = None
    failures: tuple[Episode, ...] = ()
    id: str | None = None
    type: str | None = None
    history: tuple[Step, ...] = ()
    budget: int | None = None


@dataclass(frozen=True, slots=True)
class Origin:
    """Where a record came from.

    Attributes:
        id: The record's id. A trajectory has its episode's id.
        kind: ``trajectory``, ``abstraction``, ``guidance`` or a memory's own word.
        text: The record's text.
        sources: The ids of what it was made from.
        shown: The ids of what was shown at the time.
        round: The round in which it was made.
    """

    id: str
    kind: str
    text: str
    sources: tuple[str, ...] = ()
    shown: tuple[str, ...] = ()
    round: int = 0


@dataclass(frozen=True, slots=True)
class Recall:
    """Recalled records, with how they were chosen.

    Attributes:
        records: What the agent is shown.
        mode: The mode used, for memories that have modes.
        made: The origin of each record that was made for this task only and is stored nowhere.
    """

    records: tuple[Record, ...]
    mode: str | None = None
    made: tuple[Origin, ...] = ()


class Memory(Protocol):
    """Experience across tasks. Two methods are enough.

    `jc_envs.abilities` lists what else a memory may declare.
    """

    def recall(self, task: Task) -> Sequence[Record] | Recall:
        """The records to show for a task. It must not change the memory."""

    def learn(self, episodes: Sequence[Episode]) -> None:
        """Take in the demonstrations, or one round's episodes in task order."""


class Actor(Protocol):
    """A function of the observation and the episode so far.

    `seed` is fixed for the episode. Chance must come from it and ``len(history)`` alone, so that
    a step can be asked again with fewer records.
    """

    def __call__(
        self, observation: Observation, history: Sequence[Step], seed: int
    ) -> Decision | str: ...
