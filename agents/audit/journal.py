"""The answers of a user's functions, kept on disk so that a stopped audit goes on.

Nobody can see all that a function depends on, so the rule is narrow:

1. Answers last until their audit finishes. Only an ``agent_version`` keeps them longer.
2. An answer is for one question and one list of records, with all their fields.
3. All answers go when a file that the functions read has changed, be it code or data, or an
   environment variable that their code names.
4. A function that was in memory before the audit began may hold any state, so without an
   ``agent_version`` nothing is kept for it.
5. The result says how many answers were reused.
"""

import contextlib
import hashlib
import importlib.util
import json
import os
import re
import sys
import threading
from collections.abc import Callable, Iterator
from contextvars import ContextVar
from functools import cache
from pathlib import Path
from typing import IO, Any

from .memory_judges import named_function

FORMAT = 1
_HASHED_BYTES = 10_000_000
_WRITING = os.O_WRONLY | os.O_CREAT
_VARIABLE = re.compile(r"""["']([A-Z][A-Z0-9_]+)["']""")
_SECRET = re.compile("KEY|TOKEN|SECRET|PASSWORD")
_READ_BY_CLIENTS = re.compile("MODEL|BASE_URL|ENDPOINT")
_WRITTEN = "written"

_listener: ContextVar[Callable[[str, bool], None] | None] = ContextVar("listener", default=None)
_imports: dict[str, dict[str, str]] = {}
"""What each module that an audit imported read then, which is what is in memory now."""


class Journal:
    """Load the functions, `open` it, and then `recall` and `keep` answers. It is thread-safe.

    Attributes:
        reused: How many answers came from an earlier run.
        dropped: What changed, if earlier answers were dropped for it.
    """

    def __init__(self, folder: Path, version: str | None) -> None:
        self._folder, self._version = folder, version
        self._names: list[str] = []
        self._stamps: dict[str, str] = {}
        self._answers: dict[str, Any] = {}
        self._file: IO[str] | None = None
        self._lock = threading.RLock()
        self._seen_whole = True
        self.reused, self.dropped = 0, ""

    @property
    def resumable(self) -> bool:
        return self._seen_whole or self._version is not None

    def load(self, given: str | Callable[..., Any], flag: str) -> Callable[..., Any]:
        """The function, with an eye on what its import reads."""
        if not isinstance(given, str):
            self._seen_whole = False
            kind = given if hasattr(given, "__qualname__") else type(given)
            self._names.append(f"{kind.__module__}:{kind.__qualname__}")
            self._opened(getattr(sys.modules.get(kind.__module__), "__file__", None) or "", False)
            return named_function(given, flag)
        module = given.removeprefix("py:").replace(":", ".").rpartition(".")[0]
        was_loaded = module in sys.modules
        with self.watching():
            function = named_function(given, flag)
        if not was_loaded:
            _imports[module] = dict(self._stamps)
        self._seen_whole &= module in _imports
        self._stamps |= _imports.get(module, {})
        self._names.append(given)
        return function

    @contextlib.contextmanager
    def watching(self) -> Iterator[None]:
        """Note each file that is opened inside."""
        _install_hook()
        token = _listener.set(self._opened)
        try:
            yield
        finally:
            _listener.reset(token)

    @contextlib.contextmanager
    def open(self, subject: str) -> Iterator[None]:
        """Hold the journal of an audit of `subject`. It goes if the block ends with no error."""
        if not self._names or not self.resumable:
            yield
            return
        variables = sorted(item for item in os.environ.items() if _READ_BY_CLIENTS.search(item[0]))
        identity = [FORMAT, self._names, self._version, subject, str(Path.cwd()), variables]
        path = self._folder / f"{_hash(json.dumps(identity).encode())}.jsonl"
        self._read(path)
        # A new file, so that another audit that holds the old one cannot write into this one.
        path.parent.mkdir(parents=True, exist_ok=True)
        path.unlink(missing_ok=True)
        with path.open("w", encoding="utf-8") as file:
            file.write(_line(self._stamps, self._answers))
            file.flush()
            self._file = file
            try:
                yield
            finally:
                with self._lock:
                    self._file = None
        if self._version is None:
            path.unlink(missing_ok=True)

    def recall(self, key: str) -> Any:
        """The answer of an earlier run, or None."""
        with self._lock:
            self.reused += key in self._answers
            return self._answers.get(key)

    def keep(self, key: str, answer: Any) -> None:
        self._append({}, {key: answer})

    def _read(self, path: Path) -> None:
        stamps: dict[str, str] = {}
        # A killed process may leave half a line.
        with contextlib.suppress(FileNotFoundError, ValueError, KeyError, TypeError):
            for line in path.read_text(encoding="utf-8").splitlines():
                entry = json.loads(line)
                stamps |= entry["read"]
                self._answers |= entry["answers"]
        for name, stamp in stamps.items():
            now = self._stamps.get(name) or _stamp(name)
            if _WRITTEN not in (stamp, now) and stamp != now:
                self.dropped, self._answers = name * bool(self._answers), {}
                return
        self._stamps |= stamps

    def _opened(self, name: str, written: bool) -> None:
        if name.endswith(".pyc"):
            with contextlib.suppress(ValueError):
                name = importlib.util.source_from_cache(name)
        name = str(Path(name).absolute())
        if name.startswith(("/proc/", "/sys/", "/dev/", str(self._folder.parent))):
            return
        with self._lock:
            if name in self._stamps and (not written or self._stamps[name] == _WRITTEN):
                return
            # A log or a counter is no input.
            stamps = {name: _WRITTEN if written else _stamp(name)}
            if name.endswith(".py") and not name.startswith((sys.prefix, sys.base_prefix + "/lib")):
                with contextlib.suppress(OSError):
                    named = _VARIABLE.findall(Path(name).read_text("utf-8", "replace"))
                    stamps |= {f"${v}": _stamp(f"${v}") for v in named if not _SECRET.search(v)}
            self._stamps |= stamps
            self._append(stamps, {})

    def _append(self, stamps: dict[str, str], answers: dict[str, Any]) -> None:
        with self._lock:
            if self._file:
                self._file.write(_line(stamps, answers))
                self._file.flush()


def _line(stamps: dict[str, str], answers: dict[str, Any]) -> str:
    return json.dumps({"format": FORMAT, "read": stamps, "answers": answers}) + "\n"


def _hash(data: bytes) -> str:
    return hashlib.blake2b(data, digest_size=16).hexdigest()


def _stamp(name: str) -> str:
    """What a file or a ``$VARIABLE`` holds now."""
    if name.startswith("$"):
        return _hash(repr(os.environ.get(name[1:])).encode())
    path = Path(name)
    try:
        status = path.stat()
        if status.st_size > _HASHED_BYTES:
            return f"{status.st_size} {status.st_mtime_ns}"
        return _hash(path.read_bytes()) if path.is_file() else "no file"
    except (OSError, ValueError):
        return "no file"


@cache
def _install_hook() -> None:
    def hook(event: str, arguments: tuple[Any, ...]) -> None:
        if event not in ("open", "sqlite3.connect") or not (listener := _listener.get()):
            return
        if not isinstance(arguments[0], int):
            # The listener opens files too.
            token = _listener.set(None)
            try:
                listener(os.fsdecode(arguments[0]), event == "open" and arguments[2] & _WRITING > 0)
            finally:
                _listener.reset(token)

    sys.addaudithook(hook)
