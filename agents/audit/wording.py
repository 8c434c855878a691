"""Small helpers for words, in what an audit reads and in what it writes."""

import re
from collections.abc import Iterable

FILLERS = frozenset(
    "a an the of in on at to for from by with and or is are was were be been do does did has have "  # noqa: SIM905
    "had i me my we our you your he she it his her its they their this that s what which who whom "
    "whose where when why how many much now can may should will would please tell".split()
)


def subject_words(text: str) -> set[str]:
    """The openings of the words that say what a text is about, so that "lives" meets "live"."""
    words = re.findall(r"\w+", text.casefold())
    stems = (
        word.removesuffix("s")[:5] if word.isalpha() else word
        for word in words
        if word not in FILLERS
    )
    return set(stems)


def listed(ids: Iterable[str]) -> str:
    return ", ".join(f"[{id}]" for id in ids)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}" if count == 1 else f"{count:,} {noun}s"
