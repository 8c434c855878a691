"""Finding an episode of a run, and playing it again with records hidden."""

import os
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import gymnasium as gym

from jc_envs import Actor, Episode, JcEnvsError, Observation, Record, TaskEnv, UsageError
from jc_envs.agents.language.actor import LanguageModelActor
from jc_envs.agents.memories import MEMORIES, make_memory
from jc_envs.agents.models import LanguageModel
from jc_envs.pruning.selection import METHODS

from ..planning.config import load_config
from ..planning.plan import Plan, make_plan
from ..planning.policies import read_policies
from ..planning.tasks import Env
from ..results.summary import totals
from ..running.crashes import Failure, contained
from ..running.folder import differences
from ..running.playing import Job, play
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
    own = {"policies": {}, "pruning": identity.get("pruning", {})}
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
    pruner = pruner or identity.get("pruner", "none")
    if isinstance(pruner, str) and pruner == identity.get("pruner") and pruner not in METHODS:
        if not (spec := request["specs"].get(label)):
            raise UsageError(
                f"The pruner of {label!r} was given in Python. Give it again, with "
                "--pruner py:MODULE.ATTR or explain(..., pruner=)."
            )
        loaded = make_plan(request["env_id"], "none", config, model, actor).model
        model, pruner = loaded, read_policies({label: spec}, config, loaded)[0].pruner
    plan = make_plan(request["env_id"], {label: pruner}, config, model, actor)
    changed = differences(
        {key: settings.get(key) for key in plan.settings} | {"pruner": identity.get("pruner")},
        plan.settings | {"pruner": plan.policies[0].identity.get("pruner")},
    )
    if changed:
        raise UsageError(
            f"A replay would not be the run's episode: {'; '.join(changed)}. Give what the run "
            "had, with --env-arg, --model, --actor or --pruner."
        )
    return plan


class _Hiding(gym.ObservationWrapper[Observation, str, Observation]):
    """Takes the env's own records out of view, and notes all that it has."""

    def __init__(self, env: Env) -> None:
        super().__init__(env)
        self.hidden: Ids = frozenset()
        self.seen: dict[str, Record] = {}

    def observation(self, observation: Observation) -> Observation:
        self.seen |= {record.id: record for record in observation["memory"]}
        kept = tuple(record for record in observation["memory"] if record.id not in self.hidden)
        return {**observation, "memory": kept}


class Replayer:
    """Plays one stored episode, and keeps the account.

    Attributes:
        spent: ``calls``, ``paid_calls`` and ``tokens`` so far.
    """

    def __init__(self, plan: Plan, row: Row, stored: Transcript, memory: str) -> None:
        self.spent: Counter[str] = Counter()
        self._stored = stored
        split = "train" if row.phase == "train" else plan.config.eval_split
        place = row.id, split, row.task_id, stored.reset_seed
        self._job = Job(*place, row.seed, row.round, row.attempt)
        self._env = _Hiding(plan.make_env(split))
        self._player = plan.players[row.policy]
        if self._player.counts_itself and plan.model and _thinks(memory, plan, stored.episode):
            syntax = getattr(self._env.unwrapped, "action_syntax", TaskEnv.action_syntax)
            actor = LanguageModelActor(plan.model, syntax, plan.config.actor, True)
            self._player = replace(self._player, actor=actor)
        if self._player.pruner == "oracle":
            self._player = replace(self._player, pruner=self._what_is_left_of_the_cheapest)

    @property
    def own_records(self) -> tuple[Record, ...]:
        """The env's own records in the replays so far."""
        return tuple(self._env.seen.values())

    def play(self, removed: Ids = frozenset()) -> Episode:
        self._env.hidden = removed
        recalled = tuple(record for record in self._stored.offered if record.id not in removed)
        played = contained(play, self._env, self._player, replace(self._job, recalled=recalled))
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
        return played.transcript.episode

    def departure(self) -> str | None:
        """Where a replay with every record first leaves the stored episode, in words."""
        then, now = self._stored.episode, self.play()
        for (name, old), (_, new) in zip(_course(then), _course(now), strict=False):
            if old != new:
                return f"{name} was {old!r:.120} and is now {new!r:.120}"
        return None

    def close(self) -> None:
        self._env.close()

    def _what_is_left_of_the_cheapest(
        self, records: Sequence[Record], sufficient: Callable[..., bool]
    ) -> list[Record]:
        cheapest = self._env.get_wrapper_attr("oracle").cheapest
        return [record for record in records if record in cheapest]


def _thinks(memory: str, plan: Plan, episode: Episode) -> bool:
    """Whether the memory asked for thoughts. Of a user's own, only the episode can tell."""
    name = memory.partition(":")[0]
    if name in MEMORIES:
        return getattr(make_memory(name, model=plan.model), "thoughts", False)
    return any(step.thought for step in episode.steps)


def _course(episode: Episode) -> list[tuple[str, object]]:
    course: list[tuple[str, object]] = [("the task", episode.task)]
    for number, step in enumerate(episode.steps, 1):
        course.append((f"the observation at step {number}", step.observation))
        course.append((f"the action at step {number}", step.action))
    return [
        *course,
        ("the last observation", episode.final_observation),
        ("success", episode.success),
    ]
