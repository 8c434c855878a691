"""A page is a list of pieces, which each text mode writes in its own way."""

from collections.abc import Callable, Iterable, Iterator
from typing import Literal, NamedTuple

_HTML_SPACE = " \n\t\f\r"


class Link(NamedTuple):
    """Something to click. `marked` is for a visited product or a chosen option."""

    text: str
    kind: Literal["button", "product", "option"] = "button"
    marked: bool = False


Piece = str | Link
_INDENTS = {"button": "", "product": "\n", "option": "  "}


def plain_text(pieces: Iterable[Piece]) -> str:
    return " [SEP] ".join([text.strip() for text, _ in _visible(pieces)])


def rich_text(pieces: Iterable[Piece]) -> str:
    lines = []
    for text, piece in _visible(pieces):
        if isinstance(piece, str):
            lines.append(text)
            continue
        tag = "clicked button" if piece.marked else "button"
        lines.append(f"{_INDENTS[piece.kind]}[{tag}] {text} [{tag}_]")
        if piece.marked and piece.kind == "option":
            lines.insert(0, f"You have clicked {text}.")
    return "\n".join(lines) + "\n"


def _visible(pieces: Iterable[Piece]) -> Iterator[tuple[str, Piece]]:
    """Blank pieces shrink or vanish, as they do in the original's HTML parser."""
    for piece in pieces:
        text = piece if isinstance(piece, str) else piece.text
        if text.strip(_HTML_SPACE):
            yield text, piece
        elif text and "\n" not in text:
            yield " ", piece


OBSERVATION_MODES: dict[str, Callable[[Iterable[Piece]], str]] = {
    "text": plain_text,
    "text_rich": rich_text,
}
