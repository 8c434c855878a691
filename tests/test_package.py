import ast
import importlib
import json
import os
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
LAYERS = ["jc_envs", "wrappers", "agents", "experiments", "scripts"]
HEAVY = {"torch", "transformers", "stable_baselines3", "openai", "ray", "spacy", "scienceworld"}


def python(*arguments, **options):
    done = subprocess.run([sys.executable, *arguments], capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout


def imported_layers(path):
    for node in ast.walk(ast.parse(path.read_bytes())):
        if isinstance(node, ast.Import):
            names = [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            package = "jc_envs" if node.level else ""
            names = [f"{package}.{node.module}.{alias.name}".strip(".") for alias in node.names]
            names = names if not node.level or path.parent.name == "jc_envs" else []
        else:
            continue
        for name in names:
            top, layer, *_ = [*name.split("."), ""]
            if top == "jc_envs" and layer in LAYERS:
                yield layer


@pytest.mark.parametrize("layer", LAYERS)
def test_a_layer_imports_only_from_those_above_it(layer):
    found = {name for path in (ROOT / layer).rglob("*.py") for name in imported_layers(path)}
    assert found <= set(LAYERS[: LAYERS.index(layer) + 1])
    assert found or layer in LAYERS[:2]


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
        shutil.copytree(ROOT / layer, source / layer)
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
