import json
import random
import subprocess
import sys
import zipfile
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from jc_envs import Record, UsageError
from jc_envs.pruning import prune
from jc_envs.pruning.learned_selector import ACTIONS, FEATURES, LearnedSelector
from jc_envs.pruning.policy_file import Policy, load_policy

MEMORY = [Record(name, name) for name in "abcdef"]


def policy(seed=0, favourite=None):
    """Random weights, which may all but always prefer one action."""
    weight = np.random.default_rng(seed).normal(size=(len(ACTIONS), len(FEATURES)))
    bias = np.array([1e6 * (action == favourite) for action in ACTIONS])
    layer = weight.astype(np.float32), bias.astype(np.float32)
    return Policy("selector", FEATURES, ACTIONS, (layer,), {})


@given(
    st.lists(st.tuples(st.floats(0, 1e9), st.floats(allow_nan=False, allow_infinity=False))),
    st.integers(0, 999),
    st.integers(0, 20),
)
def test_any_selector_returns_a_set_that_it_found_sufficient(weights, seed, budget):
    records = [Record(str(i), "", *pair) for i, pair in enumerate(weights)]

    def decide(kept):
        return random.Random(f"{seed}{[record.id for record in kept]}").randrange(2)

    found = prune(records, decide, LearnedSelector(policy(seed)), budget)
    assert found.verified
    assert decide(found.kept) == decide(records)
    assert found.calls == found.queries <= budget


def test_the_moves_suit_a_large_memory():
    records = [Record(str(i), "", relevance=i) for i in range(20_000)]
    needed = {"7", "12345", "19000"}
    selector = LearnedSelector(policy(favourite="bisect"))
    found = prune(records, lambda kept: needed <= {record.id for record in kept}, selector)
    assert {record.id for record in found.kept} == needed
    assert found.calls <= 4 * 15


@pytest.mark.slow
def test_a_file_runs_without_torch_and_is_read_again_when_it_changes(tmp_path):
    path = tmp_path / "선택 1.zip"
    for favourite, kept in (("stop", 6), ("keep the top 0", 0)):
        policy(favourite=favourite).save(path)
        assert len(prune(MEMORY, lambda _: 0, f"learned:{path}").kept) == kept
    code = (
        "import sys, jc_envs; from jc_envs.pruning import prune;"
        "found = prune([jc_envs.Record('a', '')], type, 'learned:' + sys.argv[1]);"
        "print(found.kept, 'torch' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", code, path], text=True) == "() False\n"


@pytest.mark.parametrize(("activation", "score"), [("relu", 2), ("tanh", 0)])
def test_the_activation_is_kept_in_the_file(tmp_path, activation, score):
    weights = np.float32([[2], [-2]]), np.float32([[1, 1]])
    layers = tuple((weight, np.zeros(len(weight), np.float32)) for weight in weights)
    Policy("mode", ("x",), ("go",), layers, {}, activation).save(tmp_path / "a.zip")
    assert load_policy(tmp_path / "a.zip", "mode").scores(np.float32([1])) == [score]


def write_zip(path, **files):
    with zipfile.ZipFile(path, "w") as archive:
        for name, text in files.items():
            archive.writestr(name.replace("_", "."), text)


@pytest.mark.parametrize(
    ("write", "message"),
    [
        (lambda path: path.write_text("weights"), "not a jc-envs policy"),
        (lambda path: write_zip(path, policy_pth="pickle"), "Stable-Baselines3's own"),
        (lambda path: write_zip(path, policy_json=json.dumps({"format": 99})), "Upgrade"),
        (replace(policy(), activation="gelu").save, "activation is 'gelu'"),
        (replace(policy(), kind="mode").save, "a 'mode' policy"),
        (replace(policy(), features=FEATURES[::-1]).save, "other features"),
        (replace(policy(), actions=ACTIONS[1:]).save, "damaged"),
    ],
)
def test_a_wrong_file_is_refused(tmp_path, write, message):
    write(tmp_path / "policy.zip")
    with pytest.raises(UsageError, match=message):
        prune(MEMORY, len, f"learned:{tmp_path / 'policy.zip'}")
