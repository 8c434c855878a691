"""Days as notes write them, in a heading, a file's name or a stamp at the start of a line."""

import re
from datetime import date

from ..store.shapes.times import read_time

MONTH = (
    r"(?:Jan(?:uary)?|Feb(?:ruary)?|Mar(?:ch)?|Apr(?:il)?|May|June?|July?|Aug(?:ust)?"
    r"|Sep(?:t(?:ember)?)?|Oct(?:ober)?|Nov(?:ember)?|Dec(?:ember)?)\b\.?"
)
DAY = r"\d{1,2}(?:st|nd|rd|th)?\b"
YEAR = r"(?:19|20)\d\d\b"

_WHOLE_DAY = (
    rf"(?<!\d)(?P<day>{YEAR}[-/]\d\d?[-/]\d\d?|(?:{DAY} {MONTH}|{MONTH} {DAY}),? {YEAR})"
    r"(?:[ T]\d\d?:\d\d(?::[\d.]+)?(?:Z|[+-]\d\d:?\d\d)?)?"
)
_ANYWHERE = re.compile(rf"(?:\b(?:Mon|Tues|Wednes|Thurs|Fri|Satur|Sun)day,? )?{_WHOLE_DAY}")
_STAMP = re.compile(rf"\A[\[(*]*{_WHOLE_DAY}(?:[\])*:]+(?: [-–—])?| [-–—]) +")


def first_day(text: str) -> date | None:
    return _day(_ANYWHERE.search(text))


def without_days(text: str) -> str:
    return _ANYWHERE.sub("", text)


def stamped_day(text: str) -> date | None:
    """The day of a line such as "2026-01-05: Lives in Porto"."""
    return _day(_STAMP.match(text))


def without_stamp(text: str) -> str:
    return _STAMP.sub("", text)


def _day(found: re.Match[str] | None) -> date | None:
    time = read_time(found["day"]) if found else None
    return time.date() if time else None
