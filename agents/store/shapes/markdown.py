"""Markdown, such as AGENTS.md: a record is a bullet, a paragraph, a code block or a table's row."""

import itertools
import re
import textwrap
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field

from markdown_it import MarkdownIt
from markdown_it.tree import SyntaxTreeNode

from jc_envs.errors import UsageError

from .rows import Row, Shape, limited, lines_of
from .splices import Lines, Piece, Splice

MAX_LINES = 100_000
MAX_LEVELS = 50
_MARKER = re.compile(r"\A\s*([-+*]|\d+[.)])(?=\s)")
_FRONT_MATTER = re.compile(r"---\n\w[\w-]*:.*?\n---\n", re.DOTALL)
_LISTS = ("bullet_list", "ordered_list")


@dataclass
class _Part:
    """Some lines, and the parts that need them to be understood."""

    lines: list[int]
    children: list["_Part"] = field(default_factory=list)
    only_leads_in: bool = False


def read_markdown(text: str) -> Shape:
    """A nested bullet is read with its parents. If a parent is removed, its children move up.

    A parent that ends in a colon only leads in: it is no record, and goes with its last child.
    """
    lines = lines_of(text)
    if len(lines) > MAX_LINES:
        raise UsageError(f"it has more than {MAX_LINES:,} lines, which is the limit. Split it.")
    # Pasted text can have no-break spaces, after which Markdown would see no bullet.
    source = "".join(lines).replace("\xa0", " ")
    if front := _FRONT_MATTER.match(source):
        source = "\n" * front[0].count("\n") + source[front.end() :]
    blocks = _blocks(source)
    parts = _parts(blocks, lines)
    headings = {_span(block)[0]: block for block in blocks if block.type == "heading"}

    in_file = Lines(text)
    context: dict[int, list[int]] = {}

    def rows() -> Iterator[Row]:
        above: dict[str, SyntaxTreeNode] = {}
        for part in parts:
            if heading := headings.get(part.lines[0]):
                above = {tag: block for tag, block in above.items() if tag < heading.tag}
                above[heading.tag] = heading
                continue
            title = " > ".join(block.children[0].content for block in above.values())
            for path in _paths(part):
                *parents, last = path
                if last.only_leads_in or not (body := _text(last, lines)):
                    continue
                said = "\n".join(filter(None, (_text(each, lines) for each in path)))
                context[last.lines[0]] = [
                    *(_span(block)[0] for block in above.values()),
                    *(number for each in parents if each.only_leads_in for number in each.lines),
                ]
                yield Row(
                    _place(last),
                    f"{title}: {said}" if title else said,
                    "".join(lines[number] for number in last.lines),
                    tuple(last.lines),
                    body=body,
                    parents=tuple(_place(each) for each in parents if not each.only_leads_in),
                )

    def remove(rows: Collection[Row]) -> list[Splice]:
        gone = {number for row in rows for number in row.spots}
        for part in parts:
            _drop_idle_lead_ins(part, gone)
        moves = [move for part in parts for move in _moves(part, gone, lines, 0)]
        starts = ((in_file.start(number), width) for number, width in moves)
        return in_file.removals(gone) + [Splice(start, start + width) for start, width in starts]

    def pieces(row: Row) -> list[Piece]:
        # A bullet's own lines may go on below its sub-bullets.
        runs = itertools.groupby(enumerate(row.spots), lambda pair: pair[1] - pair[0])
        spans = [[number for _, number in run] for _, run in runs]
        marker = _MARKER.match(lines[row.spots[0]].replace("\xa0", " "))
        skip = marker.end() if marker else 0
        indent = re.sub(r"\S", " ", marker[0]) + " " if marker else ""
        found = [in_file.piece(spans[0][0], spans[0][-1], skip, indent)]
        found += [in_file.piece(span[0], span[-1]) for span in spans[1:]]
        around = (in_file.piece(number, number) for number in context[row.spots[0]])
        return found + [piece._replace(is_context=True) for piece in around]

    return Shape("Markdown, by bullet and paragraph", limited(rows()), remove, pieces)


def _blocks(source: str) -> list[SyntaxTreeNode]:
    # A list and its item are a level each. At its limit the parser drops the rest of the file.
    limit = 2 * MAX_LEVELS + 2
    parser = MarkdownIt("commonmark", {"maxNesting": limit}).enable("table").disable("inline")
    tokens = parser.parse(source)
    for token in tokens:
        if token.level >= limit - 1 and token.nesting == 1 and token.map:
            raise UsageError(
                f"line {token.map[0] + 1} is nested more than {MAX_LEVELS} levels deep, which is "
                "the limit. Indent it less."
            )
    return SyntaxTreeNode(tokens).children


def _drop_idle_lead_ins(part: _Part, gone: set[int]) -> bool:
    """Add to `gone` the lead-ins that have nothing left to lead in. True if nothing is left."""
    emptied = [_drop_idle_lead_ins(child, gone) for child in part.children]
    if part.only_leads_in and all(emptied):
        gone.update(part.lines)
    return all(emptied) and gone.issuperset(part.lines)


def _moves(part: _Part, gone: set[int], lines: list[str], shift: int) -> Iterator[tuple[int, int]]:
    """The lines that move left, and how far, so that none ends up under a bullet not its own."""
    is_gone = part.lines[0] in gone
    if shift and not is_gone:
        yield from ((number, min(shift, _indent(lines[number]))) for number in part.lines)
    for child in part.children:
        step = _indent(lines[child.lines[0]]) - _indent(lines[part.lines[0]]) if is_gone else 0
        yield from _moves(child, gone, lines, shift + max(step, 0))


def _indent(line: str) -> int:
    return len(line) - len(line.lstrip(" \t\xa0"))


def _place(part: _Part) -> str:
    return f"line {part.lines[0] + 1}"


def _parts(blocks: Sequence[SyntaxTreeNode], lines: list[str]) -> list[_Part]:
    parts: list[_Part] = []
    leads_in = False
    for block in blocks:
        span = _span(block)
        if block.type == "hr" or lines[span[0]].lstrip().startswith("<!--"):
            continue
        if block.type in _LISTS:
            found = [_item(item, lines) for item in block.children]
        elif block.type == "table":
            found = [_Part(span[:2], [_Part([number]) for number in span[2:]], len(span) > 2)]
        else:
            found = [_Part(span)]
        if leads_in and block.type in (*_LISTS, "table", "fence", "code_block", "blockquote"):
            parts[-1].children, parts[-1].only_leads_in = found, True
        else:
            parts += found
        leads_in = block.type == "paragraph" and _ends_in_colon(lines[span[-1]])
    return parts


def _item(item: SyntaxTreeNode, lines: list[str]) -> _Part:
    lists = [block for block in item.children if block.type in _LISTS]
    lists = [block for block in lists if _span(block)[0] > _span(item)[0]]
    nested = {number for block in lists for number in _span(block)}
    own = [number for number in _span(item) if number not in nested]
    # The blank line after a list's last item separates the list from what follows.
    while len(own) > 1 and not lines[own[-1]].strip():
        own.pop()
    children = [_item(child, lines) for block in lists for child in block.children]
    return _Part(own, children, bool(children) and _ends_in_colon(lines[own[-1]]))


def _ends_in_colon(line: str) -> bool:
    return line.rstrip("*_ \n").endswith(":")


def _span(block: SyntaxTreeNode) -> list[int]:
    return list(range(*block.map or (0, 0)))


def _paths(part: _Part) -> Iterator[list[_Part]]:
    yield [part]
    for child in part.children:
        yield from ([part, *path] for path in _paths(child))


def _text(part: _Part, lines: list[str]) -> str:
    source = "".join(lines[number] for number in part.lines)
    keeps_lines = not _MARKER.match(source) and source.startswith(("    ", "\t", "|"))
    source = textwrap.dedent(_MARKER.sub(lambda found: " " * len(found[0]), source)).strip()
    return source if keeps_lines or "```" in source or "~~~" in source else " ".join(source.split())
