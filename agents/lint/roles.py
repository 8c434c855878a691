"""What a record is there for. The same words are a finding in one place and none in another."""

import json
import re

from ..store import StoredRecord

_SPEAKERS = frozenset({"user", "human", "assistant", "ai", "tool", "system", "developer"})
_FILE_OF_INSTRUCTIONS = re.compile(
    r"(claude|agents?|gemini|soul|skill|conventions)(\.local)?\.md|.*\.mdc|.*(play|skill)book.*"
    r"|.*instructions.*|\.\w*rules",
    re.IGNORECASE,
)
_FOLDER_OF_INSTRUCTIONS = re.compile(r"\.?\w*rules")
_BLOCK_OF_INSTRUCTIONS = re.compile(r"\w*(persona|soul|polic|instruction|guideline|rules)\w*:")
_SOLE_FIELD = re.compile(r'\{"([\w -]+)": (".*")\}')
_PLAYBOOK_FIELDS = frozenset({"helpful", "harmful"})


def is_message(record: StoredRecord) -> bool:
    """Whether this is a turn of a chat. A chat is a history, and may repeat or correct itself."""
    return record.label.lower() in _SPEAKERS


def is_meant_to_instruct(record: StoredRecord, read_as: str) -> bool:
    """Whether the record stands where an agent's instructions belong, as in a CLAUDE.md."""
    if record.label.lower() in ("system", "developer") or "playbook" in read_as:
        return True
    if isinstance(record.original, dict) and _PLAYBOOK_FIELDS.issubset(record.original):
        return True
    if "Letta" in read_as and _BLOCK_OF_INSTRUCTIONS.match(record.text):
        return True
    return record.file is not None and bool(
        _FILE_OF_INSTRUCTIONS.fullmatch(record.file.name)
        or _FOLDER_OF_INSTRUCTIONS.fullmatch(record.file.parent.name)
    )


def context_of(record: StoredRecord) -> str:
    """What an agent reads around the record's own words: its key, headings or qualifiers."""
    name, _ = sole_field(record) or ("", "")
    return f"{record.text.replace(record.body, '', 1)} {name}".strip()


def sole_field(record: StoredRecord) -> tuple[str, str] | None:
    """The name and text in a value such as LangGraph's ``{"data": "Lives in Porto"}``."""
    found = _SOLE_FIELD.fullmatch(record.body)
    try:
        return (found[1], json.loads(found[2])) if found else None
    except ValueError:
        return None
