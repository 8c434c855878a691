"""Playing one episode: the actor, the pruner, and what each costs."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

from jc_envs import Actor, Decision, Episode, Observation, Record, Step, UsageError
from jc_envs._util.seeding import stable_seed
from jc_envs.pruning.selection import Selection, prune
from jc_envs.usage import Purpose, count_call, metered

from ..planning.config import PruningSettings
from ..planning.tasks import Env
from .crashes import plugged_in
from .transcript import Search, Transcript

LARGEST_DRAWN_SEARCH = 64


@dataclass(frozen=True, slots=True)
class Job:
    """One episode to play. The first seven fields are the same for every policy."""

    id: str
    split: str
    task_id: str
    reset_seed: int
    seed: int = 0
    round: int = 0
    attempt: int = 0
    recalled: tuple[Record, ...] = ()
    mode: str | None = None
    synthesis_calls: int = 0

    @property
    def repetition(self) -> str:
        """Seeds and attempts get model replies of their own, and policies share theirs."""
        return f"{self.seed}:{self.attempt}"


@dataclass(frozen=True)
class Player:
    """An actor with its pruner, if it has one.

    Attributes:
        counts_itself: Whether the actor's model reports its calls. If not, a decision is one call.
    """

    actor: Actor
    counts_itself: bool = False
    pruner: Any = None
    pruning: PruningSettings = field(default_factory=PruningSettings)


@dataclass(slots=True)
class Played:
    """A finished episode with its figures: calls, tokens, memory cost and events."""

    transcript: Transcript
    task_type: str
    figures: dict[str, float]
    paid_calls: int = 0


def play(env: Env, player: Player, job: Job, check: Callable[[], None] = lambda: None) -> Played:
    """Play to the end. `check` runs before each decision, and may raise to give up."""
    observation, info = env.reset(seed=job.reset_seed, options={"task_id": job.task_id})
    turns = _Turns(env, player, job, check)
    own: dict[str, Record] = {}
    recalled: dict[str, Record] = {}
    shown_ids = []
    with metered("acting", repetition=job.repetition) as meter:
        over = False
        while not over:
            if clashes := turns.recalled_ids.intersection(r.id for r in observation["memory"]):
                raise UsageError(
                    f"The memory and the env both have a record {clashes.pop()!r}. "
                    "Give the memory's ids a prefix."
                )
            present = observation["memory"]
            observation = {**observation, "memory": present + job.recalled}
            deciding = info.get("decision", True)
            decision, shown = turns.decide(observation, deciding)
            if deciding:
                # Pruning hides the env's records from the actor, and not from the memory.
                own |= {record.id: record for record in present}
                recalled |= {record.id: record for record in shown if record.id not in own}
            shown_ids.append(tuple(record.id for record in shown))
            before = observation
            observation, _, terminated, truncated, info = env.step(decision.action)
            turns.history.append(_step(before, decision, info))
            over = terminated or truncated
    episode = _episode(
        job,
        turns.history,
        observation,
        info,
        records=tuple(own.values()),
        recalled=tuple(recalled.values()),
    )
    figures = {**meter.counts, **turns.figures}
    figures["invalid_actions"] = sum(not step.valid for step in episode.steps)
    return Played(
        Transcript(episode, job.reset_seed, job.recalled, tuple(shown_ids), turns.search),
        str(info.get("task_type", "all")),
        {name: float(value) for name, value in figures.items()},
        meter.paid_calls,
    )


def demonstrate(env: Env, job: Job) -> Transcript | None:
    """Play the env's own solution, past the step limit if need be. None if it has none."""
    task_env: Any = env.unwrapped
    options = {"task_id": job.task_id}
    env.reset(seed=job.reset_seed, options=options)
    actions = task_env.demonstrate(job.task_id)
    if not actions:
        return None
    observation, info = env.reset(seed=job.reset_seed, options=options)
    steps, records = [], {}
    for action in actions:
        if info.get("decision", True):
            records.update({record.id: record for record in observation["memory"]})
        before = observation
        observation, _, terminated, _, info = env.step(action)
        steps.append(_step(before, Decision(action), info))
        if terminated:
            break
    episode = _episode(
        job, steps, observation, info, records=tuple(records.values()), demonstration=True
    )
    return Transcript(episode, job.reset_seed)


class _Turns:
    """Makes an episode's decisions, and keeps the account of its memory."""

    def __init__(self, env: Env, player: Player, job: Job, check: Callable[[], None]) -> None:
        self.history: list[Step] = []
        self.figures: Counter[str] = Counter()
        self.search: Search | None = None
        self.recalled_ids = {record.id for record in job.recalled}
        self._player = player
        self._check = check
        self._seed = stable_seed(job.reset_seed, job.attempt)
        oracle = getattr(env.unwrapped, "oracle", None)
        self._oracle: Any = oracle if hasattr(oracle, "is_minimum") else None

    def decide(self, observation: Observation, deciding: bool) -> tuple[Decision, Sequence[Record]]:
        """The decision, and the records that it was made from."""
        full = kept = observation["memory"]
        if deciding and full and self._player.pruner is not None:
            decision, kept = self._prune(observation)
        else:
            decision = self._ask(observation, "acting")
        if deciding:
            self._add("memory_cost", _cost(kept))
            self._add("unpruned_memory_cost", _cost(full))
            if self._oracle:
                own = [record for record in kept if record.id not in self.recalled_ids]
                self._add("condition_holds", self._oracle.holds)
                self._add("sufficient", self._oracle.sufficient(own))
                self._add("minimum", self._oracle.is_minimum(own) and len(own) == len(kept))
        return decision, kept

    def _prune(self, observation: Observation) -> tuple[Decision, tuple[Record, ...]]:
        full = observation["memory"]
        decisions: dict[tuple[str, ...], Decision] = {}

        def decide(records: Sequence[Record], purpose: Purpose) -> Decision:
            key = tuple(record.id for record in records)
            if key not in decisions:
                decisions[key] = self._ask({**observation, "memory": tuple(records)}, purpose)
                self._add("asked_memory_cost", _cost(records))
            return decisions[key]

        def action(records: Sequence[Record]) -> str:
            # The full-memory reference is the one acting call that an unpruned step makes too.
            return decide(records, "acting" if len(records) == len(full) else "selection").action

        method = self._player.pruner
        selection = prune(
            full,
            plugged_in(action),
            method if isinstance(method, str) else plugged_in(method),
            self._player.pruning.max_queries,
            self._player.pruning.k,
            seed=stable_seed(self._seed, len(self.history)),
            cheapest=self._oracle.cheapest if self._oracle else None,
        )
        self._add("queries", selection.queries)
        self._add("exhausted_searches", selection.exhausted)
        if self.search is None and selection.trace and len(full) <= LARGEST_DRAWN_SEARCH:
            self.search = _search(len(self.history), full, selection)
        return decide(selection.kept, "acting"), tuple(selection.kept)

    def _ask(self, observation: Observation, purpose: Purpose) -> Decision:
        self._check()
        with metered(purpose) as meter:
            answer = self._player.actor(observation, tuple(self.history), self._seed)
            if not (self._player.counts_itself or meter.counts[f"{purpose}_calls"]):
                count_call()
        if isinstance(answer, str):
            return Decision(answer)
        if not isinstance(answer, Decision):
            raise UsageError(f"The actor returned {answer!r:.80}. Return the action as a string.")
        return answer

    def _add(self, name: str, amount: Any) -> None:
        self.figures[name] += amount


def _cost(records: Sequence[Record]) -> float:
    return sum(record.cost for record in records)


def _search(step: int, records: tuple[Record, ...], selection: Selection) -> Search:
    position = {record.id: index for index, record in enumerate(records)}
    queries = tuple(
        (tuple(position[kept] for kept in query.kept), bool(query.sufficient))
        for query in selection.trace
    )
    return Search(step, records, queries, tuple(position[record.id] for record in selection.kept))


def _step(observation: Observation, decision: Decision, info: dict[str, Any]) -> Step:
    return Step(
        observation["observation"],
        observation["actions"],
        decision.action,
        decision.thought,
        bool(info.get("valid_action", True)),
    )


def _episode(
    job: Job, steps: Sequence[Step], last: Observation, info: dict[str, Any], **more: Any
) -> Episode:
    return Episode(
        job.id,
        job.task_id,
        last["task"],
        tuple(steps),
        last["observation"],
        bool(info["success"]),
        float(info["score"]),
        round=job.round,
        attempt=job.attempt,
        mode=job.mode,
        synthesis_calls=job.synthesis_calls,
        **more,
    )
