"""The one way in which a long job stops and goes on.

A job writes each finished piece of its work into a journal, under a key. When it is started again,
it goes through the same steps, and takes from the journal whatever is already there::

    with open_journal(folder / "study.sqlite") as journal:
        journal.check_settings(settings, "a study")
        journal.check_resume(resume, doubt="your function app.answer")
        for task in tasks:
            if task.id not in journal:
                journal[task.id] = measure(task)

A journal is one SQLite file. It uses a rollback journal, because WAL fails on network storage.
"""

import json
import sqlite3
import threading
import time
import uuid
import zlib
from collections.abc import Collection, Iterator, Mapping, MutableMapping
from contextlib import ExitStack, closing, contextmanager
from itertools import count
from pathlib import Path
from typing import Any

from ._util.resuming import claim, refuse_changes
from .errors import UsageError
from .migrate import check_format

FORMAT = 3
"""Formats 1 and 2 are those of runs from before there was one journal for every job."""
LONGEST_COMMIT_DELAY = 0.5
"""Seconds. A slow piece of work is committed at once, and quick ones share the cost of a sync."""
ENTRIES = "entries (key TEXT PRIMARY KEY, value BLOB)"
RESUME_NOTE = "Finished work is kept. To go on, add --resume (in Python, resume=True)."
"""Added to an exception that stops a job whose work is only reused with that flag."""
_WORK_PER_COMMIT = 20
_ROWS_AT_ONCE = 1000
_SETTINGS, _JOB_ID = "journal settings", "journal job id"
_IS_WORK = f"key NOT IN ('{_SETTINGS}', '{_JOB_ID}')"


class Journal(MutableMapping[str, Any]):
    """A dict on disk, whose values are JSON values or bytes. Get one from `open_journal`.

    Any thread may use it. A value comes back as JSON gives it back, so a tuple becomes a list.
    Values carry a checksum, and a damaged one is reported as such. Keys are listed in the order in
    which they were last written.

    Attributes:
        doubt: Why going on after a stop will need ``--resume``, if it will.
    """

    def __init__(self, connection: sqlite3.Connection, path: Path) -> None:
        self.path = path
        self.doubt: str | None = None
        self._connection = connection
        self._lock = threading.RLock()
        self._next_commit = 0.0
        self._timer: threading.Timer | None = None
        self._depth = 0
        self._failed_commit: sqlite3.Error | None = None

    def __getitem__(self, key: str) -> Any:
        found = self.query("SELECT value FROM entries WHERE key = ?", key)
        if not found:
            raise KeyError(key)
        try:
            return decode(found[0][0])
        except (zlib.error, ValueError, TypeError) as error:
            raise damaged(self.path, error) from error

    def __setitem__(self, key: str, value: Any) -> None:
        encoded = encode(value)
        with self.transaction():
            self.query("REPLACE INTO entries VALUES (?, ?)", key, encoded)

    def __delitem__(self, key: str) -> None:
        with self.transaction():
            if key not in self:
                raise KeyError(key)
            self.query("DELETE FROM entries WHERE key = ?", key)

    def __contains__(self, key: object) -> bool:
        return bool(self.query("SELECT 1 FROM entries WHERE key = ?", key))

    def __iter__(self) -> Iterator[str]:
        found = self.query(f"SELECT key FROM entries WHERE {_IS_WORK} ORDER BY rowid")
        return (key for (key,) in found)

    def __len__(self) -> int:
        return int(self.query(f"SELECT count(*) FROM entries WHERE {_IS_WORK}")[0][0])

    @property
    def format(self) -> int:
        return int(self.query("PRAGMA user_version")[0][0])

    @property
    def settings(self) -> dict[str, Any] | None:
        """What `check_settings` was first given, or None in a new journal."""
        return self.get(_SETTINGS)

    def check_settings(
        self, settings: Mapping[str, Any], what: str, named: Collection[str] | None = None
    ) -> None:
        """Record the settings that decide the job's results, or refuse if they were different.

        Args:
            settings: JSON values.
            what: The job in the message, such as ``"a study"``.
            named: The settings that the user gave. If this is given, any other setting that the
                journal does not know may have any value, since a later release may have added it.
        """
        if self.settings is None or not self:
            self[_SETTINGS] = settings
        else:
            refuse_changes(self.settings, settings, self.path.parent, what, named)

    def check_resume(self, resume: bool, doubt: str | None) -> None:
        """Refuse to reuse work that may be out of date, unless the user passed ``--resume``.

        Args:
            resume: Whether the user passed that flag.
            doubt: What the stored work depends on that could have changed unseen, such as
                ``"your function app.answer"``. None if there is no such thing.
        """
        self.doubt = doubt
        if doubt and self and not resume:
            raise needs_resume(self.path.parent, doubt)

    def job_id(self, resume: bool) -> str:
        """The id for ``metered(run=...)``, under which a model keeps this job's own replies.

        Without `resume` it is a new one, since the weights behind those replies may have changed.
        """
        if not (resume and _JOB_ID in self):
            self[_JOB_ID] = uuid.uuid4().hex
        return str(self[_JOB_ID])

    def query(self, statement: str, *values: Any) -> list[Any]:
        """Run SQL, for a job that keeps tables of its own. Write only inside `transaction`."""
        with self._lock:
            return self._connection.execute(statement, values).fetchall()

    def scan(self, statement: str, *values: Any) -> Iterator[Any]:
        """Like `query`, for more rows than should be in memory at once."""
        with self._lock:
            cursor = self._connection.execute(statement, values)
        while True:
            with self._lock:
                rows = cursor.fetchmany(_ROWS_AT_ONCE)
            if not rows:
                return
            yield from rows

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """Store all of the writes inside, or none of them, however the process ends."""
        with self._lock:
            if not self._connection.in_transaction:
                self.query("BEGIN")
            self.query("SAVEPOINT piece")
            self._depth += 1
            try:
                yield
            except BaseException:
                # After a full disk, SQLite has already rolled everything back.
                if self._connection.in_transaction:
                    self.query("ROLLBACK TO piece")
                    self.query("RELEASE piece")
                raise
            finally:
                self._depth -= 1
            self.query("RELEASE piece")
            if not self._depth:
                self._commit_soon()

    def commit(self) -> None:
        """Put everything on disk now. Otherwise that happens within half a second."""
        with self._lock:
            if self._timer:
                self._timer.cancel()
                self._timer = None
            if self._failed_commit:
                raise self._failed_commit
            started = time.monotonic()
            self._connection.commit()
            took = time.monotonic() - started
            self._next_commit = started + min(took * _WORK_PER_COMMIT, LONGEST_COMMIT_DELAY)

    def _commit_soon(self) -> None:
        if time.monotonic() >= self._next_commit:
            self.commit()
        elif self._timer is None:
            self._timer = threading.Timer(LONGEST_COMMIT_DELAY, self._commit_in_background)
            self._timer.daemon = True
            self._timer.start()

    def _commit_in_background(self) -> None:
        with self._lock:
            if self._timer is threading.current_thread():
                try:
                    self.commit()
                except sqlite3.Error as error:
                    self._failed_commit = error


@contextmanager
def open_journal(
    path: Path | None, *, write: bool = True, mode: int = 0o666, schema: str = ""
) -> Iterator[Journal]:
    """Open a journal, and commit it however the block ends.

    Args:
        path: The file. With None, the journal is only kept in memory.
        write: Whether to make the file if it is new, and to lock its folder against other jobs.
        mode: The permissions of a new file, such as ``0o600``. The umask applies too.
        schema: SQL statements that make the job's own tables in a new file.
    """
    shown = path or Path("the journal")
    with ExitStack() as stack:
        if path and write:
            stack.enter_context(claim(path.parent))
            if not path.exists():
                path.touch(mode)
        try:
            connection = sqlite3.connect(
                path or ":memory:", timeout=120, isolation_level=None, check_same_thread=False
            )
            stack.enter_context(closing(connection))
            journal = Journal(connection, shown)
            check_format(shown, journal.format, FORMAT)
            if journal.format == 0 and write:
                _create(journal, schema)
            try:
                yield journal
            except BaseException as error:
                if journal.doubt and not isinstance(error, UsageError):
                    error.add_note(RESUME_NOTE)
                raise
            finally:
                journal.commit()
        except sqlite3.DatabaseError as error:
            name = getattr(error, "sqlite_errorname", None) or "SQLITE_ERROR"
            if name.startswith(("SQLITE_NOTADB", "SQLITE_CORRUPT", "SQLITE_ERROR")):
                raise damaged(shown, error) from error
            full = OSError(f"Cannot use {shown}: {error}. Check its disk for space.")
            for note in getattr(error, "__notes__", ()):
                full.add_note(note)
            raise full from error


def _create(journal: Journal, schema: str) -> None:
    if journal.query("SELECT 1 FROM sqlite_master"):
        raise UsageError(f"{journal.path} is another program's database. Choose another --out.")
    with journal.transaction():
        for statement in (f"CREATE TABLE {ENTRIES}", *schema.split(";")):
            journal.query(statement)
        journal.query(f"PRAGMA user_version = {FORMAT}")


def set_aside(path: Path) -> Path | None:
    """Rename a journal, so that its job starts anew and loses nothing. Return the new path."""
    if not path.exists():
        return None
    with open_journal(path) as journal:  # This also rolls back what a killed job left half done.
        if not journal:
            return None
    names = (path.with_stem(f"{path.stem}-earlier-{number}") for number in count(1))
    return path.rename(next(name for name in names if not name.exists()))


def needs_resume(place: Path, doubt: str) -> UsageError:
    """The error for stored work that may only be reused with ``--resume``."""
    return UsageError(
        f"{place} holds earlier work that depends on {doubt}, and jc-envs cannot tell whether that "
        "has changed since. If it has not, add --resume (in Python, resume=True) to reuse the "
        "work. If it has, start anew with another --out. The stored work was left as it is."
    )


def damaged(path: Path, error: Exception) -> UsageError:
    """The error for a journal that cannot be read."""
    return UsageError(
        f"{path} is damaged ({error!s:.120}). Restore it from a copy, or choose another --out."
    )


def encode(value: Any) -> bytes:
    """A value as it is stored. zlib adds the checksum, and the first byte tells the two kinds."""
    plain = b"b" + value if isinstance(value, bytes) else b"j" + json.dumps(value).encode()
    return zlib.compress(plain, 1)


def decode(stored: bytes) -> Any:
    plain = zlib.decompress(stored)
    return plain[1:] if plain.startswith(b"b") else json.loads(plain[1:])
