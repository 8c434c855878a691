import runpy
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy import stats

from jc_envs import UsageError
from jc_envs.experiments.results.statistics import estimate_mean, estimate_rate, holm, paired_test

BENCHMARK = runpy.run_path(Path(__file__).parents[3] / "benchmarks/error_rates.py")
error_rates, simulate = BENCHMARK["error_rates"], BENCHMARK["simulate"]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("seeds", "tasks", "spread", "preference"),
    [(2, 134, 0.2, 0), (2, 134, 0.1, 1), (3, 200, 0.1, 0), (3, 30, 0.2, 1), (6, 134, 0.2, 0)],
)
def test_false_alarms_and_coverage_hold_however_much_seeds_differ(seeds, tasks, spread, preference):
    found = error_rates(seeds, tasks, spread, 500, preference=preference)
    assert found["false alarms"] <= 7
    assert found["coverage"] >= 90


def test_three_similar_seeds_find_a_gap_of_25_points():
    assert error_rates(3, 134, 0.01, 300)["found"] >= 90


def test_89_wins_in_90_have_a_lower_bound_above_70_percent():
    for shape in ((3, 30), (2, 45), (6, 15), (1, 90)):
        assert estimate_rate((np.arange(90) > 0).reshape(shape)).interval[0] > 0.7


def test_the_interval_leaves_out_zero_just_where_p_is_under_5_percent():
    for first, second in simulate((0.7, 0.5), 3, 134, 0.05, 100):
        test = paired_test(first, second)
        assert (test.interval[0] > 0 or test.interval[1] < 0) == (test.p < 0.05)


def test_a_test_over_episodes_alone_would_fail_that_simulation():
    pairs = simulate((0.6, 0.6), 3, 134, 0.05, 200)
    assert np.mean([stats.ttest_rel(a.ravel(), b.ravel()).pvalue < 0.05 for a, b in pairs]) > 0.15


@pytest.mark.slow
@pytest.mark.parametrize("tasks", [8, 60, 1000])
@pytest.mark.parametrize("missing", [0, 0.2])
def test_error_rates_hold_for_scores_missing_episodes_and_any_number_of_tasks(tasks, missing):
    chance, covered, alarms = np.random.default_rng(0), [], []
    for _ in range(250):
        pair = 0.2 + 0.3 * chance.random(tasks) + 0.5 * chance.random((2, 2, tasks))
        pair += chance.normal(0, 0.015, (2, 2, 1))
        pair[chance.random(pair.shape) < missing] = np.nan
        low, high = estimate_rate(pair[0].clip(0, 1)).interval
        covered.append(low <= 0.6 <= high)
        alarms.append(paired_test(*pair).p < 0.05)
    assert np.mean(covered) >= 0.93
    assert np.mean(alarms) <= 0.07


def wins(*by_seed, tasks):
    return [
        [(task + 7 * seed) % tasks < won for task in range(tasks)]
        for seed, won in enumerate(by_seed)
    ]


def test_one_loss_more_or_less_moves_the_interval_a_little():
    lows = [
        estimate_rate(wins(*won, tasks=30)).interval[0] for won in ((30, 30), (30, 29), (29, 29))
    ]
    assert 0.9 > lows[0] > lows[1] > lows[2] > 0.5


def test_seeds_that_plainly_differ_leave_much_doubt():
    apart = wins(120, 60, tasks=134)
    low, high = estimate_rate(apart).interval
    assert low < 60 / 134 and high > 120 / 134
    assert paired_test(apart, wins(54, 54, tasks=134)).p > 0.2
    assert paired_test(wins(90, 90, 90, tasks=134), wins(54, 54, 54, tasks=134)).p < 0.01


def test_the_unit_of_a_cost_does_not_matter():
    first, second = np.random.default_rng(0).gamma([[[3]], [[2]]], size=(2, 2, 30))
    assert paired_test(1000 * first + 5, 1000 * second + 5).p == pytest.approx(
        paired_test(first, second).p
    )


def test_lists_with_gaps_are_arrays_with_nan():
    listed = [[True, False, None, True], [None] * 4, [1, 1, None, 0.5]]
    found = estimate_rate(listed)
    assert found == estimate_rate(np.array([[1, 0, 1], [1, 1, 0.5]]))
    assert (found.mean, found.seeds, found.tasks) == (0.75, 2, 3)
    assert paired_test([[1, 1, 0], [1, 0, 1]], [[0, 1, 0], [None] * 3]).seeds == 1


@pytest.mark.parametrize(
    ("function", "tables", "message"),
    [
        (estimate_rate, [[[50, 100]]], "from 0 to 1"),
        (estimate_rate, [[[1, 0], [1]]], "no table"),
        (estimate_rate, [[[1, np.inf]]], "no table"),
        (estimate_rate, [np.ones((2, 2, 2))], "no table"),
        (estimate_rate, [[]], "no episode"),
        (paired_test, [[[1, 0], [1, 1]], [[1, 0]]], "same seeds and tasks"),
        (paired_test, [[[1, None]], [[None, 0]]], "no episode"),
    ],
)
def test_a_wrong_table_is_refused(function, tables, message):
    with pytest.raises(UsageError, match=message):
        function(*tables)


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
