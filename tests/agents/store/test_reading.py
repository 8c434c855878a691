import csv
import json
import unicodedata
from collections import namedtuple

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from jc_envs import UsageError
from jc_envs.agents.store import FileStore

Entry = namedtuple("Entry", "id text score", defaults=[None])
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
        return [Entry(r.id, r.text, r.score) for r in FileStore(path, text_field).records]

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


def test_what_only_looks_damaged_is_read(read):
    assert read("m.csv", "text,score\na,NaN\nb,0.5\n") == [Entry("1", "a"), Entry("2", "b", 0.5)]
    assert read("m.csv", "text\n" + "a" * 200_000)[0].text == "a" * 200_000
    assert read("m.csv", "| id | text |\n|---|:-:|\n| a | tea |\n") == [Entry("a", "tea")]
    deep = "".join("  " * level + "- x\n" for level in range(12)) + "\n# Later\n\n- y\n"
    assert read("m.md", deep)[-1] == Entry("13", "Later: y")
    pages = [
        {"count": 2, "results": ["x"], "next": 2},
        {"count": 2, "results": ["y"], "next": None},
    ]
    assert len(read("m.json", json.dumps(pages))) == 2


def test_an_ace_playbook_has_headings_ids_and_bullets_of_several_lines(read):
    text = "## RULES:\n[shr-00001] helpful=2 harmful=0 :: Page.\n\n"
    text += "## CODE\n[code-00002] Loop:\n# all\ngo()\n"
    assert read("playbook.txt", text) == [
        Entry("shr-00001", "RULES: Page."),
        Entry("code-00002", "CODE: Loop:\n# all\ngo()"),
    ]


def test_an_mcp_graph_may_repeat_itself_and_hold_objects(read):
    ida = {"name": "Ida", "entityType": "person"}
    knows = {"from": "Ida", "to": "Bo", "relationType": "knows"}
    items = [ida | {"observations": ["tea"]}, ida | {"observations": [{"content": "milk"}]}]
    assert read("m.jsonl", "\n".join(map(json.dumps, [*items, knows, knows]))) == [
        Entry("Ida/1", "Ida (person): tea"),
        Entry("Ida/2", "Ida (person): milk"),
        Entry("Ida knows Bo", "Ida knows Bo"),
        Entry("Ida knows Bo/2", "Ida knows Bo"),
    ]


def test_a_record_knows_whose_it_is_and_when_it_was_written(tmp_path):
    items = [
        {
            "text": "a",
            "userId": 7,
            "created_at": "2026-01-01",
            "updated_at": "2026-02-01T00:00:00Z",
        },
        {"text": "b", "metadata": {"user_id": "bo", "timestamp": 1_780_000_000_000}},
        {"namespace": ["notes", "cy"], "key": "k", "value": {"text": "c"}, "date": "01/02/2026"},
    ]
    records = FileStore(tmp_path / "m.json", text=json.dumps(items)).records
    assert [record.scope for record in records] == [
        {"user_id": ("7",)},
        {"user_id": ("bo",)},
        {"namespace": ("notes", "cy")},
    ]
    assert [r.time and r.time.month for r in records] == [2, 5, None]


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
        ("m.json", '[{"text": "x", "m": ' + "[" * 500 + "]" * 500 + "}]", "limit is 100 levels"),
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
        ("m.md", "".join("  " * n + "- x\n" for n in range(60)), "line 51 is nested more than 50"),
        (
            "m.json",
            '{"results": ["x"], "count": 9}',
            "one page of several.*'count' is 9.*next page",
        ),
        ("m.json", '{"data": [{"text": "x"}], "has_more": true}', "one page of several"),
        ("m.json", '{"items": ["x"], "meta": {"nextCursor": "c"}}', "one page of several"),
        ("m.json", '{"results": ["x"], "next": null, "previous": "?page=1"}', "one page of"),
        ("m.json", '{"notes": [{"text": "x"}], "total_pages": 2}', "one page of several"),
        ("m.jsonl", '{"results": ["x"], "next": 2}\n{"results": ["y"], "next": 3}', "one page of"),
        ("m.csv", "text,Text\nx,y\n", "two columns"),
        ("m.csv", "id,text\n1,tea, not coffee\n", "line 2 has more cells"),
        ("m.csv", 'id,text\n1,"open\n2,x\n', "line 2 is not valid CSV"),
        ("m.csv", "text,score\nx,high\n", "line 2 has the score 'high'"),
        ("m.csv", "text;cost\nx;1.500\n", "decimals or thousands"),
        ("m.csv", "text,cost\nx,-1\n", "0 or more"),
        ("m.csv", "text,cost\nx,1\ny,\n", "line 3 has no cost"),
        ("m.txt", "x\n" * 20_001, "more than 20,000 records"),
        ("m.txt", b"x" * 20_000_001, "larger than 20 MB"),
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
    assert [entry.text for entry in FileStore(path).records] == texts
