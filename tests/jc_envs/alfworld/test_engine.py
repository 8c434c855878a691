"""Play, and which games the engine accepts, on small games."""

import re

import pytest
from alfworld_games import edit_game
from hypothesis import given, settings
from hypothesis import strategies as st

from jc_envs import UsageError
from jc_envs.alfworld import ALFWorldEnv

HEATING = "pick_heat_then_place_in_recep"


def heating_task(folder):
    return ALFWorldEnv("dev", folder, HEATING).task_ids[0]


def solved(folder):
    """Everything that is seen while the heating task is solved."""
    env = ALFWorldEnv("dev", folder, HEATING)
    return [env.reset(seed=0), *map(env.step, env.demonstrate(env.task_id))]


def replace(old, new):
    return lambda text: text.replace(old, new)


def test_commands_are_exact_but_for_the_white_space_around_them(small_games):
    env = ALFWorldEnv("dev", small_games["move"])
    env.reset(seed=0)
    for command in ("Go to fridge 1", "go to  fridge 1", "go to fridge", "open fridge 1", ""):
        observation, *_, info = env.step(command)
        assert (observation["observation"], info["valid_action"]) == ("Nothing happens.", False)
    said = [env.step(" go to fridge 1\n")[0]["observation"] for _ in range(2)]
    assert said == ["You arrive at fridge 1. The fridge 1 is closed.", "Nothing happens."]


@settings(max_examples=60)
@given(seed=st.integers(0, 99), moves=st.lists(st.integers(0, 99) | st.text(), max_size=40))
def test_a_command_works_exactly_when_it_is_listed(small_games, seed, moves):
    env = ALFWorldEnv("all", small_games["put"])
    listed = env.reset(seed=seed)[0]["actions"]
    for move in moves:
        command = listed[move % len(listed)] if isinstance(move, int) else move
        observation, _, done, _, info = env.step(command)
        assert info["valid_action"] == (command.strip() in listed)
        assert info["valid_action"] == (observation["observation"] != "Nothing happens.")
        assert info["valid_action"] or observation["actions"] == listed
        listed = observation["actions"]
        assert listed == tuple(sorted(set(listed)))
        if done:
            break


def reversed_lines(text, starting):
    lines = text.split("\n")
    chosen = [line for line in lines if line.startswith(starting)]
    return "\n".join(chosen.pop() if line.startswith(starting) else line for line in lines)


@pytest.mark.parametrize(
    ("field", "edit"),
    [
        ("pddl_domain", str.upper),
        ("pddl_domain", replace("\n", " ; a note (\r\n\t")),
        ("pddl_domain", replace("(openable ?r) (opened ?r)", "(opened ?r) (and (openable ?r))")),
        ("pddl_domain", replace("(ishot ?o) (not", "(increase (total-cost) 2) (ishot ?o) (not")),
        ("pddl_domain", replace("?lstart ?lend -", "?lend - location ?lstart -")),
        ("pddl_problem", replace("\n", " ; (:goal (opened x))\r\n")),
        ("pddl_problem", lambda text: reversed_lines(text, ("(inRec", "(receptacleAt", "(obj"))),
        ("pddl_problem", replace("(:init", "(:init (= (total-cost) 0)")),
        ("pddl_problem", lambda text: text.rstrip()[:-1] + "(:metric minimize (total-cost)))"),
        ("grammar", replace("\naction", "\n# a note\n  action")),
        ("grammar", replace(" :: ", "::")),
    ],
)
def test_spelling_of_the_same_rules_makes_no_difference(own_games, field, edit):
    before = solved(own_games)
    edit_game(own_games, heating_task(own_games), **{field: edit})
    assert solved(own_games) == before


def test_wording_comes_from_the_grammar(own_games):
    def reword(text):
        return text.replace("heat {o} with", "warm {o} in").replace("You heat", "You have warmed")

    edit_game(own_games, heating_task(own_games), grammar=reword)
    seen = [result[0] for result in solved(own_games)]
    assert any(re.fullmatch(r"warm \w+ \d in microwave 1", a) for o in seen for a in o["actions"])
    assert any(o["observation"].startswith("You have warmed the ") for o in seen)


def test_the_goal_comes_from_the_problem_and_not_from_names(own_games):
    task_id = heating_task(own_games)
    env = ALFWorldEnv("dev", own_games)
    heating = env.demonstrate(task_id)
    edit_game(own_games, task_id, pddl_problem=replace("(isHot ?o)", "(isCool ?o) (isClean ?o)"))
    env.reset(options={"task_id": task_id})
    assert not any(env.step(command)[2] for command in heating)
    assert {"clean", "cool"} <= {command.split()[0] for command in env.demonstrate(task_id)}
    assert solved(own_games)[-1][4]["success"]


def test_the_domain_says_which_appliances_work(own_games):
    edit_game(own_games, heating_task(own_games), pddl_domain=replace("microwavetype", "desktype"))
    seen = [result[0]["observation"] for result in solved(own_games)]
    assert any(re.fullmatch(r"You heat the \w+ \d using the desk 1\.", text) for text in seen)


def test_a_game_that_cannot_be_won_has_no_demonstration(own_games):
    task_id = heating_task(own_games)
    edit_game(own_games, task_id, pddl_problem=lambda text: re.sub(r"\(heatable \w+\)", "", text))
    assert ALFWorldEnv("dev", own_games).demonstrate(task_id) is None


def test_a_game_that_is_won_from_the_start_pays_with_the_first_step(own_games):
    def trivial(text):
        return text[: text.index("(:goal")] + "(:goal (exists (?o - object) (pickupable ?o))))"

    edit_game(own_games, heating_task(own_games), pddl_problem=trivial)
    _, (_, reward, terminated, _, _) = solved(own_games)
    assert (reward, terminated) == (1, True)


@pytest.mark.parametrize(
    ("field", "edit", "cause"),
    [
        ("pddl_domain", replace("(heatable ?o)", "(heatable ?o) (opened ?r)"), "'heatobject'"),
        ("pddl_domain", replace("(not (iscool ?o))", ""), "'heatobject'"),
        ("pddl_domain", replace("location,", "location"), "'examineobject'"),
        ("pddl_domain", replace("(:action help", "(:action shout"), "new action 'shout'"),
        ("pddl_domain", replace("(:predicates", "(:derived (a) (b)) (:predicates"), ":derived"),
        ("pddl_domain", lambda text: text[:-1], "bracket"),
        ("pddl_problem", replace("(isHot ?o)", "(not (isHot ?o))"), "goal asks"),
        ("pddl_problem", replace("(isHot ?o)", "(or (isHot ?o) (isCool ?o))"), "goal asks"),
        ("pddl_problem", replace("(isHot ?o)", "(checked ?o)"), "goal asks"),
        ("pddl_problem", replace("(exists (?o - object)", "(exists (?o - rtype)"), "goal asks"),
        ("pddl_problem", replace("(:init", "(:init (not (opened Desk_bar_3))"), "plain facts"),
        ("pddl_problem", replace("(:init", "(:init (atLocation agent1 loc_bar_0)"), "one place"),
        ("pddl_problem", replace("Desk_bar_3 - receptacle", "Desk_bar_3 - object"), "declare"),
        ("grammar", replace("opened(r:", "checked(r:"), "condition"),
        ("grammar", replace("#carried#", "#missing#"), "#missing#"),
        ("grammar", replace("You are not carrying anything.", "#carried#"), "#carried#"),
        ("grammar", replace("You close the {r.name}", "You close {r.desc}"), "expression"),
        ("grammar", replace("action look", "action peek"), "no words for 'look'"),
        ("grammar", replace('"task"', '"quest"'), "no task"),
    ],
)
def test_unknown_rules_are_refused_naming_the_other_backend(own_games, field, edit, cause):
    task_id = heating_task(own_games)
    edit_game(own_games, task_id, **{field: edit})
    env = ALFWorldEnv("dev", own_games)
    with pytest.raises(UsageError, match=f'{cause}.*backend="reference"'):
        env.reset(options={"task_id": task_id})
    assert env.demonstrate(task_id) is None
