"""The items of a list that a chat model wrote, in Markdown or in plain lines."""

import re
import textwrap
from functools import cache
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from markdown_it import MarkdownIt
    from markdown_it.tree import SyntaxTreeNode

_NUMBER = re.compile(
    r"^(?:(?:advice|tip|rule|skill|insight|entry) ?#?\d* ?:|"
    r"(?:advice|tip|rule|skill|insight|entry) ?#?\d+ ?[.)]|\d+[.)])\s+",
    re.IGNORECASE,
)
_BOLD_LINE = re.compile(r"^(\*\*|__)((?:(?!\1).)+)\1:?[ \t]*$", re.MULTILINE)
_FENCE = re.compile(r"^```\w*[ \t]*$", re.MULTILINE)
_FIELD_OF_ITEM = re.compile(r"(?:description|example|when|advice|count|used)\b[^:]{0,12}:", re.I)
_NOTHING = re.compile(
    r"\W*(?:none|n/a|null|nothing(?: (?:is |else |more )?(?:lacking|missing|new|to add))?"
    r"|no (?:(?:new|more|further|additional) \w+|changes?)(?: (?:are |is )?(?:needed|to add))?)"
    r"[*_`\"' ]*(?:$|[.,:;!(–—]|- )",
    re.IGNORECASE,
)
_SMALL_TALK = re.compile(
    r"(?:sure|certainly|of course|okay|ok)[,.!]|here (?:is|are)\b|here's\b|i hope\b|let me know\b",
    re.IGNORECASE,
)


class _Headed(NamedTuple):
    """A heading with the blocks under it. What comes before the first heading has no title."""

    title: str
    blocks: list["SyntaxTreeNode"]


def says_nothing(text: str) -> bool:
    """Whether a text only says that there is nothing to say, as NONE does."""
    return bool(_NOTHING.match(text))


def worth_keeping(texts: list[str]) -> list[str]:
    """The distinct texts, each on one line, less those that are empty or say nothing."""
    lines = (" ".join(text.split()) for text in texts)
    worded = (line for line in lines if re.search(r"\w", re.sub(r"</?\w+>", "", line)))
    return list(dict.fromkeys(line for line in worded if not says_nothing(line)))


def plain(line: str) -> str:
    """A line without its emphasis and code marks."""
    (inline,) = _markdown().parseInline(line)
    return "".join(token.content for token in inline.children or ()).strip()


def has_list(text: str) -> bool:
    """Whether a text has bullets or numbered items."""
    return any(_is_list(block) for section in _sections(text) for block in section.blocks)


def list_items(text: str, *, with_paragraphs: bool = False) -> list[str]:
    """The items in a text, each on one line.

    An item is a section under one of several headings, else an item of a list with all that is
    nested in it, else a line. The words before and after a list or the sections are left out,
    unless `with_paragraphs` says that the text holds nothing but items.
    """
    sections = _sections(text)
    titled = [section for section in sections if section.title]
    headings_are_items = len(titled) > 1 or any(_NUMBER.match(each.title) for each in titled)
    # The last section is followed by the reply's farewell, so it is no longer than the others.
    most_blocks = max((len(section.blocks) for section in titled[:-1]), default=None)
    holds_list = has_list(text)
    items: list[list[str]] = []
    for title, blocks in sections:
        if title and _is_one_item(title, blocks, headings_are_items):
            later = blocks[most_blocks:] if most_blocks and not with_paragraphs else []
            kept = [block for block in blocks if _is_list(block) or block not in later]
            items.append([title, *(line for block in kept for line in _lines_of(block))])
        elif with_paragraphs:
            items += (piece for block in blocks for piece in _pieces([block]))
        elif any(map(_is_list, blocks)) or not (holds_list or headings_are_items):
            items += _pieces(blocks)
    lines = (_NUMBER.sub("", joined(item)) for item in items)
    return [line for line in lines if line and not (line.endswith(":") or _SMALL_TALK.match(line))]


def titled_items(text: str, label: str) -> list[list[str]]:
    """Items of several lines, each under a heading or a line ``LABEL: title``, or in a list."""
    labelled = rf"^[#* ]*(?:(?:\d+[.)]|-) [* ]*)?{label}(?: ?\d+)?[* ]*:[* ]*(.*?)[* ]*$"
    items = []
    for title, blocks in _sections(re.sub(labelled, r"# \1", text, flags=re.I | re.M)):
        lists = [place for place, block in enumerate(blocks) if _is_list(block)]
        if title:
            # What follows an item's list is the reply's farewell.
            body = blocks[: lists[-1] + 1] if lists else blocks
            lines = [line for block in body for line in _lines_of(block)]
            items.append([_NUMBER.sub("", title), *(x for x in lines if not _SMALL_TALK.match(x))])
        elif lists:
            items += filter(None, _pieces(blocks))
    return items


def joined(lines: list[str]) -> str:
    """One line, in which a title gets a colon and its points keep apart."""
    text = ""
    for place, line in enumerate(lines):
        if place == 0 or text.endswith((".", ":", ";", ",", "!", "?")):
            text += f" {line}"
        else:
            text += f": {line}" if place == 1 else f"; {line}"
    return text.strip()


def finished_sentences(text: str) -> str:
    """A text that was broken off, up to the end of its last whole sentence or line."""
    ends = [found.end() for found in re.finditer(r"(?<!\d)[.!?](?=\s|$)|[。！？\n]", text)]
    return text[: max(ends, default=0)].strip()


@cache
def _markdown() -> "MarkdownIt":
    from markdown_it import MarkdownIt

    # Advice is full of click[name](...), <object> and indented lines that are no code.
    parser = MarkdownIt("commonmark", {"html": False}).enable("table")
    return parser.disable(["code", "lheading", "link", "image", "reference", "autolink"])


def _sections(text: str) -> list[_Headed]:
    """The sections that hold anything. A bold line is a heading."""
    from markdown_it.tree import SyntaxTreeNode

    text = re.sub(r"^([ \t]*)[•–] ", r"\1- ", _FENCE.sub("", textwrap.dedent(text)), flags=re.M)
    found = [_Headed("", [])]
    for block in SyntaxTreeNode(_markdown().parse(_BOLD_LINE.sub(r"# \2", text))).children:
        if block.type == "heading":
            found.append(_Headed(" ".join(_lines_of(block)), []))
        elif block.type != "hr":
            found[-1].blocks.append(block)
    return [section for section in found if section.blocks]


def _is_one_item(title: str, blocks: list["SyntaxTreeNode"], headings_are_items: bool) -> bool:
    """Whether a heading is the title of one item, and not of a group of them."""
    if _NUMBER.match(title) or _FIELD_OF_ITEM.match("".join(_lines_of(blocks[0]))):
        return True
    return headings_are_items and not _is_list(blocks[0])


def _lines_of(node: "SyntaxTreeNode") -> list[str]:
    """The lines of a block as plain text. A row of a table is one line."""
    if node.type in ("inline", "fence"):
        return [line for line in map(plain, node.content.splitlines()) if line]
    lines = [line for child in node.children if child.type != "thead" for line in _lines_of(child)]
    return [": ".join(lines)] if node.type == "tr" else lines


def _is_list(block: "SyntaxTreeNode") -> bool:
    return block.type.endswith("_list")


def _pieces(blocks: list["SyntaxTreeNode"]) -> list[list[str]]:
    """The lines of each item of the lists, or else of each row of the tables, or else each line."""
    if not any(map(_is_list, blocks)):
        tables = [block for block in blocks if block.type == "table"]
        return [[line] for block in tables or blocks for line in _lines_of(block)]
    items: list[list[str]] = []
    kind = next(filter(_is_list, blocks)).type
    for block in blocks:
        # Models often fail to indent what belongs to a numbered title.
        if block.type != kind and items and not "".join(items[-1]).endswith((".", "!")):
            if _is_list(block) or len(items[-1]) == 1:
                items[-1] += _lines_of(block)
        elif _is_list(block):
            items += map(_lines_of, block.children)
    return items
