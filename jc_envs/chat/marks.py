"""The ways in which a reply marks its thought and its command: tags, JSON, labels and boxes."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, NamedTuple

# Such as "Action:", "**Action 3:**" or "- Action —". The braces take the label's words.
_LABEL = r"[ \t*_#>-]*(?:{})(?: ?\d+)?[ \t*_]*(?:[:：=]|(?<= )[-–—] )[ \t*_]*"
_ADJECTIVES = r"(?:(?:next|final|my|chosen|selected|best) )*"


def _label(words: str) -> re.Pattern[str]:
    """A label at the start of a line or of a sentence."""
    label = _LABEL.format(f"{_ADJECTIVES}(?:{words})")
    return re.compile(rf"(?:^|(?<=[.!?] )){label}", re.IGNORECASE | re.MULTILINE)


def _tag(names: str) -> re.Pattern[str]:
    """``<name>text</name>`` or ``[name]text[/name]``. The second group is the text."""
    no_such_tag = r"(?![<\[]/?\1[>\]])"
    pattern = rf"[<\[]({names})[>\]]\s*((?:{no_such_tag}.)+?)\s*[<\[]/\1[>\]]"
    return re.compile(pattern, re.IGNORECASE | re.DOTALL)


THOUGHT_LABEL = re.compile(
    "^" + _LABEL.format("thought|think|thinking|reasoning"), re.IGNORECASE | re.MULTILINE
)
THOUGHT_IN_TAGS = re.compile(
    r"<(thoughts?|reason(?:ing)?|summary|plan|reflection|analysis|memory|scratchpad)>"
    r".*?(?:</\1>|\Z)",
    re.IGNORECASE | re.DOTALL,
)
INVENTED_OBSERVATION = re.compile(
    rf"\n{_LABEL.format('observation|obs')}|<observation>", re.IGNORECASE
)
_ACTION_LABEL = _label("action|act")
_ANSWER_LABEL = _label("answer|command|decision")
_ACTION_HEADING = re.compile(
    rf"^[#*\[][#* ]*{_ADJECTIVES}action[*\]]*[ \t]*$", re.IGNORECASE | re.MULTILINE
)
_ACTION_TAG = _tag("(?:next_)?action|act")
_ANSWER_TAG = _tag("(?:final_)?answer|command|execute")
_BOX = re.compile(r"\\boxed\{(?:\\\w+\{)?([^{}]+)\}")
# For Python's quotes, and for an object that the reply's limit broke off after its action.
_ACTION_IN_BROKEN_JSON = re.compile(r"""[{,]\s*["']action["']\s*:\s*(["'])(.+?)\1\s*[,}]""")


class Marked(NamedTuple):
    """The text that a reply marks as its action, and the thought that came with it."""

    thought: str
    action: str


def find_marked(text: str, *, cut: bool = False) -> Marked | None:
    """The first mark, with the clearest kinds first. `cut` says that the reply was broken off."""
    if tag := _ACTION_TAG.search(text):
        return Marked(text[: tag.start()], _innermost(tag[2]))
    for fields in _json_objects(text):
        if action := _json_action(fields):
            return Marked(str(fields.get("thought") or fields.get("reasoning") or ""), action)
    if tag := _ANSWER_TAG.search(text):
        return Marked(text[: tag.start()], _innermost(tag[2]))
    # A label has no closing mark, so its line must have been finished.
    finished = finished_lines(text) if cut else text
    if label := _ACTION_LABEL.search(finished) or _ACTION_HEADING.search(finished):
        return _split_at(label, finished)
    if box := _BOX.search(text):
        return Marked(text[: box.start()], _innermost(box[1]))
    if label := _ANSWER_LABEL.search(finished):
        return _split_at(label, finished)
    return None


def finished_lines(text: str) -> str:
    """A reply that was broken off, without its last line."""
    return text.rpartition("\n")[0]


def _split_at(label: re.Match[str], text: str) -> Marked:
    before, after = text[: label.start()], text[label.end() :]
    if _BOX.match(after.lstrip(" $")):
        after = _innermost(after)
    return Marked(before, after)


def _innermost(enclosed: str) -> str:
    """Models put one mark inside another, as in ``<answer>Action: look</answer>``."""
    nested = find_marked(enclosed)
    return nested.action if nested else enclosed


def _json_objects(text: str) -> Iterator[dict[str, Any]]:
    """Each object in the text, with its keys in lower case."""
    for start in re.finditer(r'\{\s*"', text):
        with suppress(ValueError, RecursionError):
            value, _ = json.JSONDecoder(strict=False).raw_decode(text, start.start())
            yield {key.casefold(): item for key, item in value.items()}
    if found := _ACTION_IN_BROKEN_JSON.search(text):
        yield {"action": found[2]}


def _json_action(fields: dict[str, Any]) -> str | None:
    for key in ("action", "next_action", "act", "command", "answer"):
        if isinstance(action := fields.get(key), str):
            argument = fields.get("action_input")
            return f"{action}[{argument}]" if argument and isinstance(argument, str) else action
    return None
