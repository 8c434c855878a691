import json
from dataclasses import asdict

import gymnasium as gym
import pytest
from alfworld_games import write_games
from webshop_catalog import write_catalog

from jc_envs import UsageError
from jc_envs.experiments import compare
from jc_envs.experiments.planning.envs import EnvMaker
from jc_envs.experiments.planning.trajectories import import_trajectories
from jc_envs.experiments.planning.trajectories.formats import read_trajectories


@pytest.fixture(scope="module")
def games(tmp_path_factory):
    return {"data_dir": str(write_games(tmp_path_factory.mktemp("games")))}


def chats(env_id, arguments, split, count=None):
    """The env's solutions as an expert set keeps them, with ALFWorld's old grammar."""
    env = gym.make(env_id, split=split, **arguments)
    for task_id in env.unwrapped.task_ids[:count]:
        actions = env.unwrapped.demonstrate(task_id)
        observation, _ = env.reset(options={"task_id": task_id})
        turns = ["The instructions.", "OK", observation["observation"].split("=-\n\n")[-1]]
        for action in actions:
            old = (
                action.replace("move ", "put ").replace(" to ", " in/on ")
                if action.startswith("move")
                else action
            )
            turns += [
                f"Thought: Next.\nAction: {old}",
                f"Observation: {env.step(action)[0]['observation']}",
            ]
        roles = ("user", "assistant")
        yield (
            task_id,
            [{"role": roles[n % 2], "content": text} for n, text in enumerate(turns[:-1])],
        )


def imported(tmp_path, entries, env_id, arguments):
    path = tmp_path / "mine.jsonl"
    path.write_text("".join(f"{json.dumps(entry)}\n" for entry in entries))
    make_env = EnvMaker.find(env_id, arguments)
    return import_trajectories(path, make_env, make_env("test").unwrapped.task_ids)


def test_the_three_published_formats(reference):
    def read(name):
        return [each.episode for each in read_trajectories(reference / "trajectories" / name)]

    eto = read("sharegpt_eto_webshop.json")
    assert [(e.task_id, e.score, len(e.steps)) for e in eto] == [
        ("0", 1, 3),
        ("4", 1, 4),
        ("8", 0.75, 5),
        ("9", 1, 4),
        ("10", 1, 4),
    ]
    assert eto[3].task == "i am looking for a grey sectional sofa for my living room"
    assert [step.action for step in eto[3].steps][-2:] == ["click[grey]", "click[buy now]"]
    assert eto[0].steps[0].thought.startswith("I need to find") and not eto[2].success

    react = read("react_webshop.txt")
    assert [(e.task_id, e.score) for e in react] == list(
        zip("01234", [0, 1, 0.75, 0, 0.5], strict=True)
    )
    assert [step.action[:6] for step in react[1].steps] == ["search", "click[", "click["]
    assert (
        react[1].steps[1].thought.startswith("The first item")
        and "$" in react[1].steps[1].observation
    )
    assert [step.valid for step in react[4].steps] == [True, True, False, True]
    assert react[4].final_observation == "Your score (min 0.0, max 1.0): 0.5"
    assert react[0].task.startswith("i need a long") and react[0].task.endswith("20.00 dollars")

    airline = read("openai_messages_airline.json")
    assert [e.success for e in airline] == [False, True, False, True, True]
    _, lookup, after, *_ = airline[2].steps
    assert lookup.action == 'get_reservation_details({"reservation_id":"3RK2T9"})'
    assert json.loads(after.observation)["origin"] == "MCO"
    assert "need to cancel it" in airline[2].task and "STOP" not in airline[2].task


@pytest.mark.parametrize("with_ids", [True, False])
def test_old_grammar_is_replayed_and_held_out_games_are_refused(with_ids, games, tmp_path):
    given = [*chats("ALFWorld-v0", games, "train"), *chats("ALFWorld-v0", games, "test", 2)]
    entries = [
        {"conversations": turns}
        | ({"game_file": f"/data/json_2.1.1/{task}/game.tw-pddl"} if with_ids else {})
        for task, turns in given
    ]
    found = imported(tmp_path, entries, "ALFWorld-v0", games)
    assert all(e.success and e.task_id.startswith("train/") for e in found.episodes)
    assert not any("in/on" in step.action for e in found.episodes for step in e.steps)
    assert "24 replayed; 20 translated" in found.note and "held-out tasks: 2" in found.note
    with pytest.raises(UsageError, match=r"held-out task .*valid_unseen/"):
        imported(tmp_path, entries[-2:], "ALFWorld-v0", games)


def test_a_claimed_win_that_loses_on_replay_is_a_failure(games, tmp_path):
    [(task, turns)] = chats("ALFWorld-v0", games, "train", 1)
    found = imported(
        tmp_path, [{"id": task, "reward": 1, "messages": turns[:-2]}], "ALFWorld-v0", games
    )
    assert not found.episodes[0].success and "1 ended otherwise" in found.note


def test_a_game_that_the_env_lacks_is_translated_and_called_unchecked(games, tmp_path):
    turns = list(chats("ALFWorld-v0", games, "train"))[-1][1]
    turns[2]["content"] = turns[2]["content"].replace("Your task is to: ", "Your task is to: now ")
    found = imported(tmp_path, [turns], "ALFWorld-v0", games)
    assert found.episodes[0].steps[-1].action.startswith("move ")
    assert "1 taken as written, unchecked; 1 of those state no outcome" in found.note


def test_a_shop_goal_is_known_by_its_words_and_not_by_a_number(tmp_path):
    shop = {"data_dir": str(write_catalog(tmp_path / "shop"))}
    [(held_out, answer)] = chats("WebShop-v0", shop | {"price_seed": 1}, "test", 1)
    [(task, turns)] = chats("WebShop-v0", shop, "train", 1)
    entries = [{"id": held_out, "conversations": turns}, {"id": task, "conversations": answer}]
    found = imported(tmp_path, entries, "WebShop-v0", shop)
    assert [(e.task_id, e.success) for e in found.episodes] == [(task, True)]
    assert f"trajectory 2 is task {held_out}" in found.note


def test_our_own_episodes_come_from_a_run_a_memory_or_lines(tmp_path):
    small = {"demos": 2, "rounds": 1, "train_tasks": 3, "eval_tasks": 1, "seeds": 1}
    compare("HiddenRule-v0", "anti-persistence", out=tmp_path / "run", progress=False, **small)
    make_env = EnvMaker.find("HiddenRule-v0", {})
    run = import_trajectories(tmp_path / "run", make_env, ())
    memory = import_trajectories(next((tmp_path / "run/memories").iterdir()), make_env, ())
    lines = imported(tmp_path, map(asdict, run.episodes), "HiddenRule-v0", {})
    assert run == memory == lines
    assert "(5 replayed)" in run.note and {e.mode for e in run.episodes} == {None}


def test_old_grammar_demonstrations_teach_a_run_which_says_so(games, tmp_path):
    path = tmp_path / "mine.json"
    path.write_text(json.dumps([turns for _, turns in chats("ALFWorld-v0", games, "train")]))
    small = {"rounds": 0, "seeds": 1, "max_steps": 20, "env_args": games, "progress": False}
    taught = {"out": tmp_path / "run", "trajectories": str(path), **small}
    [ours] = compare("ALFWorld-v0", "trajectory", **taught)
    [solver], [untaught] = (compare("ALFWorld-v0", "trajectory", demos=n, **small) for n in (24, 0))
    assert ours["success"] == pytest.approx(solver["success"], abs=0.1)
    assert ours["success"] > untaught["success"] + 0.3
    assert "24 replayed" in str(json.loads((tmp_path / "run/summary.json").read_text())["notes"])
    path.write_text(json.dumps(json.loads(path.read_text())[1:]))
    with pytest.raises(UsageError, match="trajectories was"):
        compare("ALFWorld-v0", "trajectory", **taught)


CHAT = [{"role": "user", "content": "Go."}, {"role": "assistant", "content": "go"}]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "holds no trajectory"),
        (b"policy,seed\nnone,0", "holds no trajectory"),
        (b'{"messages": []}\n{"mess', "not valid JSON: .* line 2"),
        (b"[" * 100_000, "not valid JSON"),
        ("{}".encode("utf-16"), "UTF-8"),
        (b'[{"text": "a"}]', "trajectory 1: it has no list under"),
        (b'{"messages": [{"content": "a"}]}', "it lacks 'role'"),
        (b'[{"role": "Anna", "content": "a"}]', "the role 'anna' is none of assistant"),
        (b'{"steps": 3}', "trajectory 1"),
        (json.dumps({"messages": CHAT[:1]}).encode(), "no task with an action"),
        (json.dumps({"messages": CHAT, "reward": 50}).encode(), "from 0 to 1"),
        (json.dumps({"messages": CHAT, "reward": float("nan")}).encode(), "from 0 to 1"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_wrong_file_is_named(content, message, tmp_path):
    (tmp_path / "mine").write_bytes(content)
    with pytest.raises(UsageError, match=message):
        read_trajectories(tmp_path / "mine")


@pytest.mark.parametrize("name", ["react_webshop.txt", "openai_messages_airline.json"])
def test_a_file_saved_on_windows_reads_the_same(name, reference, tmp_path):
    clean = reference / "trajectories" / name
    (tmp_path / name).write_text(clean.read_text("utf-8"), "utf-8-sig", newline="\r\n")
    ours, theirs = ([w.episode for w in read_trajectories(p)] for p in (clean, tmp_path / name))
    assert ours == theirs


def test_a_json_file_with_something_before_its_json_is_named(tmp_path):
    (tmp_path / "mine.json").write_text(f"```json\n{json.dumps(CHAT)}\n```")
    with pytest.raises(UsageError, match=r"not valid JSON: .* line 1"):
        read_trajectories(tmp_path / "mine.json")


@pytest.mark.parametrize("role", ["gpt", "ai", "model", " Assistant "])
def test_an_agent_is_known_by_each_usual_name(role, tmp_path):
    turns = [("human", "Open it."), (role, "push"), ("observation", "Stuck."), (role, "pull")]
    (tmp_path / "mine").write_text(json.dumps([{"from": r, "value": v} for r, v in turns]))
    [written] = read_trajectories(tmp_path / "mine")
    steps = [(step.observation, step.action) for step in written.episode.steps]
    assert steps == [("Open it.", "push"), ("Stuck.", "pull")]


def test_tool_calls_of_a_chat_are_replayed_in_an_env_that_offers_tools(tmp_path):
    call = {"id": "1", "function": {"name": "replace", "arguments": '{"order": "A100"}'}}
    messages = [
        {"role": "user", "content": "A customer's kettle arrived damaged. Settle the case."},
        {"role": "assistant", "tool_calls": [call]},
        {"role": "tool", "tool_call_id": "1", "content": "The case is closed."},
    ]
    (tmp_path / "chat.json").write_text(json.dumps({"task_id": "A100", "messages": messages}))
    make_env = EnvMaker.find("examples.tool_env:OrderDesk-v0", {})
    imported = import_trajectories(tmp_path / "chat.json", make_env, held_out=())
    assert "1 replayed" in imported.note and imported.episodes[0].success
