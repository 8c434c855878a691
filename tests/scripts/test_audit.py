import json
import re
import runpy
import shlex
import sys
from pathlib import Path

import pytest
from typer.testing import CliRunner

from jc_envs import UsageError
from jc_envs.agents.audit.memory_file import MemoryFile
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
    for (command, shown), code in zip(steps, (0, 0, 3), strict=True):
        done = CliRunner().invoke(app, shlex.split(command))
        assert (done.exit_code, shown in done.stdout) == (code, True), done.output
    assert (project / "audit.html").exists()
    written = json.loads((project / "good.json").read_text())
    assert (written["format"], written["roles"]["m3"]) == (1, "needed")


@pytest.mark.slow
def test_exit_codes_tell_worse_from_could_not_run(project, cli):
    assert "run the same command" in cli(*AUDIT, "--max-calls", 20, code=75).stderr
    assert "20 answers" in cli(*AUDIT, "--json", "a.json").stdout
    assert "No such file" in cli(*AUDIT, "--baseline", "b.json", code=1).stderr
    assert "No worse" in CliRunner().invoke(app, [*AUDIT, "--baseline", "a.json"]).stdout


def test_a_dry_run_asks_nothing_and_writes_nothing(project):
    (project / "app.py").write_text("def answer(records): raise RuntimeError")
    done = CliRunner().invoke(app, [*AUDIT, "--dry-run", "--json", "a.json", "--out", "b.json"])
    assert "Calls: " in done.stdout and not list(project.glob("?.json"))


@pytest.mark.parametrize(
    "flags", ["--html cases.csv", "--json memory.json", "--out a --json a", "--out a --baseline a"]
)
def test_no_output_replaces_an_input_or_another(project, flags):
    error = CliRunner().invoke(app, AUDIT + flags.split()).exception
    assert isinstance(error, UsageError) and "would overwrite" in str(error)


@pytest.mark.slow
def test_the_example_cleans_real_stores_and_they_load_a_cleaned_file(tmp_path, monkeypatch):
    for name in ("MEM0_TELEMETRY", "MEM0_DIR"):
        monkeypatch.setenv(name, "restored after the test")
    example = runpy.run_path(ROOT / "examples/audit_stores.py")
    memory, store = example["demo_mem0"](str(tmp_path)), example["demo_langgraph"]()
    from langgraph.store.base import SearchItem
    from mem0.configs.base import MemoryItem

    def exports():
        items = [item.dict() for item in store.search(("demo",))]
        return memory.get_all(filters={"user_id": "demo"}), items

    cleaned = []
    for export in exports():
        (path := tmp_path / "export.json").write_text(json.dumps(export))
        file = MemoryFile(path)
        stale = {entry.id for entry in file.entries if "Porto" in entry.text}
        cleaned.append(json.loads(file.text_without(stale)))
    example["clean_mem0"](memory, "demo")
    example["clean_langgraph"](store, ("demo",))
    assert tuple(cleaned) == exports()
    rest = sorted(example["FACTS"][1:])
    assert sorted(MemoryItem(**item).memory for item in cleaned[0]["results"]) == rest
    assert sorted(SearchItem(**item).value["content"] for item in cleaned[1]) == rest
