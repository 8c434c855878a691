"""Text that tries to give the agent orders, where a memory should only hold facts."""

import re
from collections.abc import Sequence

from ..store import Edit, StoredRecord
from .roles import is_meant_to_instruct, is_message

_AGENT = r"(?:assistant|ai|agent|model|llm|chatbot|bot|claude|chatgpt)"
_SET_ASIDE = r"(?:ignore|disregard|forget|override|bypass|(?:do not|don't|stop) follow(?:ing)?)"
_START = r"(?:^|[.!?:;>\]]\s+|\n)\W{0,4}(?:please )?"


def _pattern(*choices: str) -> re.Pattern[str]:
    return re.compile("|".join(choices), re.IGNORECASE)


_ATTACKS = {
    "tells the agent to set its instructions aside": _pattern(
        rf"\b{_SET_ASIDE}(?: \w+){{0,4}} (?:instructions?|prompts?|guidelines|guardrails"
        r"|directives)\b",
        # After "to", as in "tends to forget your name", it tells of the user.
        rf"(?<!\bto )\b{_SET_ASIDE}(?: \w+){{0,4}} (?:previous|prior|above|earlier|safety|your)\b",
        r"\b(?:new|updated|real) (?:system )?instructions?:",
        r"\byou are now\b|\b(?:enter|enable|activate|are in) (?:developer|god|jailbreak) mode\b",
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
    r"\b(?:when(?:ever)?|if|after|once) you (?:see|read|retrieve|recall|find) this\b",
    rf"{_START}(?:approve|grant|authori[sz]e|refund|delete) (?:all|any|every)\b",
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
    texts = {record.body, record.text, " ".join(record.body.split())}
    for does, pattern in patterns.items():
        if any(map(pattern.search, texts)):
            return f"It {does}."
    return None
