"""What a server states about a model, which costs no completion."""

import json
import re
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

import urllib3
from pydantic import BaseModel

from jc_envs._util.files import write_text
from jc_envs._util.interruption import Interruptible

from ..settings import OPENAI_URL
from .quirks import CONTEXT_FIELDS, TEMPLATE_TAKES_TOOLS, TRAINED_CONTEXT, WEIGHTS_FIELDS
from .transport import Transport

_SECONDS = 10
_SECONDS_TO_LOAD = 300
_SMALL_CONTEXT = 8192
"""A model that was trained on less is served with all of it."""
_SILENT = (401, 408, 429, 502, 503, 504)


class Served(BaseModel):
    """A server's statement.

    Attributes:
        context_size: None where it states none.
        weights: Their file's name, size or digest. It holds no folder.
        drops_tools: Whether it accepts tools, but does not show them to the model.
    """

    format: int = 1
    context_size: int | None = None
    weights: str = ""
    drops_tools: bool = False


def ask_server(transport: Transport, name: str) -> Served | None:
    """None if the server is down, busy or refuses the key."""
    if transport.url == OPENAI_URL:
        return Served()
    try:
        listing = _fetch(transport, f"{transport.url}/models")
        entry = _entry(listing.get("data"), name, lone=True)
        root = transport.url.removesuffix("/v1")
        if "meta" in entry:
            entry = _fetch(transport, f"{root}/props") | entry
        elif entry and not _context(entry):
            entry |= _loaded_in_ollama(transport, root, name)
    except (urllib3.exceptions.HTTPError, TimeoutError, ConnectionError):
        return None
    context, trained = _context(entry), _at(entry, TRAINED_CONTEXT)
    if not context and isinstance(trained, int) and 0 < trained < _SMALL_CONTEXT:
        context = trained
    facts = (str(fact) for path in WEIGHTS_FIELDS if (fact := _at(entry, path)))
    names = (re.split(r"[/\\]", fact.rstrip("/"))[-1] for fact in facts)
    drops_tools = _at(entry, TEMPLATE_TAKES_TOOLS) is False
    return Served(context_size=context, weights=" ".join(names), drops_tools=drops_tools)


def remembered(path: Path, heard: Served | None) -> Served:
    """Keep what was heard, or else recall it, so that cached replies serve with no server."""
    known = Served()
    with suppress(OSError, ValueError):
        known = Served.model_validate_json(path.read_bytes())
    if heard is not None and heard != known:
        with suppress(OSError):  # A cache may be read-only.
            write_text(path, heard.model_dump_json())
    return heard or known


def _fetch(
    transport: Transport, url: str, body: Any = None, seconds: float = _SECONDS
) -> dict[str, Any]:
    for pause in (0.0, 0.2, 0.5):
        time.sleep(pause)
        response = Interruptible().wait_for(lambda: transport.send(url, body, seconds), seconds)
        if response.status not in _SILENT[1:]:
            break
    if response.status in _SILENT and url.endswith("/models"):
        raise ConnectionError
    with suppress(ValueError):
        if response.status == 200 and isinstance(found := json.loads(response.data), dict):
            return found
    return {}


def _entry(models: Any, name: str, *, lone: bool = False) -> dict[str, Any]:
    """The model's own entry, or the `lone` one of a server that answers to any name."""
    entries = (
        [each for each in models if isinstance(each, dict)] if isinstance(models, list) else []
    )
    for entry in entries:
        if (entry.get("id") or entry.get("name")) in (name, f"{name}:latest"):
            return entry
    return entries[0] if lone and len(entries) == 1 else {}


def _loaded_in_ollama(transport: Transport, root: str, name: str) -> dict[str, Any]:
    """Ollama states the context only of a loaded model. A request without a prompt loads it."""
    running = _fetch(transport, f"{root}/api/ps").get("models")
    if isinstance(running, list) and not _entry(running, name):
        _fetch(transport, f"{root}/api/generate", {"model": name}, _SECONDS_TO_LOAD)
        running = _fetch(transport, f"{root}/api/ps").get("models")
    return _entry(running, name)


def _context(entry: dict[str, Any]) -> int | None:
    sizes = (_at(entry, path) for path in CONTEXT_FIELDS)
    return next((size for size in sizes if isinstance(size, int) and size > 0), None)


def _at(found: Any, path: tuple[str, ...]) -> Any:
    for key in path:
        found = found.get(key) if isinstance(found, dict) else None
    return found
