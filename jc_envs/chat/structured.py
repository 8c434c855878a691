"""The one reader of replies that are parsed. Each gives a typed structure, or nothing."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, ClassVar, Self, TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError, model_validator

from ..model import Message, Model, Prompt
from ..usage import count_event, current_meter, metered
from .lists import says_nothing
from .wording import refuses, spoken_part

LOST_REPLIES = "lost_replies"
"""The event of a reply that gave nothing because it was empty or ended at our token limit."""

_MOST_JSON_STARTS = 50
_JSON_START = re.compile(r"""\{\s*(?:["']|\w+\s*:)|^\s*\[\s*["'{\]]""", re.MULTILINE)
_LINE_OF_JSON = re.compile(r"""^\s*(?:\{\s*(?:["']|\w+\s*:|$)|\[\s*(?:["{]|$))""", re.MULTILINE)


class Structure(BaseModel):
    """The form of a reply, or of a part of one.

    Attributes:
        example: The form as JSON, shown to a model that is held to the schema.
        list_field: The field that lists the reply's items, if it is a list. A reply may then be a
            bare list or the word NONE, and one that was cut keeps its finished items.
    """

    model_config = ConfigDict(str_strip_whitespace=True)
    example: ClassVar[str] = ""
    list_field: ClassVar[str | None] = None

    @classmethod
    def from_plain(cls, text: str) -> dict[str, Any] | None:
        """The fields in a reply that is not JSON, or None if it does not have this form."""
        return None

    @classmethod
    def from_cut(cls, text: str) -> dict[str, Any] | None:
        """The same for a reply that ended at its limit. By default a list loses its last item."""
        return _without_last_item(cls, cls.from_plain(text))

    @model_validator(mode="before")
    @classmethod
    def _ignore_nulls_and_case_of_keys(cls, fields: Any) -> Any:
        if isinstance(fields, dict):
            return {str(k).casefold(): value for k, value in fields.items() if value is not None}
        return fields

    @classmethod
    def validated(cls, fields: object) -> Self | None:
        try:
            return cls.model_validate(fields)
        except ValidationError:
            return None


Shape = TypeVar("Shape", bound=Structure)


def read_reply(reply: str, shape: type[Shape], *, cut: bool = False) -> Shape | None:
    """The structure in a reply, or None if it has none. `cut` says that it ended at its limit."""
    text = spoken_part(reply)
    if not text or refuses(text):
        return None
    for value, finished in _json_values(text):
        fields = _as_fields(shape, value)
        if found := shape.validated(fields if finished else _without_last_item(shape, fields)):
            return found
    if _LINE_OF_JSON.search(text):
        return None  # JSON of another form must not be taken for lines of text.
    if shape.list_field and says_nothing(text.partition("\n")[0]) and "\n-" not in text:
        return shape.validated({shape.list_field: []})
    return shape.validated(shape.from_cut(text) if cut else shape.from_plain(text))


def ask(
    model: Model,
    prompt: Prompt,
    shape: type[Shape],
    *,
    max_tokens: int = 256,
    event: str = "unread_replies",
    as_json: bool = True,
) -> Shape | None:
    """Ask for a structure, held to its schema if `as_json` and the model takes one.

    A reply that cannot be read gives None, and is counted as `event`.
    """
    options = {}
    if as_json and takes_schema(model):
        prompt, options["schema"] = with_form(prompt, shape), strict_schema(shape)
    reply, cut = generate(model, prompt, max_tokens=max_tokens, **options)
    found = read_reply(reply, shape, cut=cut)
    if found is None:
        count_event(event)
        if cut or not reply.strip():
            count_event(LOST_REPLIES)
    return found


def generate(model: Model, prompt: Prompt, **options: Any) -> tuple[str, bool]:
    """The model's reply, and whether it ended at its limit."""
    with metered(current_meter().purpose) as meter:
        reply = model.generate(prompt, **options)
    return reply, bool(meter.counts["cut_replies"])


def takes_schema(model: Model) -> bool:
    return bool(getattr(model, "takes_schema", False))


def with_form(prompt: Prompt, shape: type[Structure]) -> Prompt:
    """The prompt with an example, since a server may enforce a schema without showing it."""
    if not shape.example:
        return prompt
    form = f"\n\nPut all of your reply in one JSON object, like this: {shape.example}"
    if isinstance(prompt, str):
        return prompt + form
    *earlier, last = prompt
    return [*earlier, Message(role=last["role"], content=last["content"] + form)]


def strict_schema(shape: type[Structure]) -> dict[str, Any]:
    """The schema as OpenAI's strict mode wants it: every key required, and no others allowed."""
    schema = shape.model_json_schema()
    for part in (schema, *schema.get("$defs", {}).values()):
        part.pop("description", None)
        if "properties" in part:
            part.update(required=list(part["properties"]), additionalProperties=False)
            for field in part["properties"].values():
                field.pop("default", None)
    return schema


def _json_values(text: str) -> Iterator[tuple[Any, bool]]:
    """Each outermost JSON value in a text, repaired if need be, and whether it was finished."""
    position = 0
    for _ in range(_MOST_JSON_STARTS):
        if not (found := _JSON_START.search(text, position)):
            return
        start = found.end() - len(found[0].lstrip())
        try:
            value, position = json.JSONDecoder(strict=False).raw_decode(text, start)
            yield value, True
        except (ValueError, RecursionError):
            import json_repair

            position, finished = _end_of_json(text, start)
            with suppress(ValueError, RecursionError):
                yield json_repair.loads(text[start:position]), finished


def _end_of_json(text: str, start: int) -> tuple[int, bool]:
    """Where the bracket at `start` closes, or else the end of the text."""
    depth = 0
    for token in re.compile(r'"(?:[^"\\\n]|\\.)*"|[\[\]{}]').finditer(text, start):
        if token[0] in ("[", "{"):
            depth += 1
        elif token[0] in ("]", "}"):
            depth -= 1
        if depth == 0:
            return token.end(), True
    return len(text), False


def _as_fields(shape: type[Structure], value: Any) -> Any:
    """A list may come bare, or as the only list of an object, under any name."""
    if shape.list_field is None:
        return value
    if isinstance(value, list):
        return {shape.list_field: value}
    if isinstance(value, dict) and shape.list_field not in value:
        lists = [item for item in value.values() if isinstance(item, list)]
        if len(lists) == 1:
            return {shape.list_field: lists[0]}
    return value


def _without_last_item(shape: type[Structure], fields: Any) -> dict[str, Any] | None:
    """The last item of an unfinished reply may be broken off. None if no other is left."""
    if shape.list_field is None or not isinstance(fields, dict):
        return None
    items = fields.get(shape.list_field)
    if not isinstance(items, list) or len(items) < 2:
        return None
    return {**fields, shape.list_field: items[:-1]}
