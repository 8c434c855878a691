import math

import numpy as np
import pytest

from jc_envs import Record, UsageError, metered
from jc_envs.pruning import caveats, prune
from jc_envs.pruning.methods import ReadyPruner
from jc_envs.pruning.methods.contextcite import draw_masks, fit_weights
from jc_envs.pruning.methods.probdd import probdd

EIGHT = [Record(str(i), "", 1) for i in range(8)]


def ids(records):
    return "".join(record.id for record in records)


def test_probdd_gives_the_trace_of_its_papers_rules():
    search = ReadyPruner(lambda probe, k: probdd(probe, k, sigma=0.25))
    found = prune(EIGHT, lambda kept: {"2", "5"} <= set(ids(kept)), search)
    kept, steps = set(ids(EIGHT)), []
    for query in found.trace:
        steps.append("".join(sorted(kept - set(query.kept))) + "-+"[query.sufficient])
        kept = set(query.kept) if query.sufficient else kept
    assert " ".join(steps) == "0123- 4567- 01+ 23- 45- 67+ 2- 3+ 4+ 5-"


@pytest.mark.slow
def test_contextcite_gives_the_weights_of_its_authors_code():
    masks = draw_masks(6)
    assert ["".join(map(str, row * 1)) for row in masks[:3]] == ["111101", "010000", "001000"]
    for targets, expected in (
        (masks @ [0, 4, 0, 0, 1, -1.5] - 2, [0, 3.978, 0, 0, 0.982, -1.480, -1.991]),
        ((masks[:, 1] | masks[:, 4]) * 1.0, [0, 0.564, 0, 0.006, 0.442, -0.089, 0.294]),
    ):
        assert np.append(*fit_weights(masks, targets)) == pytest.approx(expected, abs=0.001)


@pytest.mark.slow
def test_contextcite_ranks_by_likelihood_and_counts_those_calls():
    weighed = []

    def likelihood(kept):
        weighed.append(ids(kept))
        return (0.0 if "6" in ids(kept) else -9.0), 3

    with metered("selection") as meter:
        found = prune(EIGHT, lambda kept: "6" in ids(kept), "contextcite", likelihood=likelihood)
    assert [query.kept for query in found.trace] == [(), ("6",)]
    assert len(weighed) == len(set(weighed)) == len(np.unique(draw_masks(8), axis=0))
    assert (found.queries, found.calls, found.verified) == (66, len(weighed) + 2, True)
    assert not meter.counts
    with pytest.raises(UsageError, match="finite"):
        prune(EIGHT, len, "contextcite", likelihood=lambda kept: (math.nan, 1))


@pytest.mark.slow
def test_contextcite_without_likelihoods_says_so():
    with metered("selection") as meter:
        found = prune(EIGHT, lambda kept: {"1", "6"} <= set(ids(kept)), "contextcite")
    assert (ids(found.kept), meter.counts["contextcite_without_likelihood"]) == ("16", 1)
    assert "Two steps are ours" in caveats("trajectory+bm25:20+contextcite")[0]
    assert caveats("bm25:20+jointcore") == []
