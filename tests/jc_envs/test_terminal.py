import io
import unicodedata
from contextlib import redirect_stdout

from hypothesis import given, settings
from hypothesis import strategies as st

from jc_envs._util.terminal import echo, format_table, print_table


def printed(encoding, function, *arguments):
    with redirect_stdout(io.TextIOWrapper(io.BytesIO(), encoding)) as stream:
        function(*arguments)
    return stream.buffer.getvalue().decode(encoding)


@settings(derandomize=True, max_examples=60, deadline=None)
@given(st.text(st.characters(exclude_categories=())), st.sampled_from(["ascii", "cp1252", "utf-8"]))
def test_any_text_prints_in_any_terminal_without_a_control_code(text, encoding):
    text += "\x1b[2J\x9b\r\ud800"
    table = printed(encoding, print_table, text, ["name", "x"], [[text, "1"]])
    assert table.count("\n") == 6
    for letter in table + printed(encoding, echo, text):
        assert letter in "\n\t" or unicodedata.category(letter) not in ("Cc", "Cs")


def test_columns_line_up_after_letters_are_spelled_out():
    rows = [["né", "1–2", "3"], ["short"]]
    assert printed("ascii", print_table, "", ["policy", "Δ", "model\ncalls"], rows).split("\n") == [
        "                model",
        " policy  delta  calls",
        " --------------------",
        " n\\xe9     1-2      3",
        " short",
        "",
        "",
    ]


def test_wide_letters_take_two_columns():
    assert format_table([], [["記憶", "a"], ["abcde", "bb"]], left=2) == "記憶   a\nabcde  bb"
