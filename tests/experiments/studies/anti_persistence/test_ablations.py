import json

import pytest

from jc_envs import UsageError
from jc_envs.experiments.planning.spec import load_spec
from jc_envs.experiments.studies.anti_persistence.ablations import ablations
from jc_envs.experiments.studies.anti_persistence.setup import Setup


def test_each_arm_departs_from_the_papers_defaults_in_one_setting():
    policies = ablations(
        Setup(load_spec(env_id="HiddenRule-v0", memory={"warmup": 3}))
    ).plan.policies
    default, *others = (
        {"memory": p.description.memory, **p.description.settings} for p in policies
    )
    keys = "gamma", "cost_weight", "keep_guidance", "warmup"
    assert [default[key] for key in keys] == [0.998, 0.05, False, 3]
    modes = "random", "none", "imitation", "strategic", "corrective"
    assert [list(arm.items() - default.items()) for arm in others] == [
        [("keep_guidance", True)],
        *([("gamma", gamma)] for gamma in (0.98, 0.99, 1)),
        *([("cost_weight", price)] for price in (0, 0.2, 0.5)),
        *([("memory", f"anti-persistence:{mode}")] for mode in modes),
    ]


def test_the_command_pairs_every_value_with_the_default(cli, tmp_path):
    sizes = "--rounds=2", "--train-tasks=6", "--eval-tasks=12", "--seeds=2"
    printed = cli("reproduce", "ablations", "--sweep=mode", *sizes, "--out=run").stdout
    assert "Model-free" in printed
    assert "bandit (default)" in printed
    sweeps = json.loads((tmp_path / "run" / "ablations.json").read_text())["sweeps"]
    default, *others = sweeps.pop("mode")
    assert not sweeps
    for row in others:
        for name in ("success", "synthesis_calls"):
            change = row[f"{name}_difference"]
            assert change["mean"] == pytest.approx(row[name] - default[name], abs=1e-8)
            assert change["ci"][0] <= change["mean"] <= change["ci"][1]
            assert change["p_holm"] >= change["p"]
    calls = {row["value"]: row["synthesis_calls"] for row in others}
    assert (calls["none"], calls["imitation"]) == (0, 1)
    assert (tmp_path / "run" / "ablations.html").read_text("utf-8").count("<svg") == 2


@pytest.mark.parametrize(
    ("config", "sweep", "message"),
    [
        ({}, "lamda", "Did you mean 'lambda'"),
        ({"memory": {"gamma": 0.9}}, "mode", "vary gamma themselves"),
        ({"policies": {"x": {"spec": "joint"}}}, "mode", "its own policies"),
    ],
)
def test_wrong_settings_are_refused(config, sweep, message):
    with pytest.raises(UsageError, match=message):
        ablations(Setup(load_spec(config, env_id="HiddenRule-v0")), [sweep])
