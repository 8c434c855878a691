"""Facts that a later one contradicts.

Similar records are paired, their wording sets aside the pairs that can both be true, and a model
judges the rest in both directions.
"""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from ..store import Edit, StoredRecord
from .dates import without_stamp
from .judges import Judge
from .neighbours import embed, nearest_pairs
from .ordering import Ordering
from .roles import is_message, sole_field
from .statements import Relation, Statement, read_statement, relate, shared_words
from .surroundings import Surroundings
from .vocabulary import OFTEN_SEVERAL

NEIGHBOURS = 10
PAIRS_AT_ONCE = 128
CONTRADICTS = 0.8
"""The probability from which a judge is taken to have said yes."""
LEAST_SIMILARITY = {
    Relation.NEW_VALUE: 0.0,
    Relation.SAME_PLACE: 0.0,
    Relation.SAME_TOPIC: 0.0,
    Relation.CHANGE: 0.35,
    Relation.OTHER_VALUE: 0.55,
    Relation.OTHER_WORDS: 0.65,
}
"""How alike two claims must be. The less the wording shows, the more this must."""


@dataclass(frozen=True)
class Suspect:
    """Two records that may conflict. `doubt` is why their places may let both be true."""

    earlier: StoredRecord
    later: StoredRecord
    order_is_known: bool
    old: Statement
    new: Statement
    relation: Relation
    doubt: str | None

    @property
    def needs_both_directions(self) -> bool:
        """A model sees only in one direction that "Moved to Oslo" ends "Lives in Porto"."""
        is_update = self.new.tells_of_change or self.relation is Relation.SAME_TOPIC
        return self.relation is Relation.NEW_VALUE or not is_update


def find_suspects(
    groups: Sequence[Sequence[StoredRecord]],
    ordering: Ordering,
    around: Surroundings,
    advance: Callable[[int], None],
) -> list[Suspect]:
    """The pairs within each owner's records that are worth a judge's time."""
    suspects = []
    for pair in _similar_facts(groups, advance):
        earlier, later, is_known = ordering.arrange(*pair)
        old, new = pair[earlier], pair[later]
        relation = relate(old, new)
        if relation is Relation.APART and not is_known:
            earlier, later, old, new, relation = later, earlier, new, old, relate(new, old)
        if relation is Relation.APART:
            continue
        # Under other headings, a fact that names nobody is about someone else.
        if not (old.is_about_owner and _heading(earlier, around) != _heading(later, around)):
            doubt = around.doubt(earlier, later)
            suspects.append(Suspect(earlier, later, is_known, old, new, relation, doubt))
    return _alike_enough(suspects)


def _similar_facts(
    groups: Sequence[Sequence[StoredRecord]], advance: Callable[[int], None]
) -> Iterator[dict[StoredRecord, Statement]]:
    """Pairs of one owner's records, each record with what it states."""
    read = ([(each, fact) for each in group if (fact := _statement_of(each))] for group in groups)
    owners = [facts for facts in read if len(facts) > 1]
    advance(sum(map(len, groups)) - sum(map(len, owners)))
    # All at once, since the encoder is slow on the few records of each of many users.
    vectors = embed([_said(record) for facts in owners for record, _ in facts], advance)
    for facts in owners:
        for first, second in nearest_pairs(vectors[: len(facts)], NEIGHBOURS):
            yield dict((facts[first], facts[second]))
        vectors = vectors[len(facts) :]


def judge_suspects(
    suspects: Sequence[Suspect], judge: Judge, advance: Callable[[int], None]
) -> list[Edit]:
    """One edit for each record that a later one contradicts."""
    edits: dict[str, Edit] = {}
    for start in range(0, len(suspects), PAIRS_AT_ONCE):
        batch = suspects[start : start + PAIRS_AT_ONCE]
        for suspect in _contradicted(batch, judge):
            known = edits.get(suspect.earlier.id)
            if known is None or known.do == "review":
                edits[suspect.earlier.id] = _edit(suspect)
        advance(len(batch))
    return list(edits.values())


def _contradicted(suspects: Sequence[Suspect], judge: Judge) -> Iterator[Suspect]:
    """The second direction is asked only where it can change the answer."""
    unsettled = []
    forwards = judge([(_said(each.earlier), _said(each.later)) for each in suspects])
    for suspect, probability in zip(suspects, forwards, strict=True):
        if (probability >= CONTRADICTS) == suspect.needs_both_directions:
            unsettled.append(suspect)
        elif probability >= CONTRADICTS:
            yield suspect
    backwards = judge([(_said(each.later), _said(each.earlier)) for each in unsettled])
    for suspect, probability in zip(unsettled, backwards, strict=True):
        if probability >= CONTRADICTS:
            yield suspect


def _alike_enough(suspects: list[Suspect]) -> list[Suspect]:
    unsure = [each for each in suspects if _least_similarity(each)]
    claims = sorted({fact.claim for each in unsure for fact in (each.old, each.new)})
    vectors = dict(zip(claims, embed(claims), strict=True))
    return [
        each
        for each in suspects
        if not _least_similarity(each)
        or vectors[each.old.claim] @ vectors[each.new.claim] >= _least_similarity(each)
    ]


def _least_similarity(suspect: Suspect) -> float:
    old, new, relation = suspect.old, suspect.new, suspect.relation
    if relation is Relation.CHANGE and not shared_words(old, new):
        return LEAST_SIMILARITY[Relation.OTHER_VALUE]
    # Two names are seldom alike, so here the same words before them are enough.
    are_names = old.names_its_value and new.names_its_value
    has_room = old.is_past or old.predicate[0].lower() in OFTEN_SEVERAL
    if relation is Relation.OTHER_VALUE and are_names and not has_room:
        return 0.0
    return LEAST_SIMILARITY[relation]


def _edit(suspect: Suspect) -> Edit:
    earlier, later = suspect.earlier, suspect.later
    why = f"The later record [{later.id}] contradicts it."
    if not suspect.order_is_known:
        why = f"It and [{later.id}] contradict each other. Nothing shows which is the later one."
    elif suspect.relation is not Relation.NEW_VALUE:
        why = f"The later record [{later.id}] seems to contradict it, but both might be true."
    elif not suspect.old.is_simple:
        why += " It also says something else, which would go with it."
    elif suspect.doubt:
        why += f" {suspect.doubt} Both might be true."
    elif is_message(earlier):
        why += " It is part of a chat, which may need it to make sense."
    else:
        return Edit.about(earlier, "conflict", "remove", why, [later])
    return Edit.about(earlier, "conflict", "review", why, [later])


def _heading(record: StoredRecord, around: Surroundings) -> str:
    """The words that it stands under. A number, as in "Week 3", may not be a new subject."""
    is_qualified = record.text != record.body and record.text.startswith(record.body)
    return "" if is_qualified else re.sub(r"[\d ]", "", around.title(record))


def _said(record: StoredRecord) -> str:
    """The record's own words. The value of a setting says nothing without its key."""
    if field := sole_field(record):
        name, text = field
        return text if read_statement(text) else f"{name.replace('_', ' ')} is {text}"
    is_setting = isinstance(record.original, dict) and record.text.endswith(f": {record.body}")
    if is_setting and not read_statement(record.body):
        return f"{record.text.removesuffix(f': {record.body}').replace('_', ' ')} is {record.body}"
    return without_stamp(record.body)


def _statement_of(record: StoredRecord) -> Statement | None:
    has_ended = "(no longer true since" in record.text  # The store has marked it already.
    return None if has_ended else read_statement(_said(record))
