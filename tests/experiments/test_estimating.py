"""What `--dry-run` prints, held against what a server then receives."""

import re

import pytest
from alfworld_games import unpack_reference
from evidence_files import unpacked
from scripted_player import playing
from typer.testing import CliRunner
from webshop_catalog import unpack_reference as unpack_shop

from jc_envs.experiments import compare
from jc_envs.scripts.main import app

DATA = {
    "HiddenRule-v0": None,
    "ALFWorld-v0": unpack_reference,
    "WebShop-v0": unpack_shop,
    "HotpotQA-v0": lambda reference, folder: unpacked(reference),
}
SIZES = {"demos": 4, "rounds": 1, "train_tasks": 3, "eval_tasks": 4, "seeds": 1}


def dry_run(env_id, *more):
    sizes = [f"--{name.replace('_', '-')}={size}" for name, size in SIZES.items()]
    done = CliRunner().invoke(app, ["compare", env_id, *sizes, *more, "--dry-run"])
    assert done.exit_code == 0, done.output
    return " ".join(done.output.split())


def ends(pattern, said):
    return [float(end.replace(",", "")) for end in re.search(pattern, said).groups()]


@pytest.mark.slow
@pytest.mark.parametrize("env_id", DATA)
def test_the_range_holds_the_true_calls_tokens_and_dollars(env_id, reference, tmp_path):
    data = {"data_dir": str(DATA[env_id](reference, tmp_path))} if DATA[env_id] else {}
    policies = ["none", "anti-persistence", "expel"]
    if env_id == "HotpotQA-v0":
        policies = ["full", "bm25:2", "gallop"]
    with playing() as (player, model):
        player.wanders = env_id in ("ALFWorld-v0", "WebShop-v0")
        for policy in policies:
            flags = ["--model=openai:mock", f"--base-url={model.settings.base_url}", "--price=1,1"]
            flags += ["--context-size=8192", *(f"--env-arg={k}={v}" for k, v in data.items())]
            asked = len(player.asked)
            said = dry_run(env_id, f"--policy={policy}", *flags)
            assert len(player.asked) == asked
            [row] = compare(env_id, [policy], env_args=data, model=model, progress=False, **SIZES)
            calls = row["model_calls"] * row["episodes"] + row["training_calls_per_seed"]
            tokens = (row["prompt_tokens"] + row["reply_tokens"]) * row["episodes"]
            tokens += row["training_tokens_per_seed"]
            for true, pattern in (
                (calls, r"([\d,]+) to ([\d,]+) calls"),
                (tokens, r"([\d,]+) to ([\d,]+) tokens"),
                (tokens / 1e6, r"\$([\d,.]+) to \$([\d,.]+\d)"),
            ):
                low, high = ends(pattern, said)
                assert 0 < low <= true <= high, (policy, said)


def test_with_no_model_nothing_is_priced_or_written(tmp_path):
    said = dry_run("HiddenRule-v0", "--policy=trajectory", f"--out={tmp_path / 'run'}")
    assert "7 episodes" in said and "no dollars" in said
    assert not list(tmp_path.iterdir())
