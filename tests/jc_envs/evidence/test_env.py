"""The question benchmarks' envs, on their real files."""

import hashlib
import json
import re
import shutil
from collections import Counter, defaultdict
from statistics import fmean

import gymnasium as gym
import pyarrow.parquet
import pytest
from evidence_files import unpacked

from jc_envs import UsageError, check_contract, data
from jc_envs.pruning import prune
from jc_envs.records import RecalledRecord

SIZES = {"LoCoMo": 1986, "HotpotQA": 300, "MuSiQue": 200, "TwoWiki": 150, "FactConsolidation": 800}


@pytest.fixture
def folder(reference):
    return unpacked(reference)


@pytest.fixture
def make(folder):
    def make(name, split="all", data_dir=folder, **arguments):
        return gym.make(f"{name}-v0", data_dir=data_dir, split=split, **arguments).unwrapped

    return make


def answer(env, task_id, text):
    env.reset(options={"task_id": task_id})
    return env.step(text)[4]


@pytest.mark.slow
@pytest.mark.parametrize("name", SIZES)
def test_contract(name, folder):
    few = {"categories": "sh_6k,mh_6k"} if name == "FactConsolidation" else {}
    check_contract(f"{name}-v0", tasks=2, data_dir=folder, **few)


@pytest.mark.parametrize("name", SIZES)
def test_no_question_or_conversation_lies_in_two_splits(name, make):
    assert len(make(name).task_ids) == SIZES[name]
    splits = defaultdict(set)
    for split in ("train", "dev", "test"):
        env = make(name, split)
        assert env.task_ids
        for id in env.task_ids:
            splits[env.corpus_id(id) if name == "LoCoMo" else env.questions[id].text].add(split)
    assert all(len(found) == 1 for found in splits.values())


def test_a_question_keeps_its_split_in_a_smaller_file(make, folder, tmp_path):
    name = "hotpot_dev_distractor_v1.json"
    (tmp_path / name).write_text(json.dumps(json.loads((folder / name).read_bytes())[::-7]))
    whole, part = make("HotpotQA", "test"), make("HotpotQA", "test", tmp_path)
    assert len(whole.task_ids) == 175
    assert set(part.task_ids) == set(whole.task_ids) & set(part.questions)
    assert whole.data_identity() != part.data_identity()


@pytest.mark.parametrize(
    ("name", "count", "recalls"),
    [
        pytest.param(
            "LoCoMo", 1531, {5: 46.42, 10: 54.06, 25: 63.13, 50: 71.00}, marks=pytest.mark.slow
        ),
        ("HotpotQA", 300, {2: 62.33, 5: 84.00}),
        ("MuSiQue", 200, {2: 37.33, 5: 55.13}),
        ("TwoWiki", 150, {2: 59.67, 5: 83.67}),
    ],
)
def test_bm25_finds_the_known_share_of_the_evidence(name, count, recalls, make, folder, tmp_path):
    if name == "LoCoMo":  # The known figures were made without the packed and misspelt ids.
        samples = json.loads((folder / "locomo10.json").read_bytes())
        for entry in (entry for sample in samples for entry in sample["qa"]):
            entry["evidence"] = [e for e in entry["evidence"] if re.fullmatch(r"D\d+:[1-9]\d*", e)]
        (tmp_path / "locomo10.json").write_text(json.dumps(samples))
        folder = tmp_path
    env, found = make(name, data_dir=folder), defaultdict(list)
    for id in env.task_ids:
        seen, _ = env.reset(options={"task_id": id})
        for k in recalls:
            kept = prune(seen["memory"], len, f"bm25:{k}", question=seen["task"]).kept
            if (figures := env.measure_memory(kept))["has_evidence"]:
                found[k].append(figures["evidence_recall"])
    assert {len(shares) for shares in found.values()} == {count}
    assert {k: 100 * fmean(shares) for k, shares in found.items()} == pytest.approx(
        recalls, abs=0.006
    )


def test_evidence_is_measured_in_what_was_shown(make):
    env = make("HotpotQA")
    seen, _ = env.reset(options={"task_id": "5a7f6fd75542992e7d278cfa"})
    gold = env.oracle_records()
    assert {record.text.partition(": ")[0] for record in gold} == {"Nobody's Hero", "Neil Peart"}
    others = [record for record in seen["memory"] if record not in gold]

    def measured(*shown):
        return tuple(env.measure_memory(shown).values())

    assert measured(*gold) == (1, 1, 1)
    assert measured(gold[0], *others[:3]) == (1, 0.5, 0.25)
    assert measured() == (1, 0, 0)
    assert measured(RecalledRecord("m", f"Noted: {gold[1].text}")) == (1, 0.5, 1)
    assert measured(RecalledRecord(gold[0].id, others[0].text)) == (1, 0, 0)
    assert measured(RecalledRecord("m", "A summary in other words.")) == (0,)


def test_paragraphs_are_whole_and_keyed_by_place(make):
    hotpot = make("HotpotQA").questions["5a7f6fd75542992e7d278cfa"].passages.texts["0"]
    assert hotpot.startswith("Jeff Porcaro: Jeffrey") and "producer. In a career" in hotpot
    two_wiki = make("TwoWiki").questions["8813f87c0bdd11eba7f7acde48001122"].passages.texts["0"]
    assert "director. In 1995" in two_wiki
    musique = make("MuSiQue").questions.values()
    assert Counter((q.category, len(q.evidence)) for q in musique) == {
        ("2-hop", 2): 145,
        ("3-hop", 3): 32,
        ("4-hop", 4): 23,
    }


def test_two_wiki_takes_aliases_from_the_file_beside_it(make, folder, tmp_path):
    id = "8813f87c0bdd11eba7f7acde48001122"
    shutil.copy(folder / "dev.json", tmp_path)
    assert not answer(make("TwoWiki", data_dir=tmp_path), id, "Gosia")["success"]
    entry = {"Q_id": "Q274277", "aliases": ["Gosia"], "demonyms": ["Pole"]}
    (tmp_path / "id_aliases.json").write_text(json.dumps(entry) + "\n")
    env = make("TwoWiki", data_dir=tmp_path)
    assert all(answer(env, id, text)["success"] for text in ("gosia", "Pole", "Małgorzata Braunek"))


@pytest.mark.slow
def test_locomo(make):
    env = make("LoCoMo")
    assert Counter(map(env.task_type, env.task_ids)) == {
        "multi-hop": 282,
        "temporal": 321,
        "open-domain": 96,
        "single-hop": 841,
        "adversarial": 446,
    }
    corpora = [env.corpus(name) for name in sorted(set(map(env.corpus_id, env.task_ids)))]
    assert sum(map(len, corpora)) == 5882
    sessions = [int(turn.id[1:].partition(":")[0]) for turn in corpora[0]]
    assert sessions == sorted(sessions)
    assert corpora[0][4].text.startswith("(1:56 pm on 8 May, 2023) Caroline: The transgender")
    assert corpora[0][4].text.endswith("with a painting of a woman]")
    assert all(env.demonstrate(id) for id in env.task_ids if env.task_type(id) != "multi-hop")

    assert answer(env, "conv-26-q001", "In 2022")["score"] == pytest.approx(2 / 3)  # An integer.
    bait = "conv-26-q198"
    assert answer(env, bait, "Being present and bonding with her family")["score"] == 0
    assert answer(env, bait, "That is not mentioned.")["success"]
    assert env.oracle_records() == []


def test_locomo_leaves_out_wrong_gold_on_request(make, folder, tmp_path):
    faults = json.loads((folder / "locomo_audit.json").read_bytes())
    wrong = {f"{f['sample_id']}-q{f['qa_index']:03}" for f in faults if f["wrong_answer"]}
    left = make("LoCoMo", skip_wrong_gold=True).task_ids
    assert len(wrong) == 99 and set(make("LoCoMo").task_ids) - set(left) == wrong
    shutil.copy(folder / "locomo10.json", tmp_path)
    with pytest.raises(UsageError, match=r"errors\.json.*jc-envs data download locomo"):
        make("LoCoMo", data_dir=tmp_path, skip_wrong_gold=True)


def test_fact_consolidation(make):
    env = make("FactConsolidation")
    sizes = {name: len(env.corpus(name)) for name in set(map(env.corpus_id, env.task_ids))}
    assert sizes == {"facts_6k": 455, "facts_32k": 2310, "facts_64k": 4580, "facts_262k": 18332}
    seen, _ = env.reset(options={"task_id": "mh_6k-q000"})
    assert seen["memory"][1].text == "1. The chairperson of Fatah is Mahmoud Abbas."
    assert seen["memory"][1].cost == 10 and "higher number" in seen["observation"]
    assert env.oracle_records() is None
    assert env.measure_memory(seen["memory"]) == {"has_evidence": 0}
    both = answer(env, "mh_6k-q000", "Belgium or England")
    assert (both["score"], both["success"], both["figures"]) == (1, False, {"answer_f1": 0.5})


def test_missing_or_wrong_data_is_named(make, tmp_path):
    with pytest.raises(UsageError, match="jc-envs data download musique"):
        make("MuSiQue", data_dir=tmp_path)
    with pytest.raises(UsageError, match="Did you mean 'bridge'"):
        make("HotpotQA", categories="brige")
    for content in ("<html>Quota exceeded</html>", '[{"_id": "1"}]', "[]", "null"):
        (tmp_path / "dev.json").write_text(content)
        with pytest.raises(UsageError, match=r"dev\.json is cut short, or is not"):
            make("TwoWiki", data_dir=tmp_path)


def test_two_answers_are_the_same_exactly_or_within_an_f1(make):
    same = make("HotpotQA").same_action
    assert same("The Beatles.", "beatles") and not same("Lee Ann", "Ann Lee")
    assert same("Ann Lee", "Lee", min_f1=0.6) and not same("Ann Lee", "Lee", min_f1=0.7)


def test_locomo_asks_as_its_authors_do(make):
    env = make("LoCoMo")
    told = {id: env.reset(options={"task_id": id})[0]["observation"] for id in env.task_ids[:199]}
    for id, text in told.items():
        assert ("approximate date" in text) == (env.task_type(id) == "temporal")
        assert ("Not mentioned" in text) == (env.task_type(id) == "adversarial")
    assert "Being present and bonding with her family" in told["conv-26-q198"]
    adversarial = [id for id in told if env.task_type(id) == "adversarial"]
    right = {id: "a" if "(a) Not mentioned" in told[id] else "b" for id in adversarial}
    assert set(right.values()) == {"a", "b"}
    for id, letter in right.items():
        scores = [answer(env, id, reply)["score"] for reply in ("(a)", "B.")]
        assert scores == [letter == "a", letter == "b"]


def test_a_run_that_asked_in_another_way_cannot_be_continued(make, folder):
    checksum = hashlib.sha256((folder / "locomo10.json").read_bytes()).hexdigest()
    assert make("LoCoMo").data_identity() == {"questions": checksum, "revision": "2"}


def test_locomo_reads_packed_and_misspelt_evidence(make):
    gold = [
        {id for piece in question.evidence for id in piece}
        for question in make("LoCoMo").questions.values()
    ]
    for ids in ({"D8:6", "D9:17"}, {"D9:1", "D4:4", "D4:6"}, {"D30:5"}, {"D1:18", "D1:20"}):
        assert ids in gold
    assert any({"D11:26", "D26:36"} <= ids for ids in gold)


def test_hotpotqa_from_parquet_is_the_same_as_from_json(make, folder, tmp_path, monkeypatch):
    rows = json.loads((folder / "hotpot_dev_distractor_v1.json").read_bytes())[:20]
    columns = {"context": ("title", "sentences"), "supporting_facts": ("title", "sent_id")}
    for row in rows:
        row["id"] = row.pop("_id")
        for key, names in columns.items():
            row[key] = dict(zip(names, map(list, zip(*row[key], strict=True)), strict=True))
    no_gold = [row | {"context": {"title": ["Other"], "sentences": [["Text."]]}} for row in rows]
    for name, table in (("distractor", rows), ("fullwiki", no_gold)):
        file = tmp_path / "hub" / name / "validation-00000-of-00001.parquet"
        file.parent.mkdir(parents=True)
        pyarrow.parquet.write_table(pyarrow.Table.from_pylist(table), file)
    monkeypatch.setenv("JC_ENVS_CACHE", str(tmp_path / "cache"))
    data.import_from("hotpotqa", folder / "hotpot_dev_distractor_v1.json")
    data.import_from("hotpotqa", tmp_path / "hub")
    ours, official = make("HotpotQA", data_dir=None), make("HotpotQA")
    assert len(ours.task_ids) == 20
    for id in ours.task_ids:
        assert ours.reset(options={"task_id": id}) == official.reset(options={"task_id": id})
        assert ours.oracle_records() == official.oracle_records()
    with pytest.raises(UsageError, match="take the file in distractor"):
        make("HotpotQA", data_dir=tmp_path / "hub" / "fullwiki")
