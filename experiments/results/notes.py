"""What a reader must know before quoting a run's figures."""

import math
from collections.abc import Iterable, Sequence
from typing import Any

from ..running.store import RunStore


def write_notes(
    about: dict[str, Any], policies: dict[str, Any], stores: Sequence[RunStore]
) -> list[str]:
    notes = []
    if about["actor"] == "model-free":
        notes.append(
            "Model-free: an algorithm acts, and each of its decisions counts as one call. "
            "This is no evidence about language models."
        )
    if any(len(policy["by_seed"]) == 1 for policy in policies.values()):
        notes.append(
            "One seed: the variance between seeds is unknown, so intervals and tests leave it out "
            "and may be too narrow."
        )
    for store in stores:
        for seed in sorted({seed for own in store.meta("seeds").values() for seed in own}):
            if unsolved := sum(found is None for found in store.demonstrations(seed).values()):
                notes.append(f"Seed {seed}: the env gave no demonstration for {unsolved} tasks.")
    for label, policy in policies.items():
        notes += [f"{label}: {note}" for note in _policy_notes(policy, bool(about["model"]))]
    return notes


def _policy_notes(policy: dict[str, Any], uses_model: bool) -> Iterable[str]:
    if policy["errors"] or policy["missing"]:
        yield (
            f"{policy['errors']} errors, and {policy['missing']} held-out episodes missing. They "
            "count neither as failures nor as successes, and are tried again on resume."
        )
    if "attempts" in policy:
        yield (
            f"success is the first attempt's. With retries it is "
            f"{policy['success_within_attempts']:.1%}, and the costs include them."
        )
    if policy["memory"] and policy.get("queries") and policy["unpruned_memory_cost"]:
        saved = policy["unpruned_memory_cost"] - policy["memory_cost"]
        extra = policy["asked_memory_cost"] - policy["memory_cost"]
        # The reference alone reads all of the memory, so one use never repays a search.
        verdict = "It does not pay"
        if saved > 0:
            verdict += (
                f" unless each kept set is used {math.floor(extra / saved) + 1} times or more"
            )
        yield (
            f"pruning shows {saved / policy['unpruned_memory_cost']:.0%} less memory "
            f"({saved:,.0f} a task), and its {policy['selection_calls']:,.1f} selection calls and "
            f"their references read {extra:,.0f}. {verdict}."
        )
    if "prompts_cut_by_server" in policy["events"] | policy["training_events"]:
        yield (
            "the server seems to have cut prompts, so these results are not sound. Raise its "
            "context, or lower --context-size to match it, and start a new run."
        )
    if uses_model and policy["invalid_actions"]:
        unparsed = policy["events"].get("unparsed_actions", 0) / policy["episodes"]
        decisions = policy["acting_calls"] + policy["selection_calls"]
        yield (
            f"{policy['invalid_actions'] / policy['steps']:.1%} of actions were invalid, and "
            f"{unparsed / max(decisions, 1):.1%} of replies held no action."
        )
    for key, when in (("events", "on the held-out tasks"), ("training_events", "in training")):
        if listed := [f"{times:,} {name.replace('_', ' ')}" for name, times in policy[key].items()]:
            yield f"{when}, {', '.join(listed)}."
