"""The base of every group of settings."""

import inspect
import re
from collections.abc import Mapping
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, ValidationError

from .errors import UsageError


class Settings(BaseModel):
    """Immutable settings that refuse a misspelt key, a wrong type and an impossible value."""

    model_config = ConfigDict(extra="forbid", frozen=True, strict=True, allow_inf_nan=False)

    @classmethod
    def parse(cls, values: Mapping[str, Any], source: str = "the settings") -> Self:
        """Validate `values`, and name each bad key in the error."""
        try:
            return cls.model_validate(dict(values))
        except ValidationError as error:
            problems = [
                f"{'.'.join(map(str, problem['loc']))} = {problem['input']!r}: "
                + (
                    "no such setting; check its spelling and its section"
                    if problem["type"] == "extra_forbidden"
                    else problem["msg"].removeprefix("Value error, ")
                )
                for problem in error.errors()
            ]
            raise UsageError(f"In {source}, " + "; ".join(problems) + ".") from None

    def given(self) -> dict[str, Any]:
        """The values that were given, with inner settings as dicts. Objects stay as they are."""
        fields = type(self).model_fields
        return {key: _plain(getattr(self, key)) for key in fields if key in self.model_fields_set}

    @classmethod
    def meaning(cls, key: str) -> str:
        """What the class's docstring says of a setting, under ``Attributes``."""
        for source in cls.__mro__:
            entry = rf"^ {{4}}{key}: (.*(?:\n {{8}}.*)*)"
            if found := re.search(entry, inspect.cleandoc(source.__doc__ or ""), re.MULTILINE):
                return " ".join(found[1].split())
        raise LookupError(f"Add {key!r} to the Attributes in the docstring of {cls.__name__}.")


def _plain(value: Any) -> Any:
    if isinstance(value, Settings):
        return value.given()
    if type(value) is dict:
        return {key: _plain(entry) for key, entry in value.items()}
    return value
