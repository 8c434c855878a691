"""A store that is a folder of notes, such as a Cline memory bank, or MEMORY.md with memory/."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from jc_envs import UsageError

from .changes import Change
from .file import FileStore
from .plan import Address, Edit
from .record import StoredRecord
from .store import Store

SUFFIXES = (".md", ".markdown", ".mdc", ".txt")
MAX_FILES = 5_000


class FolderStore(Store):
    """The records of all its notes. An id is the file's path and the record's id in that file.

    A folder that has both MEMORY.md and memory/ is an agent's workspace, and only those are read.
    """

    def __init__(self, folder: Path) -> None:
        folder = folder.absolute()
        self._files = {
            path.relative_to(folder).as_posix(): FileStore(path, allow_empty=True)
            for path in _notes_in(folder)
        }
        records = [
            record for name, file in self._files.items() for record in _named(name, file.records)
        ]
        if not records:
            raise UsageError(
                f"The folder {folder} holds no notes. Its {', '.join(SUFFIXES)} files are read. "
                "For any other store, name the file."
            )
        paths = [file.path for file in self._files.values()]
        read_as = f"a folder of {len(paths):,} file{'' if len(paths) == 1 else 's'}"
        super().__init__(records, Address(kind="folder", where=str(folder)), read_as, paths)

    def after(self, edits: Sequence[Edit]) -> tuple[StoredRecord, ...]:
        return tuple(
            record
            for name, file, its_edits in self._by_file(edits)
            for record in _named(name, file.after(its_edits) if its_edits else file.records)
        )

    def changes(self, edits: Sequence[Edit]) -> list[Change]:
        by_file = self._by_file(edits)
        return [change for _, file, its_edits in by_file for change in file.changes(its_edits)]

    def _by_file(self, edits: Sequence[Edit]) -> Iterator[tuple[str, FileStore, list[Edit]]]:
        for name, file in self._files.items():
            prefix = f"{name}/"
            its_edits = [
                edit.model_copy(update={"id": edit.id.removeprefix(prefix)})
                for edit in edits
                if edit.id.startswith(prefix)
            ]
            yield name, file, its_edits


def _named(name: str, records: Sequence[StoredRecord]) -> Iterator[StoredRecord]:
    for record in records:
        parents = tuple(f"{name}/{parent}" for parent in record.parents)
        yield replace(record, id=f"{name}/{record.id}", parents=parents)


def _notes_in(folder: Path) -> list[Path]:
    is_workspace = (folder / "MEMORY.md").is_file() and (folder / "memory").is_dir()
    found = [folder / "MEMORY.md", *_walk(folder / "memory")] if is_workspace else _walk(folder)
    # A link to another note would make each of its records a duplicate of itself.
    notes: dict[Path, Path] = {}
    for path in found:
        notes.setdefault(path.resolve(), path)
        if len(notes) > MAX_FILES:
            raise UsageError(
                f"{folder} has more than {MAX_FILES:,} notes, which is the limit. "
                "Name the folder that holds only the agent's memory."
            )
    return list(notes.values())


def _walk(folder: Path) -> Iterator[Path]:
    for path in sorted(folder.iterdir()):
        if path.name.startswith(".") or path.name == "node_modules" or path.suffix == ".undo":
            continue
        if path.is_dir() and not path.is_symlink():
            yield from _walk(path)
        elif path.is_file() and path.suffix.lower() in SUFFIXES:
            yield path
