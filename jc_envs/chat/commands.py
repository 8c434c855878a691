"""Recognising one of an env's commands in a line or a sentence."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from .placements import translate
from .wording import named_option, refuses

LONGEST_ACTION = 300
MOST_WORDS_IN_ACTION = 14

_WRAPPING = " \t`*\"'“”‘’"
_BULLET = re.compile(r"^(?:[>*•-]|\d+[.)])\s+")
_QUOTED = re.compile(r"(`+|\*\*|\")(.+?)\1")
# verb[argument], with one level of inner brackets, as in click[size [2 pack]].
_CALL = re.compile(r"\b(\w+) ?\[((?:[^\[\]]|\[[^\]]*\])*)\]")
_IN_BRACKETS = re.compile(r"\A\[ ?((?:[^\[\]]|\[[^\[\]]*\])*?) ?\]\Z")
_NUMBERED_THING = re.compile(r"\w \d")
_LIKE_A_PLACEMENT = re.compile(r"(?:put|move) \w+ \d+ \S+ \w+ \d+", re.IGNORECASE)

# "look (to see more)", "look - it is dark", "look, since ..."
_START_OF_REMARK = re.compile(r" \(| [-–—] |—| #| //|[.,;] | (?:because|since) ")
# The remarks that are surely no part of a command, even of one that is not listed.
_SURE_REMARK = re.compile(
    r" \((?:i|it|to|the|this|because|since)\b[^()]*\)$|,? because .*", re.IGNORECASE
)
# A command is an imperative: it has no subject, no pleasantry and no sentence marks.
_SIGN_OF_PROSE = re.compile(
    r"^(?:i|we|the|it|my|you|let|here|sure|ok|okay|sorry)\b|\b(?:is|should)\b|[,:!?#<{]|\. ",
    re.IGNORECASE,
)
# These two match the words just before a command: "I should not ...", and "I will ...".
_DENIES_OR_PUTS_OFF = re.compile(
    r"(?:\bnot|n['’]t|\b(?:never|cannot|before|after|until|already|avoid|tried|instead of|"
    r"rather than))\b[^,.;:]{0,20}\Z",
    re.IGNORECASE,
)
_CHOOSES = re.compile(r"(?:[`\"'*]|(?:will|'ll|should|is|choose|pick|:) )\Z", re.IGNORECASE)


class _Mention(NamedTuple):
    """Words that look like a command. `action` is None if the env has no such command."""

    start: int
    end: int
    action: str | None

    def lies_inside(self, other: "_Mention") -> bool:
        is_shorter = self.end - self.start < other.end - other.start
        return is_shorter and other.start <= self.start and self.end <= other.end


class CommandFinder:
    """Finds the env's commands. They may differ from the listed ones in case, spacing and quotes.

    Args:
        listed: The actions that the env lists.
        verbs: Those that it takes as ``verb[argument]``, with any argument.
        translates: Whether a placement in the other grammar counts as the listed one.

    Attributes:
        translations: The actions that were found in that way.
    """

    def __init__(self, listed: Sequence[str], verbs: Sequence[str], translates: bool) -> None:
        self.translations: set[str] = set()
        self._listed = listed
        self._verbs = {verb.casefold(): verb for verb in verbs}
        self._translates = translates
        self._spellings = {_folded(action): action for action in reversed(listed)}
        self._first_words = {action.casefold().partition(" ")[0] for action in listed}
        self._all_are_labels = bool(listed) and all(action.isalnum() for action in listed)
        self._all_are_calls = bool(verbs) and all("[" in action for action in listed)

    def exact(self, line: str) -> str | None:
        """The listed action or the ``verb[...]`` that a line is."""
        if line in self._listed:
            return line
        folded = _folded(line)
        if folded in self._spellings:
            return self._spellings[folded]
        if self._translates and (translated := translate(folded, self._listed)) != folded:
            self.translations.add(translated)
            return translated
        call = _CALL.fullmatch(bare(line))
        return self._called(call) if call else None

    def in_marked_line(self, line: str) -> str | None:
        """Whatever a mark holds is the action, right or wrong, unless it is no action at all."""
        if action := self._before_remark(line):
            return action
        if refuses(line) or re.match(r"think\w* ?[:\[]", line, re.IGNORECASE):
            return None
        if _SIGN_OF_PROSE.match(line) and (action := self._in_prose(line)):
            return action
        quoted = _QUOTED.match(line)
        if quoted and quoted[1] != '"':
            return bare(quoted[2])
        return bare(_SURE_REMARK.sub("", line))

    def on_a_line_alone(self, lines: Sequence[str]) -> str | None:
        """The first line that is an action. Bullets may be options, so they come last."""
        bullets = [line for line in lines if _BULLET.match(line)]
        for line in lines:
            if line not in bullets and (action := self._whole_line(line)):
                return action
        options = [action for line in bullets if (action := self._whole_line(line))]
        if len(options) > 1:
            after_the_list = lines[lines.index(bullets[-1]) + 1 :]
            if (chosen := self._in_prose("\n".join(after_the_list))) in options:
                return chosen
        return options[0] if options else None

    def among_other_words(self, lines: Sequence[str]) -> str | None:
        """The action that opens a line, or else the one that the sentences choose."""
        if not lines or refuses(lines[0]):
            return None
        for line in lines:
            if action := self._before_remark(line):
                return action
            command = bare(_SURE_REMARK.sub("", line))
            if _reads_as_command(command) and not (self._all_are_labels or _CALL.search(line)):
                return command
        text = "\n".join(lines)
        if action := self._in_prose(text):
            return action
        return bare(text) if _reads_as_command(text) else None

    def _whole_line(self, line: str) -> str | None:
        """The action that a line is. One that is not listed must look like the env's commands."""
        if action := self.exact(line):
            return action
        if self._all_are_labels or self._all_are_calls or not _is_bare_command(line):
            return None
        command = bare(line)
        has_listed_verb = command.partition(" ")[0] in self._first_words
        if has_listed_verb or _NUMBERED_THING.search(command) or not self._listed:
            return command
        return None

    def _before_remark(self, line: str) -> str | None:
        """The action that a line starts with, if the rest is set apart as a remark."""
        if self._all_are_labels and not line.startswith(tuple(self._listed)):
            return self.exact(line)  # "No, wait" and "Hold on" choose nothing.
        for opening in self._openings(line):
            if opening and (action := self.exact(opening)):
                return action
        return None

    def _openings(self, line: str) -> Iterator[str]:
        """The whole line, and then each beginning of it that could be an action."""
        yield line
        for remark in _START_OF_REMARK.finditer(line[:400]):
            yield line[: remark.start()]
        if quoted := _QUOTED.match(_BULLET.sub("", line)):
            yield quoted[0]
        if call := _CALL.match(bare(line)):
            yield call[0]
        words = line.split()
        if self._all_are_labels and set(words) & set(self._listed) == set(words[:1]):
            yield from words[:1]

    def _in_prose(self, text: str) -> str | None:
        """The only action that the text names, and does not deny or put off."""
        if self._all_are_labels:
            # In a sentence, "hold" is an ordinary word and not the label HOLD.
            named = named_option(text, self._listed)
            return named if named and (named in text or not named.isupper()) else None
        text = re.sub(r"\bthe (?=\w+ \d)", "", text, flags=re.IGNORECASE)  # "go to the desk 1"
        mentions = list(self._mentions(text))
        chosen = {
            mention.action: mention
            for mention in mentions
            if mention.action
            and not _DENIES_OR_PUTS_OFF.search(text, 0, mention.start)
            and not any(map(mention.lies_inside, mentions))
        }
        if len(chosen) != 1:
            return None
        [(action, mention)] = chosen.items()
        is_ordinary_word = action.isalpha() and action.islower()
        if is_ordinary_word and not _CHOOSES.search(text, 0, mention.start):
            return None
        # A further numbered thing may belong to the action that is really meant.
        if action[-1].isdigit() and _NUMBERED_THING.search(text[mention.end :]):
            return None
        return action

    def _mentions(self, text: str) -> Iterator[_Mention]:
        for call in _CALL.finditer(text):
            yield _Mention(*call.span(), self._called(call))
        if not self._listed:
            for quoted in _QUOTED.finditer(text):
                yield _Mention(*quoted.span(2), bare(quoted[2]))
        for action in (*self._listed, *_LIKE_A_PLACEMENT.findall(text)):
            # "look" and "help" are ordinary words, unless they end a clause.
            end = r"(?!\w)" if " " in action or action.isupper() else r"(?=[^\w ]|$| now)"
            for found in re.finditer(rf"(?<!\w){re.escape(action)}{end}", text, re.IGNORECASE):
                yield _Mention(*found.span(), self.exact(action))

    def _called(self, call: re.Match[str]) -> str | None:
        """``verb[argument]`` as the env spells it, or None if it has no such verb."""
        verb = self._verbs.get(call[1].casefold())
        if verb is None:
            return None
        action = f"{verb}[{' '.join(call[2].split())}]"
        unquoted = f"{verb}[{call[2].strip(_WRAPPING)}]"
        for spelling in map(_folded, (action, unquoted)):
            if spelling in self._spellings:
                return self._spellings[spelling]
        return action


def bare(line: str) -> str:
    """A line without its bullet, its full stop, and the quotes or brackets around it."""
    unwrapped = _BULLET.sub("", line).lstrip(_WRAPPING).rstrip(f"{_WRAPPING}.")
    return _IN_BRACKETS.sub(r"\1", unwrapped)[:LONGEST_ACTION]


def _folded(text: str) -> str:
    return " ".join(bare(text).casefold().split())


def _reads_as_command(line: str) -> bool:
    is_short = 0 < len(line.split()) <= MOST_WORDS_IN_ACTION
    return is_short and "\n" not in line and not _SIGN_OF_PROSE.search(line)


def _is_bare_command(line: str) -> bool:
    """Unlike a short sentence, a command starts in lower case and has no full stop."""
    command = bare(line)
    if not command[:1].islower() or line.endswith("."):
        return False
    return (
        "`" not in command and not _START_OF_REMARK.search(command) and _reads_as_command(command)
    )
