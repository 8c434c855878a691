"""Every example in the README and the manual."""

import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import typer

from jc_envs.experiments.planning.config import load_config
from jc_envs.scripts.main import app

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]


def blocks(page, *languages):
    found = re.findall(r"^```(\w*)\n(.*?)^```$", page.read_text("utf-8"), re.DOTALL | re.MULTILINE)
    return [(language, text) for language, text in found if language in languages]


def commands(text):
    lines = (line.removeprefix("$ ") for line in text.replace("\\\n", " ").splitlines())
    return [shlex.split(line, comments=True)[1:] for line in lines if line.startswith("jc-envs ")]


def pages_with(*languages):
    found = [page for page in PAGES if blocks(page, *languages)]
    return pytest.mark.parametrize("page", found, ids=lambda page: str(page.relative_to(ROOT)))


@pages_with("python", "bash")
def test_examples_run(page, cli, tmp_path):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    for _, text in blocks(page, "bash"):
        for arguments in commands(text):
            cli(*(p for a in arguments for p in (sorted(tmp_path.glob(a)) if "*" in a else [a])))
    if source := "\n".join(text for _, text in blocks(page, "python")):
        done = subprocess.run(
            [sys.executable, "-c", source], cwd=tmp_path, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stderr


@pages_with("console")
def test_long_commands_have_real_flags(page):
    for _, text in blocks(page, "console"):
        for arguments in commands(text):
            command = typer.main.get_command(app)
            while hasattr(command, "get_command"):
                command = command.get_command(None, arguments.pop(0))
            assert command is not None
            command.make_parser(typer.Context(command)).parse_args(arguments)


@pages_with("toml")
def test_settings_files_are_valid(page, tmp_path):
    for _, text in blocks(page, "toml"):
        (tmp_path / "study.toml").write_text(text, encoding="utf-8")
        assert load_config(tmp_path / "study.toml", {}).model_fields_set


def anchors(page):
    titles = re.findall(r"^#+ (.*)$", page.read_text("utf-8"), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", title.lower()).replace(" ", "-") for title in titles}


def test_links_lead_somewhere():
    broken = []
    for page in PAGES:
        for link in re.findall(r"\]\(((?!https?:)[^)\s]+)\)", page.read_text("utf-8")):
            path, _, anchor = link.partition("#")
            target = page.parent / path if path else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append(f"{page.name}: {link}")
    assert not broken
