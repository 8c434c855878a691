"""What `lint` does around its checks. These stores have no conflicts, so no model is loaded."""

import json
import shlex
import sys
from pathlib import Path

import pytest
from typer.testing import CliRunner

from jc_envs import UsageError
from jc_envs.agents import apply_plan, lint_memory
from jc_envs.scripts.main import app

KEY = "sk-test-" + "Fake1" * 4
STORE = ["Ann likes tea.", "Ann likes tea.", f"Bo uses {KEY} <b>daily</b>."]


@pytest.fixture(autouse=True)
def base_install(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setitem(sys.modules, "sentence_transformers", None)
    save(STORE)


def save(records):
    Path("m.json").write_text(json.dumps(records))


def lint(flags="", code=3):
    done = CliRunner().invoke(app, shlex.split(f"lint m.json {flags}"))
    assert done.exit_code == code, (done.output, done.exception)
    return done.output


def test_it_says_what_it_found_what_it_wrote_and_what_comes_next():
    Path("m.json").chmod(0o600)
    printed = lint("--plan plan.json --html page.html --json lint.json")
    outputs = [Path(name) for name in ("plan.json", "page.html", "lint.json")]
    assert not any(KEY in text for text in (printed, *map(Path.read_text, outputs)))
    assert {path.stat().st_mode & 0o777 for path in outputs} == {0o600}
    for text in printed, Path("page.html").read_text():
        assert "1 secret, 1 duplicate" in text and "Conflicts were not checked" in text
        assert "m.json was not changed" in text and "jc-envs apply plan.json" in text
        assert text.count("Next step") == 2
    assert "No plan was written" in lint()
    apply_plan("plan.json")
    assert "No findings among 2 records, but conflicts were not" in lint("--plan empty.json", 0)
    assert json.loads(Path("empty.json").read_text())["edits"] == []


@pytest.mark.parametrize("flag", ["--plan", "--json"])
def test_only_new_findings_fail_and_they_never_replace_the_baseline(flag):
    lint(f"{flag} base.json")
    save(["Cy rows.", *STORE[::-1]])
    assert "baseline: nothing" in lint(f"--baseline base.json {flag} base.json", 0)
    save([*STORE, STORE[0]])
    for _ in range(2):
        printed = lint(f"--baseline base.json {flag} base.json")
        assert "baseline: 1 duplicate" in printed and "Bo uses" not in printed


def test_an_accepted_finding_stays_accepted_when_records_move():
    [duplicate] = (edit for edit in lint_memory("m.json").edits if edit.kind == "duplicate")
    assert duplicate.code in lint()
    lint(f"--accept {duplicate.code} --accept 3", 0)
    save(["Cy rows.", *STORE[::-1]])
    assert "accepted 2 more" in lint("", 0)
    save([*STORE, f"Cy uses {KEY}2."])
    assert [edit.id for edit in lint_memory("m.json").edits] == ["4"]
    with pytest.raises(UsageError, match="no finding has that code"):
        lint_memory("m.json", accept=["nope"])


def test_an_edit_that_a_case_needs_or_a_pin_forbids_is_left_for_review():
    def decide(records, question):
        return sum(question in record.text for record in records)

    def actions(**options):
        found = lint_memory("m.json", **options)
        return {edit.kind: edit.do for edit in found.edits}, found.passes

    assert actions()[0] == {"duplicate": "remove", "secret": "rewrite"}
    assert actions(pin="3")[0] == {"duplicate": "remove", "secret": "review"}
    edits, passes = actions(cases=[{"question": "tea", "expect": 2}], decide=decide)
    assert (edits, passes.after) == ({"duplicate": "review", "secret": "rewrite"}, 1)
    with pytest.raises(UsageError, match=r"--decide.*--cases"):
        actions(decide=decide)


@pytest.mark.parametrize("flags", ["--plan m.json", "--html m.json", "--plan a --json a"])
def test_no_output_replaces_the_store_or_another(flags):
    lint(flags, 1)
    assert json.loads(Path("m.json").read_text()) == STORE and not Path("a").exists()
