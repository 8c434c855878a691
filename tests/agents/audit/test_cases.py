import json

import pytest

from jc_envs import UsageError
from jc_envs.agents.audit.cases import MAX_CASES, read_cases
from jc_envs.agents.audit.expectation import Expectation

ROWS = [
    {"question": "Late, or not?", "expect": "no"},
    {"question": "Zoë's version?", "expect": {"contains": "1.10"}},
    {"question": "Call?", "expect": {"json": {"order": 7, "rush": True}}},
]
YAML = """\
cases:
  - question: Late, or not?
    expect: no
  - &shared
    question: Zoë's version?
    contains: 1.10
  - question: Call?
    expect: {json: {order: 7, rush: true}}
"""
TABLE = """\
Checks;;;
Question;Expected Answer;Match;Answer
Late, or not?;no;;yes
Zoë's version?;1.10;contains;
Call?;"{""order"": 7, ""rush"": true}";JSON;
;;;
"""


@pytest.fixture
def read(tmp_path):
    def write_and_read(name, text):
        (tmp_path / name).write_bytes(text.encode())
        return [(case.question, case.expect) for case in read_cases(tmp_path / name)]

    return write_and_read


@pytest.mark.parametrize("saved", [str, lambda text: "\ufeff" + text.replace("\n", "\r\n")])
@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("c.jsonl", "\n\n".join(map(json.dumps, ROWS))),
        ("c.json", json.dumps({"version": 1, "tests": ROWS}, indent=1)),
        ("c.json", json.dumps(dict(zip("abc", ROWS, strict=True)))),
        ("c.yml", YAML),
        ("c.csv", TABLE),
    ],
)
def test_cases_as_people_save_them(read, name, text, saved):
    assert read(name, saved(text)) == [(case.question, case.expect) for case in read_cases(ROWS)]


def test_a_markdown_table_has_no_case_in_its_rule(read):
    assert len(read("c.md", "| question | expect |\n|---|---|\n| Ann | Oslo |\n")) == 1


BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(40))


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("c.csv", "", "no cases"),
        ("c.csv", "question,expect,answer\nq,,given\n", "line 2: it has no right answer"),
        ("c.csv", "ask,expect\nq,a\n", r"no question.*\['ask', 'expect'\]"),
        ("c.csv", "question,expect,contains\nq,a,b\n", "several right answers"),
        ("c.csv", "id,question,expect\n1,q,a\n1,r,b\n", "line 3 repeats the id"),
        ("c.csv", "question,expect,held out\nq,a,maybe\n", "true or false"),
        ("c.csv", "question,expect,held-out\nq,a,TRUE\n", "Every case is held out"),
        ("c.csv", "question,pattern\nq,(\n", "pattern .* not valid"),
        ("c.json", '[{"question": "q", "expect": {"contain": "a"}}]', "Did you mean 'contains'"),
        ("c.yaml", "- {question: q, expect: {contains: a, pattern: b}}", "the forms.*Give one"),
        ("c.json", '[{"question": "q", "expect": {"starts": "a"}}]', "none of the forms.*exact"),
        ("c.json", '[{"question": "q", "expect": {"contains": "a", "case": 1}}]', "key 'case'"),
        ("c.json", '["q"]', "is no case"),
        ("c.yaml", "- question: a: b\n", "not valid YAML"),
        ("c.yaml", "- question: Is order #12 late?\n  expect: no\n", "line 1 has a #"),
        ("c.yaml", "question: q\nexpect: a\nquestion: r\nexpect: b\n", "line 3 repeats the key"),
        ("c.yaml", "- &a {question: q, expect: a, id: 1}\n- {<<: *a, expect: b}", "repeats the id"),
        ("c.csv", "question,expect,Holdout\nq,a,x\n", "Every case is held out"),
        pytest.param("c.yaml", BOMB, "aliases expand", marks=pytest.mark.slow),
        ("c.csv", "question,expect\n" + "q,a\n" * (MAX_CASES + 1), "more than 5,000"),
    ],
    ids=lambda value: value[:20],
)
def test_a_bad_file_gets_a_message_that_names_the_cause(read, name, text, message):
    with pytest.raises(UsageError, match=message):
        read(name, text)


def test_the_same_questions_are_held_out_in_any_order():
    rows = [{"question": f"q{number % 10}", "expect": "a"} for number in range(20)]
    first, second = (
        sorted(case.question for case in read_cases(each, hold_out=0.3) if case.held_out)
        for each in (rows, rows[::-1])
    )
    assert first == second and (len(first), len(set(first))) == (6, 3)


@pytest.mark.parametrize(
    ("expect", "right", "wrong"),
    [
        ("New York", " new  york. ", "In New York"),
        (41, "41.0", "410"),
        ("41", "41.0", "41.5"),
        ("1.200E+03", "1200", "1.2"),
        ("12,5", "12.5", "125"),
        ("1.10", "1.10", "1.1"),
        ({"contains": "1200.0"}, "It costs $1,200.", "1,200.50, 1.200 or 11,200"),
        ({"contains": "1\xa0250,5"}, "1250.5 kg", "250.5"),
        ({"contains": "10.0.0.1"}, "At 10.0.0.1.", "10.0.1"),
        (["NYC", "New York"], "nyc", "York"),
        ({"a": 1, "b": 2}, '{"b": 2, "a": 1}', '{"a": 1, "b": 2, "c": 3}'),
        ({"not_contains": ["Porto", "no"]}, "Oslo, I know", "In porto."),
        ({"exact": {"tool": "x"}}, '{"tool": "x"}', "x"),
        ({"contains": "no"}, "No, sorry.", "I don't know"),
        ({"contains": "4"}, "It is 4.", "41, 4.5, 4,000 or 1.4"),
        ({"contains": ["北京", "C++"]}, "住在北京, c++.", "住在北京"),
        ('{"regex": "R-\\\\d+$"}', "See R-208", "R-208?"),
        (
            {"json": [{"args": {"n": 1}}]},
            'So [sic]:\n```json\n[{"id": "x", "args": "{\\"n\\": 1}"}]\n```',
            '[{"args": {"n": true}}]',
        ),
    ],
)
def test_forms_of_expect(expect, right, wrong):
    parsed = Expectation.parse(expect)
    assert parsed.met_by(right) and not parsed.met_by(wrong)
