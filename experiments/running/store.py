"""`run.sqlite`: a journal with a run's description, and with tables for its episodes."""

import json
import zlib
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import astuple, dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from jc_envs import Origin, UsageError, __version__
from jc_envs.journal import ENTRIES, FORMAT, Journal, damaged, encode, open_journal
from jc_envs.migrate import migrate

from ..planning.description import RunDescription
from ..planning.protocols import Phase
from .transcript import Transcript

__all__ = ["FILE_NAME", "Crash", "EpisodeRow", "Phase", "RunStore", "open_run"]

FILE_NAME = "run.sqlite"
OTHER_FILES = ("summary.json", "episodes.csv", "report.html", "memories", "stores")
"""All else that a run writes into its folder."""

_SCHEMA = """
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
CREATE TABLE finished (policy TEXT, seed INT, batch INT, UNIQUE (policy, seed))
"""
_ROW_COLUMNS = (
    "policy, seed, id, phase, round, batch, position, attempt, task_id, task_type, success, score, "
    "steps, mode, figures"
)


@dataclass(frozen=True, slots=True)
class EpisodeRow:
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
    """An exception in an env or a plug-in.

    If it was the policy's, a failed episode has the same id. Otherwise there is no outcome, and the
    work is tried again when the run goes on.
    """

    policy: str
    seed: int
    batch: int
    id: str
    message: str
    details: str


class RunStore:
    """Reads and writes one run. Get it from `open_run`."""

    def __init__(self, journal: Journal) -> None:
        self.journal, self.folder = journal, journal.path.parent
        self._query = journal.query

    @cached_property
    def earlier_description(self) -> RunDescription | None:
        """What the run knows of itself so far. None in a new run."""
        stored = self.journal.get("description")
        try:
            return None if stored is None else RunDescription.model_validate(stored)
        except ValidationError as error:
            raise damaged(self.journal.path, error) from error

    @property
    def description(self) -> RunDescription:
        if self.earlier_description is None:
            raise UsageError(
                f"{self.journal.path} holds no run. Run `compare` on its folder again."
            )
        return self.earlier_description

    @property
    def run_id(self) -> str | None:
        """The name under which a model keeps the replies that only this run may use."""
        return self.journal.get("run id")

    @run_id.setter
    def run_id(self, value: str) -> None:
        self.upgrade()
        self.journal["run id"] = value
        self.commit()

    @property
    def is_from_earlier_release(self) -> bool:
        if self.earlier_description is None:
            return False
        releases = {versions.get("jc-envs") for versions in self.description.versions}
        return self.journal.format < FORMAT or __version__ not in releases

    def holds_work(self, policy: str | None = None) -> bool:
        """Whether anything was played or learned, for one policy or for any."""
        if policy is None and self._query("SELECT 1 FROM demonstrations LIMIT 1"):
            return True
        return any(
            self._query(f"SELECT 1 FROM {table} WHERE policy = ifnull(?, policy) LIMIT 1", policy)
            for table in ("episodes", "learning")
        )

    def rows(self, policy: str, phase: Phase | None = None) -> Iterator[EpisodeRow]:
        """A policy's episodes, in an order that does not depend on when they finished."""
        query = (
            f"SELECT {_ROW_COLUMNS} FROM episodes WHERE policy = ? AND phase = ifnull(?, phase) "
            "ORDER BY seed, batch, position, attempt"
        )
        return map(self._row, self.journal.scan(query, policy, phase))

    def outcome(self, policy: str, seed: int, episode_id: str) -> bool | None:
        """An episode's success. None if it is missing, or ended in an error of its policy."""
        query = (
            "SELECT success FROM episodes LEFT JOIN errors USING (policy, seed, id) "
            "WHERE policy = ? AND seed = ? AND id = ? AND message IS NULL"
        )
        found = self._first(query, policy, seed, episode_id)
        return bool(found[0]) if found else None

    def row(self, policy: str, seed: int, episode_id: str) -> EpisodeRow | None:
        """None if the episode is yet to be played."""
        query = f"SELECT {_ROW_COLUMNS} FROM episodes WHERE policy = ? AND seed = ? AND id = ?"
        found = self._first(query, policy, seed, episode_id)
        return found and self._row(found)

    def extent(self, policy: str, seed: int) -> tuple[int, int]:
        """How many episodes one memory has played, and the last batch among them."""
        query = "SELECT count(*), ifnull(max(batch), 0) FROM episodes WHERE policy = ? AND seed = ?"
        count, last = self._first(query, policy, seed)
        return count, last

    def transcript(self, policy: str, seed: int, episode_id: str) -> Transcript | None:
        query = "SELECT transcript FROM episodes WHERE policy = ? AND seed = ? AND id = ?"
        found = self._first(query, policy, seed, episode_id)
        return self._decoded(found[0], Transcript.unpack) if found else None

    def demonstrations(self, seed: int) -> dict[str, Transcript | None]:
        """By episode id. None where the env had no solution to the task."""
        found = self._query("SELECT id, transcript FROM demonstrations WHERE seed = ?", seed)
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
            for key, kind, text, made, shown, round in self._query(query, policy, seed)
        }

    def learning_counts(self, policy: str, seed: int) -> list[dict[str, float]]:
        """The calls and tokens of each update of one memory."""
        updates = self._updates(policy, seed)
        return [{k: v for k, v in counts.items() if k != "seconds"} for counts in updates]

    def learning_seconds(self, policy: str, seed: int) -> float:
        """What those updates took when they were first made. 0 where it was not recorded."""
        return sum(counts.get("seconds", 0.0) for counts in self._updates(policy, seed))

    def memory_facts(self, policy: str, seed: int) -> dict[str, Any]:
        """As far as the memory tells them: its ``bytes``, its ``items`` and its own ``figures``.

        ``changed_by_recall`` is true if its recalls changed it during a frozen test.
        """
        return dict(self.journal.get(f"memory {seed} {policy}", {}))

    def learning_replies(self, policy: str, seed: int, batch: int) -> dict[str, str] | None:
        """The model's replies in one update, from which a resumed run builds the same memory."""
        query = "SELECT replies FROM learning WHERE policy = ? AND seed = ? AND batch = ?"
        found = self._first(query, policy, seed, batch)
        return dict(self._decoded(found[0])) if found else None

    def crashes(self, policy: str) -> list[Crash]:
        query = "SELECT * FROM errors WHERE policy = ? ORDER BY seed, batch, id"
        return [Crash(*values) for values in self._query(query, policy)]

    def is_finished(self, policy: str, seed: int) -> bool:
        query = "SELECT 1 FROM finished WHERE policy = ? AND seed = ?"
        return self._first(query, policy, seed) is not None

    def describe(self, description: RunDescription) -> None:
        with self.journal.transaction():
            self.upgrade()
            self.journal["description"] = description.to_json()
        self.commit()
        self.earlier_description = description

    def upgrade(self) -> None:
        """Put an earlier release's file into today's format. Only a run that changes needs that."""
        if self.journal.format < FORMAT:
            with self.journal.transaction():
                self._query(f"CREATE TABLE main.{ENTRIES}")
                self._query("INSERT INTO main.entries SELECT * FROM temp.entries")
                self._query("DROP TABLE temp.entries")
                self._query("DROP TABLE meta")
                self._query(f"PRAGMA user_version = {FORMAT}")

    def forget_after(self, policy: str, seed: int, batch: int) -> None:
        with self.journal.transaction():
            for table in ("episodes", "origins", "learning", "errors"):
                query = f"DELETE FROM {table} WHERE policy = ? AND seed = ? AND batch > ?"
                self._query(query, policy, seed, batch)

    def add_episode(
        self, row: EpisodeRow, packed: bytes, made: Iterable[Origin], error: Crash | None = None
    ) -> None:
        """Store an episode, with the policy's `error` if that ended it."""
        values = [getattr(row, name) for name in EpisodeRow.__slots__[:-1]]
        with self.journal.transaction():
            self._insert_origins(row.policy, row.seed, row.batch, made)
            self._insert("episodes", *values, json.dumps(row.figures, sort_keys=True), packed)
            if error:
                self.add_crash(error)

    def add_origins(self, policy: str, seed: int, batch: int, origins: Iterable[Origin]) -> None:
        with self.journal.transaction():
            self._insert_origins(policy, seed, batch, origins)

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
        """Forget those that left no outcome."""
        query = (
            "DELETE FROM errors WHERE policy = ? AND seed = ? "
            "AND id NOT IN (SELECT id FROM episodes WHERE policy = ? AND seed = ?)"
        )
        with self.journal.transaction():
            self._query(query, policy, seed, policy, seed)

    def add_memory_facts(self, policy: str, seed: int, facts: Mapping[str, Any]) -> None:
        self.journal[f"memory {seed} {policy}"] = {**self.memory_facts(policy, seed), **facts}

    def mark_finished(self, policy: str, seed: int, batch: int) -> None:
        self._write("finished", policy, seed, batch)

    def commit(self) -> None:
        self.journal.commit()

    def _first(self, query: str, *values: Any) -> Any:
        return next(iter(self._query(query, *values)), None)

    def _row(self, found: tuple[Any, ...]) -> EpisodeRow:
        values: list[Any] = [*found[:10], bool(found[10]), *found[11:14], self._decoded(found[14])]
        return EpisodeRow(*values)

    def _updates(self, policy: str, seed: int) -> list[dict[str, float]]:
        query = "SELECT counts FROM learning WHERE policy = ? AND seed = ? ORDER BY batch"
        return [self._decoded(counts) for (counts,) in self._query(query, policy, seed)]

    def _decoded(self, stored: Any, decode: Callable[[Any], Any] = json.loads) -> Any:
        try:
            return decode(stored)
        except (zlib.error, ValueError, TypeError) as error:
            raise damaged(self.journal.path, error) from error

    def _insert_origins(
        self, policy: str, seed: int, batch: int, origins: Iterable[Origin]
    ) -> None:
        for origin in origins:
            made = origin.id, origin.kind, _storable(origin.text)
            links = json.dumps(origin.sources), json.dumps(origin.shown)
            # A memory lists discarded guidance without its text, which only this table keeps.
            verb = "REPLACE" if origin.text else "INSERT OR IGNORE"
            self._insert("origins", policy, seed, batch, *made, *links, origin.round, verb=verb)

    def _insert(self, table: str, *values: Any, verb: str = "REPLACE") -> None:
        self._query(f"{verb} INTO {table} VALUES ({', '.join('?' * len(values))})", *values)

    def _write(self, table: str, *values: Any) -> None:
        with self.journal.transaction():
            self._insert(table, *values)


@contextmanager
def open_run(folder: Path, *, write: bool = False) -> Iterator[RunStore]:
    """Open a run's folder. With `write`, lock it, and make the run if it is new."""
    path = folder / FILE_NAME
    if not path.is_file():
        if not write:
            raise UsageError(f"{folder} has no {FILE_NAME}. Give a folder that `compare` wrote.")
        _refuse_to_overwrite(folder)
    with open_journal(path, write=write, schema=_SCHEMA) as journal:
        if 0 < journal.format < FORMAT:
            _read_earlier_format(journal)
        store = RunStore(journal)
        if journal.format == 0 or "description" not in journal:
            if not write:
                raise UsageError(f"{path} holds no run. Run `compare` on its folder again.")
            _refuse_to_overwrite(folder)
        yield store


def _read_earlier_format(journal: Journal) -> None:
    """Give the journal its entries in a temporary table, so that the file stays as it is."""
    stored = {"format": journal.format, "meta": dict(journal.query("SELECT * FROM meta"))}
    try:
        entries = migrate("runs", stored, journal.path)["entries"]
    except (ValueError, LookupError, TypeError, AttributeError) as error:
        raise damaged(journal.path, error) from error
    journal.query(f"CREATE TEMP TABLE {ENTRIES}")
    for key, value in entries.items():
        journal.query("INSERT INTO temp.entries VALUES (?, ?)", key, encode(value))


def _refuse_to_overwrite(folder: Path) -> None:
    if present := [name for name in OTHER_FILES if (folder / name).exists()]:
        raise UsageError(
            f"{folder} is not a run's folder, and a run would overwrite its {', '.join(present)}. "
            "Choose another --out, or move those away."
        )


def _storable(text: str) -> str:
    """SQLite refuses the lone surrogates that a cut reply can hold."""
    return text.encode("utf-8", "replace").decode()
