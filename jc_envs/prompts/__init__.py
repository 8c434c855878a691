"""Prompt templates. A user replaces one by putting a file of the same name in a folder."""

import copy
import re
from collections.abc import Sequence
from pathlib import Path

from jc_envs import UsageError
from jc_envs.errors import unknown

__all__ = ["Template", "read_prompt"]

_BUILT_IN = Path(__file__).parent
_PLACEHOLDER = re.compile(r"\{(\w+)\}")


class Template:
    """A prompt file that must use all `fields` and may use `optional` ones, each as ``{field}``."""

    def __init__(
        self,
        name: str,
        fields: Sequence[str],
        folder: str | Path | None,
        optional: Sequence[str] = (),
    ) -> None:
        self.text = read_prompt(name, folder)
        self.used = used = set(_PLACEHOLDER.findall(self.text))
        listed = ", ".join(f"{{{field}}}" for field in (*fields, *optional))
        if strays := sorted(used.difference(fields, optional)):
            raise UsageError(f"The prompt {name}.txt has {{{strays[0]}}}. It can use: {listed}.")
        if missing := [field for field in fields if field not in used]:
            raise UsageError(
                f"The prompt {name}.txt lacks {{{missing[0]}}}, so the model would never see "
                "that. Put it back."
            )

    def without(self, part: str) -> "Template":
        """The same template less a part of its text, if it has that."""
        shorter = copy.copy(self)
        shorter.text = self.text.replace(part, "")
        return shorter

    def fill(self, **values: str) -> str:
        """Values go in as they are, braces and all."""
        return _PLACEHOLDER.sub(lambda found: values[found[1]], self.text)


def read_prompt(name: str, folder: str | Path | None = None) -> str:
    """The text of ``NAME.txt``, from `folder` if it is there, less the white space around it."""
    path = _BUILT_IN / f"{name}.txt"
    if folder is not None:
        folder = Path(folder).expanduser()
        if not folder.is_dir():
            raise UsageError(
                f"The prompt folder {folder} does not exist. "
                f"Make it, and copy the files that you want to change from {_BUILT_IN}."
            )
        # A misspelt name would leave the built-in prompt in use without a word.
        known = sorted(file.name for file in _BUILT_IN.glob("*.txt"))
        for file in sorted(folder.glob("[!.]*.[tT][xX][tT]")):
            if file.name not in known:
                raise unknown(f"prompt file in {folder}:", file.name, known)
        if (folder / path.name).exists():
            path = folder / path.name
    try:
        text = path.read_text(encoding="utf-8-sig").strip()
    except UnicodeDecodeError:
        raise UsageError(f"The prompt file {path} is not UTF-8. Save it as UTF-8.") from None
    if not text:
        raise UsageError(f"The prompt file {path} is empty. Write a prompt, or delete the file.")
    return text
