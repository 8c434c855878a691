"""A sample of `python -m benchmarks reading`: whole runs behind a loopback server."""

import pytest
from alfworld_games import unpack_reference
from scripted_player import ANY_ENV, SHAPES, account_for_memory, play_in_shapes, playing
from webshop_catalog import unpack_reference as unpack_shop

from jc_envs.agents.memories import MEMORIES

pytestmark = pytest.mark.slow


@pytest.fixture
def table():
    with playing() as player_and_model:
        yield player_and_model


@pytest.fixture(scope="module")
def shop(reference, tmp_path_factory):
    return {"data_dir": str(unpack_shop(reference, tmp_path_factory.mktemp("shop")))}


def test_a_perfect_player_wins_alfworld_in_every_shape_and_grammar(table, reference, tmp_path):
    games = {"data_dir": str(unpack_reference(reference, tmp_path, "put"))}
    for shapes in (list(SHAPES), ["other-grammar"]):
        rows = play_in_shapes(*table, "ALFWorld-v0", games, shapes, 6)
        assert [row.success for row in rows] == [True] * 6
    # Looking at a thing under a lamp takes no placement, and one task takes two.
    assert sum(row.figures.get("translated_actions", 0) for row in rows) == 6


def test_a_perfect_player_wins_webshop_in_every_shape(table, shop):
    rows = play_in_shapes(*table, "WebShop-v0", shop, ANY_ENV, 6)
    assert [row.success for row in rows] == [True] * 6


def test_the_memory_counted_is_the_memory_that_the_server_received(table, shop):
    found = account_for_memory(*table, "WebShop-v0", shop, demos=8, rounds=0, eval_tasks=2)
    prompts, memories, *faults = found.values()
    assert prompts > 100 and memories == len(MEMORIES) - 1 and faults == [0, 0, 0]
