"""Finding out whether a memory's `recall` changed what it recalls.

In a frozen test every held-out task must meet the same memory. One that takes note of the tasks
that it is asked about would be learning from the test.
"""

import inspect
import random
from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from jc_envs import Memory, Recall, Task
from jc_envs.errors import UnpaidCallError
from jc_envs.usage import metered
from jc_envs.wrappers.memory_observation import recall

from .crashes import Failure, contained

REPEATS = 16
"""How often a task is asked in a row, to tell a memory that draws lots from one that changed."""


@dataclass(frozen=True, slots=True)
class AskedTask:
    """A task that the memory was asked about, with its answer and the model's replies in it."""

    task: Task
    answer: Recall
    repetition: str
    replies: Mapping[str, str]


def changed_by_recall(memory: Memory, questions: Sequence[AskedTask]) -> bool:
    """Ask every question again, in reverse order, and say whether the memory has changed.

    An answer that differs shows a change, unless the memory is merely erratic: its answers vary
    from call to call while its state stays the same. No call to the run's model is paid for.
    """
    differing = []
    for question in reversed(questions):
        answer = _ask_again(memory, question)
        if answer != _texts(question.answer):
            differing.append((question, answer))
            if len(differing) == REPEATS:
                break
    if not differing:
        return False
    before = _state(memory)
    varies = any(
        _ask_again(memory, question) != answer
        for question, answer in differing
        for _ in range(REPEATS)
    )
    return not varies or _state(memory) != before


def _ask_again(memory: Memory, question: AskedTask) -> list[str] | None:
    replies = dict(question.replies)
    with metered("synthesis", repetition=question.repetition, replies=replies, offline=True):
        try:
            answer = contained(recall, memory, question.task)
        except UnpaidCallError:
            return None
    return None if isinstance(answer, Failure) else _texts(answer)


def _texts(answer: Recall) -> list[str]:
    # Ids and scores may be made anew for each answer. The actor reads the texts.
    return [record.text for record in answer.records]


def _state(memory: Memory) -> list[object]:
    """The plain values that the memory holds, or that its `recall` names."""
    holders: list[object] = [memory, dict(vars(type(memory)))]
    if inspect.ismethod(memory.recall):
        named = inspect.getclosurevars(memory.recall)
        holders += [named.nonlocals, named.globals]
    return list(_values(holders, _package(memory), {}))


def _values(thing: object, package: str, seen: dict[int, object]) -> Iterator[object]:
    if isinstance(thing, (str, bytes, int, float)):
        yield thing
    elif isinstance(thing, random.Random):
        yield thing.getstate()
    elif isinstance(thing, np.random.Generator):
        yield repr(thing.bit_generator.state)
    elif isinstance(thing, np.ndarray):
        yield hash(thing.tobytes())
    elif id(thing) not in seen:
        seen[id(thing)] = thing  # Kept alive, so that no other object takes its id.
        parts: list[object] = []
        if isinstance(thing, dict):
            parts = [*thing, *thing.values()]
        elif isinstance(thing, (list, tuple, set, deque)):
            parts = list(thing)
            yield len(parts)
        elif _package(thing) == package:  # Not a library's client, which counts its requests.
            parts = [getattr(thing, "__dict__", None)]
        for part in parts:
            yield from _values(part, package, seen)


def _package(thing: object) -> str:
    return type(thing).__module__.partition(".")[0]
