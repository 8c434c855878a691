"""Stored episodes as outcomes of tasks, and the means, tables and counts over them."""

import itertools
import math
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from jc_envs.usage import PURPOSES

from ..running.store import EpisodeRow
from .model import Spending

Values = NDArray[np.float64]

JUDGE = "judge"
"""A model that grades answers. What it takes is reported, and is no cost of the policy."""
MEASURED = ("evidence_kept", "evidence_recall", "evidence_precision", "answer_f1", "judge_score")
"""Figures that some episodes lack, as when a question has no gold evidence. Absent is not 0."""
STORE_SIZES = ("capacity_tokens", "stored_tokens", "stream_tokens")
KEPT_AT_OTHER_CAPACITIES = {f"evidence_kept_x{times:g}": times for times in (0.25, 0.5, 2, 4)}
"""What the same keeper keeps at so many times the policy's capacity."""
UNASSIGNED = tuple(
    f"unassigned_{kind}" for kind in ("calls", "prompt_tokens", "reply_tokens", "usd")
)
"""Calls of plug-ins' threads that belong to no one policy. An episode only carries them."""

_MAY_BE_ABSENT = {*MEASURED, *STORE_SIZES, *KEPT_AT_OTHER_CAPACITIES}
_COSTS = {
    *("model_calls", "acting_calls", "synthesis_calls", "selection_calls", "queries", "steps"),
    *("memory_cost", "unpruned_memory_cost", "asked_memory_cost", "invalid_actions"),
}
_TOTAL_OF = {
    f"{purpose}_{kind}": "model_calls" if kind == "calls" else kind
    for purpose in PURPOSES
    for kind in ("calls", "prompt_tokens", "reply_tokens")
}
_FIRST_ATTEMPT_ONLY = {
    *("queries", "condition_holds", "sufficient", "minimum", "flipped"),
    *_MAY_BE_ABSENT,
}
_SPENT = ("calls", "usd", "prompt_tokens", "reply_tokens", "cached_tokens", "thinking_tokens")
_NO_EVENTS = {
    *_FIRST_ATTEMPT_ONLY,
    *_TOTAL_OF.values(),
    *UNASSIGNED,
    *("success", "score", "steps", "invalid_actions", "has_evidence", "saving"),
    *("memory_cost", "unpruned_memory_cost", "asked_memory_cost"),
    *("attempts", "success_within_attempts", "first_attempt_model_calls"),
    *(f"{purpose}_{kind}" for purpose in (*PURPOSES, JUDGE) for kind in _SPENT),
}


@dataclass(slots=True)
class Outcome:
    """One task under one policy and seed: the first attempt's result, and all attempts' cost."""

    first: EpisodeRow
    values: dict[str, float]

    def __getitem__(self, name: str) -> float:
        return self.values.get(name, 0.0)

    @property
    def broke_off(self) -> bool:
        """Whether the policy raised an error. That is a failure, and must not pass for a saving."""
        return bool(self["policy_errors"])

    def counts_for(self, name: str) -> bool:
        """Whether it belongs in the mean of that figure."""
        if name in _MAY_BE_ABSENT:
            return name in self.values
        return not (name in _COSTS and self.broke_off)


def totals(figures: Mapping[str, float]) -> dict[str, float]:
    """The figures, with calls and tokens added up over their purposes."""
    summed = {**figures, "model_calls": 0.0, "prompt_tokens": 0.0, "reply_tokens": 0.0}
    for name, amount in figures.items():
        if name in _TOTAL_OF:
            summed[_TOTAL_OF[name]] += amount
    return summed


def as_learning(update: Mapping[str, float]) -> dict[str, float]:
    """An update's figures, with all of its calls as learning. Version 0.1 called them synthesis."""
    renamed: dict[str, float] = {}
    for name, amount in update.items():
        new_name = name.replace("synthesis_", "learning_") if name in _NO_EVENTS else name
        renamed[new_name] = renamed.get(new_name, 0.0) + amount
    return renamed


def outcomes(rows: Iterable[EpisodeRow]) -> Iterator[Outcome]:
    """Join each task's attempts. The rows are of one phase, and come in the store's order."""
    for _, group in itertools.groupby(rows, lambda row: (row.seed, row.batch, row.position)):
        first, *retries = group
        values = totals(first.figures)
        values["first_attempt_model_calls"] = values["model_calls"]
        values["steps"] = first.steps
        for row in retries:
            for name, amount in totals({**row.figures, "steps": row.steps}).items():
                if name not in _FIRST_ATTEMPT_ONLY:
                    values[name] = values.get(name, 0.0) + amount
        full = values.get("unpruned_memory_cost")
        values["success"] = float(first.success)
        values["score"] = first.score
        values["saving"] = 1 - values.get("memory_cost", 0.0) / full if full else 0.0
        values["attempts"] = 1 + len(retries)
        values["success_within_attempts"] = float((retries[-1] if retries else first).success)
        yield Outcome(first, values)


def table(found: Iterable[Outcome], name: str, seeds: Sequence[int], tasks: int) -> Values:
    """One figure by seed and task, with NaN where an episode is missing."""
    values = np.full((len(seeds), tasks), np.nan)
    row = {seed: index for index, seed in enumerate(seeds)}
    for outcome in found:
        if outcome.counts_for(name):
            values[row[outcome.first.seed], outcome.first.position] = outcome[name]
    return values


def mean(found: Sequence[Outcome], name: str) -> float | None:
    values = [outcome[name] for outcome in found if outcome.counts_for(name)]
    return math.fsum(values) / len(values) if values else None


def fail_measures(found: Sequence[Outcome]) -> None:
    """Give an episode that broke off 0 in each measure that the policy's other episodes have."""
    measured = [name for name in MEASURED if any(name in outcome.values for outcome in found)]
    for outcome in found:
        if outcome.broke_off:
            outcome.values |= dict.fromkeys(measured, 0.0)


def sums(figures: Sequence[Mapping[str, float]]) -> dict[str, float]:
    """Each figure's sum, exactly, so that the order of the runs in a merge does not matter."""
    names = sorted(set().union(*figures))
    return {name: math.fsum([each.get(name, 0.0) for each in figures]) for name in names}


def spending(
    summed: Mapping[str, float], purpose: str, count: int, *, model_free: bool
) -> Spending:
    """One purpose's tokens and dollars, divided by `count`. Dollars need a known price.

    Calls that came with no tokens went through a user's own client, so what they took is unknown.
    Only a model-free actor's calls really take none.
    """
    called = summed.get(f"{purpose}_calls", 0) > 0
    counted = any(summed.get(f"{purpose}_{kind}_tokens") for kind in ("prompt", "reply"))
    unknown = called and not (counted or model_free)

    def share(kind: str) -> float | None:
        return None if unknown or not count else summed.get(f"{purpose}_{kind}", 0.0) / count

    return Spending(
        prompt=share("prompt_tokens"),
        reply=share("reply_tokens"),
        cached=share("cached_tokens"),
        thinking=share("thinking_tokens"),
        usd=share("usd") if f"{purpose}_usd" in summed else None,
    )


def token_total(by_purpose: Mapping[str, Spending], *kinds: str) -> float | None:
    """The ``prompt`` or ``reply`` tokens of all purposes, or None if any of them are unknown."""
    spent = [part for purpose, part in by_purpose.items() if purpose != JUDGE]
    counts = [getattr(part, kind) for part in spent for kind in kinds]
    return None if None in counts else math.fsum(counts)


def dollars(by_purpose: Mapping[str, Spending], *, priced: bool) -> float | None:
    """The sum, or None if any of the tokens have no price: a part would pass for the whole."""
    spent = [part for purpose, part in by_purpose.items() if purpose != JUDGE]
    if any(part.prompt is None for part in spent):
        return None
    if any(part.usd is None and (part.prompt or part.reply) for part in spent):
        return None
    known = [part.usd for part in spent if part.usd is not None]
    return math.fsum(known) if known or priced else None


def unnamed(summed: Mapping[str, float]) -> dict[str, float]:
    """The figures that have no field of their own, such as cut prompts."""
    return {name: total for name, total in summed.items() if total and name not in _NO_EVENTS}


def mode_shares(found: Iterable[Outcome]) -> dict[str, float]:
    modes = Counter(outcome.first.mode for outcome in found)
    return {mode: modes[mode] / modes.total() for mode in sorted(filter(None, modes))}
