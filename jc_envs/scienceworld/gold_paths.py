"""Gold paths, checked by playing them, and kept on disk because one can take many seconds."""

import json
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager

from .._util.files import cache_dir, write_text
from ..errors import UsageError
from .simulator import Simulator, simulator_identity

FORMAT = 1
ATTEMPTS = 5


def gold_path(
    borrow: Callable[[], AbstractContextManager[Simulator]],
    task_type: str,
    variation: int,
    simplifications: Sequence[str],
    list_actions: bool,
) -> tuple[str, ...] | None:
    """Actions that win under these settings, or None. `borrow` is called only on a miss."""
    settings = "+".join([*simplifications, "listed" if list_actions else "unlisted"])
    folder = cache_dir() / "scienceworld" / simulator_identity()["jar"] / settings
    path = folder / f"{task_type}.{variation}.json"
    try:
        stored = json.loads(path.read_bytes())
    except (FileNotFoundError, ValueError):
        stored = None
    match stored:
        case {"format": int(version)} if version > FORMAT:
            raise UsageError(
                f"The gold path {path} has format {version}, and this jc-envs reads {FORMAT}. "
                "Upgrade jc-envs, or delete the file."
            )
        case {"format": 1, "actions": list(actions)}:
            pass
        case _:
            with borrow() as simulator:
                actions = _winning_actions(simulator, task_type, variation, simplifications)
            write_text(path, json.dumps({"format": FORMAT, "actions": actions}))
    return tuple(actions) or None


def _winning_actions(
    simulator: Simulator, task_type: str, variation: int, simplifications: Sequence[str]
) -> list[str]:
    """A gold path up to the win, which can come before its end; empty if none wins.

    The solver's choices draw from the same random numbers as the bees, so a path that won for it
    can fail when it is played again.
    """
    for attempt in range(ATTEMPTS):
        actions = simulator.gold_path(task_type, variation, simplifications, attempt)
        simulator.start(task_type, variation, simplifications)
        for count, action in enumerate(actions, 1):
            reply = simulator.step(action)
            if reply.won:
                return list(actions[:count])
            if reply.done:
                break
    return []
