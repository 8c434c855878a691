"""Each update rule against cases worked out on paper."""

from dataclasses import replace

import pytest
from memory_samples import ScriptedModel, episode, ids

from jc_envs import Recall, Task, UsageError
from jc_envs.agents import make_memory
from jc_envs.usage import metered

MUG, EGG = "put a mug on the shelf", "heat an egg"
TOLD = {"judges_itself": False}


def made(name, *replies, **settings):
    return make_memory(name, model=ScriptedModel(*replies), settings=settings)


def texts(memory, task=MUG):
    return [record.text for record in memory.recall(Task(task)).records]


def play(memory, id, task=MUG, success=True):
    memory.learn([episode(id, task, success, shown=memory.recall(Task(task)))])


def workflow(title):
    return f"Workflow: {title}\n1. go\n2. take"


@pytest.mark.parametrize("name", ["awm", "reasoning-bank", "ace", "memp", "memrl", "cheatsheet"])
def test_a_memory_that_judges_itself_never_hears_the_true_outcome(name, tmp_path):
    heard = []
    for success in (True, False):
        reply = f"<cheatsheet>- A.</cheatsheet>\n{workflow('A')}\n\n**Verdict:** Success"
        memory = made(name, *[reply] * 9, judges_itself=True)
        play(memory, "a", success=success), play(memory, "b", success=success)
        memory.save(tmp_path / "memory.json")
        heard.append((memory.model.prompts, texts(memory), (tmp_path / "memory.json").read_text()))
        assert memory.judges_itself and getattr(memory, "train_attempts", 1) == 1
    assert heard[0] == heard[1] and heard[0][1]


@pytest.mark.parametrize(
    ("reply", "prompt", "events"),
    [
        ("It got there.\nVerdict: success", "solved this", {"wrong_verdicts"}),
        ("Its success was near. Verdict: FAILURE.", "failed at", set()),
        ("Verdict: success or failure", None, {"unread_verdicts"}),
        ("It was a success, I guess, or", None, {"unread_verdicts"}),
    ],
)
def test_the_verdict_chooses_what_is_extracted_and_none_is_guessed(reply, prompt, events):
    memory = made("reasoning-bank", reply)
    with metered("learning") as meter:
        play(memory, "a", success=False)
    assert [prompt in asked for asked in memory.model.prompts[1:]] == [True] * bool(prompt)
    assert {name for name in meter.counts if "verdicts" in name} == events


def test_awm_reads_demonstrations_in_one_call_and_appends_after_each_success():
    first = f"Sure.\n\n{workflow('A')}\n\n## Too short\n1. go"
    second = f"{workflow('A')}\n\n**Workflow 2: B**\n- go\n- take\n\nI hope this helps."
    memory = made("awm", first, second, **TOLD)
    memory.learn([episode(id, demonstration=True) for id in ("d1", "d2")])
    slip = episode("won", EGG, steps=3)
    slip = replace(slip, steps=(slip.steps[0], replace(slip.steps[1], valid=False), slip.steps[2]))
    memory.learn([episode("lost", success=False), slip])
    offline, online = memory.model.prompts
    assert "of d1" in offline and "of d2" in offline and "of lost" not in online
    assert "room 1 of won\nAction: go to 2" in online and "go to 1" not in online
    assert texts(memory) == [workflow("A"), workflow("B")]


def test_awm_can_rewrite_all_from_one_success_of_each_type():
    memory = made("awm", *map(workflow, "ABC"), "Unreadable.", update="rewrite", **TOLD)
    memory.learn([episode(id, task_type=id[0]) for id in ("x1", "y1", "x2", "x3")])
    third = memory.model.prompts[2]
    assert "of y1" in third and ("of x1" in third) != ("of x2" in third)
    assert texts(memory) == [workflow("C")]


def test_reasoning_bank_shows_at_most_three_items_of_the_one_nearest_task():
    four = "\n\n".join(f"Title: T{n}\nWhen: W.\nAdvice: A." for n in range(4))
    memory = made("reasoning-bank", "## Old\nA.", four, "## Egg\nAvoid it.", **TOLD)
    memory.learn([episode("a"), episode("b"), episode("c", EGG, success=False)])
    assert texts(memory, "put a pen on the shelf") == [
        f"T{n}: When: W. Advice: A." for n in range(3)
    ]
    assert texts(memory, EGG) == ["Egg: Avoid it."]


def test_ace_counts_tags_and_only_appends():
    curated = "- strategies: Look first.\n- Be quick."
    again = "1. **mistakes**: Do not drop it.\n2. clues: Look first."
    memory = made("ace", "Fine.", curated, "It looked.\nHelpful: 2 (step 1)\nHarmful: 1, 7", again)
    play(memory, "a"), play(memory, "b")
    assert "1. [others] Be quick." in memory.model.prompts[2]
    assert "found: It looked.\n" in memory.model.prompts[3] and len(memory.model.prompts) == 4
    assert texts(memory) == [
        "[strategies] Look first. (helpful 1, harmful 0)",
        "[mistakes] Do not drop it. (helpful 0, harmful 0)",
        "[others] Be quick. (helpful 0, harmful 1)",
    ]


def test_ace_reflects_before_each_of_three_retries_and_curates_the_last_diagnosis():
    reflections = [f"Slip {n}.\nBullet 1: harmful" for n in range(3)]
    memory = made("ace", "Fine.", "- clues: Hurry.", *reflections, "NONE")
    play(memory, "a")
    tries = []
    for attempt in range(memory.train_attempts):
        shown = memory.recall(Task(MUG, failures=tuple(tries)))
        tries.append(episode(f"b.{attempt}", MUG, False, 1, shown, task_id="b", attempt=attempt))
    memory.learn(tries)
    assert [failure.recalled[0].text for failure in tries[1:]] == ["Slip 0.", "Slip 1.", "Slip 2."]
    assert len(memory.model.prompts) == 2 + 4 and "found: Slip 2." in memory.model.prompts[-1]
    assert texts(memory) == ["[clues] Hurry. (helpful 0, harmful 3)"]


@pytest.mark.parametrize(
    ("update", "mug", "egg"),
    [("vanilla", "A", ["B"]), ("validation", "A", []), ("reflect", "C", [])],
)
def test_memp_adds_and_adjusts_by_its_rule(update, mug, egg):
    replies = "AC" if update == "reflect" else "AB"
    memory = made("memp", *replies, update=update, with_trajectory=False)
    (
        play(memory, "a"),
        play(memory, "b", EGG, False),
        play(memory, "c"),
        play(memory, "d", MUG, False),
    )
    assert texts(memory) == [f"Task: {MUG}\nScript: {mug}"]
    assert [text[-1] for text in texts(memory, EGG)] == egg


@pytest.mark.parametrize(("outcomes", "kept"), [("LL", 1), ("WLW", 1), ("WLWL", 1), ("WLL", 0)])
def test_memp_deletes_a_script_that_won_under_half_of_three_uses(outcomes, kept):
    memory = made("memp")
    play(memory, "first")
    shown = memory.recall(Task(MUG))
    assert "of first" in shown.records[0].text
    memory.learn([episode(str(n), MUG, won == "W", 1, shown) for n, won in enumerate(outcomes)])
    assert len(texts(memory)) == kept


def test_memrl_moves_the_value_of_what_reached_the_actor_and_needs_no_model():
    memory = make_memory("memrl")
    memory.learn([episode(id) for id in "abc"])
    c, b, _ = memory.recall(Task(MUG)).records
    told = [("d", True, (b, c)), ("e", True, (b,)), ("f", False, (c,))]
    memory.learn([episode(id, MUG, won, shown=Recall(seen)) for id, won, seen in told])
    # b: 0.3, then 0.3 + 0.3·0.7 = 0.51. c: 0.3, then 0.3 − 0.3·1.3 = −0.09. The other four: 0.
    # Mean 0.07 and SD 0.1995, so z(Q) is 2.206 for b and −0.351 at 0. z(similarity) is 1 for all.
    recalled = memory.recall(Task(MUG))
    assert ids(recalled) == ["b", "e", "f"]
    assert [r.relevance for r in recalled.records] == pytest.approx([1.603, 0.325, 0.325], abs=1e-3)


@pytest.mark.parametrize(("sd", "best"), [(0.45, "same"), (0.55, "valued")])
def test_memrl_weighs_similarity_against_value(sd, best):
    # Similarities 1 and 0, and z(Q) −1 and 1: they tie where 1 / sd = 2.
    memory = make_memory("memrl", settings={"threshold": 0.0, "similarity_sd": sd, "shown": 1})
    memory.learn([episode("same"), episode("valued", EGG)])
    memory.learn([episode("user", "other words", shown=memory.recall(Task(EGG)))])
    memory.quarantine("user")
    assert ids(memory.recall(Task(MUG))) == [best]


def test_memrl_writes_one_note_an_episode_and_takes_the_top_fifth_of_pairs_as_near():
    memory = made("memrl", "Do so.", "Not so.", "Hm.", candidates=2)
    memory.learn([episode("a"), episode("b", f"{MUG} now", False), episode("c", EGG)])
    assert [text.splitlines()[0] for text in texts(memory)] == [
        "Script: Do so.",
        "Reflection: Not so.",
    ]
    assert texts(memory, "the shelf, eggs and much else") == []
    with pytest.raises(UsageError, match="to judge itself"):
        make_memory("memrl", settings={"judges_itself": True})


def test_the_cheatsheet_is_rewritten_whole_and_survives_an_unreadable_reply():
    sheets = ["- A.\n- B.</cheatsheet>", "1. C.\n2. A.</cheatsheet>", "- Broken o"]
    memory = made("cheatsheet", *(f"Hm.\n<cheatsheet>\n{sheet}" for sheet in sheets))
    with metered("learning") as meter:
        memory.learn([episode(id) for id in "abc"])
    assert "- A.\n- B." in memory.model.prompts[1] and texts(memory) == ["C.", "A."]
    assert (meter.counts["learning_calls"], meter.counts["unusable_synthesis_replies"]) == (3, 1)


def test_the_cheatsheet_can_be_written_before_a_task_and_carried_on():
    memory = made("cheatsheet", "<cheatsheet>A.</cheatsheet>", "Hm.", update="retrieval", shown=1)
    memory.learn([episode("mug"), episode("egg", EGG)])
    play(memory, "next")
    [fallback] = texts(memory, EGG)
    first, second = memory.model.prompts
    assert "of mug" in first and "of egg" not in first and "- A." in second
    assert "of egg" in fallback and "Outcome" not in fallback


@pytest.mark.parametrize("count", [3, 6, 8])
def test_a_small_placebo_still_shows_as_many_records_as_trajectory(count):
    stored = [episode(f"e{n}", f"task {n}") for n in range(count)]
    real, placebo = make_memory("trajectory"), make_memory("placebo")
    real.learn(stored), placebo.learn(stored)
    true, fake = ({r.id for r in own.recall(Task("task")).records} for own in (real, placebo))
    assert len(fake) == len(true) and len(true | fake) == count


def test_the_placebo_has_the_size_and_outcomes_of_trajectory_but_other_tasks():
    stored = [
        episode(f"e{n:02}", f"task {n % 12:02}", success=n % 3 > 0, steps=2 + n % 5 * 4)
        for n in range(100)
    ]
    real, placebo = make_memory("trajectory"), make_memory("placebo")
    real.learn(stored), placebo.learn(stored)
    drawn = [placebo.recall(Task("task 04", seed=seed)) for seed in (0, 0, 1)]
    assert drawn[0] == drawn[1] != drawn[2]
    for true, fake in zip(real.recall(Task("task 04")).records, drawn[0].records, strict=True):
        assert fake.cost == pytest.approx(true.cost, rel=0.15) and "task 04" not in fake.text
        assert fake.text.splitlines()[-1] == true.text.splitlines()[-1]
