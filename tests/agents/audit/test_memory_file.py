import csv
import json
import unicodedata

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from jc_envs import UsageError
from jc_envs.agents.audit.memory_file import Entry, MemoryFile
from jc_envs.agents.audit.shapes.rows import MAX_BYTES, MAX_RECORDS

CLEAN = [Entry("a", "Zoë likes tea, not coffee.", 0.9), Entry("b", "客户住在北京; 三楼", 0.25)]
ROWS = [{"id": entry.id, "text": entry.text, "score": entry.score} for entry in CLEAN]
LINES = "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in ROWS)
TABLE = 'id,text,score\na,"Zoë likes tea, not coffee.",0.9\nb,客户住在北京; 三楼,0.25\n'
MEM0 = [{"id": e.id, "memory": e.text, "score": e.score, "metadata": None} for e in CLEAN]
STORE = [
    {"namespace": ["u1"], "key": e.id, "value": {"text": e.text}, "score": e.score} for e in CLEAN
]
LANGMEM = [row | {"value": {"kind": "Memory", "content": row["value"]}} for row in STORE]


@pytest.fixture
def read(tmp_path):
    def write_and_read(name, content, text_field=None):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return MemoryFile(path, text_field).entries

    return write_and_read


@pytest.mark.parametrize(
    "saved",
    [
        str,
        lambda text: "\ufeff" + text.replace("\n", "\r\n"),
        lambda text: "\n" + text.replace("\n", "\n \n"),
        lambda text: text.replace("\n", "\r").strip(),
        lambda text: unicodedata.normalize("NFD", text),
        lambda text: text.replace("text", "Text").replace("score", "SCORE"),
    ],
)
@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("m.jsonl", LINES),
        ("m.json", LINES),
        ("m.txt", LINES),
        ("m.json", json.dumps(ROWS, indent=2)),
        ("m.json", json.dumps({"results": MEM0, "relations": [{"source": "x"}]})),
        ("m.json", json.dumps({"items": STORE})),
        ("m.json", json.dumps({"facts": LANGMEM})),
        ("m.json", json.dumps({"user": "u1", "memory": ROWS})),
        ("M.CSV", TABLE),
        ("m.csv", f"Memory\n,,\n{TABLE},,\n"),
        (
            "m.csv",
            'sep=;\nid;text;score\na;Zoë likes tea, not coffee.;0,9\nb;"客户住在北京; 三楼";0,25',
        ),
        ("m.tsv", "id\ttext\tscore\n" + "".join(f"{e.id}\t{e.text}\t{e.score}\n" for e in CLEAN)),
    ],
)
def test_files_as_people_save_them_give_the_clean_result(read, name, content, saved):
    assert read(name, saved(content)) == CLEAN


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("m.txt", "[May] tea, please\n\n  second\n"),
        ("m.csv", "text\n[May] tea, please\nsecond\n"),
        ("m.json", '["[May] tea, please", "second"]'),
    ],
)
def test_only_the_text_is_required(read, name, content):
    assert read(name, content) == [Entry("1", "[May] tea, please"), Entry("2", "second")]


def test_store_items_keep_their_whole_value_and_differ_by_namespace(read):
    items = [{"namespace": [user], "key": "k", "value": {"food": "æg", "n": 2}} for user in "ab"]
    assert read("m.json", json.dumps(items)) == [
        Entry(f"{user}/k", '{"food": "æg", "n": 2}') for user in "ab"
    ]
    assert read("m.json", json.dumps(items), "value.Food")[0].text == "æg"
    assert read("m.csv", "ID,My Note\n0,hi\n", "my note") == [Entry("0", "hi")]


def test_half_an_emoji_is_replaced(read):
    assert read("m.json", r'["a\ud83d"]')[0].text == "a?"


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("m.csv", TABLE.encode("utf-16"), "not UTF-8"),
        ("m.txt", "Zoë".encode("cp1252"), "not UTF-8"),
        ("m.csv", " \n", "no records"),
        ("m.json", '{"results": []}', "no records"),
        ("m.jsonl", LINES + "{'text': 'x'}", "not valid JSON.*line 3"),
        ("m.json", "[" * 100_000, "nested too deeply"),
        ("m.json", "[1]", "item 1 is 1"),
        ("m.jsonl", '\n{"text": null}', r"line 2 has no text.*\['text'\].*--text-field"),
        ("m.jsonl", LINES + '{"id": "c"}', "line 3 has no text, although"),
        ("m.json", '[{"by": "Bo"}, {"memory": "x", "by": "Al"}]', "item 1 has no text, although"),
        ("m.jsonl", '{"text": "x", "content": "y"}', "text and content"),
        ("m.jsonl", LINES + LINES, "line 1 and line 3 share the id 'a'"),
        ("m.csv", "1,tea\n2,milk\n", "no header row.*'1,tea'.*--text-field"),
        ("m.csv", "Likes tea\nLikes milk\n", "no header row"),
        ("m.json", '{"name": "Ann", "pets": [{"cat": 1}]}', "under 'pets', or its 2 keys"),
        ("m.json", '{"ids": ["a"], "documents": []}', "differ in length"),
        ("m.yaml", "- id: a\n  text: tea\n", "nested YAML"),
        ("m.md", "- x\n" * 100_001, "more than 100,000 lines"),
        ("m.csv", "text,Text\nx,y\n", "two columns"),
        ("m.csv", "id,text\n1,tea, not coffee\n", "line 2 has more cells"),
        ("m.csv", 'id,text\n1,"open\n2,x\n', "line 2 is not valid CSV"),
        ("m.csv", "text,score\nx,high\n", "line 2 has the score 'high'"),
        ("m.csv", "text;cost\nx;1.500\n", "decimals or thousands"),
        ("m.csv", "text,cost\nx,-1\n", "0 or more"),
        ("m.csv", "text,cost\nx,1\ny,\n", "line 3 has no cost"),
        ("m.txt", "x\n" * (MAX_RECORDS + 1), "more than 20,000 records"),
        ("m.txt", b"x" * (MAX_BYTES + 1), "larger than 20 MB"),
    ],
    ids=lambda value: repr(value[:20]),
)
def test_a_bad_file_gets_a_message_that_names_the_cause(read, name, content, message):
    with pytest.raises(UsageError, match=message):
        read(name, content)


@settings(max_examples=60)
@given(
    st.lists(st.text('aé北 ,;"\t|\n', min_size=1).map(str.strip).filter(bool), min_size=1),
    st.sampled_from(",;\t|"),
)
def test_any_table_that_python_writes_is_read_back(tmp_path_factory, texts, delimiter):
    path = tmp_path_factory.mktemp("table") / "m.csv"
    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file, delimiter=delimiter).writerows([("id", "text"), *enumerate(texts)])
    assert [entry.text for entry in MemoryFile(path).entries] == texts
