import json
import pickle
import random
from pathlib import Path

import pytest
from langchain_core import messages as langchain
from langchain_core.load import dumpd
from markdown_it import MarkdownIt
from openai.types.chat import ChatCompletionMessageParam
from pydantic import TypeAdapter

from jc_envs import UsageError
from jc_envs.agents import audit_memory, prune_memory
from jc_envs.agents.store import Edit, FileStore

EXPORTS = (
    *("mem0_get_all.json", "langgraph_store.json", "letta_passages.json", "mcp_memory.jsonl"),
    *("openai_chat.json", "openai_request.json", "anthropic_messages.json", "chroma_get.json"),
    *("llamaindex_chat_store.json", "graphiti_facts.json", "AGENTS.md", "preferences.csv"),
    "supplier_quotes.csv",
)


@pytest.fixture
def memory(tmp_path):
    def write(name, content, text_field=None):
        text = content if isinstance(content, str) else json.dumps(content)
        (tmp_path / name).write_bytes(text.encode())
        return FileStore(tmp_path / name, text_field)

    return write


def removing(ids):
    return [Edit(id=id, kind="harmful", do="remove") for id in ids]


def texts(entries):
    return [entry.text for entry in entries]


@pytest.mark.parametrize("name", EXPORTS)
def test_real_exports_are_read_whole_and_written_back(reference, tmp_path, name):
    path = reference / "exports" / name
    expected = json.loads(path.with_name("expected.json").read_text())[name]
    read = texts(prune_memory(path, decide=len, max_queries=0).records)
    counts = expected["records"]
    assert len(read) in (counts if isinstance(counts, list) else [counts])
    for parts in expected["together"]:
        assert any(all(part in text for part in parts) for text in read)
    for first, second in expected["apart"]:
        assert {(first in text, second in text) for text in read} - {(False, False)} == {
            (True, False),
            (False, True),
        }

    audit_memory(
        path, [{"question": "q", "expect": "a"}], decide=lambda _: "a", out=tmp_path / name
    )
    assert (tmp_path / name).read_bytes() == path.read_bytes()

    file, chance = FileStore(path), random.Random(0)
    for _ in range(30):
        gone = {entry.id for entry in file.records if chance.random() < 0.5}
        kept = [entry for entry in file.records if entry.id not in gone]
        again = file.after(removing(gone))
        assert [(e.text, e.original) for e in again] == [(e.text, e.original) for e in kept]


def test_openai_takes_a_cleaned_log_and_no_result_loses_its_call(reference):
    file = FileStore(reference / "exports" / "openai_chat.json")
    for entry in file.records:
        log = json.loads(file.edited(removing({entry.id})))
        assert len(TypeAdapter(list[ChatCompletionMessageParam]).validate_python(log)) < 7
        calls = [call["id"] for message in log for call in message.get("tool_calls", ())]
        assert calls == [message["tool_call_id"] for message in log if message["role"] == "tool"]


def test_langchain_loads_its_cleaned_messages(memory):
    call = {"name": "find", "args": {"n": 1}, "id": "c"}
    log = [
        langchain.HumanMessage("Hello"),
        langchain.AIMessage("", tool_calls=[call]),
        langchain.ToolMessage("found", tool_call_id="c"),
        langchain.AIMessage("Done"),
    ]
    file = memory("m.json", langchain.messages_to_dict(log))
    for dumped in (file, memory("d.json", dumpd(log))):
        assert texts(dumped.records) == ["Hello", 'find({"n": 1})\nfound', "Done"]
    assert (
        langchain.messages_from_dict(json.loads(file.edited(removing({file.records[1].id}))))
        == log[::3]
    )


def say(role, content):
    return {"role": role, "content": content}


EDGE = {"uuid": "u", "name": "IS", "fact": "tea"}
ANN = {"name": "Ann", "entityType": "person", "observations": ["tea", "milk"]}
KNOWS = {"from": "Ann", "to": "Bo", "relationType": "knows"}
CALLS = [{"type": "function_call", "call_id": c, "name": c, "arguments": "{}"} for c in "ab"]
OUTPUTS = [{"type": "function_call_output", "call_id": c, "output": c * 2} for c in "ab"]
QUERY = {"ids": [["a", "b"], ["a"]], "documents": [["x", "y"], ["x"]], "distances": [[1, 2], [3]]}
REFERENCE = {"type": "item_reference", "id": "r"}
PICTURE = [{"type": "image_url", "image_url": {"url": "data:"}}, {"type": "text", "text": "hi"}]


@pytest.mark.parametrize(
    ("content", "read", "less_the_first"),
    [
        ({"results": [{"id": "p", "content": "x"}], "n": 1}, {"p": "x"}, {"results": [], "n": 1}),
        ([{"passage": {"id": "p", "text": "x"}, "score": 1}], {"p": "x"}, []),
        (
            [{"text": "x", "is_deleted": True}, {"text": "y"}],
            {"1": "y"},
            [{"text": "x", "is_deleted": True}],
        ),
        ([{"items": [EDGE], "total": 1}], {"u": "tea"}, [{"items": [], "total": 0}]),
        (
            {"edges": [EDGE | {"invalid_at": "May"}], "nodes": [{"name": "n"}]},
            {"u": "tea (no longer true since May)"},
            {"edges": [], "nodes": [{"name": "n"}]},
        ),
        (
            {"entities": [ANN], "relations": [KNOWS]},
            {"Ann/1": "Ann (person): tea", "Ann/2": "Ann (person): milk"}
            | {"Ann knows Bo": "Ann knows Bo"},
            {"entities": [ANN | {"observations": ["milk"]}], "relations": [KNOWS]},
        ),
        (
            QUERY,
            {"a": "x", "b": "y"},
            {"ids": [["b"], []], "documents": [["y"], []], "distances": [[2], []]},
        ),
        (
            {"model": "m", "input": CALLS + OUTPUTS},
            {"1": "a({})\naa", "2": "b({})\nbb"},
            {"model": "m", "input": [CALLS[1], OUTPUTS[1]]},
        ),
        (
            {"system": "Be brief", "messages": [say("user", PICTURE)]},
            {"1": "[image_url]\nhi", "2": "Be brief"},
            {"system": "Be brief", "messages": []},
        ),
        (
            {"store": {"a": [say("user", "x")], "b": [say("user", "y")]}, "class_name": "S"},
            {"1": "x", "2": "y"},
            {"store": {"a": [], "b": [say("user", "y")]}, "class_name": "S"},
        ),
        (
            json.dumps(json.dumps({"store": {"a": [say("user", "x"), say("user", "y")]}})),
            {"1": "x", "2": "y"},
            json.dumps({"store": {"a": [say("user", "y")]}}),
        ),
        (
            {"text": {"format": {"type": "text"}}, "input": [REFERENCE, CALLS[0], OUTPUTS[0]]},
            {"r": "[item_reference]", "2": "a({})\naa"},
            {"text": {"format": {"type": "text"}}, "input": [CALLS[0], OUTPUTS[0]]},
        ),
        (
            [say("user", [{"type": "document", "source": {"data": "x"}, "signature": "A" * 300}])],
            {"1": '[document] {"source": {"data": "x"}}'},
            [],
        ),
        (
            {"edges": [EDGE, EDGE | {"uuid": "v"}], "edge_reranker_scores": [0.9, 0.1]},
            {"u": "tea", "v": "tea"},
            {"edges": [EDGE | {"uuid": "v"}], "edge_reranker_scores": [0.1]},
        ),
        ({"items": [say("user", "x") | {"uuid": "u"}]}, {"u": "x"}, {"items": []}),
        (
            [{"id": "block-1", "label": "human", "value": "x", "limit": 9}],
            {"block-1": "human: x"},
            [{"id": "block-1", "label": "human", "value": "", "limit": 9}],
        ),
        (
            {"messages": [say("user", "x")], "likes": [{"text": "y"}]},
            {"1": "x", "2": "y"},
            {"messages": [], "likes": [{"text": "y"}]},
        ),
        (
            {"likes": ["x", "y"], "age": 9},
            {"likes/1": "likes: x", "likes/2": "likes: y", "age": "age: 9"},
            {"likes": ["y"], "age": 9},
        ),
        ({"memory": {"messages": [say("user", "x")]}}, {"1": "x"}, {"memory": {"messages": []}}),
        (
            {"ids": ["a", "b"], "documents": [None, "y"], "metadatas": [{"k": 1}, None]},
            {"a": 'id: a; metadata: {"k": 1}', "b": "y"},
            {"ids": ["b"], "documents": ["y"], "metadatas": [None]},
        ),
        ({"a": {"text": "x"}, "b": {"text": "y"}}, {"a": "x", "b": "y"}, {"b": {"text": "y"}}),
        ({"news": False, "size": 41}, {"news": "news: false", "size": "size: 41"}, {"size": 41}),
        (
            [{"order": 7, "items": ["pan"], "cost": "$9"}],
            {"1": 'order: 7; items: ["pan"]; cost: $9'},
            [],
        ),
        (
            [
                {
                    "namespace": ["u"],
                    "key": "k",
                    "value": {"content": {"content": "x", "when": "May"}, "kind": "M"},
                }
            ],
            {"k": "x (when: May)"},
            [],
        ),
    ],
)
def test_the_libraries_other_shapes(memory, content, read, less_the_first):
    file = memory("m.json", content)
    assert {entry.id: entry.text for entry in file.records} == read
    assert json.loads(file.edited(removing({file.records[0].id}))) == less_the_first
    left = file.after(removing({file.records[0].id}))
    assert [(e.id, e.text) for e in left] == list(read.items())[1:]


def test_a_cleaning_may_empty_a_page(memory):
    pages = [{"items": [EDGE | {"uuid": id, "fact": id}], "has_more": id == "a"} for id in "ab"]
    assert texts(memory("m.json", pages).after(removing({"a"}))) == ["b"]


def test_what_is_not_read_is_named(memory):
    export = {"results": [{"memory": "x"}], "relations": [{"source": "a", "target": "b"}]}
    assert memory("m.json", export).read_as.endswith("from memory, leaving out relations")
    table = memory("m.csv", "Laptop,Memory,Id\nA,8 GB,1\n")
    assert table.read_as == "a table, with the text from memory, leaving out laptop"


def test_a_damaged_graph_is_refused(memory):
    with pytest.raises(UsageError, match="item 2 is no whole entity"):
        memory("m.json", [ANN, {"entityType": "person", "observations": ["x"]}])


def test_keys_stay_with_their_values(memory):
    file = memory("m.csv", "```\nkey,value\ncity,Porto\ncity,Oslo\n```\n")
    assert {e.id: e.text for e in file.records} == {"city": "city: Porto", "city/2": "city: Oslo"}
    items = [{"namespace": ["u"], "key": key, "value": {"on": False}} for key in ("news", "7f")]
    assert [entry.label for entry in memory("m.json", items).records] == ["news", ""]


def test_a_business_tables_cost_and_score_are_its_own(memory):
    table = 'Memory;;;\r\n\r\nItem;Value;Cost;Score\r\n"RAM\r\nkit";memory;1.500;A\r\nfan;;2;B\r\n'
    file = memory("m.csv", "\ufeff" + table)
    assert texts(file.records) == [
        "Item: RAM\nkit; Value: memory; Cost: 1.500; Score: A",
        "Item: fan; Cost: 2; Score: B",
    ]
    assert (
        file.edited(removing({"1"}))
        == "\ufeffMemory;;;\r\n\r\nItem;Value;Cost;Score\r\nfan;;2;B\r\n"
    )
    for entry in (*file.records, *memory("m.csv", table, "item").records):
        assert (entry.stated_cost, entry.score) == (None, None)


def test_a_no_break_space_after_a_marker_is_a_space(memory):
    file = memory("m.md", "#\xa0People\n\n- Ann\n-\xa0Bo\n")
    assert [entry.text for entry in file.records] == ["People: Ann", "People: Bo"]
    assert file.edited(removing({"1"})) == "#\xa0People\n\n-\xa0Bo\n"


def test_markdown_keeps_its_structure(memory):
    page = "---\nname: x\n---\n# T\n\n1. a:\n   - b\n   - c\n2. d\n\nEnd.\n\n"
    page += "| k | v |\n|-|-|\n| 1 | 2 |\n"
    file = memory("m.md", page)
    assert texts(file.records) == [
        *("T: a:\nb", "T: a:\nc", "T: d", "T: End."),
        "T: | k | v |\n|-|-|\n| 1 | 2 |",
    ]
    assert file.edited(removing({"1"})) == page.replace("   - b\n", "")
    html = MarkdownIt().render(file.edited(removing({"1", "2", "5"})))
    assert html.endswith('<ol start="2">\n<li>d</li>\n</ol>\n<p>End.</p>\n')


def test_a_function_gets_the_original_and_cannot_spoil_the_cleaned_file(tmp_path):
    rows = [{"id": id, "text": id, "metadata": {"old": id == "b"}} for id in "ab"]
    (path := tmp_path / "m.json").write_text(json.dumps(rows, indent=2))

    def decide(records):
        for record in records:
            record.original["seen"] = True
        return any(pickle.loads(pickle.dumps(r)).original["metadata"]["old"] for r in records)

    audit_memory(path, [{"question": "q", "expect": False}], decide=decide, out=tmp_path / "o")
    assert Path(tmp_path / "o").read_text() == json.dumps(rows[:1], indent=2)
    assert [record.id for record in prune_memory(path, decide=decide).kept] == ["b"]
