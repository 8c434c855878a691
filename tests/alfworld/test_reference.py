"""The live alfworld package: the engine agrees with it, and it disturbs nothing.

With JC_ENVS_AGREEMENT=full, real games of all six types are played in both grammars.
"""

import os
import random
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from importlib.util import find_spec

import psutil
import pytest
from alfworld_games import edit_game, unpack_reference

from jc_envs import UsageError
from jc_envs.alfworld import TASK_TYPES, ALFWorldEnv

pytestmark = pytest.mark.skipif(not find_spec("alfworld"), reason="needs the alfworld extra")
FULL = os.environ.get("JC_ENVS_AGREEMENT") == "full"
CASES = [(grammar, kind) for grammar in ("move", "put") for kind in TASK_TYPES]


def random_command(chance, listed, earlier):
    """Verbs are equally likely, or nearly every step would be a walk. Some commands are stale."""
    if earlier and chance.random() < 0.1:
        return chance.choice([str, str.upper, " {} ".format])(chance.choice(earlier))
    verb = chance.choice(["go", *sorted({command.split()[0] for command in listed} - {"help"})])
    return chance.choice([command for command in listed if command.startswith(verb)])


def compare(folder, task_type, seed, random_steps):
    """Play some of a solution and then at random, with both backends. Returns if it was won."""
    ours = ALFWorldEnv("all", folder, task_type)
    with ALFWorldEnv("all", folder, task_type, backend="reference") as theirs:
        chance = random.Random(f"{task_type} {seed}")
        options = {"task_id": chance.choice(ours.task_ids)}
        result = ours.reset(options=options)
        assert result == theirs.reset(options=options)
        solution = ours.demonstrate(ours.task_id)
        played = []
        for step in [
            "help",
            "look",
            *solution[: -1 if random_steps else None],
            *[None] * random_steps,
        ]:
            played.append(step or random_command(chance, result[0]["actions"], played))
            result = ours.step(played[-1])
            assert result == theirs.step(played[-1]), (options, played)
            if result[2]:
                break
    print(f"{ours.task_id}: {len(played)} steps agree")
    return result[2]


@pytest.fixture(scope="module")
def real_games(reference, tmp_path_factory):
    return {
        grammar: unpack_reference(reference, tmp_path_factory.mktemp(grammar), grammar)
        for grammar in ("move", "put")
    }


@pytest.mark.parametrize(("grammar", "task_type"), CASES if FULL else [CASES[3], CASES[7]])
def test_random_play_agrees_on_real_games(real_games, grammar, task_type):
    compare(real_games[grammar], task_type, grammar, random_steps=80 if FULL else 20)
    if FULL:
        assert compare(real_games[grammar], task_type, f"{grammar} solved", random_steps=0)


def test_threads_play_small_games_as_the_engine_does(small_games):
    def play(case):
        grammar, task_type = case
        return compare(small_games[grammar], task_type, 0, random_steps=25 * (grammar == "put"))

    with ThreadPoolExecutor(3) as threads:
        won = list(threads.map(play, [CASES[1], CASES[5], CASES[8]]))
    assert won[:2] == [True, True]


def test_it_plays_rules_that_the_engine_refuses(own_games):
    env = ALFWorldEnv("dev", own_games, TASK_TYPES[0], backend="reference")
    go, take, *_ = env.demonstrate(env.task_ids[0])
    edit_game(
        own_games,
        env.task_ids[0],
        pddl_domain=lambda text: text.replace("(pickupable ?o)", "(pickupable ?o) (checked ?a)"),
    )
    with pytest.raises(UsageError, match='backend="reference"'):
        ALFWorldEnv("dev", own_games, TASK_TYPES[0]).reset()
    env.reset()
    valid = [env.step(command)[-1]["valid_action"] for command in (go, take, "inventory", take)]
    assert valid == [True, False, True, True]


def test_a_game_that_it_cannot_load_is_an_error_and_no_exit(own_games):
    env = ALFWorldEnv("dev", own_games, TASK_TYPES[0], backend="reference")
    edit_game(own_games, env.task_ids[0], pddl_problem=lambda text: text[:-20])
    with pytest.raises(UsageError, match="cannot load valid_seen/"):
        env.reset()


def test_envs_do_not_pile_up_copies_of_the_planner(small_games):
    def copies_after_one_more():
        ALFWorldEnv("dev", small_games["put"], backend="reference").close()
        return sum("libdownward" in area.path for area in psutil.Process().memory_maps())

    assert 0 < copies_after_one_more() == copies_after_one_more() == copies_after_one_more()


def test_the_process_is_left_as_it_was(small_games, tmp_path):
    script = (
        "import os, sys; from jc_envs.alfworld import ALFWorldEnv\n"
        "ALFWorldEnv('dev', sys.argv[1], backend='reference').reset()\n"
        "print(sys.argv[2:], os.environ.get('ALFWORLD_DATA'))"
    )
    done = subprocess.run(
        [sys.executable, "-c", script, small_games["put"], "--mine"],
        capture_output=True,
        text=True,
        env={**os.environ, "HOME": str(tmp_path)},
    )
    assert (done.stdout, done.stderr) == ("['--mine'] None\n", "")
    assert not (tmp_path / ".cache" / "alfworld").exists()
