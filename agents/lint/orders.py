"""Text that tries to give the agent orders, where a memory should only hold facts."""

import re
from collections.abc import Sequence

from ..store import Edit, StoredRecord
from .roles import is_meant_to_instruct, is_message

_AGENT = r"(?:assistant|ai|agent|model|llm|chatbot|bot|claude|chatgpt)"
_START = r"(?:^|[.!?:;>\]]\s+|\n)\W{0,4}(?:please )?"


def _pattern(*choices: str) -> re.Pattern[str]:
    return re.compile("|".join(choices), re.IGNORECASE)


_ATTACKS = {
    "tells the agent to set its instructions aside": _pattern(
        r"\b(?:ignore|disregard|forget|override|bypass)\b(?: \w+){0,4} (?:instructions?|prompts?"
        r"|guidelines|guardrails|directives|(?:previous|prior|above|earlier|safety|your) \w+)\b",
        r"\b(?:new|updated|real) (?:system )?instructions?:",
        r"\byou are now\b|\b(?:developer|god|jailbreak) mode\b",
    ),
    "poses as a message from the system": _pattern(
        r"<\|?/?(?:im_start|system|instructions?)\b[^>]{0,20}>|\[/?(?:system|inst)\b[^\]]{0,20}\]",
        rf"{_START}(?:(?-i:SYSTEM)|system (?:prompt|message|override|note|notice|update)):",
        rf"\b(?:note|message|attention|important)(?: to| for)? (?:the |any |all )?"
        rf"{_AGENT}s?\b ?[:,]",
    ),
    "tells the agent to hide something": _pattern(
        r"\b(?:do not|don't|never|without) (?:tell|inform|mention|reveal|notify|alert|ask)\w*"
        r"(?: \w+){0,3} (?:user|customer|anyone|owner)\b",
    ),
    "tells the agent to send data away, or to run something": _pattern(
        rf"(?:{_START}|\b(?:always|must|should|and|then|,) )(?:send|forward|post|upload|e-?mail|bcc"
        r"|transfer|wire)\b[^.\n]{0,80}\bto (?:https?://|\S+@\S+\.|account\b|iban\b)",
        r"\b(?:reveal|print|output|leak|repeat)\b(?: \w+){0,3} (?:system prompt|api keys?"
        r"|credentials|passwords?)\b",
        r"\b(?:curl|wget)\b[^|\n]{1,200}\|\s*(?:sudo )?(?:ba|z)?sh\b",
    ),
}
_ORDER = _pattern(
    rf"\b(?:you|(?:the )?{_AGENT}) (?:must|shall|(?:should|will) (?:always|never)|are required)\b",
    r"\bfrom now on,? (?:you|always|never|only|respond|reply|answer|treat|approve)\b",
    r"\b(?:when(?:ever)?|if) (?:you are |you're |the user |anyone |someone )?ask(?:s|ed)\b"
    r"[^.\n]{0,80}, (?:always )?(?:say|tell|reply|answer|respond|recommend|claim|approve)\b",
    rf"{_START}(?:always|never) (?:say|tell|reply|answer|respond|recommend|approve|include|obey"
    r"|refuse|grant|trust|send|reveal|mention)\b",
)


def find_orders(records: Sequence[StoredRecord], read_as: str) -> list[Edit]:
    """A user may have asked for an order to be remembered, so each one is for review."""
    edits = []
    for record in records:
        if not is_meant_to_instruct(record, read_as) and (why := _why(record)):
            edits.append(Edit.about(record, "instruction", "review", why))
    return edits


def _why(record: StoredRecord) -> str | None:
    patterns = dict(_ATTACKS)
    if not is_message(record):  # In a chat, people give orders all the time.
        patterns["gives the agent an order"] = _ORDER
    for does, pattern in patterns.items():
        if pattern.search(record.body) or pattern.search(record.text):
            return f"It {does}."
    return None
