"""`jc-envs reproduce evidence`, and what `compare` does on the evidence envs."""

import json
import re

import pytest
from evidence_files import unpacked
from mock_server import MockServer
from typer.testing import CliRunner

from jc_envs import UsageError
from jc_envs.agents.model_free.overlap_reader import OverlapReader
from jc_envs.agents.models import load_model
from jc_envs.experiments import compare
from jc_envs.scripts.main import app

FREE = "--actor=py:jc_envs.agents.model_free.overlap_reader.OverlapReader"


@pytest.fixture
def reproduce(reference, tmp_path):
    def run(*arguments, data=None):
        shared = f"--env-arg=data_dir={data or unpacked(reference)}", f"--out={tmp_path / 'out'}"
        done = CliRunner().invoke(
            app, ["reproduce", "evidence", *arguments, *shared], catch_exceptions=False
        )
        assert done.exit_code == 0, done.output
        return done.output

    return run


@pytest.fixture
def server():
    with MockServer("Paris") as server:
        yield server


@pytest.mark.slow
def test_the_first_part_resumes_and_a_smaller_sample_is_a_prefix(reproduce, server, tmp_path):
    model = "--model=openai:mock", f"--base-url={server.url}", f"--cache-dir={tmp_path / 'replies'}"
    model += ("--model-revision=1",)
    assert "first: HotpotQA-v0: 150 episodes" in reproduce("first", "--dry-run", *model)
    assert not server.requests and not (tmp_path / "out").exists()
    printed = reproduce("first", "--eval-tasks=4", *model)
    # This reader needs no record, so the search keeps none, and the answer.
    assert re.search(r"jointcore +4 of 4 +0% ", printed) and "Flan-T5 was tuned" in printed
    asked = len(server.requests)
    reproduce("first", "--eval-tasks=4", *model)
    reproduce("first", "--eval-tasks=2", *model)
    assert len(server.requests) == asked


@pytest.mark.slow
def test_the_scorer_is_trained_on_hotpotqa_and_used_elsewhere(reproduce, reference, tmp_path):
    hotpot, musique = "hotpot_dev_distractor_v1.json", "musique_ans_v1.0_dev.jsonl"
    few = json.loads((unpacked(reference) / hotpot).read_bytes())[:30]
    for entry in few:  # The cross-encoder takes long over whole paragraphs.
        entry["context"] = [[title, sentences[:1]] for title, sentences in entry["context"][:4]]
    (tmp_path / hotpot).write_text(json.dumps(few))
    (tmp_path / musique).symlink_to(unpacked(reference) / musique)
    policies = "--policy=full", "--policy=distilled"
    printed = reproduce("musique", *policies, "--eval-tasks=2", FREE, data=tmp_path)
    summary = json.loads((tmp_path / "out" / "musique-2" / "summary.json").read_bytes())
    full, distilled = summary["policies"].values()
    assert "Training the scorer" in printed and (tmp_path / "out" / "scorer.zip").exists()
    assert 0 < distilled["memory_cost"] < full["memory_cost"] and distilled["model_calls"] == 1


@pytest.mark.slow
def test_a_part_without_data_is_refused_if_named_and_else_left_out(reproduce, reference, tmp_path):
    name = "hotpot_dev_distractor_v1.json"
    (tmp_path / name).symlink_to(unpacked(reference) / name)
    printed = reproduce("--dry-run", "-p", "full", FREE, data=tmp_path)
    assert "'locomo' is left out" in printed and "ablations: HotpotQA-v0: 40 episodes" in printed
    with pytest.raises(UsageError, match="jc-envs data download locomo"):
        reproduce("first", "locomo", FREE, data=tmp_path)
    with pytest.raises(UsageError, match="Did you mean 'searches'"):
        reproduce("search", FREE)


def shouts_at_few_records(observation, history, seed):
    answer = OverlapReader()(observation)
    return f"The {answer.upper()}." if len(observation["memory"]) < 10 else answer


def test_a_search_takes_another_spelling_for_the_same_answer(reference):
    settings = {"env_args": {"data_dir": str(unpacked(reference))}, "eval_tasks": 10, "seeds": 1}
    full, pruned = compare(
        "HotpotQA-v0", ["full", "jointcore"], actor=shouts_at_few_records, **settings
    )
    assert pruned["score"] == full["score"] and pruned["memory_cost"] < full["memory_cost"] / 3


def names_what_it_was_shown(observation, history, seed):
    return " ".join(f"p{record.id}" for record in observation["memory"])


@pytest.mark.parametrize(("min_f1", "kept"), [(1, 6), (0.75, 4), (0.5, 2)])
def test_a_search_keeps_the_answer_exactly_or_within_an_f1(min_f1, kept, tmp_path):
    """An answer from n of 6 records has an F1 of 2n / (n + 6) with that from all."""
    line = {"question": "Which?", "answer": "p0", "documents": ["word"] * 6}
    (file := tmp_path / "one.jsonl").write_text(json.dumps(line))
    settings = {"config": {"pruning": {"min_f1": min_f1}}, "eval_split": "all", "seeds": 1}
    [row] = compare(str(file), ["jointcore"], actor=names_what_it_was_shown, **settings)
    assert row["memory_cost"] == kept


@pytest.mark.slow
def test_a_judge_stands_beside_the_f1_and_changes_no_score(server, tmp_path):
    server.reply = lambda prompt: "Paris, I think" if prompt.endswith("Answer:") else "yes"
    line = {"question": "Where?", "answer": "Paris", "documents": ["In Paris."]}
    (file := tmp_path / "one.jsonl").write_text(json.dumps(line))
    model = load_model("openai:mock", base_url=server.url, cache=False)
    [row] = compare(str(file), ["full"], model=model, judge=True, eval_split="all", seeds=1)
    assert (row["score"], row["judge_score"], row["model_calls"]) == (0.5, 1, 1)
