"""Our own time a question on the evidence envs: the whole of `compare`, with a free reader."""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

import bm25s
import gymnasium as gym

from jc_envs.experiments import compare

from .measure import SUPPORT, Figure, reference, seconds

sys.path.append(str(SUPPORT))


def free_reader(observation: object, history: object, seed: int) -> str:
    return "an answer"


def milliseconds(env: str, policy: str, questions: int, **env_args: object) -> float:
    """The run's planning, store and summary are included. Files and indexes are loaded before."""

    def run() -> None:
        settings = {"eval_split": "all", "eval_tasks": questions, "seeds": 1, "progress": False}
        [row] = compare(env, [policy], env_args=env_args, actor=free_reader, **settings)
        assert row["episodes"] == questions

    return seconds(run, 4) / questions * 1000


def bm25s_alone(folder: Path, categories: str, count: int) -> float:
    env = gym.make("FactConsolidation-v0", data_dir=folder, categories=categories).unwrapped
    index = bm25s.BM25(k1=1.5, b=0.75, method="lucene")
    facts = [re.findall(r"\w+", fact.text.lower()) for fact in env.corpus("facts_262k")]
    index.index(facts, show_progress=False)

    def run() -> None:
        for question in env.questions.values():
            words = re.findall(r"\w+", question.text.lower())
            index.retrieve([words], k=count, show_progress=False)

    return seconds(run, 4) / len(env.questions) * 1000


def run() -> Iterator[Figure]:
    from evidence_files import unpacked

    folder, longest = unpacked(reference()), "sh_262k,mh_262k"
    for policy in ("full", "bm25:2"):
        spent = milliseconds("HotpotQA-v0", policy, 300, data_dir=folder)
        yield Figure(f"HotpotQA, {policy}", spent, "ms a question")
    ours = milliseconds("FactConsolidation-v0", "bm25:10", 200, data_dir=folder, categories=longest)
    theirs = bm25s_alone(folder, longest, 10)
    yield Figure("FactConsolidation's 18,332 facts, bm25:10", ours, "ms a question")
    yield Figure("bm25s alone", theirs, "ms a question")
    yield Figure("ours against it", ours / theirs, "times as long")
