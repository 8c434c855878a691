"""What counts as a right answer."""

import difflib
import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

from jc_envs import UsageError
from jc_envs.errors import unknown
from jc_envs.registry import parts

from .graders.json_data import as_data, as_written
from .graders.words import contains, pattern

Grader = Callable[[str, str, str], bool]
"""Takes an answer, the reference and the question."""

_ALIASES = {"regex": "pattern", "equals": "exact"}


def forms() -> list[str]:
    """The matchers of the registry, and ``reference``, for which a grader decides."""
    return [*parts("grader"), "reference"]


def form_named(name: str) -> str | None:
    name = re.sub(r"[ -]", "_", name.strip().casefold())
    form = _ALIASES.get(name, name)
    return form if form in forms() else None


def default_form(match: str | None, has_grader: bool) -> str:
    """The form of an `expect` that names none."""
    if match is None:
        return "reference" if has_grader else "exact"
    if form := form_named(match):
        return form
    raise unknown("--match", match, forms())


@dataclass(frozen=True)
class Expectation:
    """One of the `forms`, and its value."""

    form: str
    value: Any

    @classmethod
    def parse(cls, given: Any, form: str = "exact") -> "Expectation":
        """Read ``{"FORM": value}``, also as JSON text, or a plain value of the given `form`."""
        data = as_data(given)
        if isinstance(data, dict) and cls.names_form(data):
            [(key, given)] = data.items()
            form = form_named(key) or form
        elif isinstance(data, dict) and data:
            _refuse_unknown_form(data, form)
        if form in ("contains", "not_contains") and isinstance(as_data(given), list):
            given = as_data(given)
        values = given if isinstance(given, list) and form.endswith("contains") else [given]
        if not values or any(value is None or not str(value).strip() for value in values):
            raise UsageError("expect is empty. Give the right answer.")
        if form == "pattern":
            try:
                pattern("", given)
            except re.error as error:
                raise UsageError(f"the pattern {given!r:.80} is not valid ({error}).") from None
        if form == "json" and not isinstance(given := as_data(given), (dict, list)):
            raise UsageError(f"expect's JSON is {given!r:.80}. Give an object or a list.")
        return cls(form, given)

    @staticmethod
    def names_form(given: Any) -> bool:
        data = as_data(given)
        return isinstance(data, dict) and len(data) == 1 and bool(form_named(str(*data)))

    @property
    def text(self) -> str:
        return as_written(self.value)

    @property
    def example(self) -> str | None:
        """Words that a right answer would hold, if the form gives any."""
        words = self._words()
        return " and ".join(words if self.form == "contains" else words[:1]) or None

    def __str__(self) -> str:
        return self.text if self.form == "exact" else f"{self.form}: {self.text}"

    def met_by(self, answer: str, question: str = "", grader: Grader | None = None) -> bool:
        if self.form == "reference":
            assert grader is not None
            return grader(answer, self.text, question)
        return bool(parts("grader")[self.form].load()(answer, self.value))

    def tests_of_records(self) -> list[Callable[[str], bool]]:
        """For each thing that the answer must say, a test of whether a record's text holds it."""
        if self.form == "pattern":
            return [partial(pattern, value=self.value)]
        words = [each.removesuffix(".") or each for each in self._words()]
        if self.form == "contains":
            return [partial(contains, value=each) for each in words]
        return [lambda text: any(contains(text, each) for each in words)] if words else []

    def _words(self) -> list[str]:
        if self.form not in ("exact", "contains", "reference"):
            return []
        values = self.value if isinstance(self.value, list) else [self.value]
        plain = (value for value in values if not isinstance(as_data(value), (dict, list, bool)))
        return list(filter(None, map(as_written, plain)))


def _refuse_unknown_form(data: dict[Any, Any], form: str) -> None:
    """An object may be an answer itself, such as a tool call. One key alone reads as a form."""
    keys = list(map(str, data))
    if all(map(form_named, keys)):
        raise UsageError(f"expect has the forms {keys}. Give one, or make a case of each.")
    if form == "json" or (len(keys) > 1 and not any(map(form_named, keys))):
        return
    key = next(key for key in keys if not form_named(key))
    near = difflib.get_close_matches(key, forms(), n=1, cutoff=0.8)
    hint = f" Did you mean {near[0]!r}?" if near else ""
    raise UsageError(
        f"expect has the key {key!r}, which is none of the forms {', '.join(forms())}.{hint} If "
        'this object is the answer itself, write {"exact": ...} or {"json": ...} around it.'
    )
