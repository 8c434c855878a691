import json
import re
import shlex
import sys
from pathlib import Path

import pytest
from typer.testing import CliRunner

from jc_envs import UsageError
from jc_envs.scripts.main import app

ROOT = Path(__file__).parents[2]
TUTORIAL = (ROOT / "docs/tutorials/audit.md").read_text("utf-8")
AUDIT = shlex.split("audit memory.json --cases cases.csv --decide app:answer --match contains")


@pytest.fixture
def project(tmp_path, monkeypatch):
    for name, text in re.findall(r'(?s)```\w+ title="(.*?)"\n(.*?)```', TUTORIAL):
        (tmp_path / name).write_text(text)
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    yield tmp_path
    sys.modules.pop("app", None)


def test_the_tutorial_prints_what_it_says(project):
    steps = re.findall(r"(?ms)^\$ jc-envs (.*?)\n(.*?)(?=^\$ |^```)", TUTORIAL)
    for (command, shown), code in zip(steps, (0, 0, 0, 0, 3), strict=True):
        done = CliRunner().invoke(app, shlex.split(command))
        assert (done.exit_code, shown in done.stdout) == (code, True), done.output
    assert (project / "audit.html").exists()
    written = json.loads((project / "good.json").read_text())
    assert (written["format"], written["roles"]["m3"]) == (1, "needed")


@pytest.mark.slow
def test_exit_codes_tell_worse_from_could_not_run(project, cli):
    assert "20 --resume" in cli(*AUDIT, "--max-calls", 20, code=75).stderr
    assert "20 answers" in cli(*AUDIT, "--resume", "--json", "a.json").stdout
    assert "No such file" in cli(*AUDIT, "--baseline", "b.json", code=1).stderr
    assert "No worse" in CliRunner().invoke(app, [*AUDIT, "--baseline", "a.json"]).stdout


def test_a_dry_run_asks_nothing_and_writes_nothing(project):
    (project / "app.py").write_text("def answer(records): raise RuntimeError")
    done = CliRunner().invoke(app, [*AUDIT, "--dry-run", "--json", "a.json", "--out", "b.json"])
    assert "likely" in done.stdout and not list(project.glob("?.json"))


@pytest.mark.parametrize(
    "flags",
    [
        *("--html cases.csv", "--json memory.json", "--out a --json a", "--out a --baseline a"),
        *("--plan memory.json", "--out app.py", "--json app.py"),
    ],
)
def test_no_output_replaces_an_input_or_another(project, flags):
    error = CliRunner().invoke(app, AUDIT + flags.split()).exception
    assert isinstance(error, UsageError) and "would overwrite" in str(error)


def test_a_worse_audit_never_replaces_its_baseline(project):
    CliRunner().invoke(app, [*AUDIT, "--out", "cleaned.json"])
    CliRunner().invoke(app, ["audit", "cleaned.json", *AUDIT[2:], "--json", "good.json"])
    for _ in range(2):
        done = CliRunner().invoke(app, [*AUDIT, "--baseline", "good.json", "--json", "good.json"])
        assert done.exit_code == 3 and "did not replace it" in done.output


def test_the_page_says_whether_anything_was_written(project):
    (project / "memory.json").chmod(0o600)
    pages = []
    for flags in [], ["--out", "cleaned.json", "--plan", "plan.json"]:
        CliRunner().invoke(app, [*AUDIT, "--html", "a.html", *flags])
        pages.append((project / "a.html").read_text())
    assert "No plan was written. It would remove 1 record" in pages[0]
    assert "removed was written to cleaned.json" in pages[1] and "apply plan.json" in pages[1]
    assert (project / "a.html").stat().st_mode & 0o777 == 0o600
