import pytest
from memory_samples import ScriptedModel, episode, ids

from jc_envs import Task, UsageError
from jc_envs.agents.memories import make_memory
from jc_envs.usage import metered

MUG = Task("put a mug on the shelf")


def texts(memory, prefix):
    return [record.text for record in memory.recall(MUG).records if record.id.startswith(prefix)]


@pytest.mark.parametrize("name", ["react", "reflexion", "expel", "autorefine"])
def test_a_baseline_says_that_it_needs_a_model(name):
    with pytest.raises(UsageError, match=f"'{name}' needs a language model"):
        make_memory(name)


@pytest.mark.parametrize(("name", "attempts"), [("react", 1), ("retry", 3), ("reflexion", 3)])
def test_the_worked_examples_are_the_demonstrations_only(name, attempts):
    memory = make_memory(name, model=ScriptedModel())
    demos = {"mug": MUG.text, "egg": "heat one egg", "pen": "put a pen away"}
    memory.learn([episode(id, task, steps=5, demonstration=True) for id, task in demos.items()])
    memory.learn([episode("own", round=1)])
    assert ids(memory.recall(MUG)) == ["mug", "pen"]
    assert memory.thoughts and not memory.trains
    assert getattr(memory, "test_attempts", 1) == attempts


def test_reflexion_writes_one_lesson_a_failure_and_shows_the_last_three():
    model = ScriptedModel("L1", "L2", "L3", "L4")
    memory = make_memory("reflexion", model=model)
    failures = ()
    for attempt in range(5):
        shown = memory.recall(Task(MUG.text, failures=failures))
        assert len(model.prompts) == attempt
        failures += (episode(f"try{attempt}", success=False, shown=shown),)
    assert [record.text for record in shown.records] == ["L2", "L3", "L4"]
    assert "of try3" in model.prompts[-1] and "L1\nL2\nL3" in model.prompts[-1]
    assert memory.recall(MUG).records == ()
    assert make_memory("retry").recall(Task(MUG.text, failures=failures)).records == ()


def test_expel_compares_tries_at_one_task_and_then_batches_of_successes():
    model = ScriptedModel()
    memory = make_memory("expel", model=model, settings={"batch": 2})
    tries = [episode("lost", success=False, task_id="t"), episode("won", task_id="t", attempt=1)]
    memory.learn([*tries, episode("never", success=False), episode("b"), episode("c")])
    names = ("lost", "won", "never", "b", "c")
    seen = [[id for id in names if f"0 of {id}\n" in prompt] for prompt in model.prompts]
    assert seen == [["lost", "won"], ["won", "b"], ["c"]]
    assert len(texts(memory, "rule")) == 3 and ids(memory.recall(MUG))[3:] == ["c", "b"]
    assert memory.train_attempts == 4


def test_expel_rules_live_by_their_votes():
    steps = [
        ("ADD: a\n2. **ADD:** b\nchatter\nadd: c\nADD: d\nADD: fifth", ["d", "c", "b", "a"]),
        ("OPPOSE 1\nOPPOSE 1\nAGREE 4\nEDIT 3: B\nAGREE 9", ["B", "a", "c", "d"]),
        ("REMOVE 4: d\nADD: c", ["B", "c", "a"]),
        ("ADD: e\nADD: f\nADD: g", ["B", "c", "a", "g", "f", "e"]),
        ("I agree with all of them.", ["B", "c", "a", "g", "f", "e"]),
    ]
    model = ScriptedModel(*(reply for reply, _ in steps))
    memory = make_memory("expel", model=model, settings={"expel_rules": 5})
    with metered("synthesis") as meter:
        for n, (_, rules) in enumerate(steps):
            memory.learn([episode(str(n))])
            assert texts(memory, "rule") == rules
    assert meter.counts["unusable_synthesis_replies"] == 1
    origins = {origin.text: origin for origin in memory.provenance()}
    assert memory.descendants(origins["b"].id) == (origins["B"].id,)


@pytest.mark.parametrize(("limit", "rules"), [(1, 5), (2, 6)])
def test_five_rules_over_expels_limit_one_opposition_removes_a_rule(limit, rules):
    model = ScriptedModel("ADD: a\nADD: b\nADD: c", "ADD: d\nADD: e\nADD: f", "OPPOSE 1")
    memory = make_memory("expel", model=model, settings={"expel_rules": limit})
    for id in "xyz":
        memory.learn([episode(id)])
    assert len(texts(memory, "rule")) == rules and "The list is full." in model.prompts[-1]


def test_autorefine_drops_the_worst_fifth_and_merges_near_duplicates():
    twins = ["go to 0 one two three four five six", "go to 0 one two three four five six now"]
    skills = ["go to 0", "never used", "go to 0 quickly and stop", *twins]
    model = ScriptedModel("\n".join(skills), "", "merged")
    memory = make_memory("autorefine", model=model, settings={"autorefine_interval": 4})
    memory.learn([episode("demo", demonstration=True), episode("bad", success=False)])
    assert "of demo" in model.prompts[0] and "of bad" in model.prompts[0]
    assert sorted(texts(memory, "skill")) == sorted(skills)
    shown = memory.recall(MUG)
    memory.learn([episode(str(n), shown=shown, round=1) for n in range(3)])
    assert sorted(texts(memory, "skill")) == ["go to 0", "go to 0 quickly and stop", "merged"]
    assert {origin.text for origin in memory.provenance()} > set(skills)
