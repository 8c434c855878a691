import pytest
from alfworld_games import write_games


@pytest.fixture(scope="session")
def small_games(tmp_path_factory):
    """A folder of games in each grammar, not to be changed."""
    return {name: write_games(tmp_path_factory.mktemp(name), name) for name in ("move", "put")}


@pytest.fixture
def own_games(tmp_path):
    return write_games(tmp_path / "games")
