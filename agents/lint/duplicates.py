"""Records that say what another one says."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Sequence
from functools import reduce

from jc_envs._util.words import tokens

from ..store import Edit, StoredRecord
from .ordering import Ordering
from .roles import context_of, is_message
from .statements import read_statement

FEWEST_WORDS = 3
"""A shorter text, such as "None", may well stand under several headings."""
_ADDS_NOTHING = frozenset(
    {"a", "an", "the", "user", "'", "’", "s", "is", "really", "very", "currently", "also", "."}
    | {",", "!", "*"}
)


def find_duplicates(records: Sequence[StoredRecord], ordering: Ordering) -> list[Edit]:
    """The latest copy stays, so that it still overrules what was written between the copies."""
    facts = [record for record in records if not is_message(record)]
    edits = {}
    for copy, kept in _copies(facts, ordering, lambda record: _plain(record.text)):
        if _may_be_another_event(copy, kept):
            why = f"[{kept.id}] says the same on another day. It may have happened twice."
            edits[copy.id] = Edit.about(copy, "duplicate", "review", why, [kept])
        else:
            why = f"[{kept.id}] says the same, and stays."
            edits[copy.id] = Edit.about(copy, "duplicate", "remove", why, [kept])
    left = [each for each in facts if each.id not in edits and len(_gist(each)) >= FEWEST_WORDS]
    for copy, kept in _copies(left, ordering, _gist):
        if context_of(copy) == context_of(kept):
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
    return tuple(word for word in tokens(_plain(record.body)) if word not in _ADDS_NOTHING)


def _may_be_another_event(copy: StoredRecord, kept: StoredRecord) -> bool:
    if not (copy.time and kept.time) or copy.time.date() == kept.time.date():
        return False
    statement = read_statement(copy.body)
    return statement is not None and statement.is_past and statement.predicate[0].lower() != "was"
