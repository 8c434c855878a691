"""What `--dry-run` prints, held against what a run then takes."""

import re

import numpy as np
import pytest
from forecast_check import forecast_and_run
from mock_server import MockServer
from typer.testing import CliRunner

from jc_envs.experiments import paired_test
from jc_envs.scripts.main import app

SIZES = {"demos": 4, "rounds": 2, "train_tasks": 4, "eval_tasks": 4, "seeds": 1}
POLICIES = {
    "HiddenRule-v0": ["none", "anti-persistence", "expel"],
    "ALFWorld-v0": ["none", "joint"],
    "WebShop-v0": ["abstraction"],
    "HotpotQA-v0": ["full", "bm25:2", "gallop"],
}


def dry_run(*arguments):
    done = CliRunner().invoke(app, ["compare", *map(str, arguments), "--dry-run"])
    assert done.exit_code == 0, done.output
    return done.output


@pytest.mark.slow
@pytest.mark.parametrize("env_id", POLICIES)
def test_the_likely_figure_is_within_a_factor_of_two_of_a_good_run(env_id, reference, tmp_path):
    sizes = SIZES | ({"demos": 0} if env_id == "HotpotQA-v0" else {})
    for item, calls, tokens in forecast_and_run(
        env_id, POLICIES[env_id], reference, tmp_path, **sizes
    ):
        assert 0.5 <= item.likely.calls / calls <= 2, item
        assert 0.5 <= item.likely.tokens / tokens <= 2, item


@pytest.mark.slow
def test_the_upper_limit_holds_for_an_actor_that_gets_lost(reference, tmp_path):
    found = forecast_and_run("WebShop-v0", ["expel"], reference, tmp_path, wanders=True, **SIZES)
    for item, calls, tokens in found:
        assert calls <= item.most.calls and tokens <= item.most.tokens


def test_each_policy_is_priced_and_the_server_is_asked_nothing():
    with MockServer("HOLD") as server:
        model = "--model=openai:mock", f"--base-url={server.url}", "--price=1000,1000"
        said = dry_run("JointCore-v0", "-p", "full", "-p", "jointcore", *model)
    assert not server.requests
    rows = {line.split()[0]: line.split()[1:] for line in said.splitlines() if "$" in line}
    full, search = ([float(re.sub("[$,]", "", cell)) for cell in rows[p]] for p in list(rows)[:2])
    assert full[0] == 3 * 200 * 3 and full[0] < search[0] < search[1]
    for calls, most_calls, tokens, most_tokens, usd, most_usd in (full, search):
        assert calls <= most_calls and tokens < most_tokens
        assert (usd, most_usd) == pytest.approx((tokens / 1000, most_tokens / 1000), rel=1e-3)


def test_with_no_model_nothing_is_priced_or_written(tmp_path):
    sizes = "--rounds=1", "--train-tasks=3", "--eval-tasks=4", "--seeds=1"
    said = dry_run("HiddenRule-v0", "--policy=trajectory", *sizes, f"--out={tmp_path / 'run'}")
    assert "7 episodes" in said and "no dollars" in said and "no gap" in said
    assert not list(tmp_path.iterdir())


class PaysForEverything:
    def recall(self, task):
        pytest.fail("a forecast must not run a user's memory")

    learn = recall


def pays_to_prune(records, sufficient):
    pytest.fail("a forecast must not run a user's pruner")


def test_a_users_own_code_is_not_run():
    policy = f"mine=py:{__name__}.PaysForEverything+py:{__name__}.pays_to_prune"
    said = dry_run("HiddenRule-v0", "-p", policy)
    assert "memory of mine is taken to cost" in said and "pruner of mine is taken" in said


def test_the_smallest_gap_is_found_by_the_real_test_about_four_times_in_five():
    def gap(*sizes):
        said = dry_run("HiddenRule-v0", "-p", "trajectory", "--rounds=0", *sizes)
        return int(re.search(r"about (\d+) points", said)[1]) / 100

    usual = gap("--seeds=3", "--eval-tasks=134")
    assert gap("--seeds=6", "--eval-tasks=134") < usual < gap("--seeds=3", "--eval-tasks=40")
    chance, found = np.random.default_rng(1), 0
    for _ in range(200):
        hard = chance.uniform(0.15, 0.65, 134)
        first, second = (chance.random((3, 134)) < hard + lead for lead in (usual, 0))
        found += paired_test(first, second).p < 0.05
    assert 0.7 <= found / 200 <= 0.97
