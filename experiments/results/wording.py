"""How each figure of a summary is named and printed, the same in every table."""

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
    "memory_cost": "Memory",
    "unpruned_memory_cost": "Unpruned memory",
    "prompt_tokens": "Prompt tokens",
    "reply_tokens": "Reply tokens",
    "usd": "US dollars",
    "steps": "Steps",
    "invalid_actions": "Invalid actions",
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
NAMES = METRICS | {
    "episodes": "Episodes",
    "sufficient": "Sufficient %",
    "minimum": "Minimum %",
    "saving": "Saving %",
    "queries": "Queries",
    "total_tokens": "Tokens",
    "memory_read": "Memory read",
}
ABSENT = "–"

_IN_COST_UNITS = ("memory_cost", "unpruned_memory_cost", "memory_read")
_CHARACTER_ENVS = ("ALFWorld-v0", "HiddenRule-v0", "ScienceWorld-v0", "WebShop-v0")


def cost_unit(summary: Summary) -> str:
    """What `memory_cost` counts. A plug-in may give its records any cost."""
    about = summary.about
    if about.cost_unit:
        return about.cost_unit
    memories = [policy.memory or "" for policy in summary.policies.values() if policy.remembers]
    if about.env.startswith("JointCore") and not memories:
        return "weights"
    built_in = about.env in _CHARACTER_ENVS and not any(own.startswith("py:") for own in memories)
    return "characters" if built_in else "cost units"


def heading(summary: Summary, name: str) -> str:
    """A figure's name, with its unit."""
    if name in _IN_COST_UNITS:
        return f"{NAMES[name]} ({cost_unit(summary)})"
    return "Score (F1)" if name == "score" and scores_f1(summary) else NAMES[name]


def scores_f1(summary: Summary) -> bool:
    found = [policy for policy in summary.complete.values() if policy.answer_f1 is not None]
    return bool(found) and all(policy.answer_f1 == policy.score for policy in found)


def is_share(name: str) -> bool:
    return NAMES[name].endswith("%")


def number(name: str, value: float | None, sign: str = "") -> str:
    if value is None:
        return ABSENT
    if value == 0:
        sign = ""
    if is_share(name):
        return f"{100 * value:{sign}.1f}"
    if name in ("score", "answer_f1"):
        return f"{value:{sign}.3f}"
    if "usd" in name and 0 < value < 1:
        return f"{value:.{max(2, 2 - math.floor(math.log10(value)))}f}"
    whole = name == "episodes" or value == 0 or abs(value) >= 1000
    return f"{value:{sign},.{0 if whole else 1 if abs(value) >= 10 and 'usd' not in name else 2}f}"


def figure(means: Means, name: str) -> str:
    """A figure, or where too many episodes are missing its range from all lost to all won."""
    ends = means.quality_range(name) if isinstance(means, PolicyResult) else None
    return " to ".join(number(name, end) for end in ends or [means.figure(name)])


def span(name: str, interval: Sequence[float] | None, sign: str = "") -> str:
    return f"[{', '.join(number(name, end, sign) for end in interval)}]" if interval else ""


def p_value(p: float | None) -> str:
    return ABSENT if p is None else "<0.001" if p < 0.001 else f"{p:.3f}"


def counted(count: float, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def listed(names: Sequence[str], most: int = 8) -> str:
    """As in "a, b and c"."""
    if len(names) > most:
        names = [*names[: most - 1], f"{len(names) - most + 1} more"]
    return " and ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))
