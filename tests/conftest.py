import os
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import settings
from llama_server import llama_server  # noqa: F401

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")
# Tests run side by side, and threads that spin for a core slow all of them down.
os.environ.setdefault("OMP_NUM_THREADS", "1")


# Every test in these loads a model's weights or starts a JVM.
SLOW_FILES = {"test_local.py", "test_scienceworld_env.py", "test_scienceworld_process.py"}


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    """Keep tests away from the user's own data and replies."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("JC_ENVS_CACHE", str(tmp_path_factory.mktemp("cache")))
        patch.delenv("ALFWORLD_DATA", raising=False)
        yield


@pytest.fixture(scope="session")
def reference():
    """The folder of real data and recordings."""
    folder = os.environ.get("JC_ENVS_REFERENCE")
    if not folder:
        pytest.skip("needs the reference data: set JC_ENVS_REFERENCE to its folder")
    return Path(folder).resolve()


@pytest.fixture(scope="session")
def program():
    return str(Path(sys.executable).with_name("jc-envs"))


@pytest.fixture
def cli(program, tmp_path):
    """Run the real command in the test's own folder, and check its exit code."""

    def run(*arguments, code=0, **options):
        done = subprocess.run(
            [program, *map(str, arguments)],
            capture_output=True,
            text=True,
            **{"cwd": tmp_path, **options},
        )
        assert done.returncode == code, done.stdout + done.stderr
        assert "Traceback" not in done.stderr
        return done

    return run


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        starts_a_program = {"program", "llama_server"} & set(item.fixturenames)
        if starts_a_program or item.path.name in SLOW_FILES:
            item.add_marker(pytest.mark.slow)


def pytest_sessionfinish(session):
    reporter = session.config.pluginmanager.get_plugin("terminalreporter")
    if os.environ.get("JC_ENVS_NO_SKIPS") and reporter and reporter.stats.get("skipped"):
        reporter.write_line("\nJC_ENVS_NO_SKIPS is set, so a skipped test fails the run.")
        session.exitstatus = pytest.ExitCode.TESTS_FAILED
