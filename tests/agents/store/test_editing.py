import json
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from jc_envs import UsageError
from jc_envs.agents.store import MASK, Edit, EditPlan, FileStore, find_secrets, mask, write_output

KEY = "sk-test-" + "Fake1" * 4


def store(name, text):
    return FileStore(Path(name), text=text)


def remove(*ids):
    return [Edit(id=id, kind="harmful", do="remove") for id in ids]


def rewrite(id, text):
    return [Edit(id=id, kind="harmful", do="rewrite", text=text)]


def agent_file(value):
    prompt = {"role": "system", "content": f"<human>{value}</human>"}
    agent = {"id": "agent-0", "block_ids": ["block-0", "block-1"], "messages": [prompt]}
    blocks = [
        {"id": "block-0", "label": "human", "value": value},
        {"id": "block-1", "label": "persona", "value": "Brief é."},
    ]
    return json.dumps({"agents": [agent], "blocks": blocks}, indent=1)


# Each holds WORDS once, as the own words of its first record.
FILES = {
    "odd.json": '\ufeff[ {"n":1.50,"text" : "WORDS", "u":"\\/\\u00e9"} ,\r\n\t{"text":"é 1E3"} ]',
    "m.jsonl": '{"memory": "WORDS", "id": "a"}\n\n{"memory":"b"}',
    "twice.json": json.dumps(json.dumps({"items": [{"text": "WORDS"}, {"text": "é\n😀"}]})),
    "graph.jsonl": '{"name": "Ann", "entityType": "person", "observations": ["WORDS", "b"]}\n',
    "store.json": '[{"namespace": ["u"], "key": "k", "value": {"content": "WORDS", "by": "Bo"}}]',
    "chroma.json": '{"ids": ["a", "b"], "documents": ["WORDS", "b"]}',
    "chat.json": '[{"role": "user", "content": [{"type": "text", "text": "WORDS"}]}]',
    "m.csv": 'Notes;\r\nid;text\r\n"1"; WORDS\r\n2;"b"\r\n',
    "pairs.csv": "key,value\ncity,WORDS\n",
    "m.md": "# People\r\n\r\n*   WORDS  \r\n    - b\r\n",
    "m.txt": "  WORDS\nb",
    "playbook.txt": "## A\n[shr-00001] helpful=1 harmful=0 :: WORDS\n[shr-00002] b\n",
}


@pytest.mark.parametrize("name", FILES)
def test_a_rewrite_changes_the_records_words_and_no_other_byte(name):
    def holding(words):
        return FILES[name].replace("WORDS", words)

    file = store(name, holding("Lives in Porto"))
    assert file.edited(rewrite(file.records[0].id, "Lives in Oslo")) == holding("Lives in Oslo")
    file = store(name, holding(f"Uses {KEY} daily"))
    edit = Edit.about(file.records[0], "secret", "rewrite", f"It holds {KEY}.")
    assert KEY not in EditPlan(store=file.address, edits=[edit]).to_json()
    assert file.edited([edit]) == holding(f"Uses {MASK} daily")
    awkward = 'a "b", c; \\ é'
    assert file.after(rewrite(file.records[0].id, awkward))[0].body == awkward


@settings(max_examples=60)
@given(
    st.lists(st.text(min_size=1).map(lambda text: f"a{text}a"), min_size=2, max_size=5),
    st.sets(st.integers(0, 4)),
    st.sampled_from([None, 0, "\t"]),
    st.booleans(),
    st.booleans(),
)
def test_a_cleaned_file_is_what_its_writer_would_have_written(texts, gone, indent, escaped, twice):
    def saved(texts):
        data = {"results": [{"memory": text} for text in texts], "count": len(texts)}
        text = json.dumps(data, indent=indent, ensure_ascii=escaped)
        return json.dumps(text) if twice else text

    edits = remove(*(str(number + 1) for number in gone if number < len(texts)))
    kept = [text for number, text in enumerate(texts) if number not in gone]
    assert store("m.json", saved(texts)).edited(edits) == saved(kept)


def test_a_removal_keeps_odd_spelling():
    text = '[ {"text":"a"} ,\n {"text" : "b","n":1.50,"u":"\\/"},{"text":"c"} ]'
    assert store("m.json", text).edited(remove("1", "3")) == '[ {"text" : "b","n":1.50,"u":"\\/"} ]'


def test_sub_bullets_outlive_their_parent_and_join_no_other():
    file = store("m.md", "- Bo\n- Ann in Porto\n  - Nuts\n    - Severe\n  - Phone\n- Ann in Oslo\n")
    assert file.edited(remove("2")) == "- Bo\n- Nuts\n  - Severe\n- Phone\n- Ann in Oslo\n"
    assert file.edited(remove("2", "3")) == "- Bo\n- Severe\n- Phone\n- Ann in Oslo\n"
    assert [(r.id, r.text) for r in file.after(remove("2"))][1:3] == [
        ("3", "Nuts"),
        ("4", "Nuts\nSevere"),
    ]


@pytest.mark.parametrize("saved", [str, json.dumps])
def test_a_letta_block_is_read_by_line_and_is_never_lost(saved):
    file = store("a.af", saved(agent_file(f"\nName: Chad\nKey: {KEY}\nAge: 9\n")))
    assert [record.id for record in file.records] == [*(f"block-0/{n}" for n in "123"), "block-1"]
    secret = Edit.about(file.records[1], "secret", "rewrite", "")
    text = file.edited([secret, *remove("block-0/1", "block-1")])
    data = json.loads(text if saved is str else json.loads(text))
    assert [block["value"] for block in data["blocks"]] == [f"\nKey: {MASK}\nAge: 9\n", ""]
    assert KEY not in text


def test_no_id_is_left_dangling():
    def playbook(*ids):
        bullets = {id: {"id": id, "content": "x", "tags": ["a"], "links": ids} for id in ids}
        pairs = {"a,b": {"decision": "KEEP"}} if "a" in ids else {}
        return json.dumps(
            {"bullets": bullets, "sections": {"s": ids}, "pairs": pairs, "next_id": 3}
        )

    assert store("p.json", playbook("a", "b")).edited(remove("a")) == playbook("b")


def test_a_secret_is_masked_in_whichever_field_holds_it():
    text = f"name,password,note\nAnn,hunter22,{KEY}\n"
    file = store("m.csv", text)
    masked = file.edited([Edit.about(file.records[0], "secret", "rewrite", "")])
    assert masked == f"name,password,note\nAnn,{MASK},{MASK}\n"
    assert "Bo,hunter22" in file.edited(rewrite("1", file.records[0].text.replace("Ann", "Bo")))


def test_an_edit_that_would_change_other_records_is_refused():
    with pytest.raises(UsageError, match=r"\[1\].*cannot be changed"):
        store("m.txt", "a\nb\n").edited(rewrite("1", "two\nlines"))
    with pytest.raises(UsageError, match="no record with the id 'x'"):
        store("m.txt", "a\n").edited(remove("x"))


@pytest.mark.parametrize(
    "name", ["ace/playbook.json", "ace/appworld_playbook.txt", "letta/customer_service.af"]
)
def test_a_real_store_loses_only_the_record(reference, name):
    file = FileStore(reference / "stores" / name)
    assert not any(find_secrets(record.text) for record in file.records)
    first, *rest = file.records
    assert [record.text for record in file.after(remove(first.id))] == [r.text for r in rest]
    assert first.id not in file.edited(remove(first.id))


@pytest.mark.parametrize(
    ("before", "secret", "after"),
    [
        ("Ann uses key ", KEY, " for staging."),
        ("Her password is ", "Tr0ub4dor&3", "."),
        ('The wifi password for the annex is "', "blue horse", '".'),
        ("DB_PASSWORD=", "sunshine", ""),
        ("postgres://app:", "s3cr3tpw", "@db:5432/main"),
        ("(", "ghp_" + "a1" * 18, ")"),
        ("", "AKIA" + "ABCD" * 4, ","),
        ("", "sk_live_" + "a1" * 30, "."),
        ("Bearer ", "eyJhbGciOiJIUzI1NiJ9.eyJzdWIiOiIxIn0.c2lnbmF0dXJl", ""),
        ("Her PIN is ", "4821", "."),
        ("", "-----BEGIN " + "RSA PRIVATE KEY-----\nMIIE\n-----END RSA PRIVATE KEY-----", "\n"),
    ],
)
def test_secrets_are_masked_whole_and_once(before, secret, after):
    assert mask(mask(before + secret + after)) == before + MASK + after


@pytest.mark.parametrize(
    "text",
    [
        "The password is required, and the API key is stored in OPENAI_API_KEY.",
        "Call login(password=passwords['spotify']) with access_token=access_token.",
        "The key is 04828957-1694-44b3-a47f-396fc8d6b530, and the secret is patience.",
        "password: ${DB_PASSWORD}, at https://example.org/docs/reset-your-password-2026",
        "She likes sk-learn-compatible-estimators and APARTMENTS2026.",
    ],
)
def test_talk_of_secrets_is_none(text):
    assert not find_secrets(text)


def test_an_output_is_no_more_readable_than_its_input_or_its_old_self(tmp_path):
    private, public = tmp_path / "private", tmp_path / "public"
    private.touch(0o600)
    public.touch(0o644)
    write_output(tmp_path / "new", "x", like=[public, private])
    write_output(private, "x", like=[public])
    assert {path.stat().st_mode & 0o777 for path in (tmp_path / "new", private)} == {0o600}


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"format": 2}, "Upgrade"),
        ({"format": None}, "no plan"),
        ({"edits": [{"id": 1, "kind": "secret", "do": "delete"}]}, "number 1, do: .*'remove'"),
        ({"edits": [{"id": 1, "kind": "secret", "do": "rewrite"}]}, "needs the new"),
    ],
)
def test_a_bad_plan_names_its_fault(tmp_path, change, message):
    plan = {"format": 1, "store": {"kind": "file", "where": "m"}, "edits": []}
    (tmp_path / "p.json").write_text(json.dumps(plan | change))
    with pytest.raises(UsageError, match=message):
        EditPlan.read(tmp_path / "p.json")
