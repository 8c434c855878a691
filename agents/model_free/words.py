"""Reading English commands: a verb, and the things that it names."""

import re
from dataclasses import dataclass
from functools import lru_cache

_WORD = re.compile(r"\w+(?:[-'.]\w+)*")
_ARGUMENT = re.compile(r"\W*\w+\W*?[\s\[(:]\s*(.*?)[\])]?\s*", re.S)
_FUNCTION_WORDS = """a an the some any this that these those it its them they you your i me my we
is are was be been has have do does and or but if then than so not no of to in into on onto at by
for from with under over up down out off around through as""".split()  # noqa: SIM905
FUNCTION_WORDS = frozenset(_FUNCTION_WORDS)


@lru_cache(maxsize=8192)
def words(text: str) -> tuple[str, ...]:
    return tuple(_WORD.findall(text.lower()))


@lru_cache(maxsize=8192)
def content(text: str) -> frozenset[str]:
    """The words that name something: no function words, and no bare numbers."""
    return frozenset(w for w in words(text) if w not in FUNCTION_WORDS and not w.isdigit())


@lru_cache(maxsize=8192)
def spaced(text: str) -> str:
    """A form in which ``spaced(phrase) in spaced(text)`` matches whole words only."""
    return f" {' '.join(words(text))} "


def scenery(observation: str, task: str) -> str:
    """An observation without its echo of the task, which shows nothing about the world."""
    return observation.replace(task, "") if task else observation


@dataclass(frozen=True, slots=True)
class Command:
    """An action in parts. ``take mug 1 from shelf 2`` has the things ``mug 1`` and ``shelf 2``.

    Attributes:
        verb: The first word.
        argument: The text after the verb, without brackets.
        things: The runs of words between function words.
        kinds: The things without their numbers.
        names: Every word of the kinds.
        subject: The words of the first kind, which is what the action is done to.
    """

    verb: str
    argument: str
    things: tuple[str, ...]
    kinds: tuple[str, ...]
    names: frozenset[str]
    subject: frozenset[str]


@lru_cache(maxsize=32768)
def command(action: str) -> Command:
    verb, *rest = words(action) or ("",)
    runs = " ".join("|" if word in FUNCTION_WORDS else word for word in rest).split("|")
    things = tuple(run.strip() for run in runs if run.strip())
    kinds = tuple(" ".join(w for w in t.split() if not w.isdigit()) or t for t in things)
    argument = _ARGUMENT.fullmatch(action)
    return Command(
        verb,
        argument[1] if argument else "",
        things,
        kinds,
        frozenset(" ".join(kinds).split()),
        frozenset(kinds[0].split() if kinds else ()),
    )


@lru_cache(maxsize=32768)
def pattern(action: str) -> tuple[str, ...]:
    """What two actions share if they differ only in their things' numbers."""
    parts = command(action)
    return (parts.verb, *parts.kinds)
