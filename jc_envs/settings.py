"""The base of every group of settings."""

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
