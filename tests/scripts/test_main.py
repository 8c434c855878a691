import json
import re
import subprocess
import sys

import pytest
from alfworld_games import write_games

from jc_envs.experiments.running.store import open_run
from jc_envs.registry import envs


def test_list_names_every_env_and_kind_of_policy(cli):
    printed = cli("list").stdout
    assert all(name in printed for name in [*envs(), "anti-persistence", "gallop", "learned:PATH"])


def test_play_takes_actions_by_text_and_by_number(cli):
    def ending(typed):
        return cli("play", "JointCore-OR-v0", "--seed", 1, input=typed).stdout.splitlines()[-1]

    endings = {ending("#1\nnonsense\nEXECUTE\nCOMMIT\n"), ending("#1\nHOLD\nHALT\n")}
    assert endings == {"Success. Score: 1", "Failure. Score: 0"}
    assert ending("").endswith("Left unfinished.")


def test_the_same_command_finds_its_folder_and_a_changed_one_gets_another(cli, tmp_path):
    command = "compare", "JointCore-OR-v0", "-p", "[red]x=full", "--seeds", 1, "--eval-tasks"
    assert "[red]x" in cli(*command, 5).stdout
    cli(*command, 5)
    cli(*command, 6)
    assert len(list((tmp_path / "runs").iterdir())) == 2


def test_a_run_with_a_users_code_starts_anew_beside_the_last_one_unless_it_is_resumed(
    cli, tmp_path
):
    (tmp_path / "mine.py").write_text("def first(records, sufficient):\n    return records[:1]\n")
    command = "compare", "JointCore-OR-v0", "-p", "py:mine.first", "--seeds", 1, "--eval-tasks", 3
    cli(*command)
    anew = cli(*command).stderr
    assert "--resume" in anew and "0 stored episodes reused" in anew
    assert "3 stored episodes reused" in cli(*command, "--resume").stderr
    assert len(list((tmp_path / "runs").iterdir())) == 2


def test_reproduce_memories_gives_the_calls_to_expect_and_keeps_within_them(cli, tmp_path):
    sizes = "--rounds", 1, "--train-tasks", 6, "--seeds", 1, "--max-steps", 20
    data = f"--env-arg=data_dir={write_games(tmp_path / 'games')}"
    printed = cli("reproduce", "memories", "alfworld", data, *sizes).stdout
    assert printed.startswith("ALFWorld-v0: 132 episodes of at most 20 steps.")
    folder = tmp_path / "runs" / "memories" / "ALFWorld-v0"
    assert len((folder / "episodes.csv").read_text().splitlines()) == 1 + 132
    summary = json.loads((folder / "summary.json").read_text())
    assert (len(summary["policies"]), summary["seeds"]) == (5, [42])
    assert re.search(r"paper: Llama-4-Scout +41.6 +42.7 +33.3 +54.7", printed)


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        ("compare -p full", "Name the env"),
        ("compare JointCore-v0 --env-arg n_records", "KEY=VALUE"),
        ("compare JointCore-v0 --env-arg n_records=-1", "n_records"),
        ("compare JointCore-v0 --config missing.toml", "missing.toml"),
        ("compare ALFWorld-v0", "jc-envs data download alfworld"),
        ("play Nowhere-v0", "Unknown env"),
    ],
)
def test_bad_input_gives_a_message_and_leaves_nothing_behind(cli, tmp_path, arguments, said):
    assert said in cli(*arguments.split(), code=1).stderr
    assert not list(tmp_path.iterdir())


def test_the_overview_imports_no_subcommand():
    code = (
        "import atexit, sys; atexit.register(lambda: print(*sys.modules));"
        "from jc_envs.scripts.main import main; main()"
    )
    printed = subprocess.check_output([sys.executable, "-c", code, "--help"], text=True)
    assert "Compare memory policies" in printed and "jc_envs.scripts.main" in printed
    assert "jc_envs.agents" not in printed and "jc_envs.experiments" not in printed


LOCKED = """
import gymnasium as gym
from jc_envs.hidden_rule import HiddenRuleEnv

def locked(split, api_key, broken=False):
    if broken:
        raise RuntimeError(f"401 for https://example.invalid/?key={api_key}")
    return HiddenRuleEnv(split=split)

gym.register("Locked-v0", locked, max_episode_steps=1)
"""


def test_a_key_in_an_envs_arguments_or_in_its_error_is_shown_nowhere(program, tmp_path):
    (tmp_path / "locked.py").write_text(LOCKED)
    command = [program, "compare", "locked:Locked-v0", "-pnone", "--eval-tasks=2", "--seeds=1"]
    command += ["--out=run", "--env-arg=api_key=made-up-words"]
    for more, code in (([], 0), (["--env-arg=broken=true"], 1)):
        done = subprocess.run([*command, *more], cwd=tmp_path, capture_output=True, text=True)
        assert done.returncode == code and "[key]" in done.stdout + done.stderr
        assert "made-up-words" not in done.stdout + done.stderr
    with open_run(tmp_path / "run") as store:
        assert "made-up-words" not in json.dumps(store.description.to_json())
    assert "made-up-words" not in (tmp_path / "run" / "report.html").read_text("utf-8")
