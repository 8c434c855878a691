"""A run's results, typed. The fields are the keys of `summary.json`; an unset one is left out."""

from typing import Any

from pydantic import BaseModel, ConfigDict, Field

from ..planning.description import About
from ..running.store import Crash

FORMAT = 1
Interval = tuple[float, float]


class _ResultModel(BaseModel):
    model_config = ConfigDict(extra="forbid", protected_namespaces=(), defer_build=True)


class Means(_ResultModel):
    """Means per episode over some held-out episodes. Each table fills in the figures it needs."""

    episodes: int
    success: float | None = None
    score: float | None = None
    model_calls: float | None = None
    selection_calls: float | None = None
    memory_cost: float | None = None
    queries: float | None = None
    sufficient: float | None = None
    minimum: float | None = None
    saving: float | None = None
    evidence_recall: float | None = None
    evidence_precision: float | None = None
    answer_f1: float | None = None
    judge_score: float | None = None
    evidence_kept: float | None = None

    def figure(self, name: str) -> float | None:
        value: float | None = getattr(self, name)
        return value

    def interval(self, name: str) -> Interval | None:
        return getattr(self, f"{name}_ci", None)


class Spending(_ResultModel):
    """What one purpose took. Cached tokens are part of the prompt, and thinking of the reply."""

    prompt: float | None
    reply: float | None
    cached: float | None
    thinking: float | None
    usd: float | None


class Round(_ResultModel):
    """One round of training, on its own tasks."""

    round: int
    episodes: int
    success: float
    score: float
    modes: dict[str, float]


class CurvePoint(_ResultModel):
    """The held-out result after a round, or the cumulative one at a place in the stream.

    It has a score where that is the benchmark's headline.
    """

    round: int
    success: float
    success_ci: Interval | None
    score: float | None = None
    score_ci: Interval | None = None


class Measure(_ResultModel):
    """A protocol's own metric, with its 95% interval."""

    mean: float
    ci: Interval | None
    episodes: int


class MemoryFacts(_ResultModel):
    """The memory after its last update, as means over seeds. Time stays out of the JSON."""

    judges_itself: bool
    changed_by_recall: bool = False
    items: float | None
    bytes: float | None
    figures: dict[str, float]
    learning_seconds: float | None = Field(default=None, exclude=True)


class CapacityPoint(_ResultModel):
    """The share of questions whose gold records all survive, in a store of so many tokens."""

    capacity_tokens: float
    evidence_kept: float


class PolicyResult(Means):
    """One policy. docs/running-studies.md says what each figure means.

    Attributes:
        unranked: Why its figures cannot be compared with the others', or None.
        bound: Whether it knows the answer, and so only shows what is possible.
        one_build: Whether every seed starts from one memory that was built before the run.
        memory_error: What its memory raised outside an episode, if that ended a seed early.
        training_writing_calls: The calls that its memories made in training, over all seeds.
        training_missing: How many of its training episodes have no outcome.
    """

    memory: str | None
    pruner: str | None
    keeper: str | None = None
    capacity: float | None = None
    unranked: str | None = None
    bound: bool = False
    one_build: bool = Field(default=False, exclude=True)
    reconstructed: list[str] = Field(default=[], exclude=True)
    errors: int
    missing: int
    memory_error: str | None = Field(default=None, exclude=True)
    training_writing_calls: int = Field(default=0, exclude=True)
    training_missing: int = Field(default=0, exclude=True)
    learned_held_out: int = 0
    success_ci: Interval | None = None
    score_ci: Interval | None = None
    success_range: Interval | None = None
    score_range: Interval | None = None
    evidence_kept_ci: Interval | None = None
    model_calls_ci: Interval | None = None
    memory_cost_ci: Interval | None = None
    acting_calls: float | None = None
    synthesis_calls: float | None = None
    unpruned_memory_cost: float | None = None
    asked_memory_cost: float | None = None
    prompt_tokens: float | None = None
    reply_tokens: float | None = None
    usd: float | None = None
    steps: float | None = None
    invalid_actions: float | None = None
    attempts: float | None = None
    success_within_attempts: float | None = None
    first_attempt_model_calls: float | None = None
    capacity_tokens: float | None = None
    stored_tokens: float | None = None
    stream_tokens: float | None = None
    capacity_curve: list[CapacityPoint] = []
    pruning: dict[str, Means] = {}
    pruning_by_type: dict[str, Means] = {}
    pruner_training_tokens: float | None = None
    tokens: dict[str, Spending]
    events: dict[str, int]
    measures: dict[str, float] = {}
    modes: dict[str, float]
    by_seed: dict[str, Means]
    by_type: dict[str, Means]
    training_calls_per_seed: float
    learning_calls_per_seed: float
    training_tokens_per_seed: float | None
    learning_tokens_per_seed: float | None
    training_usd_per_seed: float | None
    training_tokens: dict[str, Spending]
    training_events: dict[str, int]
    rounds: list[Round]
    curve: list[CurvePoint]
    stream: list[CurvePoint] = []
    protocol: dict[str, Measure] = {}
    memory_facts: MemoryFacts | None = None

    @property
    def complete(self) -> bool:
        """Whether enough episodes finished for a mean. If not, it has only the ranges."""
        return self.success is not None

    @property
    def remembers(self) -> bool:
        return self.memory not in (None, "none")

    @property
    def builds_by_seed(self) -> bool:
        """Whether a seed builds something that many tasks then share."""
        return self.remembers or self.keeper is not None

    @property
    def memory_read(self) -> float | None:
        """The memory in all of a task's calls, those of a search included."""
        return self.asked_memory_cost or self.memory_cost

    @property
    def total_tokens(self) -> float | None:
        if self.prompt_tokens is None or self.reply_tokens is None:
            return None
        return self.prompt_tokens + self.reply_tokens

    @property
    def writing_calls(self) -> int:
        """All calls that its memory or keeper made, in training and on the held-out tasks."""
        besides_acting = (self.model_calls or 0) - (self.acting_calls or 0)
        per_task = besides_acting - (self.selection_calls or 0)
        return round(per_task * self.episodes) + self.training_writing_calls

    def times(self, event: str) -> int:
        """How often an event was counted, in training and on the held-out tasks."""
        return self.events.get(event, 0) + self.training_events.get(event, 0)

    def quality_range(self, name: str) -> Interval | None:
        return getattr(self, f"{name}_range", None)


class Comparison(_ResultModel):
    """``policy - baseline`` on the same tasks and seeds. Memories built once have no p-value."""

    metric: str
    policy: str
    baseline: str
    difference: float
    difference_ci: Interval | None
    p: float | None
    p_holm: float | None

    @property
    def significant(self) -> bool:
        return self.p_holm is not None and self.p_holm < 0.05

    def reversed(self) -> "Comparison":
        interval = self.difference_ci and (-self.difference_ci[1], -self.difference_ci[0])
        pair = {"policy": self.baseline, "baseline": self.policy}
        return self.model_copy(
            update=pair | {"difference": -self.difference, "difference_ci": interval}
        )


class Verdict(_ResultModel):
    """The answer. It names no bound and no unranked policy.

    Attributes:
        tied: `best`, and the policies that a test could not tell from it.
        untested: The policies whose difference from `best` could not be tested.
        fewest_calls: The one of `tied` that makes the fewest model calls.
    """

    best: str | None = None
    tied: list[str] = []
    untested: list[str] = []
    fewest_calls: str | None = None
    text: str = ""


class SweepPoint(_ResultModel):
    """One policy at one point of the grid, on the dev split."""

    model_config = ConfigDict(extra="allow")

    policy: str
    values: dict[str, Any]
    success: float | None
    success_ci: Interval | None
    score: float | None
    score_ci: Interval | None
    chosen: bool
    unranked: str | None = None


class Sweep(_ResultModel):
    keys: list[str]
    points: list[SweepPoint]

    @property
    def chosen(self) -> dict[str, dict[str, Any]]:
        """By policy, the values with which it played the held-out tasks."""
        return {point.policy: point.values for point in self.points if point.chosen}


class Summary(_ResultModel):
    """All figures of one run, or of runs that differ only in their policies and seeds.

    Attributes:
        warnings: The notes that put the results in doubt. They stand above the results.
        crashes: The errors behind the missing episodes. They stay out of the JSON.
        shared_means: By quality and ranked policy, its mean over the tasks that all of them
            finished. The ranking goes by these, and they stay out of the JSON too.
    """

    format: int
    about: About
    seeds: list[int]
    verdict: Verdict = Verdict()
    policies: dict[str, PolicyResult]
    comparisons: list[Comparison]
    sweep: Sweep | None = None
    warnings: list[str] = []
    notes: list[str] = []
    crashes: list[Crash] = Field(default=[], exclude=True)
    shared_means: dict[str, dict[str, float]] = Field(default={}, exclude=True)

    @property
    def unranked(self) -> dict[str, str]:
        """The policies whose figures cannot be compared with the others', each with the reason."""
        return {label: row.unranked for label, row in self.policies.items() if row.unranked}

    @property
    def sound(self) -> dict[str, PolicyResult]:
        """All other policies, bounds included. Only these are tested and plotted."""
        return {label: row for label, row in self.policies.items() if not row.unranked}

    @property
    def ranked(self) -> dict[str, PolicyResult]:
        """The policies that can win."""
        if not self.about.actor_ranks:
            return {}
        return {label: row for label, row in self.sound.items() if not row.bound}

    def difference(self, metric: str, policy: str, baseline: str) -> Comparison | None:
        """``policy - baseline``, whichever way round the pair is stored."""
        for test in self.comparisons:
            if (test.metric, test.policy, test.baseline) == (metric, policy, baseline):
                return test
            if (test.metric, test.policy, test.baseline) == (metric, baseline, policy):
                return test.reversed()
        return None

    @property
    def played(self) -> dict[str, PolicyResult]:
        return {label: policy for label, policy in self.policies.items() if policy.episodes}

    @property
    def qualities(self) -> list[str]:
        """The headline, and the other of success and score unless every task is won or lost."""
        if all(row.score == row.success for row in self.policies.values()):
            return [self.about.headline]
        return list(dict.fromkeys([self.about.headline, "success", "score"]))

    @property
    def remarks(self) -> list[str]:
        """The notes that are no warnings."""
        return [note for note in self.notes if note not in self.warnings]

    def to_dict(self) -> dict[str, Any]:
        """What `summary.json` holds: no time and no path, so equal runs give equal bytes."""
        return dict(rounded(self.model_dump(exclude_unset=True)))

    def rows(self) -> list[dict[str, Any]]:
        """What `compare` returns."""
        return [{"policy": label, **row} for label, row in self.to_dict()["policies"].items()]


def rounded(value: Any) -> Any:
    """Ten digits, so that the last bits of a sum do not tell two machines apart."""
    if isinstance(value, dict):
        return {key: rounded(item) for key, item in value.items()}
    if isinstance(value, (list, tuple)):
        return [rounded(item) for item in value]
    return float(f"{value:.10g}") + 0.0 if isinstance(value, float) else value
