"""The live alfworld package: the engine agrees with it, and it disturbs nothing.

With JC_ENVS_AGREEMENT=full, real games of all six types are played in both grammars.
"""

import os
import pickle
import random
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from importlib.util import find_spec
from pathlib import Path

import psutil
import pytest
from alfworld_games import edit_game, unpack_reference

from jc_envs import UsageError
from jc_envs.alfworld import TASK_TYPES, ALFWorldEnv

pytestmark = pytest.mark.skipif(not find_spec("alfworld"), reason="needs the alfworld extra")
FULL = os.environ.get("JC_ENVS_AGREEMENT") == "full"
CASES = [(grammar, kind) for grammar in ("move", "put") for kind in TASK_TYPES]


def random_command(env, chance, earlier):
    """Any command that does not end the game. Some are stale, or misspelt."""
    while True:
        # Verbs are drawn first, or nearly every step would be a walk.
        verb = chance.choice(sorted({command.split()[0] for command in env.scene.actions}))
        verb = "go" if verb == "help" else verb
        command = chance.choice([c for c in env.scene.actions if c.startswith(verb)])
        if chance.random() < 0.1:
            command = chance.choice([str, str.upper, " {} ".format])(chance.choice(earlier))
        if not pickle.loads(pickle.dumps(env)).step(command)[2]:
            return command


def compare(folder, task_type, seed, random_steps):
    """On both backends, play a solution, or else all but its last step and then at random."""
    ours = ALFWorldEnv("all", folder, task_type)
    with ALFWorldEnv("all", folder, task_type, backend="reference") as theirs:
        chance = random.Random(f"{task_type} {seed}")
        options = {"task_id": chance.choice(ours.task_ids)}
        assert ours.reset(options=options) == theirs.reset(options=options)
        *start, last = "help", "look", *ours.demonstrate(ours.task_id)
        played = []
        for command in start + ([None] * random_steps or [last]):
            played.append(command or random_command(ours, chance, played))
            assert ours.step(played[-1]) == theirs.step(played[-1]), (options, played)
        assert theirs.scene.success == (not random_steps)
    print(f"{ours.task_id}: {len(played)} steps agree")


@pytest.fixture(scope="module")
def real_games(reference, tmp_path_factory):
    return {
        grammar: unpack_reference(reference, tmp_path_factory.mktemp(grammar), grammar)
        for grammar in ("move", "put")
    }


@pytest.mark.parametrize(("grammar", "task_type"), CASES if FULL else [CASES[3], CASES[7]])
def test_random_play_agrees_on_real_games(real_games, grammar, task_type):
    compare(real_games[grammar], task_type, grammar, random_steps=60 if FULL else 20)
    if FULL:
        compare(real_games[grammar], task_type, f"{grammar} solved", random_steps=0)


def test_threads_play_small_games_as_the_engine_does(small_games):
    def play(case):
        grammar, task_type = case
        compare(small_games[grammar], task_type, 0, random_steps=25 * (grammar == "put"))

    with ThreadPoolExecutor(3) as threads:
        list(threads.map(play, [CASES[1], CASES[5], CASES[8]]))


def test_rare_steps_agree_under_the_domain_and_grammar_that_the_package_ships(own_games):
    """These files are not quite those of any game at hand, as an official release may not be."""
    logic = Path(find_spec("alfworld").origin).with_name("data")
    ours = ALFWorldEnv("dev", own_games, TASK_TYPES[5])
    on_a_shelf = "".join(
        f"(inReceptacle {thing} Shelf_bar_4) (objectAtLocation {thing} loc_bar_shelves)"
        for thing in ("Potato_bar__plus_01_dot_50", "Knife_bar__plus_03_dot_50")
    )
    edit_game(
        own_games,
        ours.task_ids[0],
        pddl_domain=lambda _: (logic / "alfred.pddl").read_text(),
        grammar=lambda _: (logic / "alfred.twl2").read_text(),
        pddl_problem=lambda text: text.replace("(:init", f"(:init {on_a_shelf}"),
    )
    theirs = ALFWorldEnv("dev", own_games, TASK_TYPES[5], backend="reference")
    assert ours.reset() == theirs.reset()
    script = (
        "help; look; go to shelf 2; take knife 1 from shelf 2; slice potato 1 with knife 1; "
        "move knife 1 to shelf 1; look; take potato 1 from shelf 2; examine potato 1; "
        "go to microwave 1; heat potato 1 with microwave 1; examine potato 1; go to fridge 1; "
        "cool potato 1 with fridge 1; examine potato 1; go to shelf 1; move potato 1 to shelf 2; "
        "look; go to desk 1; use desklamp 1; use desklamp 1"
    )
    said = set()
    for command in script.split("; "):
        result = ours.step(command)
        assert result == theirs.step(command) and result[-1]["valid_action"], command
        said.add(result[0]["observation"])
    assert "You are facing the shelf 2, and shelf 1. Next to it, you see a knife 1." in said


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
