from hypothesis import given
from hypothesis import strategies as st

from jc_envs import Episode, Record, Step
from jc_envs.agents.transcript import read_trajectory, trajectory_text, transcript_of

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
    assert read_trajectory(trajectory_text(episode)) == transcript_of(episode)


def test_other_text_is_no_trajectory():
    for text in ("", "Look in the shed.", "Task: x", "Task: x\nAction: y\nOutcome: success"):
        assert read_trajectory(text) is None
