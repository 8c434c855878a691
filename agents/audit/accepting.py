"""Findings that a user has accepted for good. They are kept in a file, by their codes."""

import json
from collections.abc import Sequence
from pathlib import Path

from pydantic import BaseModel, ValidationError

from jc_envs import UsageError
from jc_envs._util.files import write_text
from jc_envs.migrate import check_format

from ..store import Edit

FORMAT = 1
DEFAULT_FILE = "jc-envs-accepted.json"


class _Accepted(BaseModel):
    format: int = FORMAT
    accepted: dict[str, str] = {}


class Acceptance:
    """The findings in the file at `path`, and those that `accept` adds by code or record id."""

    def __init__(self, path: str | Path | None, accept: str | Sequence[str] = ()) -> None:
        self.path = Path(path or DEFAULT_FILE).expanduser()
        self._wanted = [accept] if isinstance(accept, str) else list(accept)
        self._codes: dict[str, str] = {}
        if self.path.exists():
            try:
                stored = _Accepted.model_validate_json(
                    self.path.read_text("utf-8-sig"), extra="forbid"
                )
            except (ValidationError, UnicodeDecodeError):
                raise UsageError(
                    f"{self.path} is no list of accepted findings. Mend it, or name another file "
                    "with --accepted."
                ) from None
            check_format(self.path, stored.format, FORMAT)
            self._codes = stored.accepted

    def among(self, edits: Sequence[Edit]) -> list[Edit]:
        """Those of the findings that are accepted. Pass all that there are."""
        for name in self._wanted:
            named = [edit for edit in edits if name in (edit.code, edit.id)]
            if not named and name not in self._codes:
                raise UsageError(
                    f"--accept names {name!r}, and no finding has that code or record id. "
                    "A finding's code stands beside it in the output."
                )
            # The file is meant for version control, so it holds none of a record's words.
            self._codes |= {edit.code: f"{edit.kind}, record {edit.id}" for edit in named}
        return [edit for edit in edits if edit.code in self._codes]

    def without(self, edits: Sequence[Edit]) -> list[Edit]:
        return [edit for edit in edits if edit.code not in self._codes]

    def save(self) -> None:
        if self._wanted:
            stored = _Accepted(accepted=self._codes).model_dump()
            write_text(self.path, json.dumps(stored, indent=2, ensure_ascii=False) + "\n")
