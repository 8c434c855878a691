"""Finding an episode of a run, and playing it again with records hidden."""

import os
from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from jc_envs import Actor, Episode, JcEnvsError, Recall, UsageError
from jc_envs._util.resuming import differences
from jc_envs.agents.audit.removal import Ids
from jc_envs.agents.models import LanguageModel
from jc_envs.wrappers import Played

from ..planning.continuing import binding
from ..planning.description import PolicyDescription
from ..planning.plan import Plan, make_plan
from ..planning.policy_text import read_parts
from ..planning.spec import load_spec
from ..results.outcomes import totals
from ..running.crashes import Failure, contained
from ..running.playing import PlayerEnv
from ..running.replaying import course, departure, stored_job, stored_player
from ..running.store import EpisodeRow, RunStore
from ..running.transcript import Transcript

MOST_LISTED = 15


def address(row: EpisodeRow) -> str:
    return f"{row.policy}/{row.seed}/{row.id}"


def find_episode(store: RunStore, name: str | None) -> EpisodeRow:
    """The one episode with this id or task id, after an optional ``LABEL/`` or ``LABEL/SEED/``."""
    rows = [row for label in store.description.policies for row in store.rows(label)]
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
    run, stored = store.description, store.description.policies[label]
    spec = load_spec(run.given | {"trajectories": None}, **overrides)
    model = model or spec.model_spec or (run.about.model or {}).get("name")
    served = isinstance(model, str) and model.startswith("openai:")
    url = spec.model.base_url or os.environ.get("OPENAI_BASE_URL")
    if served and not url and run.about.weights != "api.openai.com":
        # The default address is OpenAI's, which must not get the prompts of a private server.
        raise UsageError(f"A run keeps no server's address. Give that of {model} with --base-url.")
    actor = actor or spec.actor_spec
    if run.setup.actor_source and not (actor or spec.agent):
        raise UsageError(
            f"The run's actor was the object {run.about.actor}. Give it again, with "
            "--actor py:MODULE.ATTR or explain(..., actor=)."
        )
    values = spec.given()
    values.update(model_spec=model, actor_spec=actor, pruning=stored.pruning)
    table = values.pop("policies", {}).get(label, {})
    if pruner is None and "sha256:" in (stored.pruner or ""):
        # A file or a plug-in, which the description names by its content alone.
        if not stored.spec:
            raise UsageError(
                f"The pruner of {label!r} was given in Python. Give it again, with "
                "--pruner py:MODULE.ATTR or explain(..., pruner=)."
            )
        pruner = tuple(part.source for part in read_parts(stored.spec) if part.role == "pruner")
        if stored.memory in (None, "none"):
            values["policies"] = {label: {"settings": table.get("settings", {})}}
    stages = pruner if isinstance(pruner, tuple) else (pruner,)
    if pruner is None:
        stages = tuple(part.source for part in read_parts(stored.pruner or "none"))
    values["capacity"] = None
    if stored.keeps_env_records:
        if not stored.spec:
            raise UsageError(
                f"The keeper of {label!r} was given as an object, so it cannot be loaded again. "
                "Run the comparison with keep:py:MODULE.FUNCTION."
            )
        stages += tuple(part for part in read_parts(stored.spec) if part.role == "keeper")
        values["capacity"] = stored.capacity
    plan = make_plan(load_spec(values, policy={label: stages}))
    replayed = plan.description
    before, now = run.settings(), replayed.settings()
    # The rest decided only what the memory learned, or has a default that the run predates.
    same = (before.keys() & now.keys()) - {"demos"}
    old, new = (
        binding({key: settings[key] for key in same} | _replayed_parts(policy), run.named)
        for settings, policy in ((before, stored), (now, replayed.policies[label]))
    )
    if changed := differences(old, new):
        raise UsageError(
            f"A replay would not be the run's episode: {'; '.join(changed)}. Give what the run "
            "had, with --env-arg, --model, --actor or --pruner."
        )
    return plan


def _replayed_parts(policy: PolicyDescription) -> dict[str, str | None]:
    return {"pruner": policy.pruner, "keeper": policy.keeper if policy.keeps_env_records else None}


class Replayer:
    """Plays one stored episode, and keeps the account.

    Attributes:
        spent: ``calls``, ``paid_calls`` and ``tokens`` so far.
        own_records: The env's own records in the stored episode.
    """

    def __init__(
        self, plan: Plan, row: EpisodeRow, stored: Transcript, policy: PolicyDescription
    ) -> None:
        self.spent: Counter[str] = Counter()
        self.own_records = stored.episode.records
        self._stored, self._course = stored, course(stored, row.figures)
        self._job = stored_job(plan, row, stored, policy)
        in_training = self._job.split == "train"
        self._env = (plan.make_training_env if in_training else plan.make_env)(self._job.split)
        player = stored_player(plan, plan.players[row.policy], policy, stored)
        # What is stored has passed the run's budget already.
        self._table = PlayerEnv(self._env, replace(player, budget=None).in_split(self._job.split))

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
            tokens=int((figures["prompt_tokens"] or 0) + (figures["reply_tokens"] or 0)),
        )
        return played
