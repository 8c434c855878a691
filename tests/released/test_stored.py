"""All that commit 877778d stored opens whole, and goes on to the same results."""

import csv
import itertools
import json
import shutil
import sys
import tarfile
from pathlib import Path

import pytest
import released
from alfworld_games import unpack_reference
from mock_server import MockServer

from jc_envs import Task, UsageError
from jc_envs.agents import load_memory, load_model, train_selector
from jc_envs.experiments import ModelStage, compare, explain, tabulate_runs, train_mode

FIGURES = ("episodes", "success", "score", "steps", "model_calls", "memory_cost", "prompt_tokens")
COLUMNS = ("policy", "seed", "phase", "round", "task_id", "success", "score", "steps", "mode")
each_run = pytest.mark.parametrize("name", released.RUNS)
each_model_free_run = pytest.mark.parametrize("name", ["pruners", "memories", "plug-ins"])


@pytest.fixture(scope="module")
def unpacked(tmp_path_factory):
    folder = tmp_path_factory.mktemp("released")
    for path in Path(__file__).parent.glob("*.tar.xz"):
        with tarfile.open(path) as archive:
            archive.extractall(folder, filter="data")
    return folder


@pytest.fixture(autouse=True)
def expected(unpacked, tmp_path, monkeypatch):
    """Stand in a folder with all that was stored, and give what that commit said of it."""
    shutil.copytree(unpacked, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", [str(tmp_path), *sys.path])
    return read("expected.json")


@pytest.fixture
def server():
    with MockServer(released.scripted_reply) as running:
        yield running


@pytest.fixture
def model(server):
    return load_model("openai:scripted", base_url=server.url, cache_dir="replies")


def read(path):
    return json.loads(Path(path).read_bytes())


def figures(rows):
    return {(row["policy"], name): row[name] for row in rows for name in FIGURES}


def stored_figures(name):
    policies = read(f"runs/{name}/summary.json")["policies"]
    return pytest.approx(figures({"policy": label, **row} for label, row in policies.items()))


def episodes(folder):
    with Path(folder, "episodes.csv").open(encoding="utf-8-sig", newline="") as file:
        return sorted([row[name] for name in COLUMNS] for row in csv.DictReader(file))


def run(name, out, server):
    served = {"base_url": server.url} if name == "model" else {}
    return figures(compare(out=out, progress=False, **released.RUNS[name], **served))


@pytest.mark.slow
@each_run
def test_a_finished_run_is_shown_as_stored(name, server):
    before, listed = stored_figures(name), episodes(f"runs/{name}")
    assert run(name, f"runs/{name}", server) == before
    assert episodes(f"runs/{name}") == listed
    assert server.requests == []


@pytest.mark.slow
@each_model_free_run
def test_a_stopped_run_ends_as_the_whole_one_did(name, server):
    assert run(name, f"stopped/{name}", server) == stored_figures(name)
    assert episodes(f"stopped/{name}") == episodes(f"runs/{name}")


def test_a_stopped_run_with_a_model_is_not_mixed_with_todays_prompts(server):
    before = Path("stopped/model/run.sqlite").read_bytes()
    with pytest.raises(UsageError, match="gets a prompt that it did not get then"):
        run("model", "stopped/model", server)
    assert Path("stopped/model/run.sqlite").read_bytes() == before
    assert server.requests == []


@each_model_free_run
def test_a_new_model_free_run_has_the_same_successes_and_costs(name, server):
    assert run(name, None, server) == stored_figures(name)


@pytest.mark.slow
def test_alfworld_has_the_same_successes_and_costs(expected, reference, tmp_path):
    data = {"data_dir": str(unpack_reference(reference, tmp_path / "games"))}
    rows = compare(**released.ALFWORLD, env_args=data, progress=False)
    assert figures(rows) == pytest.approx(figures(expected["alfworld"]))


@pytest.mark.slow
@each_run
def test_a_run_is_reported(name):
    table = tabulate_runs([f"runs/{name}"], format="markdown")
    page = Path("runs", name, "report.html").read_text("utf-8")
    for label, row in read(f"runs/{name}/summary.json")["policies"].items():
        [line] = [line for line in table.splitlines() if line.startswith(f"| {label} ")]
        assert f"{100 * row['success']:.1f}" in line
        assert label in page


@each_model_free_run
def test_a_failure_gets_the_same_explanation(name, expected):
    before = expected["explanations"][name]
    found = explain(f"runs/{name}", before["episode"], max_replays=24, progress=False)
    now = json.loads(found.to_json())
    for key in ("verdict", "task_id", "removals", "causes", "origins"):
        assert now[key] == before[key]


def test_a_models_failure_is_explained_under_todays_prompt_if_it_repeats(expected, server):
    before = expected["explanations"]["model"]
    record = before["records"][0]
    found = {}
    for wrong, right in itertools.permutations(["EXECUTE", "HOLD"]):
        server.reply = lambda prompt, w=wrong, r=right: w if record["text"] in prompt else r
        own = {"base_url": server.url, "cache_dir": wrong, "progress": False}
        explained = explain("runs/model", before["episode"], max_replays=24, **own)
        found[explained.verdict] = explained.causes
    assert found == {"explained": ((record["id"],),), "not-repeated": ()}


def test_every_kind_of_memory_recalls_the_same_and_survives_another_save(expected, model):
    kinds = {read(path)["memory"] for path in expected["memories"]}
    assert kinds == {*released.MEMORIES, *released.BASELINES} - {"none"}
    for path, before in expected["memories"].items():
        own_model = model if "/model/" in path else None
        load_memory(path, own_model).save("again.json")
        for memory in (load_memory(file, own_model) for file in (path, "again.json")):
            assert [origin.id for origin in memory.provenance()] == before["origins"], path
            assert list(memory.quarantined) == before["quarantined"], path
            recalled = memory.recall(Task(released.TASK)).records
            # A language model is now shown a trajectory in a shorter form.
            lines = 1 if own_model else None
            assert [record.text.split("\n")[:lines] for record in recalled] == [
                text.split("\n")[:lines] for text in before["recalled"]
            ], path


def test_a_servers_replies_are_still_free(expected, model, server):
    assert released.ask(model) == expected["served_replies"]
    assert server.requests == []


@pytest.mark.slow
def test_a_local_models_replies_are_still_free(expected):
    model = load_model(released.LOCAL_MODEL, cache_dir="replies", max_calls=0, device="cpu")
    assert released.ask(model) == expected["local_replies"]


@pytest.mark.parametrize("folder", ["model", "stopped", "stress", "transfer"])
def test_a_study_goes_on_to_the_same_summary(folder, model, server):
    before = read(f"studies/{folder.replace('stopped', 'model')}/summary.json")
    stage, out = ModelStage(model), f"studies/{folder}"
    if folder == "stress":
        now = stage.stress(1, out)
    elif folder == "transfer":
        now = stage.transfer(model, 2, out)
    else:
        now = stage.run(released.STUDY_TASKS, out)
    assert means(before).items() <= means(now).items()
    assert means(before)
    assert server.requests == []


def means(summary, path=""):
    found = {path: round(summary["mean"], 9)} if summary.get("mean") is not None else {}
    for key, value in summary.items():
        found |= means(value, f"{path}/{key}") if isinstance(value, dict) else {}
    return found


@pytest.mark.parametrize("algorithm", ["ppo", "dqn"])
def test_a_finished_mode_policy_is_kept(algorithm):
    out = Path(f"mode-{algorithm}.zip")
    before = out.read_bytes()
    spec = train_mode(out=out, algorithm=algorithm, **released.MODE_TRAINING)
    assert (spec, out.read_bytes()) == (f"anti-persistence:{out}", before)
    with pytest.raises(UsageError, match="seed"):
        train_mode(out=out, algorithm=algorithm, seed=1, **released.MODE_TRAINING)


def test_a_finished_selector_is_kept():
    before = Path("selector.zip").read_bytes()
    assert callable(train_selector(out="selector.zip", **released.SELECTOR_TRAINING))
    assert Path("selector.zip").read_bytes() == before


def test_a_training_that_the_first_release_left_unfinished_is_refused_and_left_alone():
    with pytest.raises(UsageError, match="start again"):
        train_mode(out="stopped-mode.zip", **released.MODE_TRAINING)
    with pytest.raises(UsageError, match="start again"):
        train_selector(out="stopped-selector.zip", **released.SELECTOR_TRAINING)
    assert Path("stopped-mode.zip.training/episodes.jsonl").exists()
