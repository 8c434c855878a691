import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from jc_envs import UsageError
from jc_envs.registry import HOMES, make, parts

ROOT = Path(__file__).parents[2]
NEW_FILES = {
    "jc_envs/pruning/methods/first.py": """
from jc_envs.registry import Part
from . import Search

PARTS = [Part("first", "keeps the first record", Search(lambda probe, k: probe.subset([0])))]
""",
    "agents/memories/motto.py": """
from jc_envs import Recall, Record
from .base import StoredMemory

class Motto(StoredMemory):
    name = "motto"
    summary = "Shows one motto."

    def recall(self, task):
        return Recall((Record("motto", "Look before you leap."),))

    def _learn(self, episodes):
        pass
""",
    "experiments/planning/protocols/backwards.py": """
from . import Learn, Play, ProtocolPart, Save

def backwards(tasks, spec, seed, memory):
    yield Learn(demonstrations=True)
    yield Save()
    yield Play("test", tasks.held_out_jobs(seed, round=0)[::-1])

PARTS = [ProtocolPart("backwards", "the held-out tasks, from the last", backwards)]
""",
}


@pytest.mark.slow
def test_a_new_memory_pruner_or_protocol_is_one_new_file(tmp_path):
    for folder in ("jc_envs", "wrappers", "agents", "experiments", "scripts"):
        shutil.copytree(ROOT / folder, tmp_path / folder, symlinks=True)
    for name, text in NEW_FILES.items():
        (tmp_path / name).write_text(text)
    command = "compare HiddenRule-v0 -p motto+first --protocol backwards --eval-tasks 3 --out run"
    done = subprocess.run(
        [sys.executable, "-c", "from jc_envs.scripts.main import main; main()", *command.split()],
        cwd=tmp_path,
        env=os.environ | {"PYTHONPATH": str(tmp_path)},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    summary = json.loads((tmp_path / "run" / "summary.json").read_text())
    row = summary["policies"]["motto+first"]
    assert (summary["about"]["protocol"], row["episodes"]) == ("backwards", 9)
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
