"""The values of a page's script, each held once, so that long transcripts make a small file."""

import json
from collections.abc import Sequence
from typing import Any

LONGEST_TEXT = 20_000
LONGEST_LIST = 200

_JSON = json.JSONEncoder(ensure_ascii=False, check_circular=False, separators=(",", ":"))


class SharedValues:
    """A list of JSON values that others refer to by their place. `size` counts its bytes."""

    def __init__(self) -> None:
        self._places: dict[str, int] = {}
        self.size = 0

    def __len__(self) -> int:
        return len(self._places)

    def add(self, value: Any) -> int:
        """The value's place. A long text is shortened."""
        if isinstance(value, str) and len(value) > LONGEST_TEXT:
            value = f"{value[:LONGEST_TEXT]}… [{len(value) - LONGEST_TEXT:,} more characters]"
        text = script_json(value)
        if text not in self._places:
            self._places[text] = len(self._places)
            self.size += _bytes(text)
        return self._places[text]

    def add_list(self, values: Sequence[Any], length: int | None = None) -> int:
        """The place of a list's whole `length` and the places of its first values."""
        first = [self.add(value) for value in values[:LONGEST_LIST]]
        return self.add([len(values) if length is None else length, first])

    def keep_first(self, count: int) -> None:
        while len(self._places) > count:
            self.size -= _bytes(self._places.popitem()[0])

    def to_json(self) -> str:
        return f"[{','.join(self._places)}]"


def script_json(value: Any) -> str:
    """JSON that cannot end the script element that holds it."""
    return _JSON.encode(value).replace("<", "\\u003c")


def _bytes(text: str) -> int:
    return len(text.encode(errors="replace")) + 1
