"""All that the earlier releases stored opens whole, and goes on to the same results."""

import csv
import itertools
import json
import shutil
import sys
import tarfile
from pathlib import Path

import numpy as np
import pytest
import released
from alfworld_games import unpack_reference
from mock_server import MockServer

from jc_envs import Task, UsageError
from jc_envs.agents import audit_memory, load_memory, load_model, train_selector
from jc_envs.experiments import ModelStage, compare, explain, tabulate_runs, train_mode
from jc_envs.migrate.audits import released_journal
from jc_envs.pruning.policy_file import load_policy

FIGURES = ("episodes", "success", "score", "steps", "model_calls", "memory_cost", "prompt_tokens")
COLUMNS = ("policy", "seed", "phase", "round", "task_id", "success", "score", "steps", "mode")
RUNS = released.RUNS | released.LATER_RUNS
MODEL_FREE = ["pruners", "memories", "plug-ins"]


def each(argument, of_both, only_later=()):
    """Run a test for each release, with the values that it has."""
    cases = [("0.1", value) for value in of_both]
    cases += [("0.2", value) for value in (*of_both, *only_later)]
    return pytest.mark.parametrize(f"release, {argument}", cases)


each_release = pytest.mark.parametrize("release", ["0.1", "0.2"])
first_release = pytest.mark.parametrize("release", ["0.1"])
second_release = pytest.mark.parametrize("release", ["0.2"])
each_run = each("name", released.RUNS, released.LATER_RUNS)
each_model_free_run = each("name", MODEL_FREE, ["questions", "repair"])


@pytest.fixture(scope="module")
def unpacked(tmp_path_factory):
    folder = tmp_path_factory.mktemp("released")
    for path in Path(__file__).parent.glob("*/*.tar.xz"):
        with tarfile.open(path) as archive:
            archive.extractall(folder / path.parent.name, filter="data")
    return folder


@pytest.fixture(autouse=True)
def expected(unpacked, release, tmp_path, monkeypatch):
    """Stand in a folder with all that was stored, and give what that release said of it."""
    shutil.copytree(unpacked / release, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", [str(tmp_path), *sys.path])
    monkeypatch.delitem(sys.modules, "old_app", raising=False)
    return read("expected.json")


@pytest.fixture
def server():
    with MockServer(released.scripted_reply) as running:
        yield running


@pytest.fixture
def model(server):
    return load_model("openai:scripted", base_url=server.url, cache_dir="replies", trust_cache=True)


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


def run(name, out, server, **options):
    if "model" in RUNS[name]:
        options |= {"base_url": server.url, "resume": True}
    elif name == "plug-ins":
        options |= {"resume": True}
    return figures(compare(out=out, progress=False, **RUNS[name], **options))


@pytest.mark.slow
@each_run
def test_a_finished_run_is_shown_as_stored(name, server):
    before, listed = stored_figures(name), episodes(f"runs/{name}")
    file = Path("runs", name, "run.sqlite").read_bytes()
    assert run(name, f"runs/{name}", server) == before
    assert Path("runs", name, "run.sqlite").read_bytes() == file
    assert episodes(f"runs/{name}") == listed
    assert server.requests == []


@pytest.mark.slow
@each_model_free_run
def test_a_stopped_run_ends_as_the_whole_one_did(name, server):
    assert run(name, f"stopped/{name}", server) == stored_figures(name)
    assert episodes(f"stopped/{name}") == episodes(f"runs/{name}")


@each("folder", ["runs", "stopped"])
def test_an_earlier_run_with_plug_ins_needs_the_flag_too(folder):
    with pytest.raises(UsageError, match="--resume"):
        compare(out=f"{folder}/plug-ins", **RUNS["plug-ins"])


@second_release
def test_a_stopped_run_with_a_model_goes_on_and_pays_for_no_stored_episode(server):
    policies = {"policies": ["none", "trajectory"], "base_url": server.url, "trust_cache": True}
    rows = compare(out="stopped/model", resume=True, progress=False, **RUNS["model"] | policies)
    stored = read("runs/model/summary.json")["policies"]
    for row in (row for row in rows if row["policy"] in policies["policies"]):
        assert row["success"] == stored[row["policy"]]["success"]
    assert server.requests == []


@first_release
def test_a_stopped_run_with_a_model_is_not_mixed_with_todays_prompts(server):
    before = Path("stopped/model/run.sqlite").read_bytes()
    with pytest.raises(UsageError, match="gets a prompt that it did not get then"):
        run("model", "stopped/model", server)
    assert Path("stopped/model/run.sqlite").read_bytes() == before
    assert server.requests == []


@pytest.mark.parametrize("name", [*MODEL_FREE, "questions", "repair"])
@second_release
def test_a_new_model_free_run_has_the_same_successes_and_costs(name, server):
    assert run(name, None, server) == stored_figures(name)


@pytest.mark.slow
@first_release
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


@each("name", MODEL_FREE)
def test_a_failure_gets_the_same_explanation(name, expected):
    before = expected["explanations"][name]
    found = explain(f"runs/{name}", before["episode"], max_replays=24, progress=False)
    now = json.loads(found.to_json())
    for key in ("verdict", "task_id", "removals", "causes", "origins"):
        assert now[key] == before[key]


@second_release
def test_a_models_failure_is_explained_from_the_stored_replies(expected, server):
    before = expected["explanations"]["model"]
    options = {"base_url": server.url, "cache_dir": "empty", "progress": False}
    found = explain("runs/model", before["episode"], max_replays=24, **options)
    assert json.loads(found.to_json())["causes"] == before["causes"]


@first_release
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


@each_release
def test_every_kind_of_memory_recalls_the_same_and_survives_another_save(release, expected, model):
    kinds = {read(path)["memory"] for path in expected["memories"]}
    later = released.PUBLISHED if release == "0.2" else ()
    assert kinds == {*released.MEMORIES, *released.BASELINES, *later} - {"none"}
    for path, before in expected["memories"].items():
        own_model = model if "/model/" in path or "/published/" in path else None
        load_memory(path, own_model).save("again.json")
        for memory in (load_memory(file, own_model) for file in (path, "again.json")):
            assert [origin.id for origin in memory.provenance()] == before["origins"], path
            assert list(memory.quarantined) == before["quarantined"], path
            recalled = memory.recall(Task(released.TASK)).records
            # Since 0.2, a language model is shown a trajectory in a shorter form.
            lines = 1 if own_model and release == "0.1" else None
            assert [record.text.split("\n")[:lines] for record in recalled] == [
                text.split("\n")[:lines] for text in before["recalled"]
            ], path


@each_release
def test_a_servers_replies_are_still_free(expected, model, server):
    assert released.ask(model) == expected["served_replies"]
    assert server.requests == []


@pytest.mark.slow
@each_release
def test_a_local_models_replies_are_still_free(expected):
    model = load_model(released.LOCAL_MODEL, cache_dir="replies", max_calls=0, device="cpu")
    assert released.ask(model) == expected["local_replies"]


@each("folder", ["model", "stopped", "stress", "transfer"])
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


@each("algorithm", ["ppo", "dqn"])
def test_a_finished_mode_policy_is_kept(algorithm):
    out = Path(f"mode-{algorithm}.zip")
    before = out.read_bytes()
    spec = train_mode(out=out, algorithm=algorithm, **released.MODE_TRAINING)
    assert (spec, out.read_bytes()) == (f"anti-persistence:{out}", before)
    with pytest.raises(UsageError, match="seed"):
        train_mode(out=out, algorithm=algorithm, seed=1, **released.MODE_TRAINING)


@each_release
def test_a_finished_selector_is_kept():
    before = Path("selector.zip").read_bytes()
    assert callable(train_selector(out="selector.zip", **released.SELECTOR_TRAINING))
    assert Path("selector.zip").read_bytes() == before


@first_release
def test_a_training_that_the_first_release_left_unfinished_is_refused_and_left_alone():
    with pytest.raises(UsageError, match="start again"):
        train_mode(out="stopped-mode.zip", **released.MODE_TRAINING)
    with pytest.raises(UsageError, match="start again"):
        train_selector(out="stopped-selector.zip", **released.SELECTOR_TRAINING)
    assert Path("stopped-mode.zip.training/episodes.jsonl").exists()


def weights(path, kind):
    layers = load_policy(Path(path), kind).layers
    return np.concatenate([part.ravel() for layer in layers for part in layer])


@pytest.mark.slow
@second_release
def test_a_stopped_training_ends_as_the_whole_one_did():
    train_mode(out="stopped-mode.zip", **released.MODE_TRAINING)
    whole = weights("mode-ppo.zip", "mode")
    assert weights("stopped-mode.zip", "mode") == pytest.approx(whole, abs=1e-4)
    train_selector(out="stopped-selector.zip", **released.SELECTOR_TRAINING)
    # Another processor's rounding can alter a few sampled actions. Another start is far off.
    whole = weights("selector.zip", "selector")
    assert weights("stopped-selector.zip", "selector") == pytest.approx(whole, abs=0.02)


@second_release
def test_an_audits_stored_answers_are_not_paid_for_again():
    # The file's name depends on the folder in which the audit ran.
    folder, store = Path("replies/audits"), str(Path("memory.jsonl").absolute())
    finished = max(folder.iterdir(), key=lambda path: path.stat().st_size)
    finished.rename(released_journal(folder, ["old_app:answer"], "1", store))
    kept = {"model_settings": {"cache_dir": "replies"}, "agent_version": "1"}
    found = audit_memory(**released.AUDIT, **kept, max_calls=0)
    assert found.reused_calls == found.calls == json.loads(Path("audit.json").read_text())["calls"]


@second_release
def test_an_audit_serves_as_a_baseline():
    assert not audit_memory(**released.AUDIT, baseline="audit.json").regressions
    Path("memory.jsonl").write_text(Path("memory.jsonl").read_text().replace("Lima", "Rome"))
    regressions = audit_memory(**released.AUDIT, baseline="audit.json").regressions
    assert any("Bo" in regression for regression in regressions)


@second_release
def test_a_study_of_runs_is_made_again_from_its_stored_episodes(cli):
    def successes():
        return [
            row["success"] for row in read("studies/ablations/ablations.json")["sweeps"]["gamma"]
        ]

    before = successes()
    said = cli(*released.ABLATIONS.split(), "--out=studies/ablations").stderr
    assert successes() == before
    assert "56 stored episodes reused" in said
