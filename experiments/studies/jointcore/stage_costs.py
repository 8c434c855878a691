"""What a study of the model stage has cost, and what it will."""

from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any

from jc_envs._util.seeding import stable_seed
from jc_envs.agents.models import LanguageModel

from .stage_judge import StandIn
from .stage_store import Row
from .stage_tasks import StageTask

REHEARSED_TASKS = 18
LONGEST_LABEL = 32
"""In tokens, with the words that a server may put around it."""
_OWN_TOKENIZER = (0.6, 1.4)
"""How far a server's count may lie from our estimate."""
_COUNTS = ("calls", "prompt_tokens", "reply_tokens", "cached_tokens", "thinking_tokens")


def _reads(case: StageTask, kept: Collection[str]) -> bool:
    return case.task.oracle.sufficient([r for r in case.task.records if r.id in kept])


# A search's length depends on its judge: one that ignores the records, reads them, needs them all,
# or guesses.
_STAND_INS: Sequence[StandIn] = (
    lambda case, kept: True,
    _reads,
    lambda case, kept: len(kept) == len(case.task.records),
    lambda case, kept: stable_seed(case.id, *sorted(kept)) % 2 == 0,
)


def spent(rows: Sequence[Row], models: Mapping[str, LanguageModel]) -> dict[str, Any]:
    """Each model's totals, cached replies included, over the tasks whose row has them."""
    counted = [row["spent"] for row in rows if "spent" in row]
    found: dict[str, Any] = {}
    for role, model in models.items():
        own = {
            name: sum(each[role].get(f"selection_{name}", 0) for each in counted)
            for name in _COUNTS
        }
        tokens = own["prompt_tokens"], own["reply_tokens"], own["cached_tokens"]
        usd = model.price.usd(*tokens, calls=own["calls"])
        found[role] = {"tasks": len(counted), **own, "usd": usd, "price": model.price.text}
    return found


def forecast(
    tasks: Sequence[StageTask],
    measure: Callable[[StageTask, StandIn], Row],
    models: Mapping[str, LanguageModel],
) -> dict[str, Any]:
    """Each model's least and most calls, tokens and dollars, from a rehearsal that asks none."""
    sample = tasks[:REHEARSED_TASKS]
    rehearsed = [[measure(case, judge)["spent"] for judge in _STAND_INS] for case in sample]
    found: dict[str, Any] = {}
    for role, model in models.items():
        ends = []
        replies = 1, LONGEST_LABEL + model.settings.thinking_tokens
        errors = (1.0, 1.0) if model.exact_tokens else _OWN_TOKENIZER
        for pick, reply, error in zip((min, max), replies, errors, strict=True):
            calls, tokens = (
                sum(pick(each[role][f"selection_{name}"] for each in case) for case in rehearsed)
                * len(tasks)
                / len(sample)
                for name in _COUNTS[:2]
            )
            end = {
                "calls": round(calls),
                "prompt_tokens": round(tokens * error),
                "reply_tokens": round(calls * reply),
            }
            ends.append({**end, "usd": model.price.usd(tokens * error, calls * reply, calls=calls)})
        found[role] = {name: [end[name] for end in ends] for name in ends[0]}
        found[role] |= {"tasks": len(tasks), "price": model.price.text}
    return found
