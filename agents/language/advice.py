"""Reading advice that a chat model wrote, in Markdown or in plain lines."""

import re
import textwrap
from functools import cache
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from markdown_it import MarkdownIt
    from markdown_it.tree import SyntaxTreeNode

_NUMBER = re.compile(r"^(?:(?:advice|tip|rule|skill|insight) ?#?\d+ ?[:.)]|\d+[.)])\s+", re.I)
_BOLD_LINE = re.compile(r"^(\*\*|__)((?:(?!\1).)+)\1:?[ \t]*$", re.MULTILINE)
_FENCE = re.compile(r"^```\w*[ \t]*$", re.MULTILINE)


@cache
def _markdown() -> "MarkdownIt":
    from markdown_it import MarkdownIt

    # Advice is full of click[name](...), <object> and indented lines that are no code.
    parser = MarkdownIt("commonmark", {"html": False}).enable("table")
    return parser.disable(["code", "lheading", "link", "image", "reference", "autolink"])


def plain(line: str) -> str:
    """A line without its emphasis and code marks."""
    (inline,) = _markdown().parseInline(line)
    return "".join(token.content for token in inline.children or ()).strip()


def sections(reply: str) -> list[tuple[str, list["SyntaxTreeNode"]]]:
    """Each heading with the blocks under it. A bold line is a heading, and the first has none."""
    from markdown_it.tree import SyntaxTreeNode

    text = re.sub(r"^(\s*)[•–] ", r"\1- ", _FENCE.sub("", textwrap.dedent(reply)), flags=re.M)
    found: list[tuple[str, list[SyntaxTreeNode]]] = [("", [])]
    for block in SyntaxTreeNode(_markdown().parse(_BOLD_LINE.sub(r"# \2", text))).children:
        if block.type == "heading":
            found.append((" ".join(lines_of(block)), []))
        elif block.type != "hr":
            found[-1][1].append(block)
    return found


def lines_of(node: "SyntaxTreeNode") -> list[str]:
    """The lines of a block as plain text. A row of a table is one line."""
    if node.type in ("inline", "fence"):
        return [line for line in map(plain, node.content.splitlines()) if line]
    lines = [line for child in node.children if child.type != "thead" for line in lines_of(child)]
    return [": ".join(lines)] if node.type == "tr" else lines


def list_items(reply: str) -> list[str]:
    """The distinct pieces of advice in a reply, each on one line.

    A piece is a section under one of several headings, else an item of a list with all that is
    nested in it, else a line. The words before and after a list or the sections are left out.
    """
    parts = [(title, blocks) for title, blocks in sections(reply) if blocks]
    titled = [(title, blocks) for title, blocks in parts if title]
    items = []
    if len(titled) > 1 or (titled and _NUMBER.match(titled[0][0])):
        # The last section is followed by the reply's farewell.
        longest = max((len(blocks) for _, blocks in titled[:-1]), default=None)
        for title, blocks in titled:
            if _NUMBER.match(title) or not _is_list(blocks[0]):
                kept = [b for n, b in enumerate(blocks) if n < (longest or n + 1) or _is_list(b)]
                items.append(joined([title, *(line for b in kept for line in lines_of(b))]))
            else:
                items += map(joined, _pieces(blocks))
    else:
        items = list(map(joined, _pieces([block for _, blocks in parts for block in blocks])))
    items = [_NUMBER.sub("", item) for item in items]
    return list(dict.fromkeys(i for i in items if re.search(r"\w", i) and not i.endswith(":")))


def titled_items(reply: str, label: str) -> list[list[str]]:
    """Items of several lines, each under a heading or a line ``LABEL: title``, or in a list."""
    labelled = re.compile(rf"^[#* ]*{label}(?: ?\d+)?[* ]*:[* ]*(.*?)[* ]*$", re.I | re.M)
    parts = [(title, blocks) for title, blocks in sections(labelled.sub(r"# \1", reply)) if blocks]
    if not any(title for title, _ in parts):
        return _pieces([block for _, blocks in parts for block in blocks])
    items = []
    for title, blocks in parts:
        # What follows an item's list is the reply's farewell.
        end = max((n + 1 for n, block in enumerate(blocks) if _is_list(block)), default=None)
        lines = [line for block in blocks[:end] for line in lines_of(block)]
        items += [[_NUMBER.sub("", title), *lines]] if title else []
    return items


def _is_list(block: "SyntaxTreeNode") -> bool:
    return block.type.endswith("_list")


def _pieces(blocks: list["SyntaxTreeNode"]) -> list[list[str]]:
    if not any(map(_is_list, blocks)):
        tables = [block for block in blocks if block.type == "table"]
        return [[line] for block in tables or blocks for line in lines_of(block)]
    items: list[list[str]] = []
    kind = next(filter(_is_list, blocks)).type
    for block in blocks:
        # Models often fail to indent what belongs to a numbered title.
        if block.type != kind and items and not "".join(items[-1]).endswith((".", "!")):
            items[-1] += lines_of(block) if _is_list(block) or len(items[-1]) == 1 else ()
        elif _is_list(block):
            items += map(lines_of, block.children)
    return items


def joined(lines: list[str]) -> str:
    """One line, in which a title gets a colon and its points keep apart."""
    text = ""
    for place, line in enumerate(lines):
        runs_on = place == 0 or text.endswith((".", ":", ";", ",", "!", "?"))
        text += (" " if runs_on else ": " if place == 1 else "; ") + line
    return text.strip()
