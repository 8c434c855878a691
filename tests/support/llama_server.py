"""A real llama.cpp server on the loopback interface, as the fixture `llama_server`."""

import hashlib
import re
import shutil
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path

import pytest
from filelock import FileLock

NAME = "HuggingFaceTB/SmolLM2-135M-Instruct"
CONTEXT_SIZE = 4096  # Not the model's own 8,192, so that a test can tell where a size was read.
SECONDS_TO_START = 120


@dataclass(frozen=True)
class LlamaServer:
    """`url` ends in /v1, and `name` is both the served model's name and its Hub name."""

    url: str
    log: Path
    name: str = NAME
    context_size: int = CONTEXT_SIZE


def converted_model():
    """The model's GGUF file. It stays in the Hugging Face cache until its writer changes."""
    from huggingface_hub import cached_assets_path

    writer = Path(__file__).with_name("gguf_writer.py")
    version = hashlib.sha256(NAME.encode() + writer.read_bytes()).hexdigest()[:12]
    path = cached_assets_path("jc-envs", "tests") / f"{version}.gguf"
    with FileLock(path.with_suffix(".lock")):
        if not path.exists():
            from gguf_writer import write_gguf

            write_gguf(NAME, path.with_suffix(".part"))
            path.with_suffix(".part").replace(path)
    return path


@pytest.fixture(scope="session")
def llama_server(tmp_path_factory):
    program = shutil.which("llama-server")
    if not program:
        pytest.skip("needs llama.cpp's llama-server on the PATH")
    log = tmp_path_factory.mktemp("llama") / "server.log"
    options = f"--alias {NAME} --host 127.0.0.1 --port 0 --ctx-size {CONTEXT_SIZE}"
    options += " --threads 1 --metrics --offline --no-webui"
    command = [program, "--model", converted_model(), *options.split()]
    with log.open("w") as out, subprocess.Popen(command, stdout=out, stderr=out) as server:
        try:
            deadline = time.monotonic() + SECONDS_TO_START
            while not (ready := re.search(r"server is listening on (\S+)\n", log.read_text())):
                assert server.poll() is None and time.monotonic() < deadline, log.read_text()
                time.sleep(0.1)
            yield LlamaServer(f"{ready[1]}/v1", log)
        finally:
            server.kill()
