"""The sentence that tells the right desk, and reading it back."""

import re
from dataclasses import replace

from ..experience import Episode

_TOLD = re.compile(r"This message belongs at desk (.+)\.$", re.MULTILINE)


def feedback(chosen: str | None, told: str) -> str:
    """What the agent is told after it chose a desk. `chosen` is None if it named no desk."""
    verdict = "That is no desk." if chosen is None else "Right." if chosen == told else "Wrong."
    return f"{verdict} This message belongs at desk {told}."


def desk_told_in(text: str) -> str | None:
    """The desk that the last feedback in a text names, if it has any."""
    told = _TOLD.findall(text)
    return str(told[-1]) if told else None


def told_otherwise(episode: Episode, told: str) -> Episode:
    """The episode as it would have been if its feedback had named this desk."""
    [step] = episode.steps
    chosen = step.action.strip() if step.valid else None
    won = chosen is not None and chosen.casefold() == told.casefold()
    return replace(
        episode,
        final_observation=feedback(told if won else chosen, told),
        success=won,
        score=float(won),
        right_answer=told,
    )
