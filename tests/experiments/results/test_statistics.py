import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy import stats

from jc_envs.experiments.results.statistics import estimate_mean, estimate_rate, holm, paired_test

RUNS = 600


def simulated_pair(chance, seeds, tasks, between_seeds, interaction=0.0, effect=0.0):
    difficulty = chance.normal(0, 1, tasks)
    for shift in (effect, 0):
        skill = chance.normal(shift, between_seeds, (seeds, 1))
        odds = skill + difficulty + chance.normal(0, interaction, tasks)
        yield (chance.random((seeds, tasks)) < 1 / (1 + np.exp(-odds))).astype(float)


@pytest.mark.parametrize(
    ("seeds", "between_seeds", "interaction"),
    [(3, 0, 0), (3, 0.3, 0), (3, 0.8, 0), (3, 0.5, 2), (2, 0.5, 0), (2, 0.5, 2), (5, 0.5, 0)],
)
def test_equal_policies_are_rarely_called_different(seeds, between_seeds, interaction):
    chance = np.random.default_rng(0)
    pairs = (simulated_pair(chance, seeds, 134, between_seeds, interaction) for _ in range(RUNS))
    assert np.mean([paired_test(*pair).p < 0.05 for pair in pairs]) <= 0.08


def test_a_test_over_episodes_alone_would_fail_that_simulation():
    chance = np.random.default_rng(0)
    pairs = (simulated_pair(chance, 3, 134, 0.3) for _ in range(200))
    assert np.mean([stats.ttest_rel(a.ravel(), b.ravel()).pvalue < 0.05 for a, b in pairs]) > 0.15


def test_a_real_difference_is_found():
    chance = np.random.default_rng(0)
    pairs = (simulated_pair(chance, 3, 134, 0.1, effect=1.2) for _ in range(200))
    assert np.mean([paired_test(*pair).p < 0.05 for pair in pairs]) > 0.85


def test_the_interval_of_a_rate_covers_the_truth():
    chance = np.random.default_rng(0)
    intervals = [
        estimate_rate(next(simulated_pair(chance, 3, 60, 0.5))).interval for _ in range(400)
    ]
    assert np.mean([low <= 0.5 <= high for low, high in intervals]) >= 0.92


def test_one_seed_gives_the_paired_t_test():
    first, second = np.random.default_rng(1).normal([[0.4], [0]], 1, (2, 40))
    ours, theirs = paired_test([first], [second]), stats.ttest_rel(first, second)
    assert ours.p == pytest.approx(theirs.pvalue)
    assert ours.interval == pytest.approx(tuple(theirs.confidence_interval()))


def test_seeds_that_only_repeat_each_other_add_no_certainty():
    once = [[1, 0, 1, 1, 0, 1, 1, 1, 0, 1]]
    assert estimate_mean(once * 5).interval == pytest.approx(estimate_mean(once).interval)


def test_a_perfect_score_keeps_some_doubt_and_few_differences_prove_nothing():
    assert 0.8 < estimate_rate(np.ones((3, 30))).interval[0] < 0.9
    assert paired_test([[1, 1, 1]], [[0, 0, 0]]).p == 0.25
    assert paired_test(np.ones((3, 30)), np.ones((3, 30))).p == 1


def test_holm_on_a_worked_case():
    assert holm([0.01, 0.04, 0.03, 0.005]) == pytest.approx([0.03, 0.06, 0.06, 0.02])


@given(
    arrays(
        float,
        st.tuples(st.just(2), st.integers(1, 4), st.integers(1, 9)),
        elements=st.sampled_from([0, 1, np.nan]),
    ).filter(lambda pair: np.isfinite(pair[0] - pair[1]).any())
)
def test_any_tables_give_a_symmetric_test_and_sound_intervals(pair):
    forward, backward = paired_test(*pair), paired_test(*pair[::-1])
    assert 0 < forward.p <= 1
    assert forward.p == pytest.approx(backward.p)
    rate = estimate_rate(pair[0])
    low, high = rate.interval or (0, 1)
    assert 0 <= low <= rate.mean + 1e-12 and rate.mean - 1e-12 <= high <= 1
