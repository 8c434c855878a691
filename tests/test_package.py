import ast
import importlib
import json
import os
import re
import shutil
import subprocess
import sys
import zipfile
from collections import Counter
from importlib.util import resolve_name
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
LAYERS = ["jc_envs", "wrappers", "agents", "experiments", "scripts"]
STAGES = ["planning", "running", "results", "report"]
HEAVY = {"torch", "transformers", "stable_baselines3", "openai", "ray", "spacy", "scienceworld"}


def python(*arguments, **options):
    done = subprocess.run([sys.executable, *arguments], capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout


def imports(path):
    package = ".".join(("jc_envs", *path.relative_to(ROOT).parent.parts))
    package = package.replace("jc_envs.jc_envs", "jc_envs")
    for node in ast.walk(ast.parse(path.read_bytes())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            module = resolve_name("." * node.level + (node.module or ""), package)
            yield from (f"{module}.{alias.name}" for alias in node.names)


def imported_parts(folder, parent):
    """The modules and packages directly in `parent` that a folder's code imports."""
    names = (name for path in folder.rglob("*.py") for name in imports(path))
    inside = (name.removeprefix(f"{parent}.") for name in names if name.startswith(f"{parent}."))
    return {name.partition(".")[0] for name in inside}


@pytest.mark.parametrize("layer", LAYERS)
def test_a_layer_imports_only_from_those_above_it(layer):
    found = imported_parts(ROOT / layer, "jc_envs") & set(LAYERS)
    assert found <= set(LAYERS[: LAYERS.index(layer) + 1])
    assert found or layer in LAYERS[:2]


@pytest.mark.parametrize("stage", STAGES)
def test_a_stage_of_the_experiments_imports_only_from_earlier_ones(stage):
    found = imported_parts(ROOT / "experiments" / stage, "jc_envs.experiments")
    assert stage in found
    assert found <= set(STAGES[: STAGES.index(stage) + 1])


def test_no_two_classes_have_one_name():
    files = (path for layer in LAYERS for path in (ROOT / layer).rglob("*.py"))
    found = (re.findall(r"^class (\w+)", path.read_text("utf-8"), re.MULTILINE) for path in files)
    names = Counter(name for in_file in found for name in in_file)
    assert [name for name, count in names.items() if count > 1] == []


@pytest.mark.slow
def test_pyright_resolves_the_subpackages_in_a_checkout():
    checked = "examples/my_memory.py", "examples/ask_a_model.py", "scripts/compare.py"
    command = [sys.executable, "-m", "pyright", "--outputjson", "--pythonpath", sys.executable]
    done = subprocess.run([*command, *checked], cwd=ROOT, capture_output=True, text=True)
    report = json.loads(done.stdout)
    assert report["summary"]["filesAnalyzed"] == len(checked)
    assert [found for found in report["generalDiagnostics"] if "mport" in found["message"]] == []


@pytest.mark.parametrize("package", ["", ".wrappers", ".agents", ".experiments"])
def test_every_public_name_exists_and_is_documented(package):
    module = importlib.import_module(f"jc_envs{package}")
    assert [name for name in module.__all__ if not getattr(module, name).__doc__] == []


def test_importing_the_package_loads_no_heavy_library():
    loaded = python("-c", "import sys, jc_envs; print(*sys.modules)").split()
    assert not {*HEAVY, "scipy", "pydantic", "matplotlib", "rich"} & set(loaded)


def test_the_wheel_is_one_package_and_runs_the_main_job_without_the_extras(tmp_path):
    source, site, work = tmp_path / "source", tmp_path / "site", tmp_path / "work"
    for layer in LAYERS:
        shutil.copytree(ROOT / layer, source / layer, symlinks=True)
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, source)
    python("-m", "build", "--wheel", "--no-isolation", "--outdir", tmp_path, source)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        tops = {name.partition("/")[0] for name in wheel.namelist()}
        wheel.extractall(site)
    assert {top for top in tops if not top.endswith(".dist-info")} == {"jc_envs"}
    # A user's own module with one of our folders' names must not get in the way.
    (work / "agents").mkdir(parents=True)
    (work / "wrappers.py").write_text("raise ImportError")
    main_job = (
        f"import sys; sys.modules.update(dict.fromkeys({sorted(HEAVY)}));"
        "import jc_envs.scripts.main as cli;"
        f"assert cli.__file__.startswith({str(site)!r}); cli.main()"
    )
    small = "--eval-tasks=18", "--rounds=1", "--seeds=2"
    env = {**os.environ, "PYTHONPATH": str(site)}
    printed = python("-c", main_job, "compare", *small, cwd=work, env=env)
    for env_id, policy in (("JointCore-v0", "gallop"), ("HiddenRule-v0", "anti-persistence")):
        summary = json.loads((work / "runs" / env_id / "summary.json").read_text())
        assert summary["policies"][policy]["episodes"] == 36
        assert policy in printed
        assert policy in (work / "runs" / env_id / "report.html").read_text("utf-8")
