"""Programs written against commit 877778d keep working."""

import json
from pathlib import Path

import gymnasium as gym
import pytest
import typer
from released import find, flags, shape

from jc_envs.scripts.main import app

RELEASED = json.loads(Path(__file__).with_name("names.json").read_bytes())


def breaks(old, new):
    """The ways in which a call that fitted the old parameters fails with the new ones."""
    names = {name.strip("*=") for name in new}
    by_position = [name.rstrip("=") for name in new if not name.startswith("*")]
    open_ended = any(name.startswith("**") for name in new)
    for place, name in enumerate(old):
        if name.startswith("**"):
            if not open_ended:
                yield "it takes no further keywords"
        elif name.startswith("*"):
            if name.strip("*=") not in names and not open_ended:
                yield f"{name} is gone"
        elif by_position[place : place + 1] != [name.rstrip("=")]:
            yield f"{name} is gone or has moved"
    needed = {name.lstrip("*") for name in old if not name.endswith("=")}
    for name in new:
        if not name.endswith("=") and not name.startswith(("**", "...")):
            yield from [f"{name} is now required"] * (name.lstrip("*") not in needed)


@pytest.mark.parametrize(
    ("old", "new", "broken"),
    [
        (["a", "*b="], ["a=", "b=", "*c="], False),
        (["a", "b"], ["b", "a"], True),
        (["a", "b="], ["a", "*b="], True),
        (["a="], ["a"], True),
        (["a"], ["a", "*b"], True),
        (["*a=", "**more"], ["*a="], True),
        (["*a="], [], True),
    ],
)
def test_the_check_tells_a_break_from_an_addition(old, new, broken):
    assert bool(list(breaks(old, new))) == broken


@pytest.mark.parametrize("name", RELEASED["names"])
def test_a_public_name_takes_the_same_calls(name):
    old, new = RELEASED["names"][name], shape(find(name))
    assert set(old.get("keys", ())) <= set(new.get("keys", ()))
    assert list(breaks(old.get("parameters", []), new.get("parameters", []))) == []
    for member, parameters in old.get("members", {}).items():
        assert member in new["members"]
        assert not parameters or list(breaks(parameters, new["members"][member])) == [], member


def test_every_command_takes_the_same_flags():
    now = flags(typer.main.get_command(app))
    for command, old in RELEASED["flags"].items():
        new = now[command]
        assert old.keys() <= new.keys(), command
        for flag, how in new.items():
            was = old.get(flag, {**how, "required": False})
            assert how["switch"] == was["switch"], (command, flag)
            assert how["repeats"] >= was["repeats"], (command, flag)
            assert how["required"] <= was["required"], (command, flag)


def test_every_env_id_has_its_step_limit():
    limits = RELEASED["step_limits"]
    assert {env_id: gym.spec(env_id).max_episode_steps for env_id in limits} == limits
