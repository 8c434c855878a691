import json

import pytest

from jc_envs import UsageError
from jc_envs.experiments.studies.jointcore.exact import (
    PUBLISHED,
    PUBLISHED_JOINTCORE_QUERIES,
    generate_cases,
    read_cases,
    run_exact,
    with_ranks,
)

ROW = {"family": "or", "cost": [1, 2, 5], "relevance": [0, 1, 1], "minimal_sets": [[0], [1]]}


@pytest.fixture(scope="module")
def on_paper_conditions(reference):
    cases = read_cases(reference / "jointcore" / "paper_conditions.jsonl.xz")
    return run_exact(cases, [*list(PUBLISHED)[1:], "gallop", "cheapest", "oracle"])


def test_the_published_figures_come_out_to_every_digit(on_paper_conditions):
    for method in PUBLISHED.keys() - {"random"}:
        *shares, queries, _ = on_paper_conditions.overall[method]
        assert (*(round(share, 4) for share in shares), round(queries, 6)) == PUBLISHED[method]
    for group, queries in PUBLISHED_JOINTCORE_QUERIES.items():
        ours = on_paper_conditions.groups["jointcore"][group].queries
        assert round(ours, 6 if group.startswith("n =") else 3) == queries


def test_gallop_and_cheapest_on_the_published_conditions(on_paper_conditions):
    found = on_paper_conditions.overall
    assert found["gallop"].minimum == found["cheapest"].minimum == found["oracle"].minimum == 1
    assert found["gallop"].calls <= 5.2


def test_gallop_and_cheapest_on_the_noisy_conditions(reference):
    cases = read_cases(reference / "jointcore" / "noisy_conditions.jsonl.xz")
    gallop, cheapest = run_exact(cases, ["gallop", "cheapest"]).overall.values()
    assert gallop.calls <= 9.3
    assert gallop.minimum >= 0.88
    assert cheapest.calls <= 14
    assert cheapest.minimum == 1


@pytest.mark.slow
@pytest.mark.parametrize(("name", "calls"), [("paper", (14.3, 7.3)), ("noisy", (14.4, 9.9))])
def test_probdd_and_quickxplain_take_the_calls_of_independent_rewrites(reference, name, calls):
    cases = read_cases(reference / "jointcore" / f"{name}_conditions.jsonl.xz")
    found = run_exact(cases, ["probdd", "quickxplain"]).overall.values()
    assert [each.calls for each in found] == pytest.approx(calls, abs=0.05)


@pytest.mark.slow
def test_the_threshold_rule_lives_on_the_published_gap_in_relevance(reference):
    cases = read_cases(reference / "jointcore" / "paper_conditions.jsonl.xz")
    found = run_exact(cases, ["threshold"]).overall["threshold"]
    assert (found.minimum, round(found.calls, 2)) == (1, 2.44)
    plain = cases[::7]
    ranked = run_exact([with_ranks(case) for case in plain], ["threshold", "gallop"]).overall
    assert ranked["gallop"] == run_exact(plain, ["gallop"]).overall["gallop"]
    assert ranked["threshold"].minimum < 0.5


def test_our_generator_comes_close_to_the_published_figures():
    result = run_exact(generate_cases(), PUBLISHED)
    assert result.conditions == 6912
    for method, (*shares, queries) in PUBLISHED.items():
        assert result.overall[method][:3] == pytest.approx(shares, abs=0.01)
        assert result.overall[method].queries == pytest.approx(queries, abs=0.05)


def test_the_command_prints_ours_beside_the_papers(cli, tmp_path):
    lines = cli("reproduce", "exact", "-p", "top-k").stdout.splitlines()
    [row] = [line.split() for line in lines if "top-k" in line]
    assert row[1:5] == ["94.44", "94.44", "22.22", "22.22"]
    (tmp_path / "mine.jsonl").write_text(f"\ufeff{json.dumps({**ROW, 'separation': 1})}\r\n\r\n")
    printed = cli("reproduce", "exact", "--conditions", "mine.jsonl").stdout
    assert "paper" not in printed
    assert ["cheapest", "100.00", "100.00", "87.50"] in [x.split()[:4] for x in printed.split("\n")]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "no conditions"),
        ("\n{", "line 2.*JSON"),
        (json.dumps({**ROW, "cost": None}), "line 1: cost"),
        (json.dumps({**ROW, "minimal_sets": [[3]]}), "positions from 0"),
    ],
)
def test_a_bad_file_of_conditions_is_named(tmp_path, text, message):
    (tmp_path / "bad.jsonl").write_text(text)
    with pytest.raises(UsageError, match=message):
        read_cases(tmp_path / "bad.jsonl")
