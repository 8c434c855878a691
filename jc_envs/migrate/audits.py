"""The JSON of an audit, whose later fields all have defaults, and the answers that 0.2 kept."""

import contextlib
import hashlib
import json
import os
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

FORMAT = 1
UPGRADES: dict[int, Callable[[dict[str, Any]], dict[str, Any]]] = {}

_READ_BY_CLIENTS = re.compile("MODEL|BASE_URL|ENDPOINT")


def released_journal(folder: Path, functions: list[str], version: str | None, store: str) -> Path:
    """The file in which 0.2 kept the answers of these functions on this store."""
    variables = sorted(item for item in os.environ.items() if _READ_BY_CLIENTS.search(item[0]))
    identity = json.dumps([1, functions, version, store, str(Path.cwd()), variables]).encode()
    return folder / f"{hashlib.blake2b(identity, digest_size=16).hexdigest()}.jsonl"


def released_answers(path: Path) -> dict[str, Any]:
    """The answers in such a file. They have the same keys as today's."""
    answers: dict[str, Any] = {}
    # A killed process may have left half a line.
    with contextlib.suppress(FileNotFoundError, ValueError, KeyError, TypeError):
        for line in path.read_text(encoding="utf-8").splitlines():
            answers |= json.loads(line)["answers"]
    return answers
