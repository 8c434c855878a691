import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from jc_envs import UsageError
from jc_envs.registry import HOMES, make, parts

ROOT = Path(__file__).parents[2]
GUIDE = (ROOT / "docs" / "contributing.md").read_text("utf-8")
NEW_FILES = dict(re.findall(r'^```py title="(.*?)"\n(.*?)^```$', GUIDE, re.DOTALL | re.MULTILINE))


@pytest.mark.slow
def test_a_new_memory_pruner_or_protocol_is_one_new_file(tmp_path):
    for folder in ("jc_envs", "wrappers", "agents", "experiments", "scripts"):
        shutil.copytree(ROOT / folder, tmp_path / folder, symlinks=True)
    for name, text in NEW_FILES.items():
        (tmp_path / name).write_text(text)
    command = re.search(r"^\$ jc-envs (.*)", GUIDE, re.MULTILINE)[1]
    done = subprocess.run(
        [sys.executable, "-c", "from jc_envs.scripts.main import main; main()", *command.split()],
        cwd=tmp_path,
        env=os.environ | {"PYTHONPATH": str(tmp_path)},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    summary = json.loads((tmp_path / "run" / "summary.json").read_text())
    row = summary["policies"]["motto+best-or-all"]
    assert (summary["about"]["protocol"], row["episodes"]) == ("backwards", 30)
    assert row["memory_cost"] < row["unpruned_memory_cost"]


@pytest.mark.parametrize("kind", HOMES)
def test_every_part_has_a_summary_and_a_source_that_loads(kind):
    for part in parts(kind).values():
        assert part.summary and part.load() is not None


def test_a_users_class_gets_its_settings_and_the_supplies_that_it_names():
    class Counter:
        def __init__(self, seed, step=1):
            self.value = seed + step

    assert make("actor", Counter, {"step": 2}, seed=40, model=None).value == 42
    with pytest.raises(UsageError, match="Did you mean 'step'"):
        make("actor", Counter, {"stpe": 2}, seed=40)
    with pytest.raises(UsageError, match="Counter needs seed"):
        make("actor", Counter)


def test_an_unknown_name_gets_the_nearest_one():
    with pytest.raises(UsageError, match="Did you mean 'reader'"):
        make("actor", "raeder")
