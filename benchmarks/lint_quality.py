"""How well `lint` finds superseded facts: `python -m benchmarks.lint_quality STORE...`.

Beside it stand its parts alone: the similarity of two records, their wording, and the inference
model.
"""

import argparse
import json
import resource
import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

import gymnasium as gym

from jc_envs._util.terminal import print_table
from jc_envs.agents import apply_plan, lint_memory, load_model, similarities
from jc_envs.agents.audit.cases import read_cases
from jc_envs.agents.audit.expectation import Expectation
from jc_envs.agents.language.reader import Reader
from jc_envs.agents.lint.conflicts import CONTRADICTS, find_suspects
from jc_envs.agents.lint.judges import inference_judge
from jc_envs.agents.lint.neighbours import embed, nearest_pairs
from jc_envs.agents.lint.ordering import Ordering
from jc_envs.agents.lint.surroundings import Surroundings
from jc_envs.agents.store import open_store

from .superseded_facts import superseded

SIMILAR = 0.6
"""The threshold for similarity alone that has the best F1 on the made-up dev facts."""


class Labelled(NamedTuple):
    texts: list[str]
    superseded: set[int]


def made_up(name: str) -> Iterator[Labelled]:
    text = (Path(__file__).with_name("made_up_facts") / f"{name}.txt").read_text("utf-8")
    for user in text.split("\n\n"):
        lines = [line for line in user.splitlines() if not line.startswith("#")]
        old = {place for place, line in enumerate(lines) if line.startswith("~")}
        yield Labelled([line.lstrip("~") for line in lines], old)


def fact_consolidation(size: str) -> Iterator[Labelled]:
    env = gym.make("FactConsolidation-v0", split="all", categories=f"sh_{size}")
    facts = env.reset(seed=0)[0]["memory"]
    old = superseded(facts)
    yield Labelled([f.text for f in facts], {n for n, f in enumerate(facts) if f.id in old})


def locomo(which: slice, file: str) -> Iterator[Labelled]:
    """Nobody has labelled these, so every finding is counted as wrong."""
    for conversation in json.loads(Path(file).read_bytes())[which]:
        sessions = conversation["observation"].values()
        yield Labelled([f[0] for day in sessions for said in day.values() for f in said], set())


def longmemeval(file: str) -> Iterator[Labelled]:
    """The user's turns of each knowledge update. The first session's evidence is superseded."""
    for item in json.loads(Path(file).read_bytes()):
        if item["question_type"] != "knowledge-update" or item["question_id"].endswith("_abs"):
            continue
        dated = sorted(
            zip(item["haystack_dates"], item["haystack_sessions"], strict=True),
            key=lambda pair: pair[0],
        )
        days = [[turn for turn in turns if turn["role"] == "user"] for _, turns in dated]
        old = {place for place, turn in enumerate(days[0]) if turn.get("has_answer")}
        yield Labelled([turn["content"] for turns in days for turn in turns], old)


STORES: dict[str, Callable[[str], Iterator[Labelled]]] = {
    "made-up": made_up,
    "facts": fact_consolidation,
    "locomo-dev": partial(locomo, slice(3)),
    "locomo": partial(locomo, slice(3, None)),
    "longmemeval": longmemeval,
}


def by_lint(texts: Sequence[str]) -> dict[str, set[int]]:
    edits = [edit for edit in lint_memory(list(texts)).edits if edit.kind != "duplicate"]
    return {
        "lint": {int(edit.id) - 1 for edit in edits if edit.kind == "conflict"},
        "lint, only remove": {int(edit.id) - 1 for edit in edits if edit.do == "remove"},
    }


def by_its_parts(texts: Sequence[str]) -> dict[str, set[int]]:
    pairs = nearest_pairs(embed(texts), 2)
    contradicted = list(pairs)
    for first, second in ((0, 1), (1, 0)):
        scores = inference_judge([(texts[p[first]], texts[p[second]]) for p in contradicted])
        contradicted = [p for p, s in zip(contradicted, scores, strict=True) if s >= CONTRADICTS]
    store = open_store(list(texts))
    around = Surroundings(store.records)
    suspects = find_suspects([store.records], Ordering(store, around), around, lambda done: None)
    return {
        "lint without the inference model": {int(each.earlier.id) - 1 for each in suspects},
        "similarity alone": {old for (old, _), alike in pairs.items() if alike >= SIMILAR},
        "inference model alone": {old for old, _ in contradicted},
    }


def measure(name: str, with_parts: bool) -> None:
    kind, _, argument = name.partition(":")
    stores = list(STORES[kind](argument))
    flagged: dict[str, list[int]] = {}
    seconds = 0.0
    for texts, old in stores:
        started = time.process_time()
        found = by_lint(texts)
        seconds += time.process_time() - started
        for method, places in (found | (by_its_parts(texts) if with_parts else {})).items():
            flagged.setdefault(method, []).extend(place in old for place in places)
    records, old_count = (sum(len(store[part]) for store in stores) for part in (0, 1))
    rows = [
        [method, str(len(hits)), _share(sum(hits), len(hits)), _share(sum(hits), old_count)]
        for method, hits in flagged.items()
    ]
    title = f"{name}: {records} records, {old_count} superseded; {_cost(seconds)}"
    print_table(title, ("method", "flagged", "precision", "recall"), rows)


def count_findings(paths: Sequence[str]) -> None:
    """Real stores have no labels, so this only counts what `lint` would do to them."""
    rows = []
    for path in paths:
        lint = lint_memory(path)
        counts = Counter(f"{edit.kind} ({edit.do})" for edit in lint.edits)
        found = ", ".join(f"{count} {name}" for name, count in counts.items())
        rows.append([Path(path).name, str(lint.records), found])
    print_table("Stores without labels", ("store", "records", "findings"), rows)


def time_a_store(file: str, size: str) -> None:
    """LoCoMo's observations, repeated for further users until the store has this many records."""
    texts = [text for store in locomo(slice(None), file) for text in store.texts]
    rows = [
        {"id": f"m{n}", "memory": texts[n % len(texts)], "user_id": f"u{n // len(texts)}"}
        for n in range(int(size))
    ]
    started = time.process_time()
    lint = lint_memory(rows)
    checks = "without conflicts" if lint.unchecked else "with every check"
    print(f"{lint.records} records, {checks}: {_cost(time.process_time() - started)}")


def _cost(seconds: float) -> str:
    megabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1000
    return f"lint took {seconds:.0f} s of CPU time, and at most {megabytes:.0f} MB"


def answer_after_lint(model: str) -> None:
    """FactConsolidation's questions before and after `apply`. `lint` sees none of them."""
    env = gym.make("FactConsolidation-v0", split="all", categories="sh_6k")
    observation, _ = env.reset(seed=0)
    facts, reader = observation["memory"], Reader(load_model(model))
    cleaned = [fact.text for fact in facts]
    apply_plan(lint_memory(cleaned).plan, cleaned)
    old = superseded(facts)
    stores = {
        "as it is": facts,
        "after lint and apply": [fact for fact in facts if fact.text in cleaned],
        "without every superseded fact": [fact for fact in facts if fact.id not in old],
    }
    asked = {env.reset(options={"task_id": id})[0]["task"]: id for id in env.unwrapped.task_ids}
    cases = read_cases([{"question": question, "expect": "?"} for question in asked], hold_out=0.5)
    cases = [case for case in cases if case.held_out]
    rows = []
    for name, left in stores.items():
        passes = []
        for case in cases:
            seen, _ = env.reset(options={"task_id": asked[case.question]})
            scores = similarities(seen["task"], [fact.text for fact in left])
            best = [left[n] for n in sorted(range(len(left)), key=lambda n: -scores[n])[:3]]
            expected = Expectation.parse({"contains": env.unwrapped.question.answers[0]})
            passes.append(expected.met_by(reader(seen | {"memory": best}).action))
        rows.append([name, *map(str, (len(left), sum(passes)))])
    header = "store", "facts", f"of the audit's {len(cases)} held-out questions pass"
    print_table(model, header, rows)


def _share(part: int, whole: int) -> str:
    return f"{part / whole:.2f}" if whole else ""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    names = "made-up:test, facts:6k, facts:32k, locomo-dev:FILE, locomo:FILE or longmemeval:FILE"
    parser.add_argument("stores", nargs="*", help=names)
    parser.add_argument("--parts", action="store_true", help="Also measure each part alone.")
    parser.add_argument("--files", nargs="+", help="Count the findings in these files or folders.")
    parser.add_argument("--speed", nargs=2, metavar=("LOCOMO", "RECORDS"), help="Time a store.")
    parser.add_argument("--reader", help="Answer questions with this model, after lint and apply.")
    given = parser.parse_args()
    for name in given.stores:
        measure(name, given.parts)
    if given.speed:
        time_a_store(*given.speed)
    if given.files:
        count_findings(given.files)
    if given.reader:
        answer_after_lint(given.reader)


if __name__ == "__main__":
    main()
