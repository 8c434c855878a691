"""Write the archives in 0.2/, with the Python of an install of that release.

    OLD/.venv/bin/python tests/released/make_fixtures.py OLD

The archives in 0.1/ were written in the same way, with that release's names in this script.
They stand for what users have on their disks, so later code must never write them.
"""

import contextlib
import importlib
import itertools
import json
import os
import shutil
import sys
import tarfile
import tempfile
from pathlib import Path
from unittest import mock

HERE = Path(__file__).resolve().parent
sys.path.insert(0, str(HERE.parent / "support"))

import gymnasium as gym  # noqa: E402
import released  # noqa: E402
from mock_server import MockServer  # noqa: E402

from jc_envs import ModelUnavailableError, Task  # noqa: E402
from jc_envs.agents import audit_memory, load_memory, load_model, train_scorer, train_selector  # noqa: E402
from jc_envs.experiments import ModelStage, compare, explain, train_mode  # noqa: E402
from jc_envs.experiments.running.store import open_run  # noqa: E402
from jc_envs.scripts.main import app  # noqa: E402

OLD_APP = """calls = []

def answer(records, question):
    calls.append(question)
    return next((record.text for record in records if question in record.text), "unknown")
"""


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
    with stopped("agents.training.ppo:_store", 1):
        train_selector(out="stopped-selector.zip", **released.SELECTOR_TRAINING)
    for algorithm in ("ppo", "dqn"):
        train_mode(out=f"mode-{algorithm}.zip", algorithm=algorithm, **released.MODE_TRAINING)
    with stopped("agents.training.journal:Journal.put", 33):
        train_mode(out="stopped-mode.zip", **released.MODE_TRAINING)


def write_run(name, url):
    """The run whole and stopped half-way. Returns what `explain` says of a failure."""
    asked = (released.RUNS | released.LATER_RUNS)[name]
    served = {"base_url": url} if "model" in asked else {}
    arguments = {**asked, **served, "progress": False}
    compare(out=f"runs/{name}", **arguments)
    with open_run(Path("runs", name)) as store:
        rows = [row for label in store.meta("policies") for row in store.rows(label)]
    with stopped("experiments.running.store:RunStore.add_episode", len(rows) // 2):
        compare(out=f"stopped/{name}", **arguments)
    # The page is large, and `report` writes it where it is missing.
    if name != "plug-ins":
        Path("runs", name, "report.html").unlink()
    failed = [row for row in rows if not row.success and row.phase == "test"]
    if name in released.LATER_RUNS:
        return None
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
    with stopped("experiments.studies.jointcore.stage_store:_write", 2):
        stage.run(released.STUDY_TASKS, "studies/stopped")


def write_scorer():
    def question(number):
        pages = [f"Box {number + step} holds the word w{number + step}." for step in (7, 3, 0, 9)]
        return {
            "id": str(number),
            "question": f"Which word does box {number} hold?",
            "answer": f"w{number}",
            "documents": [{"id": f"d{n}", "text": text} for n, text in enumerate(pages)],
            "split": "train" if number < 30 else "test",
        }

    def reader(observation, history, seed):
        box = f"Box {observation['task'].split()[4]} "
        return next((r.text.split()[-1] for r in observation["memory"] if box in r.text), "none")

    write_lines("questions.jsonl", map(question, range(40)))
    env = gym.make("Questions-v0", path="questions.jsonl", split="train")
    train_scorer(env, reader, "scorer.zip", reranker=None, show_progress=False)


def write_audits():
    facts = ["Ann lives in Porto.", "Ann lives in Oslo.", "Bo lives in Lima.", "Cy is tall."]
    write_lines("memory.jsonl", ({"id": f"m{n}", "text": text} for n, text in enumerate(facts)))
    cases = {"Ann": "Oslo", "Bo": "Lima"}
    write_lines("cases.jsonl", ({"question": q, "expect": a} for q, a in cases.items()))
    Path("old_app.py").write_text(OLD_APP)
    Path("audit.json").write_text(audit_memory(**released.AUDIT).to_json())
    kept = {"model_settings": {"cache_dir": "replies"}, "workers": 1}
    audit_memory(**released.AUDIT, **kept, agent_version="1")
    with contextlib.suppress(ModelUnavailableError):
        audit_memory(**released.AUDIT, **kept, max_calls=3)


def write_lines(name, rows):
    Path(name).write_text("".join(json.dumps(row) + "\n" for row in rows))


def describe_memories(model):
    memory = load_memory("runs/memories/memories/joint-seed0.json")
    memory.quarantine(next(memory.provenance()).id)
    memory.save("quarantined.json")
    described = {}
    for path in [*sorted(Path("runs").glob("*/memories/*seed0.json")), Path("quarantined.json")]:
        memory = load_memory(path, model if {"model", "published"} & set(path.parts) else None)
        described[path.as_posix()] = {
            "origins": [origin.id for origin in memory.provenance()],
            "quarantined": memory.quarantined,
            "recalled": [record.text for record in memory.recall(Task(released.TASK)).records],
        }
    return described


def write_all(checkout):
    Path("old_examples").mkdir()
    for name in ("my_env.py", "my_memory.py"):
        shutil.copy(checkout / "examples" / name, "old_examples")
    write_policies()
    write_scorer()
    write_audits()
    app([*released.ABLATIONS.split(), "--out=studies/ablations"], standalone_mode=False)
    for page in Path("studies").rglob("*.html"):
        page.unlink()
    with MockServer(released.scripted_reply) as server:
        model = load_model("openai:scripted", base_url=server.url, cache_dir="replies")
        expected = {"explanations": {name: write_run(name, server.url) for name in released.RUNS}}
        for name in released.LATER_RUNS:
            write_run(name, server.url)
        write_studies(model)
        expected["memories"] = describe_memories(model)
        expected["served_replies"] = released.ask(model)
    expected["local_replies"] = released.ask(load_model(released.LOCAL_MODEL, cache_dir="replies"))
    Path("expected.json").write_text(json.dumps(expected, indent=1))


def without_owner(member):
    return (
        None
        if "__pycache__" in member.name
        else member.replace(mtime=0, uname="", gname="", deep=False)
    )


def main(checkout):
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        sys.path.insert(0, scratch)
        write_all(checkout)
        with (
            tarfile.open(HERE / "0.2" / "policies.tar.xz", "w:xz") as policies,
            tarfile.open(HERE / "0.2" / "runs.tar.xz", "w:xz") as runs,
        ):
            for path in sorted(Path().iterdir()):
                (policies if ".zip" in path.name else runs).add(path, filter=without_owner)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as cache:
        os.environ["JC_ENVS_CACHE"] = cache
        main(*(Path(argument).resolve() for argument in sys.argv[1:]))
