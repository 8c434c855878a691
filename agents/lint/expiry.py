"""Facts that speak of a day to come, when that day has passed."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import date, datetime, timedelta

from dateutil.parser import parse

from ..store import Edit, StoredRecord
from .dates import DAY, MONTH, YEAR, without_stamp
from .roles import is_message
from .statements import read_statement

_DATE = re.compile(
    rf"\b(?:{YEAR}[-/]\d\d?[-/]\d\d?|\d\d?[/.]\d\d?[/.]{YEAR}"
    rf"|(?:{DAY} (?:of )?{MONTH}|{MONTH} {DAY})(?:,? {YEAR})?|{MONTH},? {YEAR}"
    rf"|(?:(?<=until )|(?<=through )|(?<=in )|(?<=end of )){YEAR}(?![-/]))"
)
_DAYS_AHEAD = {"today": 0, "tonight": 0, "tomorrow": 1, "this weekend": 7, "this week": 7}
_DAYS_AHEAD |= {"next weekend": 14, "next week": 14, "this month": 31, "next month": 62}
_RELATIVE = re.compile(rf"\b(?:{'|'.join(_DAYS_AHEAD)})\b", re.IGNORECASE)
_ENDS_THEN = re.compile(r"\b(?:until|till|through)(?: the end of| the)? $", re.IGNORECASE)
_SAYS_HOW_FAR = re.compile(
    r"\b(?:ha(?:s|ve) (?:been )?\w+(?:ed|en|id)|paid|filed|billed|logged|covers?|goes|runs?|spans?"
    r"|complete|data|records|history|from)\b",
    re.IGNORECASE,
)
"""A fact such as "Rent is paid through May 2021" stays true."""
_LOOKS_AHEAD = re.compile(
    r"\b(?:will|going to|plans?|planning|upcoming|scheduled|due|deadline|expires?|expiry|ends"
    r"|renews|starts|begins|leaves|flies|arrives|appointment|reservation|booked|needs? to|must"
    r"|has to|until|through|valid|remind\w*|(?:is|are|am) \w+ing|ha(?:s|ve) an? )\b",
    re.IGNORECASE,
)
_NO_END = re.compile(
    r"\b(?:since|from|born|birthday|anniversary|as of|every|dated|updated|created)\b"
    r"(?:(?!\b(?:to|until|through)\b)[^.;]){0,25}$",
    re.IGNORECASE,
)


def find_expired(records: Sequence[StoredRecord], today: date) -> list[Edit]:
    """What happened on a past day stays true, and is no finding."""
    edits = (_check(record, today) for record in records if not is_message(record))
    return [edit for edit in edits if edit]


def _check(record: StoredRecord, today: date) -> Edit | None:
    text = " ".join(without_stamp(record.body).split())
    days = list(_stated_days(text, record.time))
    if not days:
        return None
    last_day, words, before = max(days)
    if last_day >= today or _NO_END.search(before):
        return None
    statement = read_statement(text)
    if statement and statement.is_past and not re.search("booked|scheduled|will", text, re.I):
        return None
    if _ENDS_THEN.search(before):
        why = f"It holds until {words}, which has passed."
        # "Cannot drive until May" and "does not start until May" also say what is true after it.
        is_over = statement and statement.is_simple and not statement.is_negative
        is_whole_date = re.search(YEAR, words) and not words.isdigit()
        is_certain = is_over and is_whole_date and text.rstrip(" .").endswith(words)
        is_certain = is_certain and not _SAYS_HOW_FAR.search(before)
        return Edit.about(record, "expired", "remove" if is_certain else "review", why)
    if _LOOKS_AHEAD.search(f"{record.text} "):
        why = f'It speaks of "{words}" as still to come, and that was by {last_day}.'
        return Edit.about(record, "expired", "review", why)
    return None


def _stated_days(text: str, written: datetime | None) -> Iterator[tuple[date, str, str]]:
    """For each date in the text: the last day that it can mean, its words, and the text before."""
    for found in _DATE.finditer(text):
        if day := _last_day(found[0], written):
            yield day, found[0].rstrip("."), text[: found.start()]
    if written:
        for found in _RELATIVE.finditer(text):
            day = written.date() + timedelta(_DAYS_AHEAD[found[0].lower()])
            yield day, found[0], text[: found.start()]


def _last_day(words: str, written: datetime | None) -> date | None:
    """01/02/2026 is read in whichever way is later, and "March 2026" as its last day."""
    has_year = re.search(YEAR, words)
    if not (has_year or written):
        return None
    # dateutil fills in what the words leave out, and shortens the 31st to fit the month.
    default = datetime(written.year if written else 2000, 12, 31)
    readings = []
    for day_first in (False, not re.match(YEAR, words)):
        with suppress(ValueError, OverflowError):
            readings.append(parse(words, default=default, dayfirst=day_first).date())
    if not readings:
        return None
    day = max(readings)
    is_next_year = not has_year and written and day < written.date()
    return day + timedelta(366) if is_next_year else day
