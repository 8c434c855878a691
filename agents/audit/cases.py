"""An audit's test cases, from JSON Lines, JSON, CSV or YAML."""

import contextlib
import csv
import itertools
import json
import math
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from jc_envs import UsageError
from jc_envs._util.seeding import stable_seed

from ..store.record import Scope
from ..store.shapes.fields import scope_of
from ..store.shapes.json_file import JSON_START
from ..store.shapes.json_spans import json_values
from ..store.shapes.rows import BOM, fold_keys, read_text, reading, tidy
from ..store.shapes.table import read_table
from .expectation import Expectation, form_named, forms
from .graders.json_data import as_data

MAX_CASES = 5_000
MAX_YAML_CHARACTERS = 2_000_000

# In order of preference: a sheet with "expected" may also hold the "answer" that was given.
_QUESTIONS = ("question", "query", "prompt", "input")
_EXPECTS = ("expect", "expected", "expected_answer", "expected_output")
_GOLDS = ("ground_truth", "gold", "target", "answer", "answers")
_HELD_OUT = ("held_out", "heldout", "hold_out", "holdout")
_SCOPES = ("user_id", "agent_id", "namespace")
_KNOWN = {*_QUESTIONS, *_EXPECTS, *_GOLDS, *_HELD_OUT, *_SCOPES, "id", "choices", "match"}
_YES, _NO = ("true", "yes", "y", "1", "x"), ("false", "no", "n", "0", "", "none", "null", "~")
_HASH_IN_TEXT = re.compile(r"[ \t]+#\d")

Cases = str | Path | Iterable[Mapping[str, Any]]


@dataclass(frozen=True, eq=False)
class Case:
    """A question and its right answer. One that is `held_out` is judged, and never searched.

    With a `scope`, it is shown only the records of that user, agent or namespace.
    """

    id: str
    question: str
    expect: Expectation
    choices: tuple[str, ...] = ()
    held_out: bool = False
    scope: Scope = field(default_factory=dict)


def read_cases(
    source: Cases, form: str = "exact", hold_out: float = 0.0, scope_field: str | None = None
) -> list[Case]:
    """The cases of a file or a list. `form` is that of an `expect` which names none."""
    if not 0 <= hold_out < 1:
        raise UsageError(f"--hold-out is {hold_out}. Give a share from 0 to below 1, such as 0.3.")
    if isinstance(source, (str, Path)):
        with reading(path := Path(source).expanduser()):
            cases = _cases(_rows(path), form, scope_field)
    else:
        cases = _cases(_listed(list(itertools.islice(source, MAX_CASES + 1))), form, scope_field)
    questions = sorted({case.question for case in cases}, key=stable_seed)
    held = set(questions[: max(round(hold_out * len(questions)), math.ceil(hold_out))])
    cases = [replace(case, held_out=True) if case.question in held else case for case in cases]
    if all(case.held_out for case in cases):
        raise UsageError("Every case is held out, so none is left to search. Hold out fewer.")
    return cases


def _rows(path: Path) -> Iterator[tuple[str, Any]]:
    text, suffix = read_text(path).removeprefix(BOM), path.suffix.lower()
    if suffix in (".yaml", ".yml"):
        for document in _yaml_documents(text):
            yield from _listed(document)
    elif suffix in (".json", ".jsonl", ".ndjson") or JSON_START.match(text):
        for value in json_values(text):
            yield from _listed(value.data, f"line {value.line}")
    else:
        table = read_table(
            text, _QUESTIONS, {*_KNOWN, *forms()}, "cases", "Add one, such as question,expect."
        )
        yield from ((row.place, row.value) for row in table.rows)


def _listed(data: Any, place: str = "a case") -> Iterator[tuple[str, Any]]:
    if isinstance(data, dict) and fold_keys(data).keys().isdisjoint(_QUESTIONS):
        lists = [value for value in data.values() if isinstance(value, list)]
        lists = [value for value in lists if value and isinstance(value[0], dict)]
        if len(lists) == 1 or "cases" in data:
            data = data.get("cases", lists and lists[0])
        elif data and all(isinstance(value, dict) for value in data.values()):
            data = [{"id": name} | value for name, value in data.items()]
    if isinstance(data, list):
        yield from ((f"case {number}", item) for number, item in enumerate(data, 1))
    elif data:
        yield place, data


def _yaml_documents(text: str) -> list[Any]:
    """Scalars stay as they were typed: YAML would make False of ``no``, and 750 of ``12:30``."""
    import yaml

    if len(text) > MAX_YAML_CHARACTERS:
        raise UsageError(
            f"it is larger than {MAX_YAML_CHARACTERS // 10**6} MB, which is the limit for YAML. "
            "Save it as JSON Lines."
        )
    nodes = itertools.count()
    merger = yaml.constructor.SafeConstructor()

    def convert(node: yaml.Node, keys: tuple[str, ...]) -> Any:
        if next(nodes) > 50 * MAX_CASES:
            raise UsageError("its aliases expand to too many values. Write the cases out.")
        if isinstance(node, yaml.MappingNode):
            merger.flatten_mapping(node)
            # Keys that were merged in stand earlier in the file, and may be overridden.
            own = [key for key, _ in node.value if key.start_mark.index >= node.start_mark.index]
            firsts: dict[str, yaml.Node] = {}
            for key in own:
                if firsts.setdefault(str(key.value), key) is not key:
                    raise UsageError(
                        f"line {key.start_mark.line + 1} repeats the key {key.value!r:.40}. "
                        "Start each case with a dash."
                    )
            pairs = [(str(key.value), value) for key, value in node.value]
            return {key: convert(value, (*keys, key.casefold())) for key, value in pairs}
        if isinstance(node, yaml.SequenceNode):
            return [convert(item, keys) for item in node.value]
        unquoted = isinstance(node, yaml.ScalarNode) and not node.style
        if unquoted and _HASH_IN_TEXT.match(text, node.end_mark.index):
            raise UsageError(
                f"line {node.end_mark.line + 1} has a # that YAML takes for a comment. "
                "Put quotes around the text."
            )
        inside = list(itertools.dropwhile(lambda key: key not in (*_EXPECTS, "json"), keys))
        is_data = "json" in inside or any(not form_named(key) for key in inside[1:])
        if is_data and unquoted:
            with contextlib.suppress(ValueError):
                return json.loads(node.value)
        return node.value

    try:
        return [convert(node, ()) for node in yaml.compose_all(text, yaml.SafeLoader)]
    except yaml.YAMLError as error:
        raise UsageError(
            f"it is not valid YAML ({' '.join(str(error).split())}). "
            "Put quotes around a text that holds a colon."
        ) from None


def _cases(rows: Iterable[tuple[str, Any]], form: str, scope_field: str | None) -> list[Case]:
    cases: dict[str, Case] = {}
    for number, (place, row) in enumerate(rows, 1):
        if number > MAX_CASES:
            raise UsageError(f"there are more than {MAX_CASES:,} cases, the limit. Split them.")
        try:
            case = _case(row, number, form, scope_field)
        except UsageError as error:
            raise UsageError(f"{place}: {error}") from None
        if cases.setdefault(case.id, case) is not case:
            raise UsageError(f"{place} repeats the id {case.id!r}. Change it.")
    if not cases:
        raise UsageError("there are no cases. Each needs a question and an expect.")
    return list(cases.values())


def _case(row: Any, number: int, form: str, scope_field: str | None) -> Case:
    if not isinstance(row, Mapping):
        raise UsageError(f"{row!r:.80} is no case. Give an object with a question and an expect.")
    fields = {name.replace("-", "_"): value for name, value in fold_keys(row).items()}
    given = {k: v for k, v in fields.items() if v is not None and str(v).strip()}
    question = next((given[name] for name in _QUESTIONS if name in given), None)
    if not isinstance(question, str):
        raise UsageError(f"it has no question as text. Its fields are {list(fields)[:12]}.")
    if "match" in given and not (form := form_named(str(given["match"])) or ""):
        raise UsageError(f"match is {given['match']!r:.40}. Give one of {', '.join(forms())}.")
    expects = [given[name] for name in _EXPECTS if name in given]
    expects += [{name: value} for name, value in given.items() if form_named(name)]
    if not expects and fields.keys().isdisjoint(_EXPECTS):
        expects = [given[name] for name in _GOLDS if name in given][:1]
    if len(expects) != 1:
        raise UsageError(
            f"it has {'several right answers' if expects else 'no right answer'}. Give one, under "
            f"expect. Its fields are {list(fields)[:12]}."
        )
    held_out = next((str(given[name]) for name in _HELD_OUT if name in given), "")
    held_out = held_out.strip().casefold()
    if held_out not in (*_YES, *_NO):
        raise UsageError(f"held_out is {held_out!r:.40}. Give true or false.")
    return Case(
        tidy(str(given.get("id", number))),
        tidy(question),
        Expectation.parse(expects[0], form),
        tuple(split_choices(given.get("choices", ()))),
        held_out in _YES,
        _scope(given, scope_field),
    )


def _scope(given: Mapping[str, Any], scope_field: str | None) -> Scope:
    # A spreadsheet's cell holds a namespace as the text of a list.
    values = {name: as_data(value) for name, value in given.items()}
    scope = scope_of(values, _SCOPES)
    if scope_field:
        # The case need not nest the field as the records do.
        for value in scope_of(values, [scope_field.rpartition(".")[2], scope_field]).values():
            scope[scope_field] = value
    return scope


def split_choices(choices: Any) -> Sequence[str]:
    """A list as it is, or a text split at the commas outside double quotes."""
    if isinstance(choices, (list, tuple)):
        return [str(choice) for choice in choices]
    return next(csv.reader([" ".join(str(choices).splitlines())], skipinitialspace=True))
