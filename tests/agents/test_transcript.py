from hypothesis import given
from hypothesis import strategies as st

from jc_envs import Episode, Record, Step
from jc_envs.agents.transcript import read_trajectory, trajectory_of, trajectory_text

LOOKALIKES = ["\n", "\n  ", "Action: ", "Outcome: success", "Task: ", " ", "\r"]
TEXT = st.lists(st.sampled_from(LOOKALIKES) | st.text(max_size=4), max_size=4).map("".join)
STEPS = st.builds(Step, TEXT, st.just(()), TEXT, valid=st.booleans())


def test_the_text_has_the_envs_records_and_the_outcome_but_nothing_recalled():
    episode = Episode(
        "r1-0",
        "t",
        "Open it.",
        (Step("A door.\nIt is red.", ("push",), "pull", "as the guidance says", valid=False),),
        "Nothing happens.",
        success=False,
        score=0.25,
        records=(Record("own", "It opens inwards."),),
        recalled=(Record("g", "the guidance"),),
    )
    assert trajectory_text(episode).splitlines() == [
        "Task: Open it.",
        "Record: It opens inwards.",
        "Observation: A door.",
        "  It is red.",
        "Action (not understood): pull",
        "Observation: Nothing happens.",
        "Outcome: failure (score 0.25)",
    ]


@given(TEXT, st.lists(STEPS, max_size=3), TEXT, st.lists(TEXT, max_size=2), st.booleans())
def test_any_text_is_read_back_as_it_was(task, steps, last, facts, won):
    records = tuple(Record("own", fact) for fact in facts)
    episode = Episode("e", "t", task, tuple(steps), last, won, float(won), records=records)
    assert read_trajectory(trajectory_text(episode)) == trajectory_of(episode)


def test_other_text_is_no_trajectory():
    for text in ("", "Look in the shed.", "Task: x", "Task: x\nAction: y\nOutcome: success"):
        assert read_trajectory(text) is None


def walk(*turns):
    steps = tuple(Step(seen, (), action) for seen, action in turns)
    return Episode("e", "t", "Buy a small red kettle, please.", steps, "Done.", True, 1.0)


def test_a_long_trajectory_loses_the_ends_of_observations_equally_and_keeps_every_action():
    page = "Buy a small red kettle, please.\n" + "x" * 500
    episode = walk(("Short.", "search"), (page, "open"), (page, "buy"))
    assert trajectory_text(episode, 2000) == trajectory_text(episode)
    text = trajectory_text(episode, 300)
    shown = read_trajectory(text)
    assert 298 <= len(text) <= 300 and (shown.task, shown.start) == (episode.task, "Short.")
    assert [turn.action for turn in shown.turns] == ["search", "open", "buy"]
    assert shown.turns[0].result == shown.turns[1].result
    assert shown.turns[0].result.replace("x", "") == "(the task) ..."


def test_many_steps_leave_the_actions_and_too_many_lose_their_middle():
    seen = "You wait for a rather long time, and nothing happens."
    episode = walk((seen, "open"), *[(seen, "wait")] * 20, (seen, "buy"))
    assert trajectory_text(episode, 300).splitlines()[1:] == [
        "Action: open",
        "Action (20 times): wait",
        "Action: buy",
        "Outcome: success",
    ]
    text = trajectory_text(walk(*((seen, f"go {n}") for n in range(100))), 300)
    assert len(text) <= 600 and "go 0\n" in text and "go 99\n" in text
    assert f"Left out: {100 - text.count('Action')} actions" in text
