"""The files that an audit or a lint reads, which its outputs must neither replace nor expose."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from ..store import Store, check_outputs, write_output
from ..store.outputs import same_file
from .accepting import DEFAULT_FILE


@dataclass(frozen=True)
class Inputs:
    """Each input may also be None, or data in the place of a file."""

    store: Store
    cases: object = None
    prompts: str | Path | None = None
    baseline: object = None
    accepted: str | Path | None = None
    config: Path | None = None

    def check(self, outputs: Mapping[str, str | Path | None]) -> None:
        prompts = Path(self.prompts).expanduser().glob("*.txt") if self.prompts else ()
        inputs = [
            *(("memory", file) for file in self.store.files),
            *(("prompt", file) for file in prompts),
            ("cases", self.cases),
            ("baseline", self.baseline),
            ("accepted findings", self.accepted or DEFAULT_FILE),
            ("settings", self.config),
        ]
        check_outputs(outputs, inputs)

    def without_baseline(self) -> "Inputs":
        return replace(self, baseline=None)

    def write(self, path: str | Path, text: str) -> None:
        """Write a result that quotes the records and the cases."""
        cases = [Path(self.cases).expanduser()] if isinstance(self.cases, (str, Path)) else []
        # A live store is behind a login, so what is taken from it is for its reader alone.
        write_output(path, text, [*self.store.files, *cases], private=not self.store.files)


def would_spoil(baseline: object, output: str | Path, is_worse: bool) -> bool:
    """Whether a worse result would replace its baseline, so that the next run would pass."""
    if not is_worse or not isinstance(baseline, (str, Path)):
        return False
    return same_file(Path(baseline).expanduser(), Path(output).expanduser())
