import asyncio
import json
import random
import sys
import threading

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from mock_server import MockServer

from jc_envs import UsageError
from jc_envs.agents import audit_memory, prune_memory
from jc_envs.errors import CallLimitError

CASE = {"question": "q", "expect": "right"}


@pytest.fixture
def memory(tmp_path):
    def write(*texts):
        (path := tmp_path / "m.json").write_text(json.dumps([{"id": t, "text": t} for t in texts]))
        return path

    return write


def rule(**by_question):
    """An agent that is right if `by_question[question](ids shown)`."""
    return lambda records, question: (
        "right" if by_question[question]({record.id for record in records}) else "wrong"
    )


def cases(*questions):
    return [CASE | {"question": question} for question in questions]


def first(count):
    return lambda question, records: records[:count]


def test_every_role_with_the_cases_that_show_it(memory, tmp_path):
    path = memory("fact", "copy1", "copy2", "stale", "both", "idle")
    agent = rule(
        a=lambda ids: "fact" in ids and "stale" not in ids,
        b=lambda ids: ids & {"copy1", "copy2"},
        c=lambda ids: "both" in ids,
        d=lambda ids: "both" not in ids,
        e=lambda ids: False,
    )
    audit = audit_memory(path, cases(*"abcde"), decide=agent, out=tmp_path / "clean.json")
    assert audit.roles == {
        "fact": "needed",
        "copy1": "redundant",
        "copy2": "redundant",
        "stale": "harmful",
        "both": "mixed",
        "idle": "unused",
    }
    both = audit.records["both"]
    assert (both.needed_by, [harm.case for harm in both.harms]) == (("3",), ["4"])
    assert [case.cause for case in audit.cases] == [
        "harmful",
        None,
        None,
        "harmful",
        "nothing_helps",
    ]
    assert (audit.passes.before, audit.passes.after, audit.noise) == (2, 3, 0)
    cleaned = json.loads((tmp_path / "clean.json").read_text())
    assert [row["id"] for row in cleaned] == ["fact", "copy1", "copy2", "both", "idle"]


@pytest.mark.slow
@settings(max_examples=60)
@given(st.permutations("abcdefghij"), st.integers(1, 2), st.integers(0, 3), st.integers(0, 2))
def test_exactly_the_planted_records_are_blamed(tmp_path_factory, order, hops, alone, partners):
    needed, solo, others = (
        set(order[:hops]),
        set(order[2 : 2 + alone]),
        set(order[6 : 6 + partners]),
    )
    (path := tmp_path_factory.mktemp("m") / "m.txt").write_text("\n".join("abcdefghij"))

    def decide(records):
        shown = {record.text for record in records}
        if wrong := shown & solo or (order[5] in shown and shown & others):
            return f"not {min(wrong)}"
        return "right" if needed <= shown else "unknown"

    audit = audit_memory(path, [CASE], decide=decide, workers=1, votes=1)
    blamed = {audit.records[id].text for id in audit.harmful}
    assert blamed == solo | others | ({order[5]} if others else set())
    assert {audit.records[id].text for id in audit.with_role("needed")} == needed
    assert audit.passes.after == 1


def test_retrieval_runs_again_after_a_removal(memory):
    path = memory("old1", "fact", "old2", "old3", "idle", "old4")
    agent = rule(q=lambda ids: "fact" in ids and not any("old" in id for id in ids))
    audit = audit_memory(path, [CASE], decide=agent, retrieve=first(2))
    assert audit.harmful == ["old1", "old2", "old3"] and audit.passes.after == 1
    whole = [record.id for record in prune_memory(path, decide=len, max_queries=0).records]
    audit = audit_memory(path, [CASE], decide=agent, retrieve=lambda q, _: whole[:2])
    assert audit.harmful == ["old1"] and "not given" in audit.notes[0]


@pytest.mark.parametrize("rank", [4, 9])
@pytest.mark.parametrize("options", [{"retrieve": first(3)}, {"top_k": 3}])
def test_a_record_that_only_takes_a_place_is_not_blamed(memory, rank, options):
    ids = [f"r{number}" for number in range(1, 13)]
    agent = rule(q=lambda shown: f"r{rank}" in shown)
    audit = audit_memory(memory(*ids), [CASE], decide=agent, **options)
    [case] = audit.cases
    assert (case.cause, case.missed, audit.harmful) == ("not_retrieved", {f"r{rank}": rank}, [])


@pytest.mark.parametrize(
    ("stored", "top_k", "harmful"),
    [
        ("old1 new idle1", 1, ["old1"]),
        ("old1 idle1 old2 idle2 new", 3, ["old1", "old2"]),
        ("old1 idle1 idle2 new", 2, []),
    ],
)
def test_a_stale_record_that_keeps_the_new_one_out(memory, stored, top_k, harmful):
    def newest(records):
        ids = [record.id for record in records]
        return "right" if "new" in ids else max((id for id in ids if "old" in id), default="?")

    options = {"path": memory(*stored.split()), "cases": [CASE], "retrieve": first(top_k)}
    audit = audit_memory(decide=newest, **options)
    assert (audit.harmful, audit.roles["new"]) == (harmful, "needed")
    assert audit.cases[0].cause == ("harmful" if harmful else "not_retrieved")

    def echo(records):
        return "right" if newest(records) == "right" else " ".join(r.id for r in records)

    assert audit_memory(decide=echo, **options).harmful == []


def test_an_agents_own_top_k_blames_nobody(memory):
    audit = audit_memory(
        memory(*"abcde"), [CASE], decide=lambda r: "right" if "e" in [x.id for x in r[:3]] else "?"
    )
    assert (audit.harmful, audit.cases[0].cause) == ([], "unsure")


def test_a_record_that_a_case_misses_after_cleaning_is_mixed(memory):
    agent = rule(
        a=lambda ids: "fact" in ids and ("rumour" not in ids or "denial" in ids),
        b=lambda ids: "denial" not in ids,
    )
    audit = audit_memory(memory("fact", "rumour", "denial"), cases(*"ab"), decide=agent)
    assert audit.roles["denial"] == "mixed" and not audit.got_worse


def test_a_correction_is_needed(memory):
    agent = rule(q=lambda ids: "fact" in ids and ("rumour" not in ids or "denial" in ids))
    audit = audit_memory(memory("fact", "rumour", "denial", "idle"), [CASE], decide=agent)
    assert audit.with_role("needed") == ["fact", "denial"]


@pytest.mark.parametrize(
    ("quirk", "harmful"),
    [
        # The stale record happens to lose when it stands alone with the fact.
        (lambda ids: "fact" in ids and ("stale" not in ids or len(ids) == 2), ["stale"]),
        # An innocent record happens to mislead in two views.
        (lambda ids: "fact" in ids and not ("a" in ids and len(ids) in (2, 7)), []),
    ],
)
def test_a_quirk_that_repeats_gets_no_innocent_record_blamed(memory, quirk, harmful):
    path = memory("fact", "a", "stale", *"bcde")

    def decide(records):
        return "right" if quirk({record.id for record in records}) else "stale" * len(harmful)

    assert audit_memory(path, [CASE], decide=decide).harmful == harmful


def test_a_record_that_any_other_could_replace_is_unused(memory):
    agent = rule(q=lambda ids: "fact" in ids and len(ids) > 1)
    audit = audit_memory(memory("fact", *"abcde"), [CASE], decide=agent)
    assert (audit.with_role("needed"), audit.with_role("unused")) == (["fact"], list("abcde"))


def test_async_functions_share_one_loop_and_name_the_question_freely(memory):
    loops = set()

    async def decide(records, query):
        loops.add(asyncio.get_running_loop())
        return "right" if query not in [record.id for record in records] else "wrong"

    async def as_in_a_notebook():
        return audit_memory(memory(*"abc"), cases(*"ab"), decide=decide, workers=1)

    assert asyncio.run(as_in_a_notebook()).harmful == ["a", "b"] and len(loops) == 1


def test_a_retriever_gets_the_files_scores(tmp_path):
    (path := tmp_path / "m.csv").write_text("text,score\nwrong,0.1\nright,0.9\n")
    audit = audit_memory(
        path,
        [CASE],
        decide=lambda records: records[0].text if records else "",
        retrieve=lambda question, records: sorted(records, key=lambda r: -r.relevance),
    )
    assert audit.passes.before == 1


def test_a_guess_that_the_model_cannot_hold_is_skipped(memory, tmp_path):
    path = memory(*(f"note {number} " * 20 for number in range(12)))
    with MockServer("wrong") as server:
        chosen = {"base_url": server.url, "cache_dir": tmp_path, "context_size": 400}
        audit = audit_memory(path, [CASE], model="openai:m", model_settings=chosen, top_k=3)
    assert audit.cases[0].cause == "nothing_helps"


def test_held_out_cases_are_judged_and_never_steer(memory):
    agent = rule(
        a=lambda ids: "x" not in ids, b=lambda ids: "x" in ids, c=lambda ids: "y" not in ids
    )
    held = [case | {"held_out": True} for case in cases(*"bc")]
    audit = audit_memory(memory("x", "y"), cases("a") + held, decide=agent)
    assert audit.roles == {"x": "mixed", "y": "unused"} and not audit.got_worse
    assert (audit.held_out.before, audit.held_out.after) == (1, 0)
    assert "0 after the cleaning that the search proposed" in audit.verdict


@pytest.mark.slow
def test_a_coin_toss_blames_nobody(memory):
    path, chance = memory(*"abcdef"), random.Random(0)
    audit = audit_memory(
        path,
        cases(*map(str, range(40))),
        decide=lambda _: chance.choice(["right", "no"]),
        workers=1,
    )
    assert not any(record.harms for record in audit.records.values())
    assert audit.noise > 0.2 and "unsure" in str(audit)


def test_prune_votes_on_prose_and_confirms_its_blame(memory):
    path, chance = memory("fact", *"abcdef", "stale"), random.Random(0)

    def decide(records):
        ids = {record.id for record in records}
        right = ("fact" in ids and "stale" not in ids) != (chance.random() < 0.05)
        return f"Reply {chance.random()}: {'Oslo' if right else 'Rome'}."

    for _ in range(20):
        report = prune_memory(path, decide=decide, expect={"contains": "oslo"}, votes=5)
        assert [record.id for record in report.removed] == ["stale"] and report.found
    graded = prune_memory(
        path, decide=decide, expect="Oslo", grader=lambda said, right: right in said, votes=5
    )
    assert graded.removed == report.removed


def test_calls_are_shared_and_run_at_once(memory):
    meeting, asked = threading.Barrier(2, timeout=20), []

    def decide(records, question):
        asked.append((question, records))
        if len(records) == 2:
            meeting.wait()
        return "right"

    audit = audit_memory(memory("x", "y"), cases(*"aabb"), decide=decide, votes=1, workers=4)
    assert len(asked) == len(set(asked)) == audit.calls


def test_a_model_answers_a_model_grades_and_a_stopped_audit_goes_on(memory, tmp_path):
    def reply(prompt):
        if "Reference answer" in prompt:
            return "yes" if "Given answer: It is Oslo" in prompt else "no"
        return "It is Rome." if "Rome" in prompt else "It is Oslo." if "Oslo" in prompt else "?"

    path = memory("Ann is in Rome", "Ann is in Oslo", "Bo likes tea")
    with MockServer(reply) as server:

        def audit(max_usd=None, **options):
            price = {"input": 1000, "output": 1000}
            chosen = {"base_url": server.url, "cache_dir": tmp_path, "price": price}
            options |= {"model": "openai:m", "model_settings": chosen | {"max_usd": max_usd}}
            case = {"question": "Where is Ann?", "expect": "Oslo"}
            return audit_memory(path, [case], grader="openai:m", top_k=2, **options)

        estimate = audit(dry_run=True)
        assert not server.prompts
        with pytest.raises(CallLimitError, match="--max-calls"):
            audit(max_calls=4)
        assert len(server.prompts) == 4
        with pytest.raises(CallLimitError, match="--max-usd"):
            audit(max_usd=0.01, resume=True)
        found = audit(resume=True)
        asked = [prompt for prompt in server.prompts if "Ann?" in prompt]
        assert len(asked) == found.calls + found.grader_calls
        assert audit(max_calls=0, resume=True) == found
    assert found.harmful == ["Ann is in Rome"]
    spent = {"calls": found.calls + found.grader_calls, "tokens": found.tokens, "usd": found.usd}
    for name, amount in spent.items():
        likely, most = (
            getattr(cost, name) for cost in (estimate.total.likely, estimate.total.most)
        )
        assert likely <= amount <= most


def test_the_baseline_goes_by_what_cases_and_records_say(tmp_path):
    def audit(lines, questions, baseline=None):
        (path := tmp_path / "m.txt").write_text("\n".join(lines))

        def decide(records, question):
            texts = [record.text for record in records]
            return "right" if question in texts and f"not {question}" not in texts else "wrong"

        return audit_memory(path, cases(*questions), decide=decide, baseline=baseline)

    (earlier := tmp_path / "a.json").write_text(audit(["a", "b", "not b"], "ab").to_json())
    assert audit(["not b", "x", "b", "a"], "cba", earlier).regressions == ()
    assert audit(["b", "not b"], "ab", earlier).regressions == ("case 1 passed, and now fails: a",)
    assert "newly harmful" in audit(["a", "b", "not b", "not b"], "ab", earlier).regressions[0]
    assert "case 2 of the baseline has gone" in audit(["a", "b"], "ac", earlier).regressions[0]
    with pytest.raises(UsageError, match="no case with the same"):
        audit(["a"], "c", earlier)
    for text, message in (
        ("{", "no audit"),
        ('{"format": 1}', "no audit"),
        ('{"format": 2}', "Up"),
    ):
        earlier.write_text(text)
        with pytest.raises(UsageError, match=message):
            audit(["a"], "a", earlier)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"decide": None}, "exactly one of"),
        ({"top_k": 0}, "1 or more"),
        ({"votes": 0}, "--votes"),
        ({"hold_out": 30}, "share"),
        ({"match": "contain"}, "Did you mean 'contains'"),
        ({"match": "reference"}, "--grader"),
        ({"relevance": "lexical"}, "--top-k"),
        ({"model_settings": {"max_usd": 1}}, "max_usd.*Add --model"),
        ({"grader": lambda answer, reference: "no"}, "True or False"),
        ({"retrieve": lambda question, records: None}, "returned None"),
        ({"retrieve": lambda question, records: ["z"]}, "not among the records"),
        ({"retrieve": lambda records: records}, r"search\(question, records\)"),
        ({"decide": lambda records: sys.exit(3)}, "SystemExit"),
    ],
)
def test_bad_arguments_name_the_fix(memory, options, message):
    with pytest.raises(UsageError, match=message):
        audit_memory(memory("x"), [CASE], **{"decide": len} | options)


def test_an_accepted_record_is_neither_removed_nor_a_regression(memory, tmp_path):
    options = {"decide": rule(q=lambda ids: "fact" in ids and "old" not in ids), "cases": [CASE]}
    earlier = audit_memory(memory("x"), **options)
    options |= {"baseline": earlier, "accepted": tmp_path / "accepted.json"}
    [edit] = audit_memory(memory("fact", "old"), **options).edits
    audit_memory(memory("fact", "old"), accept=[edit.code], **options)
    later = audit_memory(memory("x", "old", "fact"), **options)
    assert (later.harmful, later.edits, later.regressions) == ([], (), ())


def test_the_input_is_never_written_over(memory, tmp_path):
    path = memory("x")
    (tmp_path / "link.json").symlink_to(path)
    for out in (path, tmp_path / "link.json", tmp_path, path / "inside"):
        with pytest.raises(UsageError, match="--out"):
            audit_memory(path, [CASE], decide=pytest.fail, out=out)
