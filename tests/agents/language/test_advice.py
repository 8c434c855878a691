import pytest
from memory_samples import ScriptedModel, episode

from jc_envs import Task
from jc_envs.agents import make_memory
from jc_envs.chat.lists import list_items

TITLED = ["Look: Open it. Then take it.", "Buy: Use click[buy now] on <item>."]


@pytest.mark.parametrize(
    "shape",
    [
        "Sure.\n\n1. **Look**\n   - Open it.\n   - Then take it.\n2. **Buy**\n   - @\n\nBye!",
        "1. **Look:**\n- Open it.\n- Then take it.\n\n2. **Buy:**\n- @",
        "# Advice\n\n## Look\nOpen it.\nThen take it.\n\n## Buy\n@\n\n---\n\nI hope this helps.",
        "Sure!\n\n### 1. Look\n* Open it.\n* Then take it.\n\n### 2. Buy\n* @",
        "**1. Look**\nOpen it. Then take it.\n\n**2. Buy**\n@",
        "## Advice\n• *Look*: Open it.\n  Then take it.\n• __Buy__: @",
        "### What worked\n- Look: Open it. Then take it.\n### What failed\n- Buy: @",
        "```markdown\n- Look: Open it. Then take it.\n- Buy: @\n```",
        "Advice:\r\nLook: Open it. Then take it.\r\nBuy: @",
        "Sure.\n\n| title | advice |\n|---|---|\n| Look | Open it. Then take it. |\n| Buy | @ |",
    ],
)
def test_advice_in_markdown_gives_one_record_for_each_piece(shape):
    assert list_items(shape.replace("@", "Use `click[buy now]` on <item>.")) == TITLED


def test_a_refusal_is_not_stored():
    memory = make_memory("abstraction", model=ScriptedModel("I'm sorry, but I can't help."))
    memory.learn([episode("a")])
    assert memory.recall(Task("put a mug on the shelf")).records == ()


@pytest.mark.parametrize(
    ("reply", "rules"),
    [
        ("AGREE: 2", ["Old.", "New."]),
        ("- **AGREE 2**: Old.", ["Old.", "New."]),
        ("1. Agree with rule #2 (it held)", ["Old.", "New."]),
        ("OPPOSE: 1", ["Old.", "New."]),
        ("EDIT: 2: Better.", ["Better.", "New."]),
        ("**EDIT 2:**\nBetter.", ["Better.", "New."]),
        ("ADD 3: 2 mugs do.", ["2 mugs do.", "New.", "Old."]),
        ("`ADD:` 2 mugs do.", ["2 mugs do.", "New.", "Old."]),
        ("Add nothing, as I agree with 2 of them.", ["New.", "Old."]),
    ],
)
def test_expels_changes_are_read_however_they_are_marked(reply, rules):
    model = ScriptedModel("ADD: Old.\nADD: New.", reply)
    memory = make_memory("expel", model=model, settings={"examples": 0})
    memory.learn([episode("a")])
    memory.learn([episode("b")])
    assert [record.text for record in memory.recall(Task("any")).records] == rules
