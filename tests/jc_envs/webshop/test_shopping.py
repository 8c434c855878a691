"""Pages, search and reward, on products made for one rule each."""

import re

import pytest
from hypothesis import given
from hypothesis import strategies as st
from webshop_catalog import option_groups, product_record, write_files

from jc_envs.webshop import WebShopEnv
from jc_envs.webshop.analysis import terms
from jc_envs.webshop.visit import parse_action

TASK = "a dimmable lamp"
HEAD = f"Instruction: [SEP] {TASK} [SEP] Back to Search [SEP] "


def lamp(asin="LAMP", name="Desk Lamp", **fields):
    # No cap is drawn above $980, so the task's text is known.
    return product_record(asin, name, **{"pricing": "$1,200.50", "query": "lamps", **fields})


@pytest.fixture
def shop(tmp_path):
    """An env, already reset, whose one human goal is about the first product."""

    def make(*products, options=(), nouns=None, mode="text"):
        wish = {"instruction_attributes": ["dimmable"], "instruction_options": list(options)}
        target = products[0]["asin"]
        human = {target: [{"instruction": f"{TASK}.", **wish}]}
        write_files(tmp_path, products, {target: {"attributes": ["dimmable"]}}, human, nouns)
        env = WebShopEnv("all", data_dir=tmp_path, goals="human", observation_mode=mode)
        env.reset()
        return env

    return make


def page(env, *actions):
    return [env.step(action) for action in actions][-1][0]["observation"]


def buy(env, asin, *options):
    page(env, "search[lamp]", f"click[{asin}]", *(f"click[{option}]" for option in options))
    return env.step("click[Buy Now]")[1]


def test_each_page_in_plain_text(shop):
    details = {"full_description": " Warm. ", "small_description": ["Bright", "", "\n", "Tall"]}
    groups = {"Size": [{"value": " S/M "}], "Gone": None}
    env = shop(lamp(customization_options=groups, **details))
    assert env.scene.observation == f"WebShop [SEP] Instruction: [SEP] {TASK} [SEP] Search"
    listing = "Page 1 (Total results: 1) [SEP] Next > [SEP] LAMP [SEP] Desk Lamp [SEP] $1200.5"
    assert page(env, "search[Lamps]") == HEAD + listing
    item = page(env, "click[lamp]")
    assert item.removeprefix(HEAD).split(" [SEP] ") == [
        *("< Prev", "size", "s | m", "Desk Lamp", "Price: $1200.5", "Rating: N.A."),
        *("Description", "Features", "Reviews", "Buy Now"),
    ]
    assert page(env, "click[s | m]") == item
    assert page(env, "click[description]") == HEAD + "< Prev [SEP] Warm."
    assert not env.step("click[buy now]")[4]["valid_action"]
    features = page(env, "click[< prev]", "click[features]")
    assert features == HEAD + "< Prev [SEP] Bright [SEP]  [SEP] Tall"
    assert '{"size": "s | m"}' in page(env, "click[< prev]", "click[buy now]")


def test_rich_text_marks_choices_until_they_are_cleared(shop):
    groups = option_groups(Size=["big", '9"'], Shade=["red"])
    env = shop(lamp(customization_options=groups), mode="text_rich")
    chosen = page(env, "search[lamp]", "click[lamp]", "click[big]", "click[red]")
    assert chosen.startswith("You have clicked red.\nYou have clicked big.\nInstruction:\n")
    assert "size\n  [clicked button] big [clicked button_]\n  [button] 9" in chosen
    assert page(env, "click[reviews]", "click[< prev]") == chosen
    assert page(env, 'click[9"]').count("You have clicked") == 1
    assert "\n\n[clicked button] LAMP [clicked button_]\n" in page(env, "click[< prev]")
    assert "clicked" not in page(env, "click[lamp]")
    assert "clicked" not in page(env, "click[back to search]", "search[lamp]")


def test_fifty_results_in_pages_of_ten_with_ties_by_asin(shop):
    env = shop(*(lamp(f"L{number:02}") for number in reversed(range(60))))
    pages = [page(env, "search[lamp]"), *(page(env, "click[next >]") for _ in range(5))]
    assert re.findall(r"L(\d\d)", "".join(pages)) == [f"{number:02}" for number in range(50)]
    assert pages[5] == HEAD + "Page 6 (Total results: 50) [SEP] < Prev [SEP] Next >"
    assert page(env, "click[< prev]", "click[l45]", "click[< prev]") == pages[4]
    assert "Total results: 0" in page(env, "search[the of]")
    assert env.demonstrate("0") is None


def test_only_the_first_bullet_is_searched_and_bad_asins_are_skipped(shop):
    skipped = [lamp(asin, "Other") for asin in ("nan", "ELEVENCHARS", "LAMP")]
    env = shop(lamp(small_description=["brass", "copper"]), *skipped)
    assert "Total results: 1" in page(env, "search[brass]")
    assert "Total results: 0" in page(env, "search[copper other dimmable]")


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("The man's T-shirts", "man t shirt"),
        ("1,000.5oz u.s.a. a.1 x_y", "1,000.5oz u.s.a 1 x_y"),
        ("★★ 👍🏽ok 台灯 カタカナ ✓", "★ ★ 👍🏽 ok 台 灯 カタカナ"),
        ("hoping hopping agreed skies possibly analogies", "hope hop agre ski possibl analog"),
        ("generalizations adoption opinion controlling", "gener adopt opinion control"),
        ("x" * 300, "x" * 255 + " " + "x" * 45),
    ],
)
def test_terms(text, expected):
    assert terms(text) == expected.split()


@given(st.text("[]aB \n", max_size=9))
def test_an_action_is_cut_as_by_two_greedy_groups(action):
    match = re.match(r"(.+)\[(.+)\]", action)
    assert parse_action(action) == ((match[1], match[2].lower()) if match else ("", ""))


@pytest.mark.parametrize(
    ("asked", "chosen", "score"),
    [
        ("navy blue", "sky blue", 1),
        ("12 inch", "12 inch (2 pack)", 1),
        ("medium", "mediun", 2 / 3),
        ("adjustable", "adjustible", 1),
        ("small", "tall", 2 / 3),
        ("é", "é", 2 / 3),
    ],
)
def test_when_an_option_counts(shop, asked, chosen, score):
    env = shop(lamp(customization_options=option_groups(Kind=[chosen])), options=[asked])
    assert buy(env, "lamp", chosen) == score


@pytest.mark.parametrize(
    ("shared", "fields", "factor"),
    [
        (0, {}, 0),
        (1, {}, 0.1),
        (2, {}, 1),
        (4, {"query": "other"}, 0.5),
        (5, {"query": "other"}, 1),
        (2, {"query": "other", "product_category": "Home›Lights › Floor"}, 1),
    ],
)
def test_another_product_pays_by_its_type(shop, shared, fields, factor):
    nouns = [f"noun{number}" for number in range(20)]
    env = shop(
        lamp(product_category="Home › Lights › Desk"),
        lamp("OTHER", "Dimmable Lamp", **fields),
        nouns={"LAMP": nouns, "OTHER": nouns[:shared]},
    )
    assert buy(env, "other") == factor


def test_a_missing_attribute_and_a_high_price_each_cost_a_share(shop):
    env = shop(lamp(pricing="$5"), lamp("PLAIN", pricing="$5"), lamp("DEAR", pricing=None))
    assert buy(env, "plain") == 0.5
    env.reset()
    assert buy(env, "dear") == 0


def test_options_that_cannot_be_chosen_are_not_offered(shop):
    groups = option_groups(Kind=["a[1]", "search", "reviews", "plain"])
    env = shop(lamp(customization_options=groups), options=["a[1]"])
    page(env, "search[lamp]", "click[lamp]")
    assert env.scene.actions[3:] == (
        "click[features]",
        "click[reviews]",
        "click[buy now]",
        "click[plain]",
    )
    assert page(env, "click[reviews]") == HEAD + "< Prev"
    assert env.demonstrate("0") is None


def test_a_demonstration_turns_pages_and_spreads_wishes_over_groups(shop):
    groups = option_groups(Shade=["red", "blue"], Base=["blue steel"])
    rivals = (lamp(f"A{number:02}", "Dimmable Lamp") for number in range(12))
    env = shop(lamp(customization_options=groups), *rivals, options=["blue", "red"])
    actions = env.demonstrate("0")
    clicks = ["next >", "lamp", "blue steel", "red", "buy now"]
    assert actions == [f"search[{TASK}]", *(f"click[{name}]" for name in clicks)]
    assert [env.step(action)[1] for action in actions][-1] == 1


def test_a_demonstration_falls_back_on_the_title(shop):
    env = shop(lamp(name="Glow [XL]\nOrb"))
    assert env.demonstrate("0") == ["search[glow xl orb]", "click[lamp]", "click[buy now]"]


def test_a_synthetic_goal_that_the_reward_cannot_pay_is_in_no_split(tmp_path):
    product = lamp(customization_options=option_groups(Color=["black", "black2626"]))
    wish = {
        "attributes": ["dim"],
        "instruction": "Find me lamps",
        "instruction_attributes": ["dim"],
    }
    env = WebShopEnv("all", data_dir=write_files(tmp_path, [product], {"LAMP": wish}))
    ids = {env.reset(options={"task_id": task_id})[0]["task"]: task_id for task_id in env.task_ids}
    assert WebShopEnv(data_dir=tmp_path).task_ids == (ids["Find me lamps with color: black"],)
    env.reset(options={"task_id": ids["Find me lamps with color: black2626"]})
    assert buy(env, "lamp", "black2626") == 2 / 3
