"""Telling an agent's noise from the effect of a record, with few repeats."""

from collections import Counter
from collections.abc import Callable, Hashable
from typing import Generic, NamedTuple, TypeVar

from jc_envs import UsageError

Answer = TypeVar("Answer", bound=Hashable)
DISSENT = 3
"""A dissent says as much for a coin toss as three agreeing answers say for a 7% error rate."""


class Tally(NamedTuple, Generic[Answer]):
    """The commonest answer, and whether more than three answers in four were that one."""

    winner: Answer
    clear: bool


def check_votes(votes: int) -> None:
    if isinstance(votes, bool) or not isinstance(votes, int) or not 1 <= votes <= 99:
        raise UsageError(f"--votes is {votes!r}. Give a whole number from 1 to 99.")


def majority(ask: Callable[[int], Answer], votes: int) -> Tally[Answer]:
    """Ask until a clear winner leads by a majority of `votes`, or 3 × `votes` times."""
    counts: Counter[Answer] = Counter()
    for turn in range(3 * votes):
        counts[ask(turn)] += 1
        [(winner, most)] = counts.most_common(1)
        clear = 4 * most > 3 * counts.total()
        if clear and 2 * most - counts.total() > votes // 2:
            break
    return Tally(winner, clear)


def confirmed(agrees: Callable[[int], bool], votes: int) -> bool:
    """Wald's sequential test: `votes` agreeing answers, and three more for each dissent.

    The answers must be new ones, since those that suggested a claim are bound to support it.
    """
    score = 0
    for turn in range(6 * votes):
        score += 1 if agrees(turn) else -DISSENT
        if not -2 * votes < score < votes:
            break
    return score >= votes
