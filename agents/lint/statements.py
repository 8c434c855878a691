"""A fact read as a subject and what is said of it, and how two such facts stand to each other.

An inference model calls almost any two different sentences a contradiction. So the wording decides
first whether two facts could be about the same thing, and the model is asked only about those.
"""

import re
from dataclasses import dataclass
from enum import Enum, auto
from itertools import takewhile

from . import vocabulary as english

_WORD = re.compile(r"\w+n't|'s\b|\w+(?:[-.,:@/]\w+)*")
_NUMBERING = re.compile(r"\A\s*\d+[.)]\s+")
_SECOND_CLAUSE = re.compile(
    r";|[a-z]{4}[.!?]\s+[A-Z]|(?:,|\b(?:and|but|because|while|when|if|unless|with her|with his))"
    r'\s+[a-z]|, "\w+":'
)
_FIELD = re.compile(r"\W*(\w+(?: \w+){0,2})\W*:\W* (\S+(?: \S+){0,2})")
_BEFORE_A_CONDITION = frozenset({"in", "on", "at", "for", "during", "with", "as"})


@dataclass(frozen=True, slots=True)
class Statement:
    """One fact. A fact that begins with its verb has no subject, and is about the store's owner.

    Attributes:
        subject: The words before the verb, as they are written.
        predicate: The verb and the words after it, as they are written.
        is_simple: Whether it makes one claim, so that nothing else goes when it is removed.
    """

    subject: tuple[str, ...]
    predicate: tuple[str, ...]
    is_simple: bool

    @property
    def text(self) -> str:
        return " ".join((*self.subject, *self.predicate)).lower()

    @property
    def claim(self) -> str:
        """What is said, less a subject that is one name, and would make all its facts alike."""
        named = self.subject[1:] if self.subject[1:2] in ((), ("'s",)) else self.subject
        return " ".join(word for word in (*named, *self.predicate) if word != "'s")

    @property
    def about(self) -> frozenset[str]:
        """The words that tell this subject from another."""
        return _content(self.subject)

    @property
    def is_about_owner(self) -> bool:
        """Whether it names nobody, as in "Lives in Porto" and "Her manager is Raj"."""
        subject = [word.lower() for word in self.subject]
        if not self.about or not english.OWNER.isdisjoint(subject[:2]):
            return True
        is_relative = self.about & (english.ONE_OF_ITS_KIND | english.OTHER_BEINGS)
        return bool(is_relative) and {"'s", "of"}.isdisjoint(subject)

    @property
    def is_past(self) -> bool:
        verb = self.predicate[0].lower()
        return verb in english.IRREGULAR_PAST or verb.endswith("ed")

    @property
    def tells_of_change(self) -> bool:
        return bool(english.CHANGE.search(self._plain_words) or self.tells_of_end)

    @property
    def tells_of_end(self) -> bool:
        return bool(english.ENDING.search(self._plain_words))

    @property
    def is_negative(self) -> bool:
        return bool(english.NEGATION.search(self._plain_words))

    @property
    def topics(self) -> frozenset[str]:
        if english.WISH.match(" ".join(self.predicate).lower()):
            return frozenset()
        said = self.text.partition(" who ")[0]  # What follows is about someone else.
        return frozenset(name for name, words in english.TOPICS.items() if words.search(said))

    @property
    def may_mean_several(self) -> bool:
        """Whether another fact with this subject may be about someone else: "A friend"."""
        first, *rest = self.subject or ("",)
        nouns = {first.lower(), *rest}
        return first in ("A", "An", "One") or not nouns.isdisjoint(english.ONE_OF_SEVERAL)

    @property
    def names_its_value(self) -> bool:
        return any(word[0].isupper() for word in self.predicate[1:])

    @property
    def _plain_words(self) -> str:
        """The text without names, so that "New York" tells of no change."""
        first, *rest = (*self.subject, *self.predicate)
        return " ".join([first.lower(), *(word for word in rest if not word[0].isupper())])


class Relation(Enum):
    """How a later fact stands to an earlier one, by their wording alone."""

    APART = auto()
    """They have other subjects, or can plainly both be true."""
    NEW_VALUE = auto()
    """The same words give another value to something that has only one."""
    SAME_PLACE = auto()
    """Another value stands in the same place, and there may be room for both: "Uses X for mail"."""
    OTHER_VALUE = auto()
    """The same words give another value, and there may be room for both."""
    SAME_TOPIC = auto()
    """Other words speak of the same changeable thing, such as where someone lives."""
    CHANGE = auto()
    """The later one says that something has changed, or only one of the two is negative."""
    OTHER_WORDS = auto()
    """They have one subject, and nothing else is known."""


def read_statement(text: str) -> Statement | None:
    """None where no verb is found, as in a heading, a list of names or another language.

    A question states nothing either.
    """
    text = _NUMBERING.sub("", text).replace("’", "'")
    if field := _FIELD.fullmatch(text):
        text = f"{field[1]} is {field[2]}"
    words = _with_its_verb(_WORD.findall(text))
    verb = _find_verb(words)
    if verb is None or text.endswith("?"):
        return None
    return Statement(tuple(words[:verb]), tuple(words[verb:]), not _SECOND_CLAUSE.search(text))


def relate(earlier: Statement, later: Statement) -> Relation:
    if not _same_subject(earlier, later):
        return Relation.APART
    if english.FORMER.search(earlier.text) or english.FORMER.search(later.text):
        return Relation.APART
    if earlier.about == later.about and (frame := _shared_frame(earlier, later)):
        return _relate_values(earlier, later, frame)
    if earlier.is_past and not earlier.tells_of_change:
        return Relation.APART  # What happened stays true.
    if earlier.topics & later.topics:
        return Relation.SAME_TOPIC
    if later.tells_of_change:
        return Relation.CHANGE
    if earlier.is_negative != later.is_negative and shared_words(earlier, later):
        return Relation.CHANGE
    if later.is_past:
        is_under_way = english.UNDER_WAY.match(" ".join(earlier.predicate).lower())
        may_end = earlier.is_simple and (is_under_way or _end_alike(earlier, later))
        return Relation.OTHER_WORDS if may_end else Relation.APART
    if earlier.about != later.about or (earlier.names_its_value and later.names_its_value):
        return Relation.APART
    return Relation.OTHER_WORDS


def shared_words(earlier: Statement, later: Statement) -> frozenset[str]:
    """The words of substance that both have, besides a subject that they share."""
    first, second = (_content((*each.subject, *each.predicate)) for each in (earlier, later))
    plain = (earlier.about & later.about) | english.AUXILIARIES
    return frozenset(map(_stem, first - plain)) & frozenset(map(_stem, second - plain))


def _stem(word: str) -> str:
    """Enough of a word to match "teacher" with "teaching"."""
    return re.sub(r"(?<=\w{3})(?:ing|er|ed|e)?s?$", "", word)[:5]


def _relate_values(earlier: Statement, later: Statement, frame: tuple[str, ...]) -> Relation:
    """Both begin with the same subject and `frame`, and then go on differently."""
    said = " ".join(frame)
    if later.tells_of_end or "instead" in later.text:
        return Relation.CHANGE
    if len(frame) in (len(earlier.predicate), len(later.predicate)):
        return Relation.APART  # One only says more than the other.
    if earlier.is_negative != later.is_negative:
        return Relation.OTHER_WORDS
    has_one_value = english.ONE_VALUE.match(said) or _names_one_thing(earlier, frame)
    if has_one_value and _only_the_value_differs(earlier, later, frame):
        return Relation.SAME_PLACE if earlier.may_mean_several else Relation.NEW_VALUE
    if earlier.topics & later.topics:
        return Relation.SAME_TOPIC
    if has_one_value or english.DEFINITE.search(said):
        return Relation.OTHER_VALUE
    if "now" in later.text.split():
        return Relation.CHANGE
    if english.MANY_VALUES.search(said) or (earlier.is_past and frame[0] != "was"):
        return Relation.APART
    if later.tells_of_change:
        return Relation.CHANGE
    if _end_alike(earlier, later):
        return Relation.SAME_PLACE
    if english.AUXILIARIES.issuperset(_content(frame)) and not earlier.names_its_value:
        return Relation.OTHER_WORDS
    return Relation.OTHER_VALUE


def _end_alike(earlier: Statement, later: Statement) -> bool:
    """Whether both go on alike after their values, and so name the same purpose."""
    ending = earlier.predicate[-2:]
    return ending == later.predicate[-2:] and bool(_content(ending))


def _shared_frame(earlier: Statement, later: Statement) -> tuple[str, ...]:
    """The words from the verb on that both begin with, if only a value follows them."""
    pairs = zip(earlier.predicate, later.predicate, strict=False)
    same = takewhile(lambda pair: pair[0].lower() == pair[1].lower(), pairs)
    frame = tuple(word.lower() for word, _ in same)
    if not frame or _names_one_thing(earlier, frame):
        return frame
    rests = [each.predicate[len(frame) : len(frame) + 1] for each in (earlier, later)]
    following = [rest[0] for rest in rests if rest]
    # "Was founded by" and "was founded in" part before their relation is complete.
    if any(word in english.BEFORE_A_NOUN - {"a", "an", "the"} for word in following):
        return ()
    if english.AUXILIARIES.issuperset(frame) and earlier.names_its_value and later.names_its_value:
        return frame if not any(word.islower() for word in following) else ()
    return frame


def _names_one_thing(fact: Statement, frame: tuple[str, ...]) -> bool:
    """Whether this is "the X of Y is", or "Y's name is"."""
    subject = [word.lower() for word in fact.subject]
    if "is" not in frame[:2] or not subject:
        return False
    is_definite = subject[0] == "the" and not {"of", "that", "where"}.isdisjoint(subject)
    # In "The Lord of the Rings is", the article belongs to a name.
    is_definite = is_definite and (fact.subject[1].islower() or fact.names_its_value)
    return is_definite or not english.ONE_OF_ITS_KIND.isdisjoint(subject)


def _only_the_value_differs(earlier: Statement, later: Statement, frame: tuple[str, ...]) -> bool:
    """Whether nothing else in the wording leaves room for both values."""
    is_event = earlier.is_past and frame[0] not in ("was", "were", "died")
    if is_event or english.MANY_VALUES.search(" ".join(frame)):
        return False
    old, new = (each.predicate[len(frame) :] for each in (earlier, later))
    return _is_plain_value(old) and _is_plain_value(new) and _unit(old) == _unit(new)


def _unit(value: tuple[str, ...]) -> str | None:
    """What a number counts. A year is no other place of birth, and 154 pounds may be 70 kg."""
    is_number = value[0][0].isdigit() and not any(word[0].isupper() for word in value)
    return re.sub(r"[\d\W]", "", "".join(value)) if is_number else None


def _is_plain_value(words: tuple[str, ...]) -> bool:
    """A name, a number or a short phrase, with no condition such as "Oslo in summer"."""
    is_short = sum(word.islower() for word in words) <= 3
    return is_short and _BEFORE_A_CONDITION.isdisjoint(words)


def _same_subject(first: Statement, second: Statement) -> bool:
    pronouns = {" ".join(each.subject).lower() for each in (first, second)} & {"i", "he", "she"}
    if first.about == second.about:
        return len(pronouns) < 2
    fewer, more = sorted((first, second), key=lambda fact: len(fact.about))
    extra = more.about - fewer.about
    names = _content([word for word in more.subject[1:] if word[0].isupper() or word.isdigit()])
    is_another = extra & (english.OTHER_BEINGS | names) or _begins_with_name(more, extra)
    return fewer.about < more.about and not is_another


def _begins_with_name(fact: Statement, words: frozenset[str]) -> bool:
    """Whether one of `words` is a name that stands first, where every word has a capital."""
    stands_alone = len(fact.subject) == 1 or fact.subject[1] == "'s"
    first = fact.subject[0].lower()
    return first in words and stands_alone and first not in english.ONE_OF_ITS_KIND


def _content(words: tuple[str, ...] | list[str]) -> frozenset[str]:
    return frozenset(word.lower() for word in words) - english.FILLER


def _with_its_verb(words: list[str]) -> list[str]:
    """Notes leave out "is", as in "Currently living in Oslo" and "No longer vegan"."""
    start = _leading_adverbs(words)
    first = words[start].lower() if start < len(words) else ""
    stems = {first[:-3], first[:-3] + "e", first[:-4]} if first.endswith("ing") else set()
    is_bare = first in english.STATES or not english.COMMON_VERBS.isdisjoint(stems)
    if is_bare and english.AUXILIARIES.isdisjoint(words):
        return [*words[:start], "is", first, *words[start + 1 :]]
    return words


def _leading_adverbs(words: list[str]) -> int:
    return len(list(takewhile(lambda word: word.lower() in english.ADVERBS, words)))


def _find_verb(words: list[str]) -> int | None:
    for place, word in enumerate(words):
        if word in ("that", "where", "which", "who") and "is" in words[place:]:
            return words.index("is", place)  # Any verb before it belongs to the subject.
        before = words[place - 1].lower() if place else ""
        if place == 0 and _opens_with_verb(words):
            return 0
        if place == 0 or not word.islower():
            continue
        if word in english.AUXILIARIES or word.endswith("n't"):
            return place
        is_noun = before in english.BEFORE_A_NOUN or word == "'s" or word in english.FILLER
        then = words[place + 1] if place + 1 < len(words) else ""
        if not is_noun and _is_inflected(word) and then not in english.AUXILIARIES:
            return place
        if before in ("i", "we", "they") and word not in english.FILLER:
            return place
    return 0 if words and _is_inflected(words[0].lower()) else None


def _opens_with_verb(words: list[str]) -> bool:
    first = words[0].lower()
    if first.endswith("n't"):
        return True
    if len(words) > 1 and words[1] in english.AUXILIARIES:
        return False
    if first in english.ONE_OF_ITS_KIND and "is" in words:  # "Preferred airline is"
        return False
    stems = {first[:-1], first[:-2], first[:-3], first[:-3] + "y"}
    is_common = _is_inflected(first) and not english.COMMON_VERBS.isdisjoint(stems)
    return is_common or first in english.AUXILIARIES | english.IRREGULAR_PAST


def _is_inflected(word: str) -> bool:
    return word in english.IRREGULAR_PAST or bool(re.search(r"\w(?:[^su']s|ed)$", word))
