"""How each figure of a summary is named, explained and printed, the same in every table."""

import math
from collections.abc import Sequence

from .model import Means, PolicyResult, Summary

METRICS = {
    "success": "Success %",
    "score": "Score",
    "model_calls": "Model calls",
    "acting_calls": "Acting calls",
    "synthesis_calls": "Synthesis calls",
    "selection_calls": "Selection calls",
    "memory_cost": "Memory shown",
    "unpruned_memory_cost": "Memory before pruning",
    "prompt_tokens": "Prompt tokens",
    "reply_tokens": "Reply tokens",
    "usd": "US dollars",
    "steps": "Steps",
    "invalid_actions": "Invalid actions",
    "evidence_kept": "Evidence kept %",
    "evidence_recall": "Evidence recall %",
    "evidence_precision": "Evidence precision %",
    "answer_f1": "F1",
    "judge_score": "Judged right %",
    "training_calls_per_seed": "Training calls per seed",
    "learning_calls_per_seed": "Learning calls per seed",
    "training_tokens_per_seed": "Training tokens per seed",
    "learning_tokens_per_seed": "Learning tokens per seed",
    "training_usd_per_seed": "Training US dollars per seed",
}
"""The figures that `jc-envs report --metric` takes."""
NAMES = METRICS | {
    "episodes": "Episodes",
    "sufficient": "Sufficient %",
    "minimum": "Minimum %",
    "saving": "Saving %",
    "queries": "Queries",
    "total_tokens": "Tokens",
    "memory_read": "Memory read",
    "capacity_tokens": "Capacity (tokens)",
    "stored_tokens": "Stored (tokens)",
    "stream_tokens": "Stream (tokens)",
}
MEANINGS = {
    "success": "The share of held-out tasks solved. Held-out tasks are those that are tested on.",
    "score": "How well a task went, from 0 to 1.",
    "answer_f1": "The overlap between the words of the answer and of the right one, from 0 to 1.",
    "judge_score": "The share of answers that a model judged to be right.",
    "evidence_kept": "The share of questions whose gold records, those that hold the answer, all "
    "survived in the store.",
    "evidence_recall": "The share of a question's gold records that the actor was shown.",
    "evidence_precision": "The share of the records shown that were gold records.",
    "model_calls": "Calls to act, to write guidance for the task (synthesis) and to search for the "
    "records to show (selection). Each decision of a model-free actor counts as one.",
    "memory_cost": "The size of the records that reached the actor, added up over its decisions.",
    "memory_read": "The size of the records in all of a task's calls. It is more than the memory "
    "shown where a pruner's search reads records too.",
    "total_tokens": "The prompts and replies of all of a task's calls, by the model's own count.",
    "usd": "What all of a task's calls cost. Training is not included.",
}
ABSENT = "–"

_IN_COST_UNITS = ("memory_cost", "unpruned_memory_cost", "memory_read")
_UNIT_MEANINGS = {
    "weights": "Memory is measured in weights: this env gives each record a number, its weight, "
    "which stands for its length.",
    "characters": "Memory is measured in the characters of its records.",
    "tokens": "Memory is measured in tokens: a word or a punctuation mark is one, whatever the "
    "model's tokenizer.",
    "cost units": "Memory is measured in cost units: the sum of the costs that its records state.",
}


def cost_unit(summary: Summary) -> str:
    """What `memory_cost` counts. A memory's records need not be measured as the env's are."""
    unit = summary.about.cost_unit
    memories = [policy.memory or "" for policy in summary.policies.values() if policy.remembers]
    if unit == "characters" and any(memory.startswith("py:") for memory in memories):
        return "cost units"
    if unit is None or (memories and unit not in ("characters", "tokens")):
        return "cost units"
    return unit


def unit_meaning(summary: Summary) -> str:
    unit = cost_unit(summary)
    return _UNIT_MEANINGS.get(unit, f"Memory is measured in {unit}.")


def heading(summary: Summary, name: str) -> str:
    """A figure's name, with its unit."""
    if name in _IN_COST_UNITS:
        return f"{NAMES[name]} ({cost_unit(summary)})"
    return "Score (F1)" if name == "score" and scores_f1(summary) else NAMES[name]


def meaning(summary: Summary, name: str) -> str:
    return MEANINGS["answer_f1" if name == "score" and scores_f1(summary) else name]


def scores_f1(summary: Summary) -> bool:
    found = [row for row in summary.policies.values() if row.complete and row.answer_f1 is not None]
    return bool(found) and all(policy.answer_f1 == policy.score for policy in found)


def is_share(name: str) -> bool:
    return NAMES[name].endswith("%")


def number(name: str, value: float | None, sign: str = "") -> str:
    """A value of the figure `name`. With `sign` ``"+"``, a positive one has a plus."""
    if value is None:
        return ABSENT
    if value == 0:
        value, sign = 0.0, ""  # Not -0.0.
    if is_share(name):
        return f"{100 * value:{sign}.1f}"
    return f"{value:{sign},.{_decimals(name, abs(value))}f}"


def _decimals(name: str, size: float) -> int:
    if name in ("score", "answer_f1"):
        return 3
    if name == "episodes" or size == 0 or size >= 1000:
        return 0
    if "usd" in name:
        return max(2, 2 - math.floor(math.log10(size)))
    return 1 if size >= 10 else 2


def figure(means: Means, name: str) -> str:
    """A figure, or where too many episodes are missing its range from all lost to all won."""
    ends = means.quality_range(name) if isinstance(means, PolicyResult) else None
    return " to ".join(number(name, end) for end in ends or [means.figure(name)])


def span(name: str, interval: Sequence[float] | None, sign: str = "") -> str:
    return f"[{', '.join(number(name, end, sign) for end in interval)}]" if interval else ""


def p_value(p: float | None) -> str:
    return ABSENT if p is None else "<0.001" if p < 0.001 else f"{p:.3f}"


def code(label: str) -> str:
    """A policy's name in a sentence, where `none` must not read as a word."""
    return f"`{label}`"


def counted(count: float, noun: str) -> str:
    return f"{count:,} {noun}" if count == 1 else f"{count:,} {noun}s"


def listed(names: Sequence[str], most: int = 8) -> str:
    """As in "a, b and c"."""
    if len(names) > most:
        names = [*names[: most - 1], f"{len(names) - most + 1} more"]
    return " and ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))
