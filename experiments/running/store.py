"""`run.sqlite`: a run's settings and every episode.

The rollback journal is kept, because WAL fails on network storage. Only the process that holds
the folder's lock writes.
"""

import json
import sqlite3
import time
import zlib
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import closing, contextmanager
from dataclasses import astuple, dataclass
from pathlib import Path
from typing import Any

from jc_envs import Origin, UsageError
from jc_envs._util.resuming import check_format

from ..planning.protocols import Phase
from .earlier_runs import completed
from .transcript import Transcript

__all__ = ["FILE_NAME", "Crash", "Phase", "Row", "RunStore", "open_run"]

FORMAT = 2
FILE_NAME = "run.sqlite"
SECONDS_BETWEEN_COMMITS = 1.0

_SCHEMA = f"""
BEGIN;
CREATE TABLE meta (key TEXT PRIMARY KEY, value TEXT);
CREATE TABLE demonstrations (seed INT, id TEXT, transcript BLOB, PRIMARY KEY (seed, id));
CREATE TABLE episodes (
    policy TEXT, seed INT, id TEXT, phase TEXT, round INT, batch INT, position INT, attempt INT,
    task_id TEXT, task_type TEXT, success INT, score REAL, steps INT, mode TEXT, figures TEXT,
    transcript BLOB, UNIQUE (policy, seed, id));
CREATE INDEX episodes_in_order ON episodes (policy, seed, batch, position, attempt);
CREATE TABLE origins (
    policy TEXT, seed INT, batch INT, id TEXT, kind TEXT, text TEXT, sources TEXT, shown TEXT,
    round INT, UNIQUE (policy, seed, id));
CREATE INDEX origins_in_order ON origins (policy, seed, batch);
CREATE TABLE learning (
    policy TEXT, seed INT, batch INT, counts TEXT, replies TEXT, UNIQUE (policy, seed, batch));
CREATE TABLE errors (
    policy TEXT, seed INT, batch INT, id TEXT, message TEXT, details TEXT,
    UNIQUE (policy, seed, id));
CREATE TABLE finished (policy TEXT, seed INT, batch INT, UNIQUE (policy, seed));
PRAGMA user_version = {FORMAT};
COMMIT;
"""
_ROW_COLUMNS = (
    "policy, seed, id, phase, round, batch, position, attempt, task_id, task_type, success, score, "
    "steps, mode, figures"
)


@dataclass(frozen=True, slots=True)
class Row:
    """One episode without its transcript.

    Attributes:
        phase: ``test`` is what a policy is scored by. The protocols say what the others are.
        batch: Counts a memory's batches from 1. An episode depends only on earlier batches.
        position: The task's place in its round, or in the held-out sample.
        figures: Calls, tokens, memory cost and events. One that is absent is 0.
    """

    policy: str
    seed: int
    id: str
    phase: Phase
    round: int
    batch: int
    position: int
    attempt: int
    task_id: str
    task_type: str
    success: bool
    score: float
    steps: int
    mode: str | None
    figures: dict[str, float]


@dataclass(frozen=True, slots=True)
class Crash:
    """An exception in an env or a plug-in. It is no outcome, and is tried again on resume."""

    policy: str
    seed: int
    batch: int
    id: str
    message: str
    details: str


class RunStore:
    """Reads and writes one run. Get it from `open_run`."""

    def __init__(self, connection: sqlite3.Connection, folder: Path) -> None:
        self.folder = folder
        self._db = connection
        self._last_commit = 0.0

    def meta(self, key: str) -> Any:
        """One of: settings, policies, seeds, about, tasks, request, versions, sweep."""
        found = self._db.execute("SELECT value FROM meta WHERE key = ?", (key,)).fetchone()
        return found and completed(key, self._decoded(found[0]))

    def rows(self, policy: str, phase: Phase | None = None) -> Iterator[Row]:
        """A policy's episodes, in an order that does not depend on when they finished."""
        query = (
            f"SELECT {_ROW_COLUMNS} FROM episodes WHERE policy = ? AND phase = ifnull(?, phase) "
            "ORDER BY seed, batch, position, attempt"
        )
        for found in self._db.execute(query, (policy, phase)):
            yield self._row(found)

    def row(self, policy: str, seed: int, episode_id: str) -> Row | None:
        """None if the episode is yet to be played."""
        query = f"SELECT {_ROW_COLUMNS} FROM episodes WHERE policy = ? AND seed = ? AND id = ?"
        found = self._db.execute(query, (policy, seed, episode_id)).fetchone()
        return found and self._row(found)

    def extent(self, policy: str, seed: int) -> tuple[int, int]:
        """How many episodes one memory has played, and the last batch among them."""
        query = "SELECT count(*), ifnull(max(batch), 0) FROM episodes WHERE policy = ? AND seed = ?"
        count, last = self._db.execute(query, (policy, seed)).fetchone()
        return count, last

    def transcript(self, policy: str, seed: int, episode_id: str) -> Transcript | None:
        query = "SELECT transcript FROM episodes WHERE policy = ? AND seed = ? AND id = ?"
        found = self._db.execute(query, (policy, seed, episode_id)).fetchone()
        return self._decoded(found[0], Transcript.unpack) if found else None

    def demonstrations(self, seed: int) -> dict[str, Transcript | None]:
        """By episode id. None where the env had no solution to the task."""
        found = self._db.execute("SELECT id, transcript FROM demonstrations WHERE seed = ?", [seed])
        return {key: packed and self._decoded(packed, Transcript.unpack) for key, packed in found}

    def origins(self, policy: str, seed: int) -> dict[str, Origin]:
        """Everything that one memory stored or made, discarded guidance included, by id."""
        query = (
            "SELECT id, kind, text, sources, shown, round FROM origins "
            "WHERE policy = ? AND seed = ? ORDER BY batch, id"
        )

        def ids(stored: str) -> tuple[str, ...]:
            return tuple(self._decoded(stored))

        return {
            key: Origin(key, kind, text, ids(made), ids(shown), round)
            for key, kind, text, made, shown, round in self._db.execute(query, (policy, seed))
        }

    def learning_counts(self, policy: str, seed: int) -> list[dict[str, float]]:
        """The calls and tokens of each update of one memory."""
        updates = self._updates(policy, seed)
        return [{name: own[name] for name in own if name != "seconds"} for own in updates]

    def learning_seconds(self, policy: str, seed: int) -> float:
        """What those updates took when they were first made. 0 where it was not recorded."""
        return sum(own.get("seconds", 0.0) for own in self._updates(policy, seed))

    def memory_facts(self, policy: str, seed: int) -> dict[str, Any]:
        """As far as the memory tells them: its ``bytes``, its ``items`` and its own ``figures``."""
        return RunStore.meta(self, f"memory {seed} {policy}") or {}

    def learning_replies(self, policy: str, seed: int, batch: int) -> dict[str, str] | None:
        """The model's replies in one update, from which a resumed run builds the same memory."""
        query = "SELECT replies FROM learning WHERE policy = ? AND seed = ? AND batch = ?"
        found = self._db.execute(query, (policy, seed, batch)).fetchone()
        return dict(self._decoded(found[0])) if found else None

    def crashes(self, policy: str) -> list[Crash]:
        query = "SELECT * FROM errors WHERE policy = ? ORDER BY seed, batch, id"
        return [Crash(*values) for values in self._db.execute(query, (policy,))]

    def is_finished(self, policy: str, seed: int) -> bool:
        query = "SELECT 1 FROM finished WHERE policy = ? AND seed = ?"
        return self._db.execute(query, (policy, seed)).fetchone() is not None

    def set_meta(self, values: Mapping[str, Any]) -> None:
        """Write all of the values or none."""
        pairs = [part for key, value in values.items() for part in (key, json.dumps(value))]
        self._db.execute(f"REPLACE INTO meta VALUES {', '.join(['(?, ?)'] * len(values))}", pairs)
        self._db.commit()

    def upgrade(self) -> None:
        """Before a run is added to. Format 2 has the tables of 1, and more in a transcript."""
        self._db.execute(f"PRAGMA user_version = {FORMAT}")

    def forget_after(self, policy: str, seed: int, batch: int) -> None:
        for table in ("episodes", "origins", "learning", "errors"):
            query = f"DELETE FROM {table} WHERE policy = ? AND seed = ? AND batch > ?"
            self._db.execute(query, (policy, seed, batch))

    def add_episode(self, row: Row, packed: bytes, made: Iterable[Origin]) -> None:
        self.add_origins(row.policy, row.seed, row.batch, made)
        values = [getattr(row, name) for name in Row.__slots__[:-1]]
        self._write("episodes", *values, json.dumps(row.figures, sort_keys=True), packed)

    def add_origins(self, policy: str, seed: int, batch: int, origins: Iterable[Origin]) -> None:
        for origin in origins:
            made = origin.id, origin.kind, _storable(origin.text)
            links = json.dumps(origin.sources), json.dumps(origin.shown)
            # A memory lists discarded guidance without its text, which only this table keeps.
            verb = "REPLACE" if origin.text else "INSERT OR IGNORE"
            self._insert("origins", policy, seed, batch, *made, *links, origin.round, verb=verb)

    def add_demonstration(self, seed: int, episode_id: str, transcript: Transcript | None) -> None:
        self._write("demonstrations", seed, episode_id, transcript and transcript.pack())

    def add_learning(
        self,
        policy: str,
        seed: int,
        batch: int,
        counts: Mapping[str, float],
        replies: dict[str, str],
    ) -> None:
        self._write("learning", policy, seed, batch, json.dumps(counts), json.dumps(replies))

    def add_crash(self, crash: Crash) -> None:
        *place, message, details = astuple(crash)
        self._write("errors", *place, _storable(message), _storable(details))

    def forget_crashes(self, policy: str, seed: int) -> None:
        self._db.execute("DELETE FROM errors WHERE policy = ? AND seed = ?", (policy, seed))

    def add_memory_facts(self, policy: str, seed: int, facts: Mapping[str, Any]) -> None:
        self._write("meta", f"memory {seed} {policy}", json.dumps(facts))

    def mark_finished(self, policy: str, seed: int, batch: int) -> None:
        self._write("finished", policy, seed, batch)

    def commit(self) -> None:
        self._db.commit()
        self._last_commit = time.monotonic()

    def _row(self, found: tuple[Any, ...]) -> Row:
        values: list[Any] = [*found[:10], bool(found[10]), *found[11:14], self._decoded(found[14])]
        return Row(*values)

    def _updates(self, policy: str, seed: int) -> list[dict[str, float]]:
        query = "SELECT counts FROM learning WHERE policy = ? AND seed = ? ORDER BY batch"
        return [self._decoded(counts) for (counts,) in self._db.execute(query, (policy, seed))]

    def _decoded(self, stored: Any, decode: Callable[[Any], Any] = json.loads) -> Any:
        try:
            return decode(stored)
        except (zlib.error, ValueError, TypeError) as error:
            raise _damaged(self.folder / FILE_NAME, error) from error

    def _insert(self, table: str, *values: Any, verb: str = "REPLACE") -> None:
        self._db.execute(f"{verb} INTO {table} VALUES ({', '.join('?' * len(values))})", values)

    def _write(self, table: str, *values: Any) -> None:
        self._insert(table, *values)
        # A slow episode is committed at once, and quick ones share the cost of a sync.
        if time.monotonic() - self._last_commit > SECONDS_BETWEEN_COMMITS:
            self.commit()


@contextmanager
def open_run(folder: Path, *, write: bool = False) -> Iterator[RunStore]:
    """Open a run's folder. With `write`, make the run if it is new, and commit on any exit."""
    path = folder / FILE_NAME
    if not write and not path.is_file():
        raise UsageError(f"{folder} has no {FILE_NAME}. Give a folder that `compare` wrote.")
    try:
        with closing(sqlite3.connect(path, timeout=120)) as connection:
            version = connection.execute("PRAGMA user_version").fetchone()[0]
            check_format(path, version, FORMAT)
            if write and version == 0:
                connection.executescript(_SCHEMA)
            store = RunStore(connection, folder)
            if not write and (version == 0 or not store.meta("about")):
                raise UsageError(f"{path} holds no run. Run `compare` on its folder again.")
            try:
                yield store
            finally:
                connection.commit()
    except sqlite3.DatabaseError as error:
        name = getattr(error, "sqlite_errorname", None) or "SQLITE_ERROR"
        if name.startswith(("SQLITE_NOTADB", "SQLITE_CORRUPT", "SQLITE_ERROR")):
            raise _damaged(path, error) from error
        raise OSError(f"Cannot use {path}: {error}. Check its disk for space.") from error


def _damaged(path: Path, error: Exception) -> UsageError:
    return UsageError(
        f"{path} is damaged ({error!s:.120}). Restore it from a copy, or choose another folder."
    )


def _storable(text: str) -> str:
    """SQLite refuses the lone surrogates that a cut reply can hold."""
    return text.encode("utf-8", "replace").decode()
