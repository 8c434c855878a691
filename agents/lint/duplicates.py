"""Records that say what another one says."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Sequence
from functools import reduce

from jc_envs._util.words import tokens

from ..store import Edit, StoredRecord
from .dates import without_stamp
from .ordering import Ordering
from .roles import is_message
from .statements import read_statement
from .surroundings import Surroundings, is_layout

FEWEST_WORDS = 3
"""A shorter text, such as "None", may well stand under several headings."""
_STEP_OR_CODE = re.compile(r"\s*(?:\d+[.)]\s|```|~~~)")
_ADDS_NOTHING = frozenset(
    {"a", "an", "the", "user", "'", "’", "s", "is", "really", "very", "currently", "also", "."}
    | {",", "!", "*"}
)


def find_duplicates(
    records: Sequence[StoredRecord], ordering: Ordering, around: Surroundings
) -> list[Edit]:
    """The latest copy stays, so that it still overrules what was written between the copies."""
    facts = [each for each in records if not is_message(each) and not is_layout(each)]
    edits = {}
    for copy, kept in _copies(facts, ordering, lambda r: (_plain(r.text), around.title(r))):
        edit = Edit.about(copy, "duplicate", "remove", f"[{kept.id}] says the same.", [kept])
        doubt = _reason_to_repeat(copy, kept, around) or around.doubt(copy, kept)
        edits[copy.id] = edit.for_review(doubt) if doubt else edit
    left = [each for each in facts if each.id not in edits and len(_gist(each)) >= FEWEST_WORDS]
    for copy, kept in _copies(left, ordering, _gist):
        if around.title(copy) == around.title(kept):
            why = f"[{kept.id}] says the same in nearly the same words."
        elif isinstance(copy.original, dict):
            continue  # One value under two keys, or one remark on two people.
        else:
            why = f"[{kept.id}] has the same words in another place."
        edits[copy.id] = Edit.about(copy, "duplicate", "review", why, [kept])
    return list(edits.values())


def _copies(
    records: Sequence[StoredRecord], ordering: Ordering, key: Callable[[StoredRecord], Hashable]
) -> Iterator[tuple[StoredRecord, StoredRecord]]:
    """Each record that has the key of a later one, with the latest of those."""
    groups = defaultdict[Hashable, list[StoredRecord]](list)
    for record in records:
        groups[key(record)].append(record)
    for group in groups.values():
        latest = reduce(lambda first, second: ordering.arrange(first, second)[1], group)
        yield from ((record, latest) for record in group if record is not latest)


def _plain(text: str) -> str:
    words = unicodedata.normalize("NFC", text).casefold().split()
    return re.sub(r"[.!。]$", "", " ".join(words))


def _gist(record: StoredRecord) -> tuple[str, ...]:
    said = _plain(without_stamp(record.body))
    return tuple(word for word in tokens(said) if word not in _ADDS_NOTHING)


def _reason_to_repeat(copy: StoredRecord, kept: StoredRecord, around: Surroundings) -> str | None:
    if isinstance(copy.original, str) and _STEP_OR_CODE.match(copy.original):
        return "It is a numbered step or code, which may be needed twice."
    days = {each.time.date() if each.time else around.day(each) for each in (copy, kept)}
    statement = read_statement(copy.body) if len(days) > 1 else None
    if statement and statement.is_past and statement.predicate[0].lower() != "was":
        return "It is from another day, and may have happened twice."
    return None
