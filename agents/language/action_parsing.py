"""Taking one action out of a chat model's reply."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from ..models.labels import named_option
from ..models.reply_text import without_thinking

LONGEST_ACTION = 300
MOST_WORDS_IN_ACTION = 14

_LABEL = r"[ \t*_#>-]*{}(?: ?\d+)?[ \t*_]*:[ \t*_]*"
_ACTION = re.compile(
    rf"(?:^|(?<=[.!?] )){_LABEL.format('(?:next |final |my )?action')}", re.I | re.M
)
_THOUGHT = re.compile(rf"^{_LABEL.format('th(?:ought|ink)')}", re.I | re.M)
_INVENTED = re.compile(rf"\n{_LABEL.format('observation')}", re.I)
_BULLET = re.compile(r"^(?:[>*•-]|\d+[.)])\s+")
# A command is an imperative: it has no subject, no pleasantry and no sentence marks.
_PROSE = re.compile(
    r"^(?:i|we|the|it|my|you|let|here|sure|ok|okay)\b|\b(?:is|should)\b|[,:!?#]|\. ", re.I
)
_WRAPPING = " \t`*\"'“”‘’"


@dataclass(frozen=True, slots=True)
class Parsed:
    """What a reply says.

    Attributes:
        action: The action, spelt as it is listed if it is. If not `found`, the reply's first line.
        thought: What was written before a labelled action, or a whole reply that has no action.
        found: Whether anything in the reply looks like an action. It may still be an invalid one.
    """

    action: str
    thought: str = ""
    found: bool = True


def bracket_verbs(action_syntax: str) -> tuple[str, ...]:
    """The verbs that the syntax writes as ``verb[argument]``."""
    return tuple(dict.fromkeys(re.findall(r"\b(\w+)\[[^\]\n]*\]", action_syntax)))


def parse_reply(reply: str, listed: Sequence[str] = (), verbs: Sequence[str] = ()) -> Parsed:
    """The first action in a reply. Anything from an invented observation on is ignored.

    In order: what follows ``Action:``; the first line that is a listed action, holds a
    ``verb[...]`` or reads as a command; the only listed action that the prose names.
    """
    reply = without_thinking(reply)
    if label := _ACTION.search(reply):
        thought = _as_thought(reply[: label.start()])
        lines = _lines(reply[label.end() :])
        if not lines:
            return Parsed("", thought, found=False)
        return Parsed(_recognised(lines[:1], listed, verbs) or _bare(lines[0]), thought)
    if _THOUGHT.match(reply):
        # An action that a thought speaks of has not been chosen yet.
        first, *rest = _lines(reply)
        if action := _recognised(rest, listed, verbs):
            return Parsed(action, _as_thought(first))
        return Parsed(_bare(first), _as_thought(reply), found=False)
    lines = _lines(reply)
    labels = [action for action in listed if action.isupper()]
    for line in lines:
        if action := _recognised([line], listed, verbs):
            return Parsed(action)
        if _reads_as_command(_bare(line)):
            return Parsed(named_option(line, labels) or _bare(line))
    if named := named_option("\n".join(lines), listed):
        return Parsed(named)
    return Parsed(_bare(lines[0]) if lines else "", _as_thought(reply), found=False)


def _lines(text: str) -> list[str]:
    lines = (line.strip() for line in _INVENTED.split(text)[0].splitlines())
    return [line for line in lines if line and not re.fullmatch(r"```\w*", line)]


def _recognised(lines: Sequence[str], listed: Sequence[str], verbs: Sequence[str]) -> str | None:
    spellings = {_folded(action): action for action in reversed(listed)}
    for line in lines:
        if line in listed:
            return line
        if _folded(line) in spellings:
            return spellings[_folded(line)]
        # One level of inner brackets, as in click[size [2 pack]].
        for call in re.finditer(r"\b(\w+) ?\[((?:[^\[\]]|\[[^\]]*\])*)\]", line):
            for verb in verbs:
                if verb.casefold() == call[1].casefold():
                    action = f"{verb}[{call[2].strip()}]"
                    return spellings.get(_folded(action), action)
    return None


def _bare(line: str) -> str:
    return _BULLET.sub("", line).lstrip(_WRAPPING).rstrip(f"{_WRAPPING}.")[:LONGEST_ACTION]


def _folded(text: str) -> str:
    return " ".join(_bare(text).casefold().split())


def _reads_as_command(line: str) -> bool:
    return 0 < len(line.split()) <= MOST_WORDS_IN_ACTION and not _PROSE.search(line)


def _as_thought(text: str) -> str:
    return " ".join(_THOUGHT.sub("", _INVENTED.split(text)[0]).split())
