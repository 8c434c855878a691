"""What stands around a record. "Lives in Porto" is about whomever its heading or its file names."""

import re
from collections.abc import Sequence
from datetime import date
from itertools import pairwise

from ..store import StoredRecord
from .dates import first_day, without_days, without_stamp
from .owners import are_of_separate_sessions
from .roles import context_of
from .statements import read_statement

_TITLE = re.compile(r"#+ .+|.{1,60}:\**|\[[^\]]+\]|<\w[^<>]*>|\*\*[^*]+\*\*|[=-]{2,} *\w.*[=-]{2,}")
_NAMES_SOMEONE = re.compile(r"\W*(?:name|user|customer)\W*:\W* \S+(?: \S+){0,2}", re.IGNORECASE)
_ITEM = re.compile(r"\s+\S|[-+*•]\s")
_NOTES_OF_ONE_AGENT = re.compile(
    r"|memory|projectbrief|(?:active|product|tech)context|systempatterns|progress"
)
"""The files that an agent reads together: those of each day, MEMORY.md, and a Cline bank's."""


class Surroundings:
    """The title that each record of a store stands under."""

    def __init__(self, records: Sequence[StoredRecord]) -> None:
        self._titles: dict[str, str] = {}
        line, place = "", None
        for record, following in pairwise([*records, None]):
            assert record is not None
            context = context_of(record)
            if place != (record.file, record.owner, context):
                line, place = "", (record.file, record.owner, context)
            if _is_title(record, following):
                line = record.body
            self._titles[record.id] = f"{context} {line}"

    def title(self, record: StoredRecord) -> str:
        """Its headings, key or qualifiers. A day is left out, since it names no subject."""
        return " ".join(re.findall(r"\w+", without_days(self._titles[record.id]).casefold()))

    def day(self, record: StoredRecord) -> date | None:
        """The day in its headings, or else in its file's name."""
        in_title = None if isinstance(record.original, dict) else first_day(self._titles[record.id])
        return in_title or (first_day(record.file.stem) if record.file else None)

    def doubt(self, first: StoredRecord, second: StoredRecord) -> str | None:
        """Why the two may not be about the same thing, if their places give a reason."""
        if self.title(first) != self.title(second):
            return "They stand under different headings or conditions."
        if _topic_of_file(first) != _topic_of_file(second):
            statement = read_statement(without_stamp(first.body))
            if statement is None or statement.is_about_owner:
                return "They are in different files, which may be about different people."
        if are_of_separate_sessions(first, second):
            return "They belong to different sessions."
        return None


def is_layout(record: StoredRecord) -> bool:
    """Whether this is a title, a rule or a closing tag, which only arranges other lines."""
    line = _as_written(record).strip()
    return bool(line and (_TITLE.fullmatch(line) or re.fullmatch(r"[\W_]+|</\w+>", line)))


def _is_title(record: StoredRecord, following: StoredRecord | None) -> bool:
    """Plain text and Letta's blocks have no headings, so a line of their own serves as one."""
    line = _as_written(record)
    if _TITLE.fullmatch(line.strip()) or _NAMES_SOMEONE.fullmatch(line.strip()):
        return True
    leads_items = following is not None and _ITEM.match(_as_written(following))
    return bool(line and leads_items and not _ITEM.match(line) and not read_statement(line))


def _as_written(record: StoredRecord) -> str:
    """Its line of text. A record that is an object has none, unless it is a Letta block's line."""
    original = record.original
    line = original.get("value") if isinstance(original, dict) and "label" in original else original
    return line if isinstance(line, str) else ""


def _topic_of_file(record: StoredRecord) -> tuple[object, str] | None:
    if record.file is None:
        return None
    folder, name = record.file.parent, without_days(record.file.stem).casefold().strip(" -_")
    folder = folder.parent if folder.name == "memory" else folder
    return folder, "" if _NOTES_OF_ONE_AGENT.fullmatch(name) else name
