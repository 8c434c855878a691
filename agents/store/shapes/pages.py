"""What an export says about its own length: it may be one page of several."""

import re
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from jc_envs.errors import UsageError

from .json_spans import JsonPath

_NEXT = re.compile(
    r"next(page)?(cursor|url|link|token|offset)?|has(more|next)(pages?|results)?|more|istruncated"
)
_PREVIOUS = re.compile(r"prev(ious)?(page)?(cursor|url|link|token)?|hasprev(ious)?(page)?|offset")
_TOTAL = re.compile(r"(total|row)?count|total(items|results|records|memories|hits)?")
_PAGE_COUNT = re.compile(r"(total|num)?pages|pagecount")
_NESTED = ("pagination", "paging", "pageinfo", "meta", "links")


class Page(NamedTuple):
    """An object that wraps a list of records, its place in the file, and the list's length."""

    path: JsonPath
    data: dict[str, Any]
    length: int


def refuse_partial_export(pages: Sequence[Page]) -> None:
    """Refuse a file that says that the store holds more. It may hold all the pages in order."""
    if not pages:
        return
    length = sum(page.length for page in pages)
    signs = [fact for fact in _facts(pages[0]) if _PREVIOUS.fullmatch(fact.name) and fact.value]
    for fact in _facts(pages[-1]):
        is_count = type(fact.value) is int
        if (
            (_NEXT.fullmatch(fact.name) and fact.value)
            or (_TOTAL.fullmatch(fact.name) and is_count and fact.value > length)
            or (_PAGE_COUNT.fullmatch(fact.name) and is_count and fact.value > len(pages))
        ):
            signs.append(fact)
    if signs:
        raise UsageError(
            f"it is one page of several: it holds {length:,} records, and its "
            f"{signs[0].path[-1]!r} is {signs[0].value!r:.60}. The records on the other pages "
            "would look missing. Export the rest too, by asking for the next page until there is "
            "none, and save all pages in order as one JSON list or one page a line."
        )


def counts_after(pages: Sequence[Page], removed: Sequence[int]) -> Iterator[tuple[JsonPath, int]]:
    """The counts that change when each page loses so many records, with their new values."""
    length = sum(page.length for page in pages)
    for page, lost in zip(pages, removed, strict=True):
        for fact in _facts(page):
            if not _TOTAL.fullmatch(fact.name) or type(fact.value) is not int:
                continue
            if fact.value == length:
                yield fact.path, length - sum(removed)
            elif fact.value == page.length:
                yield fact.path, page.length - lost


class _Fact(NamedTuple):
    name: str
    value: Any
    path: JsonPath


def _facts(page: Page) -> Iterator[_Fact]:
    for key, value in page.data.items():
        name = re.sub("[^a-z]", "", key.lower())
        if name in _NESTED and isinstance(value, dict):
            yield from _facts(Page((*page.path, key), value, page.length))
        elif not isinstance(value, list):
            yield _Fact(name, value, (*page.path, key))
