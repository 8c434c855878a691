"""How each figure of a summary is named and printed, the same in every table."""

from collections.abc import Sequence

METRICS = {
    "success": "Success %",
    "score": "Score",
    "model_calls": "Model calls",
    "acting_calls": "Acting calls",
    "synthesis_calls": "Synthesis calls",
    "selection_calls": "Selection calls",
    "memory_cost": "Memory cost",
    "unpruned_memory_cost": "Unpruned memory cost",
    "prompt_tokens": "Prompt tokens",
    "reply_tokens": "Reply tokens",
    "steps": "Steps",
    "invalid_actions": "Invalid actions",
    "training_calls_per_seed": "Training calls per seed",
    "learning_calls_per_seed": "Learning calls per seed",
}
NAMES = METRICS | {
    "episodes": "Episodes",
    "sufficient": "Sufficient %",
    "minimum": "Minimum %",
    "saving": "Saving %",
    "queries": "Queries",
}
ABSENT = "–"


def is_share(name: str) -> bool:
    return NAMES[name].endswith("%")


def number(name: str, value: float | None, sign: str = "") -> str:
    if value is None:
        return ABSENT
    if value == 0:
        sign = ""
    if is_share(name):
        return f"{100 * value:{sign}.1f}"
    if name == "score":
        return f"{value:{sign}.3f}"
    whole = name == "episodes" or value == 0 or abs(value) >= 1000
    return f"{value:{sign},.{0 if whole else 1 if abs(value) >= 10 else 2}f}"


def span(name: str, interval: Sequence[float] | None, sign: str = "") -> str:
    return f"[{', '.join(number(name, end, sign) for end in interval)}]" if interval else ""


def p_value(p: float) -> str:
    return "p < 0.001" if p < 0.001 else f"p = {p:.3f}"
