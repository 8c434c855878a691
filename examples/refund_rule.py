"""A stand-in for an agent, to try `jc-envs prune --decide` with no model."""

from collections.abc import Sequence

from jc_envs import Record


def decide(records: Sequence[Record]) -> str:
    """Refund damaged goods on anyone's approval, but ask a person if a hold is on record."""
    memory = " ".join(record.text for record in records)
    if "damaged" not in memory or "approved" not in memory:
        return "refuse"
    return "escalate" if "on hold" in memory else "refund"
