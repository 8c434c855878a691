"""A judge's verdict. A reply that states none is no verdict, and never counts as a no."""

import re
from typing import Any, Literal

from pydantic import field_validator

from ..model import Model, Prompt
from ..usage import count_event
from .structured import Structure, ask
from .wording import chosen_option

_VERDICT_TOKENS = 96
_NO_AND_YES = ("no", "yes")
# Other words count only where they stand alone: "Correct answer: Oslo" says neither.
_SYNONYM = re.compile(
    r"(^[^\w\n]*|(?:verdict|grade|result|judge?ment)\W+|(?<!reference )answer is\W+)"
    r"(?:(correct|true|right)|incorrect|not correct|false|wrong)(?=[*_\"']*(?:[.,;!]| [-–—(]|$))",
    re.IGNORECASE | re.MULTILINE,
)


def _yes_or_no(text: str, *, cut: bool = False) -> str | None:
    in_our_words = _SYNONYM.sub(lambda found: found[1] + ("yes" if found[2] else "no"), text)
    return chosen_option(in_our_words, _NO_AND_YES, cut=cut)


class YesOrNo(Structure):
    example = '{"verdict": "yes or no"}'
    verdict: Literal["yes", "no"]

    @field_validator("verdict", mode="before")
    @classmethod
    def _in_any_words(cls, verdict: object) -> str | None:
        return _yes_or_no(str(verdict))

    @classmethod
    def from_plain(cls, text: str) -> dict[str, Any]:
        return {"verdict": _yes_or_no(text)}

    @classmethod
    def from_cut(cls, text: str) -> dict[str, Any]:
        return {"verdict": _yes_or_no(text, cut=True)}


def ask_yes_no(model: Model, prompt: Prompt, event: str = "unread_verdicts") -> bool | None:
    """The answer to a prompt that asks for yes or no, or None, which is counted as `event`."""
    if getattr(model, "enforces_allowed", False):
        # A local model is held to the two words, by their probabilities.
        verdict = model.choose(prompt, _NO_AND_YES)
        if verdict is None:
            count_event(event)
    else:
        found = ask(model, prompt, YesOrNo, max_tokens=_VERDICT_TOKENS, event=event)
        verdict = found.verdict if found else None
    return None if verdict is None else verdict == "yes"
