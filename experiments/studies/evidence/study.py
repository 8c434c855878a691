"""The evidence study: its parts, each an ordinary comparison, and the scorer that they share."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from jc_envs import UsageError
from jc_envs._util.terminal import echo
from jc_envs.agents.training.scorer import MAX_QUERIES, QUESTIONS, train_scorer
from jc_envs.errors import unknown
from jc_envs.evidence import normalise_answer
from jc_envs.evidence.benchmarks import BENCHMARKS
from jc_envs.experiments.comparison import run_plan
from jc_envs.experiments.forecasting import forecast
from jc_envs.experiments.planning.plan import Plan, make_plan
from jc_envs.experiments.planning.spec import RunSpec
from jc_envs.experiments.results.model import Summary
from jc_envs.experiments.running.store import open_run
from jc_envs.sections import Document, Section, Table, as_text

READER = "hf:google/flan-t5-base"
DISTILLED = "distilled"
SEEN_IN_TRAINING = (
    "Flan-T5 was tuned on HotpotQA's training questions, and on SQuAD, a source of MuSiQue's hops. "
    "Other models have probably met these public sets too: `empty` shows what the reader knows."
)
_ENVS = {"hotpotqa": "HotpotQA-v0", "musique": "MuSiQue-v0", "locomo": "LoCoMo-v0"}


@dataclass(frozen=True)
class StudyComparison:
    """One comparison. The others are paired with its first policy."""

    benchmark: str
    questions: int
    policies: tuple[str, ...]
    reader: str = READER
    env_args: Mapping[str, Any] = field(default_factory=dict)


_ENDS = ("full", "empty", "oracle")
_SEARCHES = ("full", "jointcore", "gallop")
_RERANKED = ("bm25:50+rerank:10", "bm25:50+rerank:3")
PARTS = {
    "first": StudyComparison("hotpotqa", 30, (*_ENDS, "bm25:2", "jointcore")),
    "retrievers": StudyComparison(
        "hotpotqa",
        150,
        (*_ENDS, "bm25:2", "dense:2", "rerank:2", "rerank:3", "rerank:4", DISTILLED),
    ),
    "searches": StudyComparison("hotpotqa", 150, (*_SEARCHES, "probdd")),
    "ablations": StudyComparison("hotpotqa", 40, (*_SEARCHES, "leave-one-out", "contextcite")),
    "musique": StudyComparison(
        "musique", 120, (*_ENDS, "bm25:5", "dense:5", "rerank:5", DISTILLED)
    ),
    # A whole conversation does not fit the reader, and is slow to rerank. As is usual, the
    # adversarial questions stay out: they reward a memory for showing nothing.
    "locomo": StudyComparison(
        "locomo",
        200,
        ("oracle", "empty", "bm25:10", "dense:10", *_RERANKED, DISTILLED),
        env_args={"categories": "multi-hop,temporal,open-domain,single-hop"},
    ),
    "large": StudyComparison(
        "hotpotqa", 50, (*_ENDS, "rerank:3", DISTILLED, "jointcore"), "hf:google/flan-t5-large"
    ),
}


class EvidenceStudy:
    """The parts asked for, checked before any work.

    Args:
        names: Keys of `PARTS`. With none, all whose data is in place.
        spec: What the user gave. Its policies and its model take the place of each part's own.
        scorer: A trained scorer. By default one is trained in `out`, when it is first needed.
    """

    def __init__(self, names: Sequence[str], spec: RunSpec, out: Path, scorer: Path | None) -> None:
        self._spec, self._policies, self._out = spec, spec.policy, out
        self._scorer, self._trains = scorer or out / "scorer.zip", scorer is None
        self._loaded: dict[str | None, Any] = {}
        if self._spec.policies:
            raise UsageError("This study names its own policies. Take [policies] out of --config.")
        for name in names:
            if name not in PARTS:
                raise unknown("part", name, PARTS)
        self.parts = {name: PARTS[name] for name in names} or dict(self._with_data())
        # Until it is trained, the retriever that the scorer builds on stands for it.
        stand_in = "rerank:3" if self._trains else None
        self._drafts = {name: self._plan(part, stand_in) for name, part in self.parts.items()}
        self._trains &= any(map(self._distils, self.parts.values()))
        self._training = self._plan(PARTS["first"], policies=["full"]) if self._trains else None

    def forecasts(self) -> Iterator[str]:
        for name, plan in self._drafts.items():
            yield f"{name}: {forecast(plan)}"
        if self._training and not self._scorer.exists():
            most = QUESTIONS * (MAX_QUERIES + 1)
            yield f"Training the scorer comes on top: at most {most:,} calls."

    def run(self, *, progress: bool = True, show: bool = False) -> Iterator[Summary]:
        """Play what the folders lack, part by part."""
        untrained = self._training
        for name, part in self.parts.items():
            if untrained and self._distils(part):
                self._train_scorer(untrained, progress)
                untrained = None
            plan = self._plan(part)
            folder = self._out / f"{name}-{plan.about.eval_tasks}"
            summary = run_plan(plan, folder, progress=progress, show=show)
            if show:
                echo(as_text(Document("", [Section("", [against_full(summary, folder)])])))
            yield summary

    def _train_scorer(self, plan: Plan, progress: bool) -> None:
        with closing(plan.make_env("train")) as env:
            reader, resume = plan.actors[False], self._spec.resume
            train_scorer(env, reader, self._scorer, show_progress=progress, resume=resume)

    def _with_data(self) -> Iterator[tuple[str, StudyComparison]]:
        for name, part in PARTS.items():
            try:
                BENCHMARKS[part.benchmark].find(self._spec.env.get("data_dir"))
            except UsageError as error:
                if name == "first":
                    raise
                echo(f"The part {name!r} is left out. {error}", err=True)
            else:
                yield name, part

    def _distils(self, part: StudyComparison) -> bool:
        return DISTILLED in (self._policies or part.policies)

    def _plan(
        self, part: StudyComparison, stand_in: str | None = None, policies: Sequence[str] = ()
    ) -> Plan:
        distilled = f"{DISTILLED}={stand_in or f'{DISTILLED}:{self._scorer}'}"
        specs = [
            distilled if spec == DISTILLED else spec
            for spec in policies or self._policies or part.policies
        ]
        spec = self._spec.with_defaults(eval_tasks=part.questions, seeds=1, env=dict(part.env_args))
        reader = spec.model_spec or (None if spec.actor_spec else part.reader)
        spec = spec.changed(env_id=_ENVS[part.benchmark], policy=specs, model_spec=reader)
        # One model object for all parts, so that one limit on calls covers them.
        plan = make_plan(spec, self._loaded.get(reader))
        self._loaded[reader] = plan.model
        return plan


def against_full(summary: Summary, folder: Path) -> Table:
    """How often each policy gives the whole memory's answer, and for what share of its tokens."""
    full = summary.sound.get("full")
    if full is None or not full.memory_cost:
        return Table([], [])
    with open_run(folder.expanduser()) as store:
        answers = {
            label: {
                (row.seed, row.task_id): normalise_answer(transcript.episode.steps[-1].action)
                for row in store.rows(label, "test")
                if (transcript := store.transcript(label, row.seed, row.id)) and row.steps
            }
            for label in summary.sound
        }
    rows = []
    for label, policy in summary.sound.items():
        both = answers[label].keys() & answers["full"].keys()
        same = len(answers[label].items() & answers["full"].items())
        read = f"{(policy.total_tokens or 0) / full.total_tokens:.2f}×" if full.total_tokens else ""
        kept = f"{(policy.memory_cost or 0) / full.memory_cost:.0%}"
        rows.append([label, f"{same} of {len(both)}", kept, read])
    header = ["Policy", "same answer", "tokens kept", "tokens read"]
    return Table(header, rows, "Against the whole memory")
