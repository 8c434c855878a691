import pytest
from webshop_catalog import write_catalog


@pytest.fixture(scope="session")
def catalog(tmp_path_factory):
    """The invented catalogue. A test that changes files writes its own."""
    return write_catalog(tmp_path_factory.mktemp("catalog"))
