from concurrent.futures import ThreadPoolExecutor

import pytest

from jc_envs import Record, UsageError
from jc_envs.pruning import PRUNERS, Passage, is_method, prune, resolve_method

TEXTS = {
    "a": "Rain fell all day in Leeds.",
    "b": "The cat is called Miso.",
    "c": "Ann bought a red bicycle.",
    "d": "Ann keeps the red bicycle in the shed of Ann.",
    "e": "The shed is locked.",
}
MEMORY = [Record(name, text, 1) for name, text in TEXTS.items()]
QUESTION = "Where does Ann keep the bicycle?"


def ids(records):
    return "".join(record.id for record in records)


def has_d(kept):
    return "d" in ids(kept)


@pytest.mark.parametrize(
    "name", ["bm25", *(pytest.param(n, marks=pytest.mark.slow) for n in ("dense", "rerank"))]
)
def test_a_retriever_keeps_the_best_in_their_first_order_and_calls_no_reader(name):
    def kept(count, records=MEMORY):
        return ids(prune(records, pytest.fail, f"{name}:{count}", question=QUESTION).kept)

    assert (kept(1), kept(2), kept(99), kept(1, [])) == ("d", "cd", "abcde", "")
    assert kept(1, [Record("x", ""), Record("y", "\ud800")]) in ("x", "y")


@pytest.mark.parametrize("chain", ["bm25:3+gallop", "bm25:3 + gallop", ("bm25:3", "gallop")])
def test_a_search_after_a_retriever_never_reads_the_whole_memory(chain):
    asked = []
    method = resolve_method(resolve_method(chain))
    found = prune(MEMORY, lambda r: asked.append(r) or has_d(r), method, k=1, question=QUESTION)
    assert [ids(each) for each in asked] == ["cde", "d", ""]
    assert all(record in MEMORY for each in asked for record in each)
    assert (found.kept, found.calls, found.verified) == ((MEMORY[3],), 2, False)


def test_a_users_stage_sees_the_retrievers_scores():
    def best(records, sufficient):
        return [max(records, key=lambda record: record.relevance)]

    assert prune(MEMORY, len, ("bm25:3", best), question=QUESTION).kept == (MEMORY[3],)


def test_stages_share_the_budget_and_the_oracle_keeps_the_gold_that_reached_it():
    found = prune(MEMORY, len, "one-by-one+ddmin", max_queries=7)
    assert (found.queries, len(found.trace), found.exhausted, found.verified) == (7, 7, True, True)
    gold = [MEMORY[1], MEMORY[3]]
    assert ids(prune(MEMORY, len, "bm25:2+oracle", question=QUESTION, cheapest=gold).kept) == "d"


@pytest.mark.slow
def test_in_a_chain_the_likelihood_is_of_the_reply_to_what_was_handed_over():
    wholes = set()

    def likelihood(kept, whole):
        wholes.add(ids(whole))
        return -1.0 if has_d(kept) else -5.0, 1

    found = prune(MEMORY, has_d, "bm25:3+contextcite", question=QUESTION, likelihood=likelihood)
    assert (ids(found.kept), wholes) == ("d", {"cde"})


@pytest.mark.parametrize("method", ["one-by-one", "one-by-one+one-by-one"])
def test_a_near_decision_is_measured_from_the_full_memorys(method):
    found = prune(MEMORY, len, method, same=lambda reference, other: reference - other <= 2)
    assert (len(found.kept), found.verified) == (3, True)


def test_only_passages_are_ranked_by_the_question():
    passages = [Passage(record.id, record.text) for record in MEMORY]
    assert ids(prune(passages, len, "top-k", k=1, question=QUESTION).kept) == "d"
    assert ids(prune(MEMORY, len, "top-k", k=1, question=QUESTION).kept) == "a"


@pytest.mark.parametrize("budget", [0, 3, 256])
@pytest.mark.parametrize(
    "method", ["leave-one-out", pytest.param("contextcite", marks=pytest.mark.slow)]
)
def test_independent_queries_go_together_and_give_the_same_selection(method, budget):
    batches, asked = [], []

    def gather(function, items):
        batches.append(len(items))
        with ThreadPoolExecutor(3) as pool:
            return list(pool.map(function, items))

    found = prune(MEMORY, lambda r: asked.append(r) or has_d(r), method, budget, gather=gather)
    assert found == prune(MEMORY, has_d, method, budget)
    assert len(asked) == len(set(asked)) == found.calls + bool(budget)
    assert len(batches) == 1
    assert batches[0] >= min(budget, 5)


@pytest.mark.parametrize(
    ("method", "message"),
    [
        ("bm25", "Did you mean 'bm25:K'"),
        ("bm25:0", "1 or more"),
        ("bm25:five", "as in bm25:5"),
        ("gallop:3", "Did you mean 'gallop'"),
        ("bm25:3+jointcor", "Did you mean 'jointcore'"),
        ("bm25:3+", "Unknown pruning method ''"),
        ((), "Unknown pruning method"),
        (None, "Unknown pruning method"),
        ("learned:a+b.zip+gallop", r"no policy file 'a\+b.zip'"),
        ("bm25:3", "question="),
    ],
)
def test_a_bad_method_is_named(method, message):
    with pytest.raises(UsageError, match=message):
        prune(MEMORY, len, method)


def test_every_usage_in_the_table_is_known_as_a_method():
    assert all(is_method(pruner.usage) for pruner in PRUNERS.values())
    assert not is_method("trajectory")
