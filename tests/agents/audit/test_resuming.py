import os
from pathlib import Path

import pytest

from jc_envs import UsageError
from jc_envs.agents import audit_memory
from jc_envs.errors import CallLimitError


class Agent:
    """It depends on `bad`, as a real one depends on a remote model that nobody can see."""

    def __init__(self):
        self.bad, self.calls = {"a"}, 0

    def __call__(self, records):
        self.calls += 1
        return "wrong" if self.bad & {record.text for record in records} else "right"


@pytest.fixture
def agent():
    return Agent()


@pytest.fixture
def audit(tmp_path, agent):
    (tmp_path / "m.txt").write_text("a\nb\nc")

    def run(**options):
        options = {"decide": agent, "model_settings": {"cache_dir": tmp_path / "cache"}} | options
        return audit_memory(tmp_path / "m.txt", [{"question": "q", "expect": "right"}], **options)

    return run


def stop(audit, calls=8, **options):
    with pytest.raises(CallLimitError, match="--resume"):
        audit(max_calls=calls, **options)


def test_with_resume_no_answer_is_paid_for_twice(audit, agent):
    stop(audit, 4)
    stop(audit, 0)
    stop(audit, 4, resume=True)
    resumed = audit(resume=True)
    assert (resumed.reused_calls, resumed.calls) == (8, agent.calls)
    assert audit(resume=True, max_calls=0).roles == resumed.roles


def test_without_resume_nothing_is_reused_and_nothing_is_lost(audit, agent, tmp_path, capsys):
    stop(audit)
    agent.bad.add("b")
    found = audit(show_progress=True)
    assert (found.harmful, found.reused_calls) == (["1", "2"], 0)
    assert "--resume" in capsys.readouterr().err
    journals = list(tmp_path.rglob("*.sqlite"))
    assert [path.stat().st_mode & 0o777 for path in journals] == [0o600, 0o600]
    # The answers from before the change never come back.
    assert audit(resume=True).harmful == ["1", "2"]
    agent.bad.remove("a")
    assert audit().harmful == ["2"]


def test_an_answer_is_for_the_records_that_it_was_given_on(audit, tmp_path):
    audit()
    Path(tmp_path / "m.txt").write_text("a\na\nc")
    assert audit(resume=True).harmful == ["1", "2"]


def test_a_version_vouches_until_it_changes(audit):
    audit(agent_version="1")
    assert "version '1'" in audit(agent_version="1", max_calls=0).notes[0]
    assert audit(agent_version="2").reused_calls == 0


def test_a_passing_error_is_tried_again_and_a_lasting_one_is_no_answer(audit, agent, monkeypatch):
    monkeypatch.setattr("time.sleep", lambda seconds: None)
    monkeypatch.setenv("OPENAI_API_KEY", "sk-made-up-0123456789")

    def failing(calls):
        def decide(records):
            answer = agent(records)
            if agent.calls in calls:
                raise TimeoutError(f"429 for {os.environ['OPENAI_API_KEY']}")
            return answer

        return decide

    assert audit(decide=failing({3, 4, 5, 9})).harmful == ["1"]
    with pytest.raises(UsageError, match="TimeoutError: 429") as error:
        audit(decide=failing(range(1000)))
    assert "0123456789" not in str(error.value)
