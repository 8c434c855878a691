"""What counts as a right answer."""

import contextlib
import difflib
import json
import re
import unicodedata
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from decimal import Decimal
from typing import Any

from jc_envs import UsageError
from jc_envs.errors import unknown

FORMS = ("exact", "contains", "pattern", "json", "reference")
Grader = Callable[[str, str, str], bool]
"""Takes an answer, the reference and the question."""

_ALIASES = {"regex": "pattern", "equals": "exact"}
_LETTER = r"[^\W_\u3040-\u30ff\u3400-\u9fff]"
_JSON_START = re.compile(r"[\[{]")
_JSON_TRIES = 100
_NUMBER_SPELLINGS: dict[str, str | Callable[[re.Match[str]], str]] = {
    r"[1-9]\d{0,2}([,\xa0\u202f]\d{3})+(?!\d|,\d{3})": lambda found: re.sub(r"\D", "", found[0]),
    r"\d(\.\d+)?e[+-]\d\d\b": lambda found: f"{Decimal(found[0]).normalize():f}",
    r"(\d+),(\d\d?)(?![.,]?\d)": r"\1.\2",
    r"(\d+)\.00?(?!\.?\d)": r"\1",
}
"""A spreadsheet or a model may write 1200 as 1,200, 1.2E+03, 1200,0 or 1200.0."""


def form_named(name: str) -> str | None:
    form = _ALIASES.get(name := name.strip().casefold(), name)
    return form if form in FORMS else None


def default_form(match: str | None, has_grader: bool) -> str:
    """The form of an `expect` that names none."""
    if match is None:
        return "reference" if has_grader else "exact"
    if form := form_named(match):
        return form
    raise unknown("--match", match, FORMS)


@dataclass(frozen=True)
class Expectation:
    """One of `FORMS`, and its value."""

    form: str
    value: Any

    @classmethod
    def parse(cls, given: Any, form: str = "exact") -> "Expectation":
        """Read ``{"FORM": value}``, also as JSON text, or a plain value of the given `form`."""
        data = _data(given)
        if isinstance(data, dict) and len(data) == 1:
            [(key, value)] = data.items()
            if named := form_named(str(key)):
                form, given = named, value
            elif near := difflib.get_close_matches(str(key), FORMS, n=1, cutoff=0.9):
                raise UsageError(
                    f"expect has the key {key!r}. Did you mean {near[0]!r}? If it is the answer, "
                    'write {"exact": ...} around it.'
                )
        elif isinstance(data, dict) and data and all(form_named(str(key)) for key in data):
            raise UsageError(
                f"expect has the forms {list(data)}. Give one, or make a case of each."
            )
        parts = given if isinstance(given, list) and form == "contains" else [given]
        if not parts or any(part is None or not str(part).strip() for part in parts):
            raise UsageError("expect is empty. Give the right answer.")
        if form == "pattern":
            try:
                re.compile(_composed(_written(given)))
            except re.error as error:
                raise UsageError(f"the pattern {given!r:.80} is not valid ({error}).") from None
        if form == "json" and not isinstance(given := _data(given), (dict, list)):
            raise UsageError(f"expect's JSON is {given!r:.80}. Give an object or a list.")
        return cls(form, given)

    @staticmethod
    def names_form(given: Any) -> bool:
        data = _data(given)
        return isinstance(data, dict) and len(data) == 1 and bool(form_named(str(*data)))

    @property
    def text(self) -> str:
        return _written(self.value)

    def __str__(self) -> str:
        return self.text if self.form == "exact" else f"{self.form}: {self.text}"

    def met_by(self, answer: str, question: str = "", grader: Grader | None = None) -> bool:
        parts = self.value if isinstance(self.value, list) else [self.value]
        if self.form == "reference":
            assert grader is not None
            return grader(answer, self.text, question)
        if self.form == "contains":
            return all(_contains(answer, _written(part)) for part in parts)
        if self.form == "pattern":
            return bool(re.search(_composed(self.text), _composed(answer)))
        if self.form == "json":
            return any(_includes(found, self.value) for found in _json_in(answer))
        accepted = [part for part in parts if isinstance(part, str)]
        return any(_equals(answer, each) for each in (self.value, *accepted))


def _data(given: Any) -> Any:
    """The object or list that a text spells, or else what was given."""
    if isinstance(given, str) and _JSON_START.match(given.lstrip()):
        with contextlib.suppress(ValueError, RecursionError):
            return json.loads(given)
    return given


def _written(value: Any) -> str:
    if isinstance(value, str):
        return value.strip()
    return json.dumps(value, ensure_ascii=False, sort_keys=True, default=str)


def _composed(text: str) -> str:
    return unicodedata.normalize("NFC", text)


def _plain(text: str) -> str:
    text = _composed(text).casefold().replace("’", "'")
    for spelling, plain in _NUMBER_SPELLINGS.items():
        text = re.sub(rf"(?<![\w.,]){spelling}", plain, text)
    return " ".join(text.split())


def _equals(answer: str, value: Any) -> bool:
    if isinstance(data := _data(value), (dict, list)):
        return bool(_data(answer) == data)
    if isinstance(value, (int, float)) and not isinstance(value, bool):
        with contextlib.suppress(ValueError):
            return float(answer) == value
    return _plain(answer).removesuffix(".") == _plain(_written(value)).removesuffix(".")


def _contains(answer: str, part: str) -> bool:
    """By whole words, so that "no" is not found in "know", nor 4 in 41 or 4.5."""
    part = _plain(part)
    before = rf"(?<!{_LETTER})" * bool(re.match(_LETTER, part)) + r"(?<!\d[.,])" * part[0].isdigit()
    after = rf"(?!{_LETTER})" * bool(re.match(_LETTER, part[-1]))
    after += r"(?![.,]\d*[1-9])(?!,000)" * part[-1].isdigit()
    return bool(re.search(before + re.escape(part) + after, _plain(answer)))


def _json_in(answer: str) -> Iterator[Any]:
    """The outermost JSON values in an answer, which may wrap them in prose or a code fence."""
    decoder, end = json.JSONDecoder(), 0
    for _ in range(_JSON_TRIES):
        if not (start := _JSON_START.search(answer, end)):
            return
        try:
            found, end = decoder.raw_decode(answer, start.start())
        except (ValueError, RecursionError):
            end = start.end()
        else:
            yield found


def _includes(found: Any, wanted: Any) -> bool:
    """Equality, except that an object may have further keys, such as a call's id."""
    if isinstance(wanted, dict):
        found = _data(found)
        return isinstance(found, dict) and all(
            key in found and _includes(found[key], value) for key, value in wanted.items()
        )
    if isinstance(wanted, list):
        fits = isinstance(found, list) and len(found) == len(wanted)
        return fits and all(map(_includes, found, wanted))
    return bool(found == wanted) and isinstance(found, bool) == isinstance(wanted, bool)
