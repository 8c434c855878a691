import pickle
from itertools import pairwise

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from mock_server import MockServer

from jc_envs import Decision, Record, Step, UsageError
from jc_envs.agents.language.actor import ActorSettings, LanguageModelActor
from jc_envs.agents.models import PromptTooLongError, load_model
from jc_envs.chat.actions import parse_reply
from jc_envs.records import RecalledRecord
from jc_envs.usage import metered

ROOM = ("go to desk 1", "go to desk 10", "look", "help")
SHOP = "search[words] works on every page. click[name] presses a button."
PAGE = ("click[buy now]", "click[b07x]", "click[size [2 pack]]")


@pytest.fixture(scope="module")
def running():
    with MockServer() as server:
        yield server


@pytest.fixture
def server(running):
    running.reply = "look"
    running.requests.clear()
    return running


def connect(server, **settings):
    return load_model("openai:mock", base_url=server.url, cache=False, **settings)


def prompts_of(server):
    """Those of the actor, without the test of the server's context."""
    return [prompt for prompt in server.prompts if "Find the mug." in prompt]


def seen(text="A room.", actions=ROOM, memory=(), own=()):
    records = tuple(Record(f"own-{place}", record) for place, record in enumerate(own))
    records += tuple(RecalledRecord(str(place), record) for place, record in enumerate(memory))
    return {"task": "Find the mug.", "observation": text, "actions": actions, "memory": records}


class Enforcing:
    """Records what it is allowed, and gives scripted replies."""

    context_size = 8192
    enforces_allowed = True

    def __init__(self, *replies):
        self.replies, self.calls = list(replies), []

    def count_tokens(self, prompt):
        return len(str(prompt).split())

    def generate(self, prompt, *, max_tokens, stop, allowed=()):
        self.calls.append((prompt[-1]["content"], allowed))
        return self.replies.pop(0)


@pytest.mark.parametrize(
    ("reply", "actions", "action"),
    [
        ("go to desk 10", ROOM, "go to desk 10"),
        ("> Go to Desk 1.", ROOM, "go to desk 1"),
        ("```text\ngo to desk 1\n```", ROOM, "go to desk 1"),
        ("Sure! Here it is:\n\n**Action:** `go to desk 1`", ROOM, "go to desk 1"),
        ("Action 3:\nlook", ROOM, "look"),
        ("1. look\n2. go to desk 1", ROOM, "look"),
        ("Action: look\nObservation: a mug\nAction: help", ROOM, "look"),
        ("<think>Action: help</think>look", ROOM, "look"),
        ("I will go to desk 10 now.", ROOM, "go to desk 10"),
        ("look under the bed", ROOM, "look under the bed"),
        ("take mug 1 from desk 1\nlook", ROOM, "take mug 1 from desk 1"),
        ("You should not EXECUTE, so HOLD.", ("EXECUTE", "HOLD"), "HOLD"),
        ("HOLD the order", ("EXECUTE", "HOLD"), "HOLD"),
        ("Okay.\n### Next step\nlook", ROOM, "look"),
        ("Answer: HOLD", ("EXECUTE", "HOLD"), "HOLD"),
        ("HOLD because a record is missing", ("EXECUTE", "HOLD"), "HOLD"),
        ("I would Search[red mug, large] first", PAGE, "search[red mug, large]"),
        ("click[Buy Now] click[b07x]", PAGE, "click[buy now]"),
        ("Then click[size [2 pack]].", PAGE, "click[size [2 pack]]"),
        ("I would Search[red mug] first", (), "search[red mug]"),
        ("0", (), "0"),
    ],
)
def test_one_action_is_taken_from_a_reply(server, reply, actions, action):
    server.reply = reply
    with metered("selection") as meter:
        decision = LanguageModelActor(connect(server), SHOP)(seen(actions=actions), [], 0)
    assert decision == Decision(action)
    assert (meter.counts["selection_calls"], meter.counts["unparsed_actions"]) == (1, 0)


@pytest.mark.parametrize("reply", ["", "Action:", "I could look, or go to desk 1.", "I am sorry."])
def test_a_reply_without_an_action_is_counted(server, reply):
    server.reply = reply
    with metered("acting") as meter:
        assert LanguageModelActor(connect(server), "")(seen(), [], 0).action not in ROOM
    assert (meter.counts["acting_calls"], meter.counts["unparsed_actions"]) == (1, 1)


@given(st.text(), st.lists(st.text(min_size=1), max_size=4))
def test_any_reply_gives_one_short_line_or_a_listed_action(reply, listed):
    action = parse_reply(reply, listed, ["search"]).action
    assert action in listed or (len(action.splitlines()) <= 1 and len(action) <= 300)


def test_the_prompt_holds_the_syntax_the_memory_and_the_episode(server):
    actor = pickle.loads(pickle.dumps(LanguageModelActor(connect(server), "Use {verbs}.")))
    history = [Step("A hall.", ("enter",), "enter")]
    actor(seen(memory=["Mugs are on {task} desks.", "Be quick."]), history, 0)
    actor(seen(), history, 0)
    first, start, action, last = server.requests[0]["messages"]
    for part in ("Use {verbs}.", "Mugs are on {task} desks.\nBe quick.", "Find the mug"):
        assert part in first["content"]
    assert (first["role"], start) == ("system", {"role": "user", "content": "Observation: A hall."})
    assert action == {"role": "assistant", "content": "enter"}
    assert "A room." in last["content"] and "go to desk 10" in last["content"]
    assert "memory" not in server.prompts[1] and "Mugs" not in server.prompts[1]


def test_the_envs_own_records_are_told_from_recalled_ones(server):
    LanguageModelActor(connect(server), "")(seen(memory=["A note."], own=["A fact."]), [], 0)
    assert "experience:\n\nA note.\n\nThe records of this task:\n\nA fact." in server.prompts[0]


def test_thoughts_are_kept_apart_from_the_action_and_shown_again(server):
    server.reply = "Thought: I could look.\nThe desk is nearer.\nAction: go to desk 1"
    actor = LanguageModelActor(connect(server), "", thoughts=True)
    decision = actor(seen(), [], 0)
    assert decision == Decision("go to desk 1", "I could look. The desk is nearer.")
    actor(seen(), [Step("A room.", ROOM, decision.action, decision.thought)], 0)
    assert "Thought: I could look. The desk is nearer.\nAction: go to desk 1" in server.prompts[1]


def test_a_thought_alone_is_followed_up_and_never_acted_on(server):
    server.faults.append("Thought: I might search[mug] or not")
    with metered("acting") as meter:
        decision = LanguageModelActor(connect(server), SHOP, thoughts=True)(seen(), [], 0)
    assert decision == Decision("look", "I might search[mug] or not")
    assert (meter.counts["acting_calls"], meter.counts["follow_up_calls"]) == (2, 1)


@pytest.mark.parametrize(
    ("syntax", "actions", "allowed"),
    [
        ("", ROOM, ROOM),
        ("", (), ()),
        (SHOP, PAGE, (*PAGE, "search[...]")),
        (SHOP, (), ("search[...]", "click[...]")),
    ],
)
def test_enforcement_leaves_unlisted_verbs_open(syntax, actions, allowed):
    model = Enforcing("look")
    LanguageModelActor(model, syntax)(seen(actions=actions), [], 0)
    assert model.calls[0][1] == allowed


def test_an_action_after_a_thought_is_enforced_only_if_need_be():
    model = Enforcing("Action: search[mug]", "Thought: Hm.\nAction: click[no]", "click[b07x]")
    actor = LanguageModelActor(model, SHOP, thoughts=True)
    assert actor(seen(actions=PAGE), [], 0) == Decision("search[mug]")
    assert actor(seen(actions=PAGE), [], 0) == Decision("click[b07x]", "Hm.")
    assert [bool(allowed) for _, allowed in model.calls] == [False, False, True]


@pytest.mark.parametrize(
    ("count", "choices", "printed"),
    [
        (8, {}, True),
        (9, {}, False),
        (9, {"enforce_actions": False}, True),
        (9, {"list_actions": "always"}, True),
        (2, {"list_actions": "never"}, False),
    ],
)
def test_a_long_enforced_list_is_not_printed(count, choices, printed):
    model, actions = Enforcing("open 0"), tuple(f"open {number}" for number in range(count))
    LanguageModelActor(model, "", ActorSettings(**choices))(seen(actions=actions), [], 0)
    assert ("open 1" in model.calls[0][0]) == printed


@pytest.mark.parametrize(("temperature", "calls"), [(0, 1), (1, 2)])
def test_the_seed_matters_only_to_a_sampling_model(server, tmp_path, temperature, calls):
    model = load_model("openai:m", base_url=server.url, cache_dir=tmp_path, temperature=temperature)
    for seed in (0, 1, 0):
        LanguageModelActor(model, "")(seen(), [], seed)
    assert len(server.requests) == calls


def test_a_full_context_shortens_and_then_drops_old_steps_and_keeps_its_start(server):
    actor, history = LanguageModelActor(connect(server, context_size=2000), ""), []
    with metered("acting") as meter:
        for number in range(60):
            now = seen(f"Place {number}. " + "dust " * (number % 7 * 30), memory=["A note."])
            actor(now, history, 0)
            history.append(Step(now["observation"], ROOM, "look"))
    prompts = [prompt.rpartition("\nPossible actions")[0] for prompt in prompts_of(server)]
    assert all("A note." in p and f"Place {number}." in p for number, p in enumerate(prompts))
    assert (
        len({prompt.partition("\nObservation")[0].split("\n(Your")[0] for prompt in prompts}) == 1
    )
    assert sum(later.startswith(earlier) for earlier, later in pairwise(prompts)) >= 40
    losing = sum("Place 0." not in p for p in prompts)
    assert meter.counts["cut_prompts"] == meter.counts["prompts_losing_steps"] == losing > 0
    assert meter.counts["shortened_prompts"] == sum("..." in p for p in prompts) > losing + 15
    assert meter.counts["dropped_steps"] == sum(
        number + 1 - prompt.count("Place ") for number, prompt in enumerate(prompts)
    )


def test_the_decision_names_the_whole_records_that_reached_the_model(server):
    actor = LanguageModelActor(connect(server, context_size=600), "")
    notes = ["word " * 900, *(f"Note {number}: " + "word " * 100 for number in range(9))]
    with metered("acting") as meter:
        decision = actor(seen(memory=notes, own=["A fact."]), [], 0)
    assert decision.shown == ("own-0", "1", "2")
    assert [note in server.prompts[0] for note in notes[:4]] == [False, True, True, False]
    assert (meter.counts["cut_prompts"], meter.counts["dropped_records"]) == (1, 8)


def test_an_envs_long_record_and_a_long_observation_lose_their_middle(server):
    actor = LanguageModelActor(connect(server, context_size=600), "")
    long = "start " + "word " * 900 + "end"
    with metered("acting") as meter:
        actor(seen(own=[long]), [], 0)
        actor(seen(long), [], 0)
    assert all(part in p for p in prompts_of(server) for part in ("start", "[...]", "end", "help"))
    events = ("cut_prompts", "dropped_records", "cut_records", "cut_observations")
    assert [meter.counts[event] for event in events] == [2, 0, 1, 1]


texts = st.integers(0, 400).map(lambda count: "word " * count)


@settings(max_examples=40)
@given(st.lists(texts, max_size=4), st.lists(texts, max_size=8), texts, st.booleans())
def test_every_prompt_fits(running, memory, earlier, now, thoughts):
    running.reply = "Thought: " + "ü" * 190
    model = connect(running, context_size=700)
    history = [Step(text, ROOM, "") for text in earlier]
    LanguageModelActor(model, "", thoughts=thoughts)(
        seen(now, ROOM, memory[1:], memory[:1]), history, 0
    )
    request = running.requests[-1]
    assert model.count_tokens(request["messages"]) + request["max_tokens"] <= 700
    assert "Find the mug." in request["messages"][0]["content"]


def test_a_context_too_small_for_the_task_is_an_error(server):
    with pytest.raises(PromptTooLongError, match="--context-size"):
        LanguageModelActor(connect(server, context_size=90), "")(seen(), [], 0)


def test_a_users_prompt_replaces_ours_however_it_was_saved(server, tmp_path):
    text = 'Löse {task} as {"action": 1}\r\n{memory}\r\n\r\n'
    (tmp_path / "actor.txt").write_bytes(text.encode("utf-8-sig"))
    actor = LanguageModelActor(connect(server), "", ActorSettings(prompts=str(tmp_path)))
    actor(seen(memory=["A note."]), [], 0)
    assert server.prompts[0].startswith('Löse Find the mug. as {"action": 1}\nYour memory holds')


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("actor.txt", b"{task}", "lacks {memory}"),
        ("actor.txt", b"{task} {memory} {goal}", "has {goal}"),
        ("actor.txt", b" \n", "is empty"),
        ("actor.txt", "{task} {memory}".encode("utf-16"), "not UTF-8"),
        ("Actor.txt", b"{task} {memory}", "Did you mean 'actor.txt'"),
    ],
)
def test_a_faulty_prompt_file_is_named(server, tmp_path, name, content, message):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(UsageError, match=message):
        LanguageModelActor(connect(server), "", ActorSettings(prompts=str(tmp_path)))


def test_a_missing_prompt_folder_is_named(server, tmp_path):
    with pytest.raises(UsageError, match="does not exist"):
        LanguageModelActor(connect(server), "", ActorSettings(prompts=str(tmp_path / "none")))
