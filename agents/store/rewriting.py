"""Which of a record's strings a rewrite changes."""

from collections.abc import Iterable, Sequence

from .secrets import Masker
from .shapes.fields import ID_FIELDS, text_names
from .shapes.rows import fold, tidy
from .shapes.splices import Piece, Splice, difference


def secret_splices(pieces: Iterable[Piece], masker: Masker) -> list[Splice]:
    """Mask the masker's secrets wherever they stand, since a record's metadata may repeat one."""
    masked = ((piece, masker.known(piece.text)) for piece in pieces)
    return [piece.write(text) for piece, text in masked if text != piece.text]


def body_splices(
    pieces: Sequence[Piece], old: str, new: str, text_field: str | None
) -> list[Splice]:
    """Make a record's words `new`. Gives nothing if it is unclear which string should change."""
    names = {fold(name).rpartition(".")[2] for name in text_names(text_field)}
    pieces = [p for p in pieces if not p.is_context and fold(p.name) not in (*ID_FIELDS, "ids")]
    pieces = sorted(pieces, key=lambda piece: fold(piece.name) not in names)
    for piece in pieces:
        if tidy(piece.text).split() == old.split():
            return [piece.write(piece.text.replace(piece.text.strip(), new, 1))]
    # The words come from several strings, as a table's row does, so the change must lie in one.
    start, end, inserted = difference(old, new)
    for piece in pieces:
        text = tidy(piece.text)
        place = old.find(text, max(end - len(text), 0))
        if text and 0 <= place <= start:
            return [piece.write(text[: start - place] + inserted + text[end - place :])]
    return []
