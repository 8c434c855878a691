"""Finding an episode of a run, and playing it again with records hidden."""

import os
from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from jc_envs import Actor, Episode, JcEnvsError, Recall, UsageError
from jc_envs._util.resuming import differences
from jc_envs.agents.models import LanguageModel
from jc_envs.wrappers import Played

from ..planning.config import load_config
from ..planning.identity import binding
from ..planning.plan import Plan, make_plan
from ..planning.players import open_model
from ..planning.policies import read_policies
from ..results.outcomes import totals
from ..running.crashes import Failure, contained
from ..running.playing import Table
from ..running.replaying import course, departure, stored_job, stored_player
from ..running.store import Row, RunStore
from ..running.transcript import Transcript
from .causes import Ids

MOST_LISTED = 15


def address(row: Row) -> str:
    return f"{row.policy}/{row.seed}/{row.id}"


def find_episode(store: RunStore, name: str | None) -> Row:
    """The one episode with this id or task id, after an optional ``LABEL/`` or ``LABEL/SEED/``."""
    rows = [row for label in store.meta("policies") for row in store.rows(label)]
    name = (name or "").strip()
    matches = [row for row in rows if address(row) == name] or [
        row
        for row in rows
        for prefix in ("", f"{row.policy}/", f"{row.policy}/{row.seed}/")
        if name in (prefix + row.id, prefix + row.task_id)
    ]
    if len(matches) == 1:
        return matches[0]
    if matches:
        problem = f"{len(matches):,} episodes match {name!r}."
    else:
        problem = f"{store.folder} has no episode {name!r}." if name else "Name an episode."
    failed = [row for row in matches or rows if not row.success]
    if not failed:
        raise UsageError(f"{problem} None failed, so there is nothing to explain.")
    # Held-out episodes that were shown something are the likeliest to be wanted.
    failed.sort(key=lambda row: (not row.figures.get("memory_cost"), row.phase != "test"))
    lines = [f"  {address(row)}  ({row.task_id})" for row in failed[:MOST_LISTED]]
    if len(failed) > MOST_LISTED:
        lines.append(f"  and {len(failed) - MOST_LISTED:,} more, which episodes.csv lists.")
    raise UsageError("\n".join([f"{problem} Give LABEL/SEED/ID. These failed:", *lines]))


def rebuild(
    store: RunStore,
    label: str,
    overrides: Mapping[str, Any],
    model: str | LanguageModel | None,
    actor: str | Actor | None,
    pruner: Any,
) -> Plan:
    """The run's env, actor and one policy's pruner. What it recalled is stored, so no memory."""
    request, settings = store.meta("request"), store.meta("settings")
    identity = store.meta("policies")[label]
    own = {"policies": {}, "pruning": identity.get("pruning", {}), "trajectories": None}
    config = load_config(request["config"] | own, overrides)
    model = model or request["model"] or (settings["model"] or {}).get("name")
    served = isinstance(model, str) and model.startswith("openai:")
    if served and not (config.model.base_url or os.environ.get("OPENAI_BASE_URL")):
        # The default address is OpenAI's, which must not get the prompts of a private server.
        raise UsageError(f"A run keeps no server's address. Give that of {model} with --base-url.")
    actor = actor or request["actor"]
    if settings["actor_source"] and not actor:
        raise UsageError(
            f"The run's actor was the object {settings['actor']}. Give it again, with "
            "--actor py:MODULE.ATTR or explain(..., actor=)."
        )
    known = identity.get("pruner", "none")
    if pruner is None and "sha256:" in known:
        # A file or a plug-in, which the identity names by its content alone.
        if not (spec := request["specs"].get(label)):
            raise UsageError(
                f"The pruner of {label!r} was given in Python. Give it again, with "
                "--pruner py:MODULE.ATTR or explain(..., pruner=)."
            )
        model = open_model(model, config)
        kept = {k: v for k, v in request["config"].get("policies", {}).items() if k == label}
        asked = load_config({"policies": {k: v | {"spec": None} for k, v in kept.items()}}, {})
        pruner = read_policies({label: spec}, asked, model)[0].pruner
    plan = make_plan(request["env_id"], {label: pruner or known}, config, model, actor)
    [policy] = (policy for policy in plan.policies if policy.label == label)
    # The rest decided only what the memory learned, or has a default that the run predates.
    same = (plan.settings.keys() & settings.keys()) - {"demos"}
    old, new = (
        binding({key: own[key] for key in same} | {"pruner": found.get("pruner")}, request["named"])
        for own, found in ((settings, identity), (plan.settings, policy.identity))
    )
    changed = differences(old, new)
    if changed:
        raise UsageError(
            f"A replay would not be the run's episode: {'; '.join(changed)}. Give what the run "
            "had, with --env-arg, --model, --actor or --pruner."
        )
    return plan


class Replayer:
    """Plays one stored episode, and keeps the account.

    Attributes:
        spent: ``calls``, ``paid_calls`` and ``tokens`` so far.
        own_records: The env's own records in the stored episode.
    """

    def __init__(
        self, plan: Plan, row: Row, stored: Transcript, identity: Mapping[str, Any]
    ) -> None:
        self.spent: Counter[str] = Counter()
        self.own_records = stored.episode.records
        self._stored, self._course = stored, course(stored, row.figures)
        self._job = stored_job(plan, row, stored, identity)
        in_training = self._job.split == "train"
        self._env = (plan.make_training_env if in_training else plan.make_env)(self._job.split)
        player = stored_player(plan, plan.players[row.policy], identity, stored)
        # What is stored has passed the run's budget already.
        self._table = Table(self._env, replace(player, budget=None).in_split(self._job.split))

    def play(self, removed: Ids = frozenset()) -> Episode:
        return self._play(removed).episode

    def departure(self) -> str | None:
        """Where a replay with every record first leaves the stored episode, in words."""
        played = self._play(frozenset())
        return departure(self._course, course(Transcript.of(played, self._job), played.figures))

    def close(self) -> None:
        self._env.close()

    def _play(self, removed: Ids) -> Played:
        recalled = Recall(tuple(r for r in self._stored.offered if r.id not in removed))
        replies = dict(self._stored.replies or {})
        job = replace(
            self._job, recalled=recalled, hidden=self._job.hidden or removed, replies=replies
        )
        played = contained(self._table.play, job)
        if isinstance(played, Failure):
            raise JcEnvsError(
                f"The replay without {sorted(removed) or 'any change'} crashed: {played.message}. "
                "The env, the actor and the pruner must cope with any subset of the records."
            )
        figures = totals(played.figures)
        self.spent.update(
            calls=int(figures["model_calls"]),
            paid_calls=played.paid_calls,
            tokens=int(figures["prompt_tokens"] + figures["reply_tokens"]),
        )
        return played
