"""A timestamp, as databases, programs and spreadsheets write one."""

import re
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any

from dateutil.parser import parse

_SECONDS = re.compile(r"\d{10}(\d{3}|\.\d+)?")
_YEAR = re.compile(r"\b(19|20)\d\d\b")
_NAMED_ZONE = re.compile(r"\b(?!UTC|GMT)[A-Z]{2,4}T\b")


def read_time(value: Any) -> datetime | None:
    """None unless the value can mean only one day, which 01/02/2026 does not."""
    if isinstance(value, str):
        value = float(value) if _SECONDS.fullmatch(value) else _from_text(value.strip())
    if isinstance(value, (int, float)) and 1e8 < value < 1e13:
        return datetime.fromtimestamp(value if value < 1e10 else value / 1000, UTC)
    if isinstance(value, datetime):
        return value if value.tzinfo else value.replace(tzinfo=UTC)
    return None


def _from_text(text: str) -> datetime | None:
    with suppress(ValueError):
        return datetime.fromisoformat(text)
    if not _YEAR.search(text) or _NAMED_ZONE.search(text):
        return None
    # The two readings differ if the text leaves out its day, or if day and month could be swapped.
    with suppress(ValueError, OverflowError):
        reading = parse(text, default=datetime(2000, 1, 1))
        if reading == parse(text, default=datetime(2000, 3, 3), dayfirst=not _YEAR.match(text)):
            return reading
    return None
