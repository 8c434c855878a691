"""Markdown, such as AGENTS.md: a record is a bullet, a paragraph, a code block or a table's row."""

import re
import textwrap
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field

from markdown_it import MarkdownIt
from markdown_it.tree import SyntaxTreeNode

from jc_envs.errors import UsageError

from .rows import Row, Shape, limited, lines_of, without_lines

MAX_LINES = 100_000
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
    """A nested bullet is read with its parents, which stay as long as one of their children does.

    A parent that ends in a colon goes with its last child. Any other is a record of its own.
    """
    lines = lines_of(text)
    if len(lines) > MAX_LINES:
        raise UsageError(f"it has more than {MAX_LINES:,} lines, which is the limit. Split it.")
    # Pasted text can have no-break spaces, after which Markdown would see no bullet.
    source = "".join(lines).replace("\xa0", " ")
    if front := _FRONT_MATTER.match(source):
        source = "\n" * front[0].count("\n") + source[front.end() :]
    parser = MarkdownIt("commonmark").enable("table").disable("inline")
    blocks = SyntaxTreeNode(parser.parse(source)).children
    parts = _parts(blocks, lines)
    headings = {_span(block)[0]: block for block in blocks if block.type == "heading"}

    def rows() -> Iterator[Row]:
        above: dict[str, str] = {}
        for part in parts:
            if heading := headings.get(part.lines[0]):
                above = {tag: title for tag, title in above.items() if tag < heading.tag}
                above[heading.tag] = heading.children[0].content
                continue
            for path in _paths(part):
                said = "\n".join(filter(None, (_text(each, lines) for each in path)))
                own = path[-1].lines
                if _text(path[-1], lines) and not path[-1].only_leads_in:
                    original = "".join(lines[number] for number in own)
                    titled = ": ".join(filter(None, (" > ".join(above.values()), said)))
                    yield Row(f"line {own[0] + 1}", titled, original, tuple(own))

    def without(rows: Collection[Row]) -> str:
        gone = {number for row in rows for number in row.spots}

        def emptied(part: _Part) -> bool:
            if not all(list(map(emptied, part.children))):
                gone.difference_update(part.lines)
            elif part.only_leads_in:
                gone.update(part.lines)
            return gone.issuperset(part.lines)

        for part in parts:
            emptied(part)
        return without_lines(text, gone)

    return Shape("Markdown, by bullet and paragraph", limited(rows()), without)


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
    while not lines[own[-1]].strip():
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
