"""Taking one short command out of a reply. A wrong action is never made a valid one."""

import json
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from ..alfworld.syntax import translate
from .wording import named_option, refuses, spoken_part

LONGEST_ACTION = 300
MOST_WORDS_IN_ACTION = 14

_LABEL = r"[ \t*_#>-]*(?:{})(?: ?\d+)?[ \t*_]*(?:[:：=]|(?<= )[-–—] )[ \t*_]*"
_NEXT = r"(?:(?:next|final|my|chosen|selected|best) )*"
_ACTION_LABEL, _ANSWER_LABEL = [
    re.compile(rf"(?:^|(?<=[.!?] )){_LABEL.format(f'{_NEXT}(?:{words})')}", re.I | re.M)
    for words in ("action|act", "answer|command|decision")
]
_ACTION_HEADING = re.compile(rf"^[#*\[][#* ]*{_NEXT}action[*\]]*[ \t]*$", re.I | re.M)
_THOUGHT = re.compile(rf"^{_LABEL.format('thought|think|thinking|reasoning')}", re.I | re.M)
_INVENTED = re.compile(rf"\n{_LABEL.format('observation|obs')}|<observation>", re.I)
_THOUGHT_TAG = re.compile(
    r"<(thoughts?|reason(?:ing)?|summary|plan|reflection|analysis|memory|scratchpad)>.*?(?:</\1>|\Z)",
    re.I | re.S,
)
_ACTION_TAG, _ANSWER_TAG = [
    re.compile(rf"[<\[]({names})[>\]]\s*((?:(?![<\[]/?\1[>\]]).)+?)\s*[<\[]/\1[>\]]", re.I | re.S)
    for names in ("(?:next_)?action|act", "(?:final_)?answer|command|execute")
]
_BOXED = re.compile(r"\\boxed\{(?:\\\w+\{)?([^{}]+)\}")
_ANY_TAG = re.compile(r"^</?\w+>|</\w+>$")
# One level of inner brackets, as in click[size [2 pack]].
_CALL = re.compile(r"\b(\w+) ?\[((?:[^\[\]]|\[[^\]]*\])*)\]")
_IN_BRACKETS = re.compile(r"\A\[ ?((?:[^\[\]]|\[[^\[\]]*\])*?) ?\]\Z")
_BULLET = re.compile(r"^(?:[>*•-]|\d+[.)])\s+")
_QUOTED = re.compile(r"(`+|\*\*|\")(.+?)\1")
_REMARK = re.compile(r" \(| [-–—] |—| #| //|[.,;] | (?:because|since) ")
_PROSE_REMARK = re.compile(r" \((?:i|it|to|the|this|because|since)\b[^()]*\)$|,? because .*", re.I)
# A command is an imperative: it has no subject, no pleasantry and no sentence marks.
_PROSE = re.compile(
    r"^(?:i|we|the|it|my|you|let|here|sure|ok|okay|sorry)\b|\b(?:is|should)\b|[,:!?#<{]|\. ", re.I
)
_NOT_CHOSEN = re.compile(
    r"(?:\bnot|n['’]t|\b(?:never|cannot|before|after|until|already|avoid|tried|instead of|"
    r"rather than))\b[^,.;:]{0,20}\Z",
    re.I,
)
_CHOSEN = re.compile(r"(?:[`\"'*]|(?:will|'ll|should|is|choose|pick|:) )\Z", re.I)
_WRAPPING = " \t`*\"'“”‘’"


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

    In order: an action that a tag, JSON, a box or a label marks; a line that is an action; the
    only action that the prose chooses. A reply that was `cut` at its limit may be a thought, so
    only a finished mark or a finished first line counts there.
    """
    finder = _CommandFinder(listed, verbs, translates)
    text = _INVENTED.split(spoken_part(reply))[0]
    visible = _THOUGHT_TAG.sub("", text).strip()
    action, thought = None, text
    if marked := _marked(visible, cut):
        thought, lines = marked[0], _lines(marked[1])
        action = finder.marked(lines[0]) if lines else None
    elif cut:
        action = next(map(finder.exact, _lines(visible.rpartition("\n")[0])), None)
    elif _THOUGHT.match(visible):
        # An action that a thought speaks of has not been chosen yet.
        first, *rest = _lines(visible) or [""]
        if action := finder.on_own_line(rest):
            thought = first
    else:
        lines = _lines(visible)
        action = finder.on_own_line(lines) or finder.unmarked(lines)
        thought = "" if action else text
    thought = " ".join(_THOUGHT.sub("", thought).split())
    if action:
        action = action if action in listed else action[:LONGEST_ACTION]
        return Parsed(action, thought, True, action in finder.translations, reply)
    # What is passed on must not be a valid action by accident.
    first = "" if cut or marked else next(map(_bare, _lines(visible)), "")
    return Parsed(first, thought, found=False, reply=reply)


def _marked(text: str, cut: bool) -> tuple[str, str] | None:
    """The thought, and the text that is marked as the action."""
    if tag := _ACTION_TAG.search(text):
        return text[: tag.start()], _innermost(tag[2])
    for value in _json_objects(text):
        if action := _json_action(value):
            return str(value.get("thought") or value.get("reasoning") or ""), action
    if tag := _ANSWER_TAG.search(text):
        return text[: tag.start()], _innermost(tag[2])
    # A label has no closing mark, so the line after it must have been finished.
    finished = text.rpartition("\n")[0] if cut else text
    if label := _ACTION_LABEL.search(finished) or _ACTION_HEADING.search(finished):
        return _around(label, finished)
    if box := _BOXED.search(text):
        return text[: box.start()], _innermost(box[1])
    if label := _ANSWER_LABEL.search(finished):
        return _around(label, finished)
    return None


def _around(label: re.Match[str], text: str) -> tuple[str, str]:
    before, after = text[: label.start()], text[label.end() :]
    return before, _innermost(after) if _BOXED.match(after.lstrip(" $")) else after


def _innermost(enclosed: str) -> str:
    """Models put one mark inside another, as in ``<answer>Action: look</answer>``."""
    nested = _marked(enclosed, cut=False)
    return nested[1] if nested else enclosed


def _json_objects(text: str) -> Iterator[dict[str, Any]]:
    for start in re.finditer(r'\{\s*"', text):
        with suppress(ValueError, RecursionError):
            value, _ = json.JSONDecoder(strict=False).raw_decode(text, start.start())
            yield {key.casefold(): item for key, item in value.items()}
    # Python's quotes, or an object that the reply's limit broke off after its action.
    if found := re.search(r"""[{,]\s*["']action["']\s*:\s*(["'])(.+?)\1\s*[,}]""", text):
        yield {"action": found[2]}


def _json_action(value: dict[str, Any]) -> str | None:
    for key in ("action", "next_action", "act", "command", "answer"):
        if isinstance(action := value.get(key), str):
            argument = value.get("action_input")
            return f"{action}[{argument}]" if argument and isinstance(argument, str) else action
    return None


class _CommandFinder:
    """Knows what the env lists. Only letter case, spacing and wrapping may differ from that."""

    def __init__(self, listed: Sequence[str], verbs: Sequence[str], translates: bool) -> None:
        self.translations: set[str] = set()
        self._listed = listed
        self._verbs = {verb.casefold(): verb for verb in verbs}
        self._translates = translates
        self._spellings = {_folded(action): action for action in reversed(listed)}
        self._only_labels = bool(listed) and all(action.isalnum() for action in listed)
        self._only_calls = bool(verbs) and all("[" in action for action in listed)
        self._first_words = {action.casefold().partition(" ")[0] for action in listed}

    def exact(self, line: str) -> str | None:
        """The listed action or the ``verb[...]`` that a line is."""
        if line in self._listed:
            return line
        folded = _folded(line)
        if folded in self._spellings:
            return self._spellings[folded]
        if self._translates and (other := translate(folded, self._listed)) != folded:
            self.translations.add(other)
            return other
        call = _CALL.fullmatch(_bare(line))
        return self._called(call) if call else None

    def marked(self, line: str) -> str | None:
        """Whatever a mark holds is the action, right or wrong, unless it is no action at all."""
        if action := self._before_remark(line):
            return action
        if refuses(line) or re.match(r"think\w* ?[:\[]", line, re.I):
            return None
        quoted = _QUOTED.match(line)
        whole = quoted[2] if quoted and quoted[1] != '"' else _PROSE_REMARK.sub("", line)
        return (self._in_prose(line) if _PROSE.match(line) else None) or _bare(whole)

    def on_own_line(self, lines: Sequence[str]) -> str | None:
        """The first line that is an action. Bullets may be options, so they come last."""
        bullets = [line for line in lines if _BULLET.match(line)]
        plain = (line for line in lines if line not in bullets)
        if action := next(filter(None, map(self._whole_line, plain)), None):
            return action
        options = list(filter(None, map(self._whole_line, bullets)))
        if len(options) > 1:
            chosen = self._in_prose("\n".join(lines[lines.index(bullets[-1]) + 1 :]))
            if chosen in options:
                return chosen
        return options[0] if options else None

    def _whole_line(self, line: str) -> str | None:
        """The action that a line is. A wrong one has a listed verb or a numbered thing."""
        if (action := self.exact(line)) or self._only_labels or self._only_calls:
            return action
        bare = _bare(line)
        familiar = bare.partition(" ")[0] in self._first_words or re.search(r"\w \d", bare)
        return bare if _is_bare_command(line) and (familiar or not self._listed) else None

    def unmarked(self, lines: Sequence[str]) -> str | None:
        if not lines or refuses(lines[0]):
            return None
        for line in lines:
            if action := self._before_remark(line):
                return action
            command = _bare(_PROSE_REMARK.sub("", line))
            if _reads_as_command(command) and not (self._only_labels or _CALL.search(line)):
                return command
        text = "\n".join(lines)
        return self._in_prose(text) or (_bare(text) if _reads_as_command(text) else None)

    def _before_remark(self, line: str) -> str | None:
        """The action that a line starts with, if the rest is set apart as a remark."""
        quoted = _QUOTED.match(_BULLET.sub("", line))
        call = _CALL.match(_bare(line))
        starts = [line, *(line[: remark.start()] for remark in _REMARK.finditer(line[:400]))]
        starts += [found[0] for found in (quoted, call) if found]
        words = line.split()
        if self._only_labels and set(words) & set(self._listed) == set(words[:1]):
            starts += words[:1]
        if self._only_labels and not line.startswith(tuple(self._listed)):
            return self.exact(line)  # "No, wait" and "Hold on" choose nothing.
        return next(filter(None, map(self.exact, filter(None, starts))), None)

    def _in_prose(self, text: str) -> str | None:
        """The only action that the text names, and does not deny or put off."""
        if self._only_labels:
            # In a sentence, "hold" is an ordinary word.
            named = named_option(text, self._listed)
            return named if named and (named in text or not named.isupper()) else None
        spoken = re.sub(r"\bthe (?=\w+ \d)", "", text, flags=re.I)
        spans = [(call.span(), self._called(call)) for call in _CALL.finditer(spoken)]
        spans += [(q.span(2), _bare(q[2])) for q in _QUOTED.finditer(spoken) if not self._listed]
        placements = re.findall(r"(?:put|move) \w+ \d+ \S+ \w+ \d+", spoken, re.I)
        for action in (*self._listed, *placements):
            # "look" and "help" are ordinary words, unless they end a clause.
            after = r"(?!\w)" if " " in action or action.isupper() else r"(?=[^\w ]|$| now)"
            for found in re.finditer(rf"(?<!\w){re.escape(action)}{after}", spoken, re.I):
                spans.append((found.span(), self.exact(action)))
        chosen = {
            action: (start, end)
            for (start, end), action in spans
            if action
            and not _NOT_CHOSEN.search(spoken, 0, start)
            and not any(a <= start and end <= b and b - a > end - start for (a, b), _ in spans)
        }
        if len(chosen) != 1:
            return None
        ((action, (start, end)),) = chosen.items()
        if action.isalpha() and action.islower() and not _CHOSEN.search(spoken, 0, start):
            return None
        # A further numbered thing may belong to the action that is really meant.
        return None if action[-1].isdigit() and re.search(r"\w \d", spoken[end:]) else action

    def _called(self, call: re.Match[str]) -> str | None:
        verb = self._verbs.get(call[1].casefold())
        if verb is None:
            return None
        action = f"{verb}[{' '.join(call[2].split())}]"
        unquoted = f"{verb}[{call[2].strip(_WRAPPING)}]"
        return self._spellings.get(_folded(action), self._spellings.get(_folded(unquoted), action))


def _lines(text: str) -> list[str]:
    lines = (_ANY_TAG.sub("", line.strip()).strip() for line in text.splitlines())
    return [line for line in lines if line and not re.fullmatch(r"```\w*", line)]


def _bare(line: str) -> str:
    bare = _BULLET.sub("", line).lstrip(_WRAPPING).rstrip(f"{_WRAPPING}.")
    return _IN_BRACKETS.sub(r"\1", bare)[:LONGEST_ACTION]


def _folded(text: str) -> str:
    return " ".join(_bare(text).casefold().split())


def _reads_as_command(line: str) -> bool:
    short = 0 < len(line.split()) <= MOST_WORDS_IN_ACTION
    return short and "\n" not in line and not _PROSE.search(line)


def _is_bare_command(line: str) -> bool:
    """Unlike a short sentence, it starts in lower case and has no full stop."""
    bare = _bare(line)
    plain = bare[:1].islower() and not line.endswith(".") and not _REMARK.search(bare)
    return plain and "`" not in bare and _reads_as_command(bare)
