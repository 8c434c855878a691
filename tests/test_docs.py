"""Every example in the README and the manual, and the site that is built from them."""

import json
import os
import re
import runpy
import shlex
import shutil
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

import pytest
import typer
from typer.testing import CliRunner

from jc_envs.experiments.planning.spec import load_spec
from jc_envs.scripts.main import app

ROOT = Path(__file__).parent.parent
DOCS = ROOT / "docs"
README, CONTRIBUTING = ROOT / "README.md", DOCS / "contributing.md"
PAGES = [README, *sorted(DOCS.rglob("*.md"))]
WITH_A_MODEL, OWN_MEMORY = DOCS / "tutorials/compare.md", DOCS / "tutorials/own-memory.md"
FENCE = re.compile(r'^```(\w*)(?: title="(.*?)")?\n(.*?)^```$', re.DOTALL | re.MULTILINE)


class Block(NamedTuple):
    language: str
    file: str
    text: str


def blocks(page):
    return [Block(*found) for found in FENCE.findall(page.read_text("utf-8"))]


def text_of(page, language):
    """The page's blocks in one language, less those that are files."""
    return "\n".join(b.text for b in blocks(page) if b.language == language and not b.file)


def commands(text):
    lines = (line.removeprefix("$ ") for line in text.replace("\\\n", " ").splitlines())
    ours = (os.path.expandvars(line) for line in lines if line.startswith("jc-envs "))
    return [(shlex.split(line, comments=True)[1:], exit_code(line)) for line in ours]


def exit_code(line):
    stated = re.search(r"# exits with (\d+)", line)
    return int(stated[1]) if stated else 0


def pages_with(*languages, but=()):
    found = [p for p in PAGES if p not in but and any(b.language in languages for b in blocks(p))]
    return pytest.mark.parametrize("page", found, ids=lambda page: str(page.relative_to(ROOT)))


@pytest.fixture
def follow(cli, tmp_path):
    """Save a page's files and run its commands, with further flags. Returns what they print."""

    def run(page, *flags):
        for block in blocks(page):
            if block.file:
                (tmp_path / block.file).write_text(block.text, encoding="utf-8")
        printed = []
        for words, code in commands(text_of(page, "bash")):
            arguments = (p for w in words for p in (sorted(tmp_path.glob(w)) if "*" in w else [w]))
            printed.append(cli(*arguments, *flags, code=code).stdout)
        return " ".join(" ".join(printed).split())

    return run


def run_python(page, folder):
    """Run a page's program, with a long training cut short. Returns what it prints."""
    program = re.sub(r"\.learn\(\d+_000\)", ".learn(1)", text_of(page, "python"))
    command = [sys.executable, "-c", program]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


def says_what_is_shown(page, printed):
    return all(" ".join(line.split()) in printed for line in text_of(page, "text").splitlines())


@pytest.mark.slow
@pages_with("python", "bash", but=[README, WITH_A_MODEL, OWN_MEMORY])
def test_examples_run(page, follow, tmp_path):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    printed = follow(page)
    assert page.name not in ("explain.md", "lint.md") or says_what_is_shown(page, printed), printed
    run_python(page, tmp_path)


@pytest.mark.slow
def test_the_readme_trains_a_keeper_and_its_agent_gains_from_a_memory(tmp_path):
    printed = run_python(README, tmp_path)
    figures = {name: float(x) for name, x in re.findall(r"^([a-z]\S+) (0\.\d+)", printed, re.M)}
    assert {"keep:ppo.zip", "keep:fifo", "keep:first-person"} < figures.keys(), printed
    assert figures["trajectory"] > figures["none"] + 0.1, printed


@pytest.mark.slow
def test_the_tutorial_with_a_model_ends_in_a_verdict(follow, llama_server, tmp_path, monkeypatch):
    monkeypatch.setenv("MODEL", f"openai:{llama_server.name}")
    monkeypatch.setenv("OPENAI_BASE_URL", llama_server.url)
    printed = follow(WITH_A_MODEL, "--eval-tasks=4", "--demos=4")
    summary = json.loads((tmp_path / "runs/first/summary.json").read_bytes())
    assert summary["verdict"]["text"] in printed
    tokens = {label: row["prompt_tokens"] for label, row in summary["policies"].items()}
    assert 0 < tokens["none"] < tokens["trajectory"]
    # So small a model may only copy the form of the reply, which must then be counted.
    unusable = summary["policies"]["abstraction"]["training_events"].get(
        "unusable_synthesis_replies"
    )
    assert tokens["abstraction"] > tokens["none"] or unusable
    assert (tmp_path / "runs/first/report.html").exists()


@pytest.mark.slow
def test_the_tutorial_with_a_memory_ends_in_a_table(follow, tmp_path):
    printed = follow(OWN_MEMORY)
    assert says_what_is_shown(OWN_MEMORY, printed), printed
    rows = json.loads((tmp_path / "runs/mine/summary.json").read_bytes())["policies"]
    assert rows["mine"]["success_ci"][0] > rows["placebo"]["success_ci"][1]
    assert "mine" in (tmp_path / "table.tex").read_text("utf-8")


@pages_with("console")
def test_long_commands_have_real_flags(page):
    check_flags(text_of(page, "console"))


def test_make_run_has_real_flags():
    recipe = re.search(r"^run:.*\n((?:\t.*\n)+)", (ROOT / "Makefile").read_text(), re.M)[1]
    lines = recipe.replace("\t.venv/bin/", "")
    assert [words[0] for words, _ in commands(lines)] == ["train", "compare"]
    check_flags(lines)


def check_flags(text):
    for arguments, _ in commands(text):
        command = typer.main.get_command(app)
        while hasattr(command, "get_command"):
            command = command.get_command(None, arguments.pop(0))
        assert command is not None
        command.make_parser(typer.Context(command)).parse_args(arguments)


@pages_with("toml")
def test_settings_files_are_valid(page, tmp_path):
    for block in blocks(page):
        if block.language == "toml" and block.file != "eval.toml":  # That one is verifiers'.
            (tmp_path / "study.toml").write_text(block.text, encoding="utf-8")
            assert load_spec(tmp_path / "study.toml").model_fields_set


def test_messages_and_docstrings_name_pages_that_exist():
    folders = "jc_envs", "wrappers", "agents", "experiments", "scripts", "examples", "benchmarks"
    sources = (path.read_text("utf-8") for name in folders for path in (ROOT / name).rglob("*.py"))
    named = {page for source in sources for page in re.findall(r"docs/[\w/-]+\.md", source)}
    assert named and [page for page in named if not (ROOT / page).exists()] == []


def test_the_walk_through_the_code_names_real_functions():
    walk = re.search(r"## Follow one.*(?=## Add a)", CONTRIBUTING.read_text("utf-8"), re.DOTALL)[0]
    placed = re.findall(r"`([\w.]+)`\s+in\s+`([\w/]+\.py)`", walk)
    assert len(placed) > 20
    for name, file in placed:
        source = (ROOT / file).read_text("utf-8")
        for part in name.split("."):
            assert re.search(rf"(def|class) {part}\b", source), f"{file} has no {name}."


@pytest.mark.parametrize(
    ("command", "common", "rare"),
    [
        ("compare", ["--policy", "--model", "--out", "--dry-run"], "--config"),
        ("audit", ["--cases", "--decide", "--model", "--out"], "--text-field"),
        ("prune", ["--question", "--decide", "--model"], "--pin"),
        ("train scorer", ["--out", "--model"], "--dtype"),
    ],
)
def test_help_shows_common_options_first(command, common, rare):
    shown = CliRunner().invoke(app, [*command.split(), "--help"], env={"COLUMNS": "200"}).stdout
    flags = re.findall(r"^\W+?(--[\w-]+)", shown, re.MULTILINE)
    first = flags[: flags.index("--help")]
    assert [flag for flag in first if flag in common] == common
    assert len(first) <= 10 and rare in flags[len(first) :]


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """Each built page by its path. A strict build fails on a broken link or a page left out."""
    folder = tmp_path_factory.mktemp("site")
    command = [sys.executable, "-m", "mkdocs", "build", "--strict", "--site-dir", folder]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return {p.relative_to(folder).as_posix(): p.read_text("utf-8") for p in folder.rglob("*.html")}


@pytest.fixture(scope="module")
def reference_writer():
    return runpy.run_path(str(DOCS / "write_reference.py"))


def test_the_reference_is_current(reference_writer):
    committed = {page.name: page.read_text("utf-8") for page in (DOCS / "reference").iterdir()}
    assert committed == reference_writer["pages"](), "Run `make reference`."


def test_the_reference_has_every_name_that_a_page_or_an_example_imports(reference_writer):
    listed = {
        (module, name)
        for _, modules in reference_writer["PAGES"].values()
        for module, names in modules.items()
        for name in names.split()
    }
    imported = {
        (module, name)
        for path in (*PAGES, *(ROOT / "examples").glob("*.py"))
        if path != CONTRIBUTING
        for module, names in re.findall(r"from (jc_envs\S*) import (.*)", path.read_text("utf-8"))
        for name in names.split(", ")
    }
    assert ("jc_envs", "Record") in imported and imported - listed == set()


@pytest.mark.slow
def test_the_site_loads_nothing_from_the_network(site):
    assert "make run" in re.sub("<.*?>", "", site["index.html"])
    loaded = re.compile(r'<(?!a )\w+ [^>]*?(?:src|href)="((?:\w+:)?//[^"]*)"')
    assert {url for page in site.values() for url in loaded.findall(page)} == set()
