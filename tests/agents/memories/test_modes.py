"""The bandit against cases worked out on paper."""

from collections import Counter

import pytest
from memory_samples import episode

from jc_envs import Task
from jc_envs.agents.memories import MODES, make_memory

LOSERS = [("strategic", 0)] * 9 + [("corrective", 0)] * 9


def logged(entries, spec="anti-persistence", **values):
    values = {"warmup": 0, "exploration_rate": 0, "gamma": 1, "outcome": "score", **values}
    memory = make_memory(spec, settings=values)
    memory.learn(
        [
            episode(str(n), task[0] if task else "a b", mode=mode, score=score)
            for n, (mode, score, *task) in enumerate(entries)
        ]
    )
    return memory


def choices(memory, text="a b", training=True):
    tasks = (Task(text, seed=seed, training=training) for seed in range(200))
    return Counter(map(memory.choose_mode, tasks))


@pytest.mark.parametrize(
    ("values", "calls", "expected"),
    [({}, 0, 1), ({}, 1, 0.95), ({"outcome": "score"}, 2, 0.3), ({"cost_weight": 3}, 1, -1)],
)
def test_the_reward(values, calls, expected):
    memory = make_memory("anti-persistence", settings=values)
    played = episode("e", mode="imitation", score=0.4, synthesis_calls=calls)
    memory.log_outcomes([played])
    memory.learn([played, episode("demo")])
    assert [entry.reward for entry in memory.outcomes] == [pytest.approx(expected)]


@pytest.mark.parametrize(("bonus", "best"), [(0.22, "none"), (0.23, "imitation")])
def test_the_bonus(bonus, best):
    # ΣN = 23. 0.7 + c·√(ln 24 / 4) = 0.5 + c·√(ln 24 / 1) at c = 0.2244.
    entries = [("none", 0.7)] * 4 + [("imitation", 0.5), *LOSERS]
    memory = logged(entries, exploration_bonus=bonus)
    assert set(choices(memory)) == {best}
    assert set(choices(memory, training=False)) == {"none"}


@pytest.mark.parametrize(("gamma", "best"), [(0.83, "none"), (0.80, "imitation")])
def test_recency(gamma, best):
    # none's mean is γ² / (γ² + 1), which is imitation's 0.4 at γ = 0.8165.
    memory = logged([("none", 1), ("imitation", 0.4), ("none", 0)], gamma=gamma)
    assert set(choices(memory, training=False)) == {best}


@pytest.mark.parametrize(
    ("threshold", "rival", "best"),
    [(0.2, 0.82, "none"), (0.2, 0.84, "imitation"), (0.21, 0.84, "none")],
)
def test_similarity_and_its_threshold(threshold, rival, best):
    # "a c" has similarity 0.202, so none's mean is 1 / 1.202 = 0.832 with it, and 1 without.
    entries = [("none", 1), ("none", 0, "a c"), ("imitation", rival)]
    memory = logged(entries, similarity_threshold=threshold)
    assert set(choices(memory, training=False)) == {best}


@pytest.mark.parametrize(("most", "best"), [(1, "imitation"), (2, "none"), (4, "strategic")])
def test_the_most_similar_and_then_the_newest_log_entries_count(most, best):
    entries = [("corrective", 0), ("none", 0.8), ("imitation", 0.5), ("strategic", 1, "a c")]
    assert set(choices(logged(entries, log_entries=most), training=False)) == {best}


def test_modes_without_support_are_tried_in_training_only():
    memory = logged([("none", 0), ("imitation", 1), ("strategic", 1, "x y")])
    assert set(choices(memory)) == {"strategic", "corrective"}
    assert set(choices(memory, training=False)) == {"imitation"}


def test_warm_up_and_the_exploration_override():
    entries = [("none", 1)] * 9 + [("imitation", 0)] * 9 + LOSERS
    assert set(choices(logged(entries, warmup=36))) == {"none"}
    assert set(choices(logged(entries, warmup=37))) == set(MODES)
    assert 125 < choices(logged(entries, exploration_rate=0.4))["none"] < 155
    frozen = logged(entries, warmup=99, exploration_rate=1)
    assert set(choices(frozen, training=False)) == {"none"}


def test_without_neighbours_evaluation_takes_the_best_overall_or_the_untrained_mode():
    assert set(choices(logged([("none", 0), ("strategic", 1)]), "x", False)) == {"strategic"}
    assert set(choices(logged([], untrained_mode="corrective"), "x", False)) == {"corrective"}


def test_a_quarantined_outcome_does_not_count():
    memory = logged([("none", 0.5), ("imitation", 1)])
    memory.quarantine("1")
    assert set(choices(memory, training=False)) == {"none"}
    memory.restore("1")
    assert set(choices(memory, training=False)) == {"imitation"}


def test_fixed_and_random_policies_ignore_the_log():
    entries = [("none", 1), *LOSERS]
    fixed = logged(entries, "anti-persistence:corrective")
    assert set(choices(fixed)) == {"corrective"}
    assert fixed.choose_mode(Task("a b", mode="none")) == "none"
    counts = choices(logged(entries, "anti-persistence:random"), training=False)
    assert all(30 < counts[mode] < 70 for mode in MODES)


@pytest.mark.parametrize(
    ("unit", "rewards", "best"),
    [("calls", [1.0, 0.95], "none"), ("tokens", [0.85, 0.99], "imitation")],
)
def test_kappa_counts_calls_or_tens_of_thousands_of_tokens(unit, rewards, best):
    memory = make_memory("anti-persistence", settings={"cost_unit": unit})
    raw = episode("a", mode="none", memory_tokens=30_000)
    guided = episode(
        "b", mode="imitation", synthesis_calls=1, memory_tokens=500, synthesis_tokens=1500
    )
    memory.log_outcomes([raw, guided])
    assert [entry.reward for entry in memory.outcomes] == pytest.approx(rewards)
    assert memory.choose_mode(Task(raw.task)) == best
