import pytest


@pytest.fixture(autouse=True)
def store(tmp_path, monkeypatch):
    """Where data goes, in a cache of the test's own."""
    monkeypatch.setenv("JC_ENVS_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache" / "data"


@pytest.fixture
def contents():
    def read(folder):
        return {p.relative_to(folder): p.read_bytes() for p in folder.rglob("*") if p.is_file()}

    return read
