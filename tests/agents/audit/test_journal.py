import sys
from pathlib import Path

import pytest

from jc_envs.agents import audit_memory
from jc_envs.errors import CallLimitError

APP = """
import os
from pathlib import Path

from journal_rules import BAD

AT_IMPORT = Path("at_import.txt").read_text()

def answer(records, question):
    log = Path("calls.log")
    log.write_text(log.read_text() + ".")
    bad = {BAD, AT_IMPORT, Path("each_call.txt").read_text(), os.environ.get("ALSO_BAD"), "a"}
    return "wrong" if bad & {record.text for record in records} else "right"
"""
FILES = {"journal_app.py": APP, "journal_rules.py": "BAD = None", "m.txt": "a\nb\nc"}
FILES |= dict.fromkeys(("at_import.txt", "each_call.txt", "calls.log"), "")


def forget():
    for name in ("journal_app", "journal_rules"):
        sys.modules.pop(name, None)


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    for name, text in FILES.items():
        Path(name).write_text(text)
    yield
    forget()


def audit(decide="journal_app:answer", **options):
    """An audit as a new process would run it."""
    forget()
    return audit_memory("m.txt", [{"question": "q", "expect": "right"}], decide=decide, **options)


def stop(calls=8, **options):
    with pytest.raises(CallLimitError):
        audit(max_calls=calls, **options)


def paid():
    return len(Path("calls.log").read_text())


def test_a_stopped_audit_goes_on_and_a_finished_one_leaves_nothing():
    stop(4)
    stop(4)
    assert paid() == 8
    resumed = audit()
    assert (resumed.reused_calls, resumed.calls) == (8, paid())
    assert "8 answers of your functions came from a stopped audit" in str(resumed)
    again = audit()
    assert (again.reused_calls, again.roles, paid()) == (0, resumed.roles, 2 * again.calls)


@pytest.mark.parametrize("version", [None, "v1"])
@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("journal_app.py", APP.replace('"a"}', '"a", "b"}')),
        ("journal_rules.py", "BAD = 'b'"),
        ("at_import.txt", "b"),
        ("each_call.txt", "b"),
        ("ALSO_BAD", "b"),
        ("m.txt", "a\na\nc"),
    ],
)
def test_no_answer_outlives_a_change(monkeypatch, name, text, version):
    stop(agent_version=version)
    monkeypatch.setenv(name, text) if name.isupper() else Path(name).write_text(text)
    found = audit(agent_version=version)
    assert found.harmful == ["1", "2"]
    assert name == "m.txt" or (found.reused_calls == 0 and name in found.notes[0])


def test_a_function_in_memory_is_trusted_only_under_a_version():
    bad = {"a"}

    def answer(records):
        return "wrong" if bad & {record.text for record in records} else "right"

    stop(decide=answer)
    bad.add("b")
    assert audit(answer, agent_version="1").harmful == audit(answer).harmful == ["1", "2"]
    assert "version '1'" in audit(answer, agent_version="1", max_calls=0).notes[0]
    assert audit(answer, agent_version="2").reused_calls == 0
