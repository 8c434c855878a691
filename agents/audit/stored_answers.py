"""Keeping the answers of an audit, so that it can go on after a stop.

Nobody can see all that a user's function or server depends on. So answers are reused only where
the user vouches for them, with ``--resume`` or ``--agent-version``.
"""

import hashlib
import json
import uuid
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from jc_envs import UsageError
from jc_envs._util.files import cache_dir
from jc_envs._util.terminal import echo
from jc_envs.journal import Journal, open_journal, set_aside
from jc_envs.migrate.audits import released_answers, released_journal
from jc_envs.usage import Meter, metered

from ..models import LanguageModel
from ..store import Store
from .judges import is_model
from .settings import AgentSettings

FORMAT = 2
_RUN, _FINISHED = "run", "finished"


@contextmanager
def stored_answers(
    job: str, store: Store, settings: AgentSettings
) -> Iterator[tuple[Journal, Meter]]:
    """Open the journal of this agent on this store, and count the calls that are made meanwhile."""
    path = _journal_path(job, store, settings)
    reuses = settings.resume or settings.agent_version is not None
    with ExitStack() as stack:
        try:
            path.parent.mkdir(0o700, parents=True, exist_ok=True)
            if not reuses:
                stack.enter_context(_anew(path, settings.show_progress))
            journal = stack.enter_context(open_journal(path, mode=0o600))
        except (UsageError, OSError):
            # Another audit holds the journal, or the cache cannot be written. This one needs none.
            if settings.resume:
                raise
            journal = stack.enter_context(open_journal(None))
        if reuses and not journal:
            journal.update(released_answers(_released_path(path, store, settings)))
        journal.pop(_FINISHED, None)
        # The reply cache keeps what a server with unknown weights said under this id.
        if not settings.resume or _RUN not in journal:
            journal[_RUN] = uuid.uuid4().hex
        with metered("selection", run=journal[_RUN]) as meter:
            yield journal, meter
        journal[_FINISHED] = True


@contextmanager
def _anew(path: Path, tell: bool) -> Iterator[None]:
    """Start with no answers. Those of a stopped run are set aside, and not deleted."""
    earlier = None
    if path.exists():
        with open_journal(path) as journal:
            is_finished, count = _FINISHED in journal, len(journal) - 1
            if is_finished:
                with journal.transaction():
                    journal.query("DELETE FROM entries")
        earlier = None if is_finished or count <= 0 else set_aside(path)
    if earlier and tell:
        echo(
            f"An earlier run stopped after {count:,} answers. Without --resume they are not "
            f"reused, and this run starts anew. To use them after all, stop it, rename {earlier} "
            f"to {path.name}, and add --resume.",
            err=True,
        )
    try:
        yield
    finally:
        if earlier and path.exists():
            with open_journal(path, write=False) as journal:
                is_unused = set(journal) <= {_RUN}
            if is_unused:
                earlier.replace(path)


def _journal_path(job: str, store: Store, settings: AgentSettings) -> Path:
    chosen = (settings.model_settings or {}).get("cache_dir")
    parts = settings.decide, settings.model, settings.retrieve, settings.grader
    identity = [
        FORMAT,
        job,
        store.address.model_dump(),
        [_name(part) for part in parts],
        settings.agent_version,
        str(Path.cwd()),
    ]
    name = hashlib.blake2b(json.dumps(identity).encode(), digest_size=16).hexdigest()
    return Path(chosen or cache_dir()).expanduser() / "audits" / name / "answers.sqlite"


def _released_path(path: Path, store: Store, settings: AgentSettings) -> Path:
    parts = settings.decide, settings.grader, settings.retrieve
    functions = [_name(part) for part in parts if part and not is_model(part)]
    return released_journal(path.parents[1], functions, settings.agent_version, store.address.where)


def _name(part: Any) -> Any:
    if part is None or isinstance(part, str):
        return part
    if isinstance(part, LanguageModel):
        return part.identity()
    named = part if hasattr(part, "__qualname__") else type(part)
    return f"{named.__module__}:{named.__qualname__}"
