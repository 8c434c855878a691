"""Changing a data set's folder, all or not at all."""

import filecmp
import os
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from .._util.terminal import echo
from ..errors import UsageError
from .containers import DAMAGE, members
from .datasets import BrokenFileError, Dataset, find_dataset


def download(name: str, *, full: bool = False, mirror: str | None = None) -> Path:
    """Fetch a data set's official files into the cache, and return its folder.

    Its licence is printed first.

    Args:
        name: One that `status` lists, such as ``"alfworld"`` or ``"hotpotqa"``.
        full: WebShop's 1.18 million products, and not its 1,000.
        mirror: The URL of a folder that has the official files under their own names.
    """
    from .transfer import fetch  # pooch is slow to import

    dataset = find_dataset(name)
    files = dataset.downloads(full)
    if mirror is not None and not mirror.startswith(("http://", "https://")):
        raise UsageError(
            f"The mirror {mirror!r} is not an http or https URL. For files on this machine, "
            f"run `jc-envs data import {dataset.name} PATH`."
        )
    advice = (
        "Nothing was changed. Try again, or get the files another way and run "
        f"`jc-envs data import {dataset.name} PATH`."
    )
    echo(dataset.licence)
    with _workspace(dataset) as work:
        fetched = []
        for file in files:
            url = f"{mirror.rstrip('/')}/{file.name}" if mirror else file.url
            try:
                fetched.append(fetch(file, url, work / "in", advice))
            except UsageError:
                if not file.optional:
                    raise
                echo(f"Going on without {file.name}, which {url} does not give.", err=True)
        _install(dataset, fetched, work)
    return dataset.folder


def import_from(name: str, *paths: str | os.PathLike[str]) -> Path:
    """Copy a data set into the cache, and return its folder.

    Args:
        name: One that `status` lists, such as ``"alfworld"`` or ``"hotpotqa"``.
        paths: Folders, zip or tar archives, or single data files. They are only read, and the
            data may lie at any depth in them.
    """
    dataset = find_dataset(name)
    sources = [Path(os.path.normpath(Path(path).expanduser().absolute())) for path in paths]
    for source in sources:
        if not (source.is_dir() or source.is_file()):
            raise UsageError(f"There is no file or folder {source}. Check the path.")
    with _workspace(dataset) as work:
        _install(dataset, sources, work)
    return dataset.folder


@contextmanager
def _workspace(dataset: Dataset) -> Iterator[Path]:
    """An empty folder beside the data's, which is ours alone."""
    work = dataset.folder.with_name(f".{dataset.name}.partial")
    work.parent.mkdir(parents=True, exist_ok=True)

    def clear() -> None:
        if (work / "old").exists() and not dataset.folder.exists():  # stopped between two renames
            (work / "old").rename(dataset.folder)
        shutil.rmtree(work, ignore_errors=True)

    try:
        with FileLock(work.with_suffix(".lock"), timeout=0):
            clear()
            work.mkdir()
            try:
                yield work
            finally:
                clear()
    except Timeout:
        raise UsageError(
            f"Another process is changing {dataset.folder}. Wait for it to finish."
        ) from None


def _install(dataset: Dataset, sources: Sequence[Path], work: Path) -> None:
    staged = work / "new"
    names = ", ".join(source.name for source in sources)
    try:
        for source in sources:
            _stage(dataset, source, staged, work)
        if not staged.exists():
            raise UsageError(
                f"Found no {dataset.name} data in {names}. Give an archive or folder that holds "
                f"{dataset.wanted}. An archive inside a folder is not opened: name it itself."
            )
        dataset.check(staged)
    except (BrokenFileError, OSError, *DAMAGE) as error:
        raise UsageError(
            f"Cannot take {dataset.name} data from {names}: {error}. Nothing was changed. "
            "Try again with one whole, readable copy."
        ) from None
    for path in set(dataset.folder.rglob("*")) - dataset.outdated(staged):
        target = staged / path.relative_to(dataset.folder)
        if path.is_file() and not target.exists():
            _carry(path, target)
    if dataset.folder.exists():
        dataset.folder.rename(work / "old")
    staged.rename(dataset.folder)


def _stage(dataset: Dataset, source: Path, staged: Path, work: Path) -> None:
    for parts, read in members(source):
        place = dataset.place(parts)
        if place is None:
            continue
        target, scratch = staged / place, work / "file"
        if source.parent == work / "in" and source.name == place:  # a download needs no copy
            scratch = source
        else:
            with read() as stream, scratch.open("wb") as copy:
                shutil.copyfileobj(stream, copy)
        if target.exists() and not filecmp.cmp(scratch, target, shallow=False):
            raise BrokenFileError(f"there are two different copies of {place}")
        target.parent.mkdir(parents=True, exist_ok=True)
        scratch.replace(target)


def _carry(path: Path, target: Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    try:
        target.hardlink_to(path)
    except OSError:  # Not every file system has hard links.
        shutil.copyfile(path, target)
