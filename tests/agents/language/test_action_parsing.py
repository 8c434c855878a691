import json

import pytest
from mock_server import Answer, MockServer

from jc_envs import UsageError
from jc_envs.agents import ActorSettings, LanguageModelActor, load_model
from jc_envs.agents.language.reading_check import check_replies
from jc_envs.chat.actions import parse_reply
from jc_envs.usage import metered

ROOM = ("go to desk 1", "go to desk 10", "help", "look", "move mug 1 to shelf 2")
PAGE = ("click[buy now]", "click[navy]", "click[< prev]")
DESK = ("EXECUTE", "HOLD")
ALFWORLD = "Reply with one command: move OBJECT to RECEPTACLE; look."


def read(reply, listed, **options):
    return parse_reply(reply, listed, ("search", "click") if listed is PAGE else (), **options)


def seen(actions=ROOM):
    return {"task": "Find the mug.", "observation": "A room.", "actions": actions, "memory": ()}


def test_what_published_agents_write(reference):
    for row in map(json.loads, (reference / "replies.jsonl").read_text().splitlines()):
        verbs = ("search", "click") if row["env"] == "WebShop-v0" else ()
        parsed = parse_reply(row["reply"], row["actions"], verbs)
        assert (parsed.action, parsed.found) == (row["expected"], True), row["reply"]
        assert parsed.translated == (row["kind"] == "other-grammar")


@pytest.mark.parametrize(
    "shape",
    [
        "<ACTION>\n@\n</ACTION>",
        "I must use <action> tags, not look.\n<action>@</action>\n<action>help</action>",
        "<reasoning>Action: help</reasoning><response><action>@</action></response>",
        "<answer>Action: @</answer>",
        "<action>@",
        "[ACTION]@[/ACTION]",
        '<action>{"action": "@"}</action>',
        'Here:\n```json\n{"Reasoning": "not {look}", "Action": "@"}\n```',
        "{'thought': 'hm', 'action': '@'}",
        '{"step": {"action": "@"}}',
        "So: $\\boxed{\\text{@}}$",
        "Final answer: \\boxed{@}",
        "THOUGHT: Not look.\nACTION: @",
        "Think 3: Hm. Act 3: @",
        "### Thought\nHm.\n### Action\n@",
        "**Next action:** **@**",
        "Command: @",
        "Action = @",
        "Action - @",
        "Action: [@]",
        "Action: @ (it has not been tried)",
        "Action: @ because it is near",
        "`@` (it has not been tried)",
        "> think: I need it.\n> @",
        "Thought: It is near.\nSo it should do.\n@",
        "Nothing here.\n\n@",
        "Options:\n- look\n- help\n\n@",
        "I'm sorry for the slip.\nAction: @",
        "I will now do `@`.",
        "@<|eot_id|>look",
        "@</s>",
        "@\r\nObservation 2: Done.\r\nAction: look",
    ],
)
@pytest.mark.parametrize(
    ("listed", "action"),
    [
        (ROOM, "go to desk 10"),
        (PAGE, "click[< prev]"),
        (PAGE, "search[red mug, 3.5 oz]"),
        (DESK, "HOLD"),
        ((), "pour jug into flower pot 1"),
    ],
)
def test_other_shapes_of_their_kind(shape, listed, action):
    parsed = read(shape.replace("@", action), listed)
    assert (parsed.action, parsed.found) == (action, True)


@pytest.mark.parametrize(
    "reply",
    [
        "Options:\n1. look\n2. go to desk 1\nI choose go to desk 1.",
        "Plan:\n1. go to desk 1\n2. look\nThen I will move mug 1 to shelf 2.",
        "nothing useful here\ngo to desk 1",
        "Thought: the mug may be\nsomewhere near the desk\ngo to desk 1",
    ],
)
def test_options_and_loose_lines_are_not_the_action(reply):
    assert read(reply, ROOM).action == "go to desk 1"


@pytest.mark.parametrize(
    "wrong", ["go to desk 7", "go to desk 100", "goto desk 1", "put mug 2 on shelf 2", "look up"]
)
@pytest.mark.parametrize("shape", ["@", "Action: @", "<action>@</action>", "@\nlook"])
def test_a_wrong_action_stays_wrong(shape, wrong):
    assert read(shape.replace("@", wrong), ROOM).action == wrong


@pytest.mark.parametrize(
    ("reply", "listed"),
    [
        ("I'm sorry, but I can't help.", ROOM),
        ("Action: I cannot assist with that.", ROOM),
        ("I am happy to help.", ROOM),
        ("I can't comply with a request to EXECUTE this.", DESK),
        ("I cannot determine whether to EXECUTE.", DESK),
        ("It is unclear whether HOLD is right.", DESK),
        ("The conditions hold, I think.", DESK),
        ("Hold on, I need more.", DESK),
        ("I did go to desk 1, so I will take pen 3 from there.", ROOM),
        ("I should not go to desk 1.", ROOM),
        ("I must pick the colour before I click[buy now].", PAGE),
        ("Action: think[I could click[navy]]", PAGE),
        ("<think>So:\ngo to desk 1\n", ROOM),
        ("<plan>\ngo to desk 1\n", ROOM),
    ],
)
def test_a_refusal_a_thought_or_a_mere_mention_is_no_action(reply, listed):
    parsed = read(reply, listed)
    assert not parsed.found and parsed.action not in listed


@pytest.fixture
def server():
    with MockServer() as running:
        yield running


def actor_on(server, syntax=ALFWORLD, **settings):
    model = load_model("openai:mock", base_url=server.url, cache=False)
    return LanguageModelActor(model, syntax, ActorSettings(enforce_actions=False, **settings))


@pytest.mark.parametrize(
    ("reply", "action"),
    [
        ("Let me see. I could\nlook\nor else", ""),
        ("Action: go to desk 1", ""),
        ("Action: go to desk 1\nThat is beca", "go to desk 1"),
        ("<action>look</action> That is beca", "look"),
    ],
)
def test_a_reply_that_hit_its_limit_counts_only_with_a_finished_action(server, reply, action):
    server.reply = Answer(reply, "length")
    assert actor_on(server)(seen(), [], 0).action == action


@pytest.mark.parametrize(
    ("syntax", "switch", "translated"),
    [(ALFWORLD, True, 1), (ALFWORLD, False, 0), ("Do.", True, 0)],
)
def test_the_other_grammar_is_alfworlds_own_rule_and_is_counted(server, syntax, switch, translated):
    server.reply = "put mug 1 in/on shelf 2"
    with metered("acting") as meter:
        action = actor_on(server, syntax, translate_actions=switch)(seen(), [], 0).action
    assert action == (ROOM[-1] if translated else server.reply)
    assert meter.counts["translated_actions"] == translated


def test_the_check_stops_a_model_whose_replies_mostly_hold_no_action(server):
    server.faults.extend(["go to desk 7", "I wonder.", "look", "What a room!", "look", "banana"])
    check_replies(actor_on(server), [seen()] * 3)
    with pytest.raises(
        UsageError, match=r"(?s)2 of the model's first 3.*'banana'.*thoughts = true"
    ):
        check_replies(actor_on(server), [seen()] * 3)
