"""A run's results, typed. The fields are the keys of `summary.json`; an unset one is left out."""

from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field

from ..running.store import Crash

FORMAT = 1
Interval = tuple[float, float]
Quality = Literal["success", "score"]


class _Part(BaseModel):
    model_config = ConfigDict(extra="forbid", protected_namespaces=(), defer_build=True)


class About(_Part):
    """The conditions of a run. The defaults are what a run that lacks the key was played with."""

    model_config = ConfigDict(extra="allow")

    env: str
    env_args: dict[str, Any]
    data: dict[str, Any]
    model: dict[str, Any] | None
    actor: str
    eval_split: str
    eval_tasks: int
    split_tasks: int
    max_steps: int
    demos: int
    rounds: int
    train_tasks: int
    protocol: str = "frozen"
    headline: Quality = "success"
    max_missing: float = 0.1
    memory_budget: int | None = None
    cost_unit: str | None = None
    price: dict[str, str] | None = None
    synthesis_model: dict[str, Any] | None = None
    task_mix: str | None = None
    type_shares: dict[str, tuple[float, float]] = {}
    task_list: str | None = None
    left_out: int = 0
    train_env: str | None = None
    remarks: list[str] = []

    @property
    def model_free(self) -> bool:
        return self.actor == "model-free"


class Means(_Part):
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

    def figure(self, name: str) -> float | None:
        value: float | None = getattr(self, name)
        return value

    def interval(self, name: str) -> Interval | None:
        return getattr(self, f"{name}_ci", None)


class Spending(_Part):
    """What one purpose took. Cached tokens are part of the prompt, and thinking of the reply."""

    prompt: float | None
    reply: float | None
    cached: float | None
    thinking: float | None
    usd: float | None


class Round(_Part):
    """One round of training, on its own tasks."""

    round: int
    episodes: int
    success: float
    score: float
    modes: dict[str, float]


class CurvePoint(_Part):
    """The held-out result after a round, or the cumulative one at a place in the stream.

    It has a score where that is the benchmark's headline.
    """

    round: int
    success: float
    success_ci: Interval | None
    score: float | None = None
    score_ci: Interval | None = None


class Measure(_Part):
    """A protocol's own metric, with its 95% interval."""

    mean: float
    ci: Interval | None
    episodes: int


class MemoryFacts(_Part):
    """The memory after its last update, as means over seeds. Time stays out of the JSON."""

    judges_itself: bool
    items: float | None
    bytes: float | None
    figures: dict[str, float]
    learning_seconds: float | None = Field(default=None, exclude=True)


class PolicyResult(Means):
    """One policy. docs/running-studies.md says what each figure means."""

    memory: str | None
    pruner: str | None
    errors: int
    missing: int
    learned_held_out: int = 0
    success_ci: Interval | None = None
    score_ci: Interval | None = None
    success_range: Interval | None = None
    score_range: Interval | None = None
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
    training_tokens_per_seed: float
    learning_tokens_per_seed: float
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
    def memory_read(self) -> float | None:
        """The memory in all of a task's calls, those of a search included."""
        return self.asked_memory_cost or self.memory_cost

    @property
    def total_tokens(self) -> float:
        return (self.prompt_tokens or 0) + (self.reply_tokens or 0)

    def quality_range(self, name: str) -> Interval | None:
        return getattr(self, f"{name}_range", None)


class Comparison(_Part):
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


class Verdict(_Part):
    """The answer. `tied` cannot be told from `best`, and holds it; `fewest_calls` is among them."""

    best: str | None = None
    tied: list[str] = []
    fewest_calls: str | None = None
    text: str = ""


class SweepPoint(_Part):
    """One policy at one point of the grid, on the dev split."""

    model_config = ConfigDict(extra="allow")

    policy: str
    values: dict[str, Any]
    success: float | None
    success_ci: Interval | None
    score: float | None
    score_ci: Interval | None
    chosen: bool


class Sweep(_Part):
    keys: list[str]
    points: list[SweepPoint]

    @property
    def chosen(self) -> dict[str, dict[str, Any]]:
        """By policy, the values with which it played the held-out tasks."""
        return {point.policy: point.values for point in self.points if point.chosen}


class Summary(_Part):
    """All figures of one run, or of runs that differ only in their policies and seeds.

    Attributes:
        warnings: The notes that put the results in doubt. They stand above the results.
        crashes: The errors behind the missing episodes. They stay out of the JSON.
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

    @property
    def incomplete(self) -> list[str]:
        """The policies that lack too many held-out episodes. With any, nothing is ranked."""
        return [label for label, policy in self.policies.items() if not policy.complete]

    @property
    def played(self) -> dict[str, PolicyResult]:
        return {label: policy for label, policy in self.policies.items() if policy.episodes}

    @property
    def complete(self) -> dict[str, PolicyResult]:
        return {label: policy for label, policy in self.policies.items() if policy.complete}

    @property
    def qualities(self) -> list[str]:
        """The headline, and the other of success and score unless every task is won or lost."""
        differ = any(own.score != own.success for own in self.policies.values())
        return list(dict.fromkeys([self.about.headline, *("success", "score") * differ]))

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
