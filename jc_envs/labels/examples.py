"""Reading labelled texts from files, and dividing them into splits."""

import hashlib
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path
from typing import Any

from .._util.files import cache_dir
from .._util.seeding import stable_seed
from ..errors import UsageError, unknown
from ..evidence.rows import read_rows
from ..task_env import SPLITS

BANKING77_FILES = {"train": "train.csv", "test": "test.csv"}
_TENTHS = ("train",) * 6 + ("dev",) + ("test",) * 3
_LABEL_COLUMNS = ("label", "category")


@dataclass(frozen=True, slots=True)
class Example:
    """A text with its label. `split` is None until one is chosen for it."""

    text: str
    label: str
    split: str | None = None


@dataclass(frozen=True)
class Labelled:
    """A data set.

    Attributes:
        examples: By task id. An id says nothing about the label or the place in the file.
        digest: The checksum of its examples.
    """

    examples: Mapping[str, Example]
    digest: str


def read_own_file(path: Path) -> Labelled:
    """A user's file. A text that names no split gets one from its own words."""
    examples = [replace(e, split=e.split or _drawn_split(e.text)) for e in _read(path)]
    return _with_ids(examples)


def find_banking77(data_dir: str | Path | None) -> Path:
    """The folder that holds both of Banking77's files."""
    folder = Path(data_dir or cache_dir() / "data" / "banking77").expanduser()
    for inside in (folder, folder / "banking_data"):
        if all((inside / name).is_file() for name in BANKING77_FILES.values()):
            return inside
    raise UsageError(
        f"There is no train.csv and test.csv in {folder}. Run `jc-envs data download banking77`, "
        "or give the folder that holds them as data_dir."
    )


def read_banking77(folder: Path) -> Labelled:
    """The official test file is the test split. A tenth of the training file is dev."""
    examples = [replace(e, split="test") for e in _read(folder / BANKING77_FILES["test"])]
    for example in _read(folder / BANKING77_FILES["train"]):
        split = "dev" if _drawn_split(example.text) == "dev" else "train"
        examples.append(replace(example, split=split))
    return _with_ids(examples)


def _same_text(text: str) -> str:
    return " ".join(text.casefold().split())


def _drawn_split(text: str) -> str:
    return _TENTHS[stable_seed("split", _same_text(text)) % len(_TENTHS)]


def _with_ids(examples: Sequence[Example]) -> Labelled:
    """A text that stands in several splits stays only in the one that is held out the most."""
    last_split: dict[str, int] = {}
    for example in examples:
        key, place = _same_text(example.text), SPLITS.index(example.split or "train")
        last_split[key] = max(last_split.get(key, 0), place)
    by_id: dict[str, Example] = {}
    copies: Counter[str] = Counter()
    for example in examples:
        key = _same_text(example.text)
        if example.split == SPLITS[last_split[key]]:
            copies[key] += 1
            by_id[f"{stable_seed('text', key, copies[key]) % 16**12:012x}"] = example
    listed = repr(sorted(by_id.items())).encode("utf-8", "replace")
    return Labelled(by_id, hashlib.sha256(listed).hexdigest())


def _read(path: Path) -> Sequence[Example]:
    try:
        return _parse(path.read_text(encoding="utf-8-sig"), path)
    except OSError as error:
        raise UsageError(f"Cannot read the labelled texts in {path}: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise UsageError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None


# A comparison makes an env for each split and worker.
@lru_cache(4)
def _parse(content: str, path: Path) -> Sequence[Example]:
    examples = tuple(_examples(content, path))
    if not examples:
        raise UsageError(f"{path} holds no texts. Give rows with the columns text and label.")
    return examples


def _examples(content: str, path: Path) -> Iterator[Example]:
    """Labels that differ only in letter case or spacing are one, under its first spelling."""
    spellings: dict[str, str] = {}
    for place, row in read_rows(content, path, column="text"):
        where = f"{path}, {place}"
        if not isinstance(row, dict):
            raise UsageError(f'{where}: Give an object with "text" and "label".')
        cells = {str(name).strip().casefold(): value for name, value in row.items()}
        label_column = next((name for name in _LABEL_COLUMNS if name in cells), "label")
        text, label = _cell(cells, "text", where), _cell(cells, label_column, where)
        split = str(cells.get("split") or "").strip().casefold() or None
        if split not in (None, *SPLITS):
            raise unknown(f"split in {where}:", split, SPLITS)
        label = spellings.setdefault(_same_text(label), " ".join(label.split()))
        yield Example(text, label, split)


def _cell(cells: Mapping[str, Any], name: str, where: str) -> str:
    value = cells.get(name)
    if isinstance(value, list | dict):
        raise UsageError(f"{where}: Its {name} is {value!r:.60}. Give one text or number.")
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    if value is None or not str(value).strip():
        raise UsageError(f"{where}: It has no {name}. Every row needs a text and a label.")
    return str(value).strip()
