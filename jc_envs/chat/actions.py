"""Taking one short command out of a reply. A wrong action is never made a valid one."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from .commands import LONGEST_ACTION, CommandFinder, bare
from .marks import INVENTED_OBSERVATION, THOUGHT_IN_TAGS, THOUGHT_LABEL, find_marked, finished_lines
from .wording import spoken_part

_TAG_AT_AN_END = re.compile(r"^</?\w+>|</\w+>$")
_CODE_FENCE = re.compile(r"```\w*")


@dataclass(frozen=True, slots=True)
class Parsed:
    """What a reply says.

    Attributes:
        action: The action, spelt as it is listed if it is. If not `found`, the reply's first line.
        thought: What was written before a marked action, or a whole reply that has no action.
        found: Whether anything in the reply looks like an action. It may still be an invalid one.
        translated: Whether it was written in ALFWorld's other grammar.
        reply: The reply itself.
    """

    action: str
    thought: str = ""
    found: bool = True
    translated: bool = False
    reply: str = ""


def bracket_verbs(action_syntax: str) -> tuple[str, ...]:
    """The verbs that the syntax writes as ``verb[argument]``."""
    return tuple(dict.fromkeys(re.findall(r"\b(\w+)\[[^\]\n]*\]", action_syntax)))


def parse_reply(
    reply: str,
    listed: Sequence[str] = (),
    verbs: Sequence[str] = (),
    *,
    cut: bool = False,
    translates: bool = True,
) -> Parsed:
    """The first action in a reply. Anything from an invented observation on is ignored.

    It is what a tag, JSON, a box or a label marks as the action. Without a mark, it is a line that
    is an action, or else the one action that a sentence chooses, as in "I will open fridge 1."

    Args:
        listed: As for `CommandFinder`, like `verbs` and `translates`.
        cut: Whether the reply ended at its limit. It may then be an unfinished thought, so only a
            finished mark or a finished first line counts.
    """
    finder = CommandFinder(listed, verbs, translates)
    text = INVENTED_OBSERVATION.split(spoken_part(reply))[0]
    visible = THOUGHT_IN_TAGS.sub("", text).strip()
    lines = _lines(visible)
    action, thought = None, text
    if marked := find_marked(visible, cut=cut):
        thought = marked.thought
        if marked_lines := _lines(marked.action):
            action = finder.in_marked_line(marked_lines[0])
    elif cut:
        if finished := _lines(finished_lines(visible)):
            action = finder.exact(finished[0])
    elif THOUGHT_LABEL.match(visible):
        # An action that the thought only speaks of has not been chosen yet.
        if action := finder.on_a_line_alone(lines[1:]):
            thought = lines[0]
    elif action := finder.on_a_line_alone(lines) or finder.among_other_words(lines):
        thought = ""
    thought = " ".join(THOUGHT_LABEL.sub("", thought).split())

    if not action:
        # The env gets the first line, unless that could be a valid action by accident.
        passed_on = bare(lines[0]) if lines and not (cut or marked) else ""
        return Parsed(passed_on, thought, found=False, reply=reply)
    if action not in listed:
        action = action[:LONGEST_ACTION]
    return Parsed(action, thought, translated=action in finder.translations, reply=reply)


def _lines(text: str) -> list[str]:
    """The lines that have words, without stray tags and code fences."""
    lines = (_TAG_AT_AN_END.sub("", line.strip()).strip() for line in text.splitlines())
    return [line for line in lines if line and not _CODE_FENCE.fullmatch(line)]
