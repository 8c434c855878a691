"""The files in a folder or an archive, as streams. No name in an archive is used as a path."""

import lzma
import os
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from functools import partial
from pathlib import Path
from typing import IO

from ..errors import UsageError

Opener = Callable[[], AbstractContextManager[IO[bytes]]]
Member = tuple[tuple[str, ...], Opener]
"""The parts of a file's path, and a way to read it before the next member is asked for."""

DAMAGE = (
    zipfile.BadZipFile,
    tarfile.TarError,
    lzma.LZMAError,
    zlib.error,
    EOFError,
    RuntimeError,  # an encrypted zip, or one with an unknown compression
)
"""What reading a member of a damaged archive raises, beside OSError."""


def members(source: Path) -> Iterator[Member]:
    if source.is_dir():
        yield from _folder_members(source, set())
    elif source.suffix in (".csv", ".json", ".jsonl", ".parquet"):
        yield source.parts, partial(_open_file, source)
    elif tarfile.is_tarfile(source):
        yield from _tar_members(source)
    elif zipfile.is_zipfile(source):
        with zipfile.ZipFile(source) as archive:
            for entry in archive.infolist():
                if not entry.is_dir():
                    yield _parts(entry.filename), partial(archive.open, entry)
    else:
        raise UsageError(
            f"{source.name} is not a whole zip or tar archive. It may be cut short, or be a web "
            "page that was saved in its place: get it again. For other formats, unpack it and "
            "give the folder."
        )


def _folder_members(folder: Path, seen: set[Path]) -> Iterator[Member]:
    """Links are followed, since shared data is often linked into place, but only once."""
    seen.add(folder.resolve())
    with os.scandir(folder) as found:
        entries = sorted(found, key=lambda entry: entry.name)
    for entry in entries:
        path = Path(entry.path)
        if entry.is_file():
            yield path.parts, partial(_open_file, path)
        elif entry.is_dir() and not entry.name.startswith(".") and path.resolve() not in seen:
            yield from _folder_members(path, seen)


def _tar_members(source: Path) -> Iterator[Member]:
    with tarfile.open(source) as archive:
        for entry in archive:
            if entry.isfile() or entry.islnk():
                yield _parts(entry.name), partial(_open_in_tar, archive, entry)
        # tarfile takes an archive that is cut between two files for a whole one, and leaves
        # the compression's checksum, which comes last, unread.
        archive.fileobj.seek(archive.offset)
        if archive.fileobj.read(tarfile.BLOCKSIZE) != bytes(tarfile.BLOCKSIZE):
            raise tarfile.ReadError("it has no end mark")
        while archive.fileobj.read(2**20):
            pass


def _open_file(path: Path) -> IO[bytes]:
    return path.open("rb")


def _open_in_tar(archive: tarfile.TarFile, entry: tarfile.TarInfo) -> IO[bytes]:
    try:
        if file := archive.extractfile(entry):
            return file
    except KeyError:
        pass
    raise tarfile.ReadError(f"{entry.name!r} links to no file in the archive")


def _parts(name: str) -> tuple[str, ...]:
    # Some Windows programs write backslashes.
    return tuple(name.replace("\\", "/").split("/"))
