"""Distilling JointCore's searches into a pruner that calls no reader."""

import json
import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from typing import Any

import gymnasium as gym
import numpy as np

from jc_envs import Actor, Observation, UsageError, metered
from jc_envs._util.progress import progress
from jc_envs._util.seeding import stable_seed
from jc_envs.evidence import answer_f1
from jc_envs.journal import Journal
from jc_envs.pruning import distilled, prune
from jc_envs.pruning.distilled import Candidates, Training, TrainingCost
from jc_envs.pruning.policy_file import Policy
from jc_envs.pruning.scoring import RERANKER
from jc_envs.task_digest import digest_of

from ..models import LanguageModel
from .policy_output import PolicyOutput, read_finished

QUESTIONS = 200
KEEP = 0.3
SEARCHED, MAX_QUERIES = 20, 24
# An exact match would call a record needed that only changes how the answer is worded.
SAME_F1 = 0.6
FEWEST_LESSONS = 5
_ROUNDS, _DEPTH = 3, 4


@dataclass(frozen=True)
class Lesson:
    """One question's records, and which of them the search kept."""

    candidates: Candidates
    needed: list[bool]


@dataclass(frozen=True)
class Searched:
    """One question's digest, its lesson if it teaches one, and what its search cost."""

    digest: str
    lesson: Lesson | None
    calls: int
    tokens: int


def train_scorer(
    env: gym.Env[Observation, str],
    reader: Actor,
    out: str | os.PathLike[str] = "scorer.zip",
    *,
    questions: int = QUESTIONS,
    keep: float = KEEP,
    reranker: str | None = RERANKER,
    seed: int = 0,
    show_progress: bool = True,
    resume: bool = False,
) -> Training:
    """Search the training questions with JointCore, fit a scorer to what it kept, and save it.

    No gold answer or evidence is read. A question teaches nothing if the reader gives the same
    answer with no memory, or if its search runs out of queries. After a stop, the same call goes
    on. A file at `out` is never overwritten: if it was trained with the same settings it is
    described, and otherwise the call is refused.

    Args:
        env: An evidence env, made with ``split="train"``.
        reader: The actor whose answers are to be kept, such as ``Reader(model)``.
        out: Where to save it. ``distilled:OUT`` then names the pruner.
        questions: The most questions to search.
        keep: The share of the records' cost that it is to keep, over the questions that teach it.
            Of a long memory, only the 50 best records by BM25 count.
        reranker: The cross-encoder whose score is one of its features. None needs no torch.
        seed: Chooses the questions.
        resume: Vouches that your own reader or env, or a server whose weights are unknown, is as
            it was. Earlier work that depends on one of those is reused only then.
    """
    tasks, path = env.unwrapped, Path(out).expanduser()
    if getattr(tasks, "split", None) != "train":
        raise UsageError(
            'A scorer learns from training questions. Make the env with split="train".'
        )
    if not (isinstance(questions, int) and questions >= FEWEST_LESSONS):
        raise UsageError(f"questions is {questions!r}. Give {FEWEST_LESSONS} or more.")
    if not (isinstance(keep, int | float) and 0 < keep < 1):
        raise UsageError(f"keep is {keep!r}. Give a share between 0 and 1, such as {KEEP}.")
    ids = sorted(env.get_wrapper_attr("task_ids"), key=lambda id: stable_seed("scorer", seed, id))
    del ids[questions:]
    model = getattr(reader, "model", None)
    given = {
        "env": type(tasks).__name__,
        "data": dict(env.get_wrapper_attr("data_identity")()),
        "tasks": f"{len(ids)}, hashed {stable_seed(*ids):x}",
        "reader": type(reader).__name__,
        "keep": keep,
        "reranker": reranker,
    }
    if isinstance(model, LanguageModel):
        given |= {"reader": model.identity(), "weights": model.weights}
    settings = json.loads(json.dumps(given))
    output = PolicyOutput(path, distilled.KIND, settings, _doubt(tasks, reader), resume, named=())
    if path.exists():
        read_finished(path, distilled.KIND)
        training = distilled.load_scorer(path).training
        output.check_reuse(training.settings)
        return training

    with output.journal() as journal:
        searches = _search_all(env, reader, ids, reranker, seed, journal, show_progress)
        taught = sum(bool(search.lesson) for search in searches)
        if taught >= FEWEST_LESSONS:
            return _fit_and_save(searches, keep, reranker, output)
    raise UsageError(
        f"Only {taught} of {len(ids)} questions teach anything, and {FEWEST_LESSONS} must. The "
        "others need no record, or all. Give more questions, or another reader."
    )


def _fit_and_save(
    searches: Sequence[Searched], keep: float, reranker: str | None, output: PolicyOutput
) -> Training:
    lessons = [search.lesson for search in searches if search.lesson]
    policy = fit(lessons)
    training = Training(
        reranker=reranker,
        threshold=threshold_for(keep, lessons, policy),
        taught=len(lessons),
        cost=TrainingCost(
            questions=len(searches),
            calls=sum(search.calls for search in searches),
            tokens=sum(search.tokens for search in searches),
        ),
        settings=dict(output.settings),
    )
    met = frozenset(search.digest for search in searches)
    replace(policy, training=training.model_dump(), met_tasks=met).save(output.path)
    return training


def _doubt(tasks: object, reader: Actor) -> str | None:
    """What the searches depend on that could change unseen."""
    for role, part in (("env", tasks), ("reader", reader)):
        if not getattr(part, "__module__", "").startswith("jc_envs."):
            return f"your own {role}"
    model = getattr(reader, "model", None)
    if model is not None and not getattr(model, "weights_known", False):
        return "a model whose weights are unknown"
    return None


def _search_all(
    env: gym.Env[Observation, str],
    reader: Actor,
    task_ids: Sequence[str],
    reranker: str | None,
    seed: int,
    journal: Journal,
    show_progress: bool,
) -> list[Searched]:
    searches = []
    with progress("Searching training questions", len(task_ids), show=show_progress) as advance:
        for task_id in task_ids:
            observation, _ = env.reset(seed=seed, options={"task_id": task_id})
            candidates = None
            if observation["memory"]:
                candidates = Candidates(observation["task"], observation["memory"], reranker)
            key = f"question {task_id}"
            if key not in journal:
                journal[key] = _search(observation, candidates, reader, reranker, seed)
            found = journal[key]
            lesson = Lesson(candidates, found["needed"]) if candidates and found["needed"] else None
            digest = digest_of(env, task_id, observation["task"])
            searches.append(Searched(digest, lesson, found["calls"], found["tokens"]))
            advance(note=f"{sum(bool(each.lesson) for each in searches)} teach something")
    return searches


def _search(
    observation: Observation,
    candidates: Candidates | None,
    reader: Actor,
    reranker: str | None,
    seed: int,
) -> dict[str, Any]:
    """Which candidates the answer needs, or None if that teaches nothing, and what it cost."""
    if candidates is None:
        return {"needed": None, "calls": 0, "tokens": 0}
    with metered("selection") as meter:
        found = prune(
            candidates.records if reranker else observation["memory"],
            lambda kept: reader({**observation, "memory": kept}, (), seed),
            (f"rerank:{SEARCHED}:{reranker}" if reranker else f"bm25:{SEARCHED}", "jointcore"),
            MAX_QUERIES,
            question=observation["task"],
            same=lambda reference, answer: answer_f1(reference, answer) >= SAME_F1,
        )
    needed = [record in found.kept for record in candidates.records]
    teaches = any(needed) and not all(needed) and not found.exhausted
    return {
        "needed": needed if teaches else None,
        "calls": meter.counts["selection_calls"],
        "tokens": meter.counts["selection_prompt_tokens"] + meter.counts["selection_reply_tokens"],
    }


def fit(lessons: Sequence[Lesson]) -> Policy:
    """Fit each record's chance of being needed, beside what the last fit would have kept.

    The search's own sets would be poor company to learn in: they often lack the first hop, which
    the reader can do without but which shows the way to the second.
    """
    from sklearn.linear_model import LogisticRegression

    paths = [np.argsort(-each.candidates.scores, kind="stable").tolist() for each in lessons]
    for _ in range(_ROUNDS):
        rows, labels = [], []
        for lesson, path in zip(lessons, paths, strict=True):
            for depth in range(min(_DEPTH, len(path))):
                rows.append(np.delete(lesson.candidates.features(path[:depth]), path[:depth], 0))
                labels.append(np.delete(lesson.needed, path[:depth]))
        model = LogisticRegression(max_iter=1000).fit(np.vstack(rows), np.hstack(labels))
        layer = model.coef_.astype(np.float32), model.intercept_.astype(np.float32)
        policy = Policy(distilled.KIND, distilled.FEATURES, distilled.ACTIONS, (layer,), {})
        paths = [[i for i, _ in islice(each.candidates.picks(policy), _DEPTH)] for each in lessons]
    return policy


def threshold_for(keep: float, lessons: Sequence[Lesson], policy: Policy) -> float:
    """The lowest worth at which the scorer keeps at most this share of the lessons' cost."""
    steps: list[tuple[float, float]] = []
    for lesson in lessons:
        order, worth = zip(*lesson.candidates.picks(policy), strict=True)
        # The first pick always stays, and a later one only if all before it did.
        needs = np.minimum.accumulate([np.inf, *worth[1:]])
        steps += zip(needs, (lesson.candidates.records[i].cost for i in order), strict=True)
    worths, costs = np.array(sorted(steps, reverse=True)).T
    first_over = np.searchsorted(costs.cumsum(), keep * costs.sum(), side="right")
    too_low = min(worths[min(first_over, len(worths) - 1)], worths[np.isfinite(worths)].max())
    return float(too_low) + 1e-6
