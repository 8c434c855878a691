"""ACE's playbook.txt: under ``## HEADINGS``, bullets that each begin with an id in brackets."""

import re
from collections.abc import Iterator

from .rows import Row, Shape, limited, lines_of
from .splices import Lines, Piece

_BULLET = re.compile(
    r"\s*(?:- )?\[(?P<id>[A-Za-z][\w&-]*-\d{3,})\] *(?:(?:\w+=-?\d+ +)+:: *)?(?=\S)"
)
_HEADING = re.compile(r"#+ +(.*?):?\s*")


def is_playbook(text: str) -> bool:
    first = next((line for line in lines_of(text) if line.strip() and line[0] != "#"), "")
    return bool(_BULLET.match(first)) and not first.lstrip().startswith("- ")


def read_playbook(text: str) -> Shape:
    """A bullet runs on to the next bullet or heading, since it may hold lines of code."""
    lines, source = lines_of(text), Lines(text)

    def rows() -> Iterator[Row]:
        heading = ""
        for first, last in _blocks(lines):
            original = "".join(lines[first : last + 1])
            if bullet := _BULLET.match(original):
                body = original[bullet.end() :].strip()
                fields = {"id": bullet["id"], "text": f"{heading}: {body}" if heading else body}
                spots = tuple(range(first, last + 1))
                yield Row(f"line {first + 1}", fields, original, spots, body=body)
            elif title := _HEADING.fullmatch(lines[first]):
                heading = title[1]

    def pieces(row: Row) -> list[Piece]:
        bullet = _BULLET.match(row.original)
        return [source.piece(row.spots[0], row.spots[-1], bullet.end() if bullet else 0)]

    return Shape(
        "an ACE playbook, by bullet",
        limited(rows()),
        lambda gone: source.removals(number for row in gone for number in row.spots),
        pieces,
    )


def _blocks(lines: list[str]) -> list[list[int]]:
    """The first and last line of each heading and bullet."""
    blocks: list[list[int]] = []
    in_bullet = False
    for number, line in enumerate(lines):
        is_bullet = bool(_BULLET.match(line))
        # Inside a bullet, one # starts a comment in its code.
        if is_bullet or line.startswith("## " if in_bullet else "#"):
            blocks.append([number, number])
            in_bullet = is_bullet
        elif in_bullet and line.strip():
            blocks[-1][1] = number
    return blocks
