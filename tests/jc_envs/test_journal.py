import sqlite3
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from jc_envs import UsageError
from jc_envs.journal import open_journal, set_aside


@pytest.fixture
def path(tmp_path):
    return tmp_path / "job" / "journal.sqlite"


def test_values_of_many_threads_outlive_a_stop(path):
    values = {f"key {n}": {"n": [n, "\ud800"]} for n in range(200)} | {"weights": b"j\x00"}
    with pytest.raises(KeyboardInterrupt), open_journal(path) as journal:
        with ThreadPoolExecutor(8) as pool:
            list(pool.map(journal.__setitem__, values, values.values()))
        raise KeyboardInterrupt
    with open_journal(path, write=False) as journal:
        assert dict(journal) == values


def test_the_last_write_reaches_the_disk_although_no_other_follows(path):
    job = (
        "import os, sys, time; from pathlib import Path; from jc_envs.journal import open_journal\n"
        "path = Path(sys.argv[1])\n"
        "with open_journal(path) as journal:\n"
        "    journal['first'] = 1; journal['last'] = 2\n"
        "    while True:\n"
        "        with open_journal(path, write=False) as reader:\n"
        "            if reader.format and 'last' in reader: os._exit(9)\n"
        "        time.sleep(0.05)"
    )
    assert subprocess.run([sys.executable, "-c", job, path], timeout=120).returncode == 9
    with open_journal(path) as journal:
        assert dict(journal) == {"first": 1, "last": 2}


def test_a_transaction_is_stored_whole_or_not_at_all(path):
    with open_journal(path) as journal:
        journal["before"] = 1
        with pytest.raises(KeyboardInterrupt), journal.transaction():
            journal["half"] = 2
            raise KeyboardInterrupt
    with open_journal(path) as journal:
        assert dict(journal) == {"before": 1}


def test_other_settings_and_doubtful_work_are_refused_only_once_there_is_work(path):
    with open_journal(path) as journal:
        journal.check_settings({"seed": 0}, "a study")
        journal.check_settings({"seed": 1}, "a study")
        journal.check_resume(False, "your function")
        journal["task"] = 1
    with open_journal(path) as journal:
        with pytest.raises(UsageError, match="seed was 1 and is now 2"):
            journal.check_settings({"seed": 2}, "a study")
        with pytest.raises(UsageError, match=r"your function.*--resume"):
            journal.check_resume(False, "your function")
        journal.check_resume(True, "your function")
        journal.check_resume(False, None)


def test_a_journal_that_is_set_aside_keeps_its_work_and_its_permissions(path):
    for number in (1, 2):
        with open_journal(path, mode=0o600) as journal:
            assert not journal
            journal["answer"] = number
        with open_journal(set_aside(path)) as earlier:
            assert earlier["answer"] == number
            assert earlier.path.stat().st_mode & 0o077 == 0
    assert len(list(path.parent.glob("*.sqlite"))) == 2


def test_a_second_job_a_flipped_bit_and_a_later_format_are_named(path):
    with open_journal(path) as journal:
        journal["score"] = 0.5
        with pytest.raises(UsageError, match="Another process"), open_journal(path):
            pass
    with closing(sqlite3.connect(path, isolation_level=None)) as database:
        value = bytearray(database.execute("SELECT value FROM entries").fetchone()[0])
        value[4] ^= 1
        database.execute("UPDATE entries SET value = ?", [value])
        with pytest.raises(UsageError, match="is damaged"), open_journal(path) as journal:
            journal["score"]
        database.execute("PRAGMA user_version = 99")
    with pytest.raises(UsageError, match="Upgrade jc-envs"), open_journal(path):
        pass
