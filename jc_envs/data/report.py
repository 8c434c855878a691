"""What data the envs would find."""

from dataclasses import dataclass
from pathlib import Path

from ..errors import UsageError
from .datasets import DATASETS, find_dataset


@dataclass(frozen=True)
class Status:
    """The state of one data set.

    Attributes:
        name: Such as ``"alfworld"`` or ``"hotpotqa"``.
        ready: Whether the env finds its files with no ``data_dir``.
        folder: Where it finds them, or else where they would be put.
        detail: What is there, or what is wrong and how to mend it.
    """

    name: str
    ready: bool
    folder: Path
    detail: str


def status(name: str | None = None) -> list[Status]:
    """The state of one data set, or of all."""
    found = []
    for dataset in DATASETS.values() if name is None else [find_dataset(name)]:
        try:
            found.append(Status(dataset.name, True, *dataset.describe()))
        except UsageError as error:
            found.append(Status(dataset.name, False, dataset.folder, str(error)))
    return found
