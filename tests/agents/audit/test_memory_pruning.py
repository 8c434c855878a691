import itertools
import json
import os
import shutil
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from mock_server import Answer, MockServer

from jc_envs import Record, UsageError
from jc_envs.agents import load_model, prune_memory
from jc_envs.agents.audit.removal import smallest_removal

EXAMPLES = Path(__file__).parents[3] / "examples"
MEMORY = EXAMPLES / "memory.jsonl"
QUESTION = "May I refund order 1182?"
CHOICES = ["yes", "no"]


def ids(records):
    return [record.id for record in records]


def refund(records):
    have = set(ids(records))
    if "damage" not in have or not have & {"lead", "finance"}:
        return "refuse"
    return "escalate" if "old-hold" in have else "refund"


def answer(prompt):
    choice = "yes" if "damaged" in prompt and "approved" in prompt else "no"
    return next((letter for letter in "AB" if f"{letter}: {choice}" in prompt), choice)


@pytest.fixture
def server():
    with MockServer(answer) as running:
        yield running


@pytest.fixture
def ask(server, tmp_path):
    def prune_with_model(choices=CHOICES, context_size=None, **options):
        model = load_model(
            "openai:m",
            base_url=server.url,
            cache_dir=tmp_path,
            revision="1",
            context_size=context_size,
        )
        return prune_memory(MEMORY, QUESTION, choices, model=model, **options)

    return prune_with_model


def test_one_of_two_redundant_approvals_is_kept(ask, server):
    report = ask()
    assert (report.decision, report.without_memory) == ("yes", "no")
    assert ids(report.kept) == ["damage", "lead"]
    assert report.saving == pytest.approx(1 - (41 + 46) / 486)
    assert report.calls == len(server.requests)
    assert report.search_tokens == sum(len(prompt) // 3 + 2 for prompt in server.prompts)
    assert (report.relevance, report.notes) == ("lexical", ())


def test_the_full_memory_is_judged_twice_past_the_cache(ask, server):
    first = ask()
    server.requests.clear()
    assert ask() == first
    assert len(server.prompts) == 2 and len(set(server.prompts)) == 1
    server.faults.extend(["yes", "no"])
    with pytest.raises(UsageError, match="'yes' and then 'no'"):
        ask()
    assert len(server.prompts) == 4


def test_no_prompt_is_ever_cut(ask, server):
    with pytest.raises(UsageError, match="--top-k"):
        ask(context_size=110)
    assert not server.requests
    assert len(ask(context_size=110, top_k=2).records) == 2
    server.reply = Answer("yes", usage={"prompt_tokens": 5})
    with pytest.raises(UsageError, match="read only 5 tokens"):
        ask()


def test_a_model_that_ignores_the_records_is_not_praised(ask, server):
    server.reply = "yes"
    report = ask()
    assert not report.needs_memory and not report.kept
    assert "Saving" not in str(report) and "same with no memory" in str(report)


def test_a_reply_with_no_choice_is_no_decision(ask, server):
    server.reply = lambda prompt: "yes" if "damaged" in prompt else "Hard to say."
    report = ask()
    assert ids(report.kept) == ["damage"] and "named no choice" in report.notes[0]
    server.reply = "Hard to say."
    with pytest.raises(UsageError, match="none of the choices"):
        ask()


def test_verify_passes_a_steady_result(ask):
    report = ask(verify=True)
    assert len(report.checks) == 6 and not report.fell_back and len(report.kept) == 2


@pytest.mark.parametrize("trigger", ["- UNKNOWN", "- PENDING", "no or yes", "A: yes", "A: no"])
def test_verify_falls_back_when_the_decision_changes(ask, server, trigger):
    server.reply = lambda prompt: answer(
        prompt.replace("damaged", "") if trigger in prompt else prompt
    )
    report = ask(verify=True)
    assert report.fell_back and report.kept == report.records and report.saving == 0
    assert sum(not check.passed for check in report.checks) == 1


def test_a_method_that_loses_the_decision_is_caught_without_verify():
    report = prune_memory(MEMORY, decide=refund, method="leave-one-out")
    assert report.fell_back and report.kept == report.records


def test_a_spent_budget_still_gives_the_same_decision():
    report = prune_memory(MEMORY, decide=refund, max_queries=6)
    assert refund(report.kept) == "escalate" and not report.complete
    assert "--max-queries" in str(report)


def test_pinned_records_are_in_every_call_even_beyond_top_k():
    shown = []

    def decide(records):
        shown.append(ids(records))
        return refund(records)

    report = prune_memory(
        MEMORY, "refund order 1182", decide=decide, pin=["toaster,finance"], top_k=4
    )
    assert len(report.records) == 5 and set(ids(report.kept)) == {"damage", "finance", "toaster"}
    assert all({"toaster", "finance"} <= set(each) for each in shown if each)


def test_top_k_follows_the_files_scores(tmp_path):
    path = tmp_path / "mem0.json"
    scores = {"a": 0.1, "b": 0.2, "c": 0.3, "d": 0.4}
    path.write_text(json.dumps([{"id": k, "memory": k, "score": v} for k, v in scores.items()]))
    report = prune_memory(path, decide=len, top_k=2)
    assert ids(report.records) == ["d", "c"] and "distances" in report.notes[0]
    assert ids(prune_memory(path, decide=len, top_k=2, relevance="order").records) == ["a", "b"]


def test_expect_finds_the_smallest_removal(ask):
    report = prune_memory(MEMORY, decide=refund, expect="refund")
    assert ids(report.removed) == ["old-hold"] and report.found and report.complete
    assert set(ids(ask(expect="NO", pin=["damage"]).removed)) == {"lead", "finance"}
    assert "nothing to remove" in str(ask(expect="yes"))
    report = prune_memory(MEMORY, decide=refund, expect="refund", pin=["old-hold"], max_queries=40)
    assert not report.found and not report.removed
    assert "No removal that was tried" in str(report) and "'refuse'" in str(report)


@settings(max_examples=60)
@given(st.sets(st.frozensets(st.sampled_from("abcde"), min_size=1)), st.integers(0, 40))
def test_a_removal_works_and_is_called_smallest_only_if_it_is(working, budget):
    asked = []

    def works(removed):
        asked.append(removed)
        return asked[-1] in working

    found = smallest_removal([Record(name, name) for name in "abcde"], works, budget)
    assert len(set(asked)) == len(asked) <= budget
    assert found.complete or budget < 31
    assert found.removed is None or found.removed in working
    if found.complete:
        assert len(found.removed or ()) == min(map(len, working), default=0)


def test_a_removal_is_found_among_many_records_when_more_is_not_better():
    records = [Record(str(rank), "x", relevance=-rank) for rank in range(300)]
    stale, current = {"0", "2", "4"}, "3"
    found = smallest_removal(records, lambda gone: stale <= gone and current not in gone, 256)
    assert found.removed == stale


def test_tool_calls_are_compared_as_data():
    turns = itertools.count()

    async def decide(records, question):
        call = [("tool", refund(records)), ("about", question)]
        return dict(call[:: (-1) ** next(turns)])

    report = prune_memory(MEMORY, "q", decide=decide, expect='{"tool":"refund","about":"q"}')
    assert ids(report.removed) == ["old-hold"]


def test_a_records_text_stays_text_in_the_terminal(tmp_path):
    path = tmp_path / "m.json"
    path.write_text(json.dumps(["[red]\x1b[2Jone\nNote: two"]))
    assert "  [1] [red]\\x1b[2Jone\\nNote: two\n" in str(prune_memory(path, decide=len))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "exactly one of"),
        ({"decide": len, "pin": ["consnet"]}, "'consnet'"),
        ({"decide": len, "top_k": 0}, "1 or more"),
        ({"decide": len, "method": "oracle"}, "ground truth"),
        ({"decide": len, "relevance": "score"}, "No record has a score"),
        ({"decide": len, "relevance": "lexical"}, "--question"),
        ({"decide": len, "relevance": "best"}, "Unknown --relevance"),
        ({"decide": len, "choices": CHOICES}, "Leave out --choices"),
        ({"decide": len, "model_settings": {"max_calls": 3}}, "Add --model"),
        ({"decide": "math:pi"}, "Name a function"),
        ({"decide": lambda records, question: 1}, "--question"),
        ({"decide": lambda records: records[0].id}, "IndexError.*line.*0 records"),
        ({"decide": lambda records: object()}, "cannot be compared"),
    ],
)
def test_bad_arguments_name_the_fix(options, message):
    with pytest.raises(UsageError, match=message):
        prune_memory(MEMORY, **options)


@pytest.mark.parametrize(
    "options", [{"choices": ["yes"]}, {"choices": ["yes", "Yes"]}, {"expect": "maybe"}]
)
def test_bad_choices_cost_no_call(ask, server, options):
    with pytest.raises(UsageError, match="choice"):
        ask(**options)
    assert not server.requests


def test_the_command_writes_json_and_never_changes_the_memory(cli, server, tmp_path):
    path = Path(shutil.copy(MEMORY, tmp_path))
    command = "prune", path, "--question", QUESTION, "--choices", "yes, no", "--model", "openai:m"
    printed = cli(*command, "--base-url", server.url, "--json", "out.json").stdout
    written = json.loads((tmp_path / "out.json").read_text())
    assert [record["id"] for record in written["kept"]] == ["damage", "lead"]
    assert written["format"] == 1 and len(written["removed"]) == 8
    assert "[lead]" in printed and f"{written['search_tokens']:,} tokens" in printed
    assert "overwrite" in cli(*command, "--json", path.name, code=1).stderr
    assert path.read_bytes() == MEMORY.read_bytes()


def test_the_tool_calling_example(cli, server):
    calls = itertools.count()

    def call_a_tool(prompt):
        name = "refund" if answer(prompt) == "yes" else "escalate"
        function = {"name": name, "arguments": '{"order": 1182}'}
        call = {"id": f"call-{next(calls)}", "type": "function", "function": function}
        return Answer(None, "tool_calls", message={"tool_calls": [call]})

    server.reply = call_a_tool
    agent = {"OPENAI_BASE_URL": server.url, "OPENAI_API_KEY": "none", "AGENT_MODEL": "m"}
    done = cli(
        *("prune", MEMORY, "--decide", "examples.tool_agent:decide", "--question", QUESTION),
        *("--json", "-"),
        cwd=EXAMPLES.parent,
        env=os.environ | agent,
    )
    result = json.loads(done.stdout)
    assert json.loads(result["decision"]) == [{"tool": "refund", "order": 1182}]
    assert [record["id"] for record in result["kept"]] == ["damage", "lead"]


@pytest.mark.slow
def test_a_real_model_is_paid_in_its_own_tokens(tmp_path):
    path = tmp_path / "m.txt"
    path.write_text("The cat is old.\nAnn lives in London.\n")
    model = "hf:HuggingFaceTB/SmolLM2-135M-Instruct"
    choices = ["London", "Paris"]
    report = prune_memory(path, "Where does Ann live?", choices, model=model, pin="2", verify=True)
    assert report.decision == "London" and report.checks[0].passed
    assert report.cost_unit == "tokens" and [record.cost for record in report.records] == [5, 5]
    assert report.search_tokens > report.search_cost > 0
