"""Write the archives and names.json, with the Python of an install of commit 877778d.

    OLD/.venv/bin/python tests/released/make_fixtures.py OLD REFERENCE_DATA

They stand for what users have on their disks, so later code must never write them.
"""

import contextlib
import importlib
import itertools
import json
import os
import re
import shutil
import sys
import tarfile
import tempfile
from pathlib import Path
from unittest import mock

HERE = Path(__file__).resolve().parent
sys.path.insert(0, str(HERE.parent / "support"))

import released  # noqa: E402
import typer  # noqa: E402
from alfworld_games import unpack_reference  # noqa: E402
from mock_server import MockServer  # noqa: E402

from jc_envs import Task, registry  # noqa: E402
from jc_envs.agents import load_memory, load_model, train_selector  # noqa: E402
from jc_envs.experiments import ModelStage, compare, explain, train_mode  # noqa: E402
from jc_envs.experiments.store import open_run  # noqa: E402
from jc_envs.scripts.main import app  # noqa: E402


def public_names(checkout):
    """Every `__all__`, and whatever the manual and the examples import or name."""
    names = set()
    for layer in ("jc_envs", "wrappers", "agents", "experiments"):
        for path in (checkout / layer).rglob("*.py"):
            if "__all__" in path.read_text("utf-8"):
                parts = ("jc_envs", *path.relative_to(checkout).with_suffix("").parts)
                module = ".".join(dict.fromkeys(parts)).removesuffix(".__init__")
                names |= {f"{module}.{name}" for name in importlib.import_module(module).__all__}
    for path in [
        checkout / "README.md",
        *checkout.glob("docs/**/*.md"),
        *checkout.glob("examples/*.py"),
    ]:
        text = path.read_text("utf-8")
        for module, listed in re.findall(r"from (jc_envs[\w.]*) import (.+)", text):
            names |= {f"{module}.{name.strip()}" for name in listed.split(",")}
        names |= set(re.findall(r"jc_envs\.\w+\.\w+", text))
    # Users hold these, though they never import them.
    names |= {"jc_envs.agents.models.LanguageModel", "jc_envs.agents.memories.StoredMemory"}
    return {
        "names": {name: released.shape(released.find(name)) for name in sorted(names)},
        "flags": released.flags(typer.main.get_command(app)),
        "step_limits": {env_id: limit for env_id, (_, limit, _) in registry.ENVS.items()},
    }


@contextlib.contextmanager
def stopped(target, calls):
    """Press Ctrl-C once a function has been called so often."""
    module, _, path = target.partition(":")
    *owners, name = path.split(".")
    owner = importlib.import_module(f"jc_envs.{module}")
    owner = getattr(owner, owners[0]) if owners else owner
    real, count = getattr(owner, name), itertools.count(1)

    def counted(*arguments, **options):
        result = real(*arguments, **options)
        if next(count) == calls:
            raise KeyboardInterrupt
        return result

    with mock.patch.object(owner, name, counted), contextlib.suppress(KeyboardInterrupt):
        yield
        raise AssertionError(f"{target} was called fewer than {calls} times")


def write_policies():
    train_selector(out="selector.zip", **released.SELECTOR_TRAINING)
    with stopped("agents.training:_store", 1):
        train_selector(out="stopped-selector.zip", **released.SELECTOR_TRAINING)
    for algorithm in ("ppo", "dqn"):
        train_mode(out=f"mode-{algorithm}.zip", algorithm=algorithm, **released.MODE_TRAINING)
    with stopped("agents.mode_trainer:_Journal.put", 33):
        train_mode(out="stopped-mode.zip", **released.MODE_TRAINING)


def write_run(name, url):
    """The run whole and stopped half-way. Returns what `explain` says of a failure."""
    served = {"base_url": url} if name == "model" else {}
    arguments = {**released.RUNS[name], **served, "progress": False}
    compare(out=f"runs/{name}", **arguments)
    with open_run(Path("runs", name)) as store:
        rows = [row for label in store.meta("policies") for row in store.rows(label)]
    with stopped("experiments.store:RunStore.add_episode", len(rows) // 2):
        compare(out=f"stopped/{name}", **arguments)
    # The page is large, and `report` writes it where it is missing.
    if name != "plug-ins":
        Path("runs", name, "report.html").unlink()
    failed = [row for row in rows if not row.success and row.phase == "test"]
    for row in failed:
        episode = f"{row.policy}/{row.seed}/{row.id}"
        found = explain(f"runs/{name}", episode, max_replays=24, progress=False, **served)
        if found.causes:
            break
    return json.loads(found.to_json())


def write_studies(model):
    stage = ModelStage(model)
    stage.run(released.STUDY_TASKS, "studies/model")
    stage.stress(1, "studies/stress")
    stage.transfer(model, 2, "studies/transfer")
    with stopped("experiments.studies.stage_store:_write", 2):
        stage.run(released.STUDY_TASKS, "studies/stopped")


def describe_memories(model):
    memory = load_memory("runs/memories/memories/joint-seed0.json")
    memory.quarantine(next(memory.provenance()).id)
    memory.save("quarantined.json")
    described = {}
    for path in [*sorted(Path("runs").glob("*/memories/*seed0.json")), Path("quarantined.json")]:
        memory = load_memory(path, model if "model" in path.parts else None)
        described[path.as_posix()] = {
            "origins": [origin.id for origin in memory.provenance()],
            "quarantined": memory.quarantined,
            "recalled": [record.text for record in memory.recall(Task(released.TASK)).records],
        }
    return described


def write_all(checkout, reference):
    Path("old_examples").mkdir()
    for name in ("my_env.py", "my_memory.py"):
        shutil.copy(checkout / "examples" / name, "old_examples")
    write_policies()
    with MockServer(released.scripted_reply) as server:
        model = load_model("openai:scripted", base_url=server.url, cache_dir="replies")
        expected = {"explanations": {name: write_run(name, server.url) for name in released.RUNS}}
        write_studies(model)
        expected["memories"] = describe_memories(model)
        expected["served_replies"] = released.ask(model)
    expected["local_replies"] = released.ask(load_model(released.LOCAL_MODEL, cache_dir="replies"))
    with tempfile.TemporaryDirectory() as games:
        data = {"data_dir": str(unpack_reference(reference, games))}
        expected["alfworld"] = compare(**released.ALFWORLD, env_args=data, progress=False)
    Path("expected.json").write_text(json.dumps(expected, indent=1))


def without_owner(member):
    return (
        None
        if "__pycache__" in member.name
        else member.replace(mtime=0, uname="", gname="", deep=False)
    )


def main(checkout, reference):
    (HERE / "names.json").write_text(
        re.sub(r"\n {3,}|\n  (?=[]}])", " ", json.dumps(public_names(checkout), indent=1)) + "\n"
    )
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        sys.path.insert(0, scratch)
        write_all(checkout, reference)
        with (
            tarfile.open(HERE / "policies.tar.xz", "w:xz") as policies,
            tarfile.open(HERE / "runs.tar.xz", "w:xz") as runs,
        ):
            for path in sorted(Path().iterdir()):
                (policies if ".zip" in path.name else runs).add(path, filter=without_owner)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as cache:
        os.environ["JC_ENVS_CACHE"] = cache
        main(*(Path(argument).resolve() for argument in sys.argv[1:]))
