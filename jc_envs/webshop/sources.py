"""The official files: finding them, naming their content, and reading them as a stream."""

import hashlib
import io
import json
import os
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from .._util.files import cache_dir, write_text
from .._util.progress import progress
from ..errors import UsageError, unknown

CATALOGS = {
    "full": ("items_shuffle.json", "items_ins_v2.json"),
    "small": ("items_shuffle_1000.json", "items_ins_v2_1000.json"),
}
HUMAN_INSTRUCTIONS = "items_human_ins.json"
TITLE_NOUNS = "title_nouns.json"
MEND = (
    "Run `jc-envs data download webshop`, or `jc-envs data import webshop PATH` for files that "
    "you have. A data_dir argument must name the folder that holds the files."
)
LONGEST_ENTRY = 4_000_000  # characters; a product has about 5,000
_PUNCTUATION = re.compile(r"\s*(.?)\s*")


@dataclass(frozen=True)
class Sources:
    """The files of one catalogue. `title_nouns` need not exist."""

    catalog: str
    products: Path
    attributes: Path
    human_instructions: Path
    title_nouns: Path


def find_sources(data_dir: str | os.PathLike[str] | None, catalog: str | None) -> Sources:
    """Locate a catalogue, and refuse at once what is missing or plainly cut short."""
    folder = cache_dir() / "data" / "webshop" if data_dir is None else Path(data_dir)
    folder = folder.expanduser().absolute()
    if catalog is None:
        catalog = "full" if (folder / CATALOGS["full"][0]).is_file() else "small"
    if catalog not in CATALOGS:
        raise unknown("catalog", catalog, CATALOGS)
    needed = [folder / name for name in (*CATALOGS[catalog], HUMAN_INSTRUCTIONS)]
    if missing := [path.name for path in needed if not path.is_file()]:
        raise UsageError(f"WebShop's data is missing: {folder} lacks {', '.join(missing)}. {MEND}")
    products, attributes, human_instructions = needed
    for path, closer in ((products, b"]"), (attributes, b"}"), (human_instructions, b"}")):
        with path.open("rb") as file:
            file.seek(max(path.stat().st_size - 4096, 0))
            if not file.read().rstrip().endswith(closer):
                raise broken(path, "it is cut short, or is not UTF-8 JSON")
    return Sources(catalog, products, attributes, human_instructions, folder / TITLE_NOUNS)


def broken(path: Path, cause: str) -> UsageError:
    mend = "Delete it to have it made again." if path.name.startswith("title_nouns") else MEND
    return UsageError(f"WebShop's file {path} is broken: {cause}. {mend}")


def work_dir() -> Path:
    """Where everything that is made from the files is kept."""
    return cache_dir().absolute() / "webshop"


@contextmanager
def building(path: Path) -> Iterator[None]:
    """Be the only process that makes `path`. Look again whether it is there, once inside."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        lock = FileLock(path.with_suffix(".lock"))
        try:
            lock.acquire(timeout=5)
        except Timeout:
            print(f"Waiting for another process to finish {path}", file=sys.stderr, flush=True)
            lock.acquire()
        try:
            yield
        finally:
            lock.release()
    except OSError as error:
        raise UsageError(
            f"Cannot make {path} ({error}). Set JC_ENVS_CACHE to a writable folder with room."
        ) from error


def sha256(path: Path) -> str:
    """A file's hash. It is remembered until the file changes, since it may have several GB."""
    stat = path.stat()
    state = repr((str(path), stat.st_ino, stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns))
    note = work_dir() / "hashes-1" / hashlib.sha256(state.encode()).hexdigest()
    with suppress(OSError):
        if len(digest := note.read_text(encoding="utf-8")) == 64:
            return digest
    with path.open("rb") as file:
        digest = hashlib.file_digest(file, "sha256").hexdigest()
    with suppress(OSError):  # A read-only cache that holds the index is of use without the note.
        write_text(note, digest)
    return digest


def read_entries(path: Path, title: str, *, keyed: bool) -> Iterator[tuple[str, Any]]:
    """The entries of one JSON object (`keyed`) or list, with their keys or numbers from 1.

    This is the parser that the original uses. Streaming libraries refuse some of what it accepts,
    such as NaN and half an emoji.
    """
    decode = json.JSONDecoder().raw_decode
    opener, closer = "{}" if keyed else "[]"
    text, at, count, read = "", 0, 0, 0

    def pass_mark(*expected: str) -> str:
        nonlocal at
        match = _PUNCTUATION.match(text, at)
        if match is None or match[1] not in expected:
            raise json.JSONDecodeError(f"Expecting {' or '.join(expected)}", text, at)
        at = match.end()
        return match[1]

    size = path.stat().st_size
    with (
        path.open("rb") as binary,
        io.TextIOWrapper(binary, encoding="utf-8-sig") as file,
        progress(f"{title} (kB)", size / 1000) as advance,
    ):
        try:
            text = ahead = file.read(LONGEST_ENTRY)
            pass_mark(opener)
            more = not text.startswith(closer, at)
            while more:
                if ahead and len(text) - at < LONGEST_ENTRY:
                    ahead = file.read(LONGEST_ENTRY)
                    text, at = text[at:] + ahead, 0
                    advance((binary.tell() - read) / 1000)
                    read = binary.tell()
                key = str(count + 1)
                if keyed:
                    key, at = decode(text, at)
                    pass_mark(":")
                value, at = decode(text, at)
                yield key, value
                count += 1
                more = pass_mark(",", closer) == ","
            if count and text[at:]:
                raise json.JSONDecodeError("Extra data", text, at)
        except json.JSONDecodeError as error:
            raise broken(path, f"after {count:,} entries, {error.msg.lower()}") from None
        except UnicodeDecodeError:
            raise broken(path, "it is not UTF-8") from None
