"""Audits of generated stores with known stale records: `python -m benchmarks.stale_stores`.

The agent is a rule, so this is model-free. It measures the search, and no model.
"""

import argparse
import json
import random
import re
import tempfile
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from jc_envs import Record
from jc_envs._util.terminal import print_table
from jc_envs.agents import audit_memory

TOP_K = 8
# How many cases have one stale record, two that each harm alone, and two that harm only together.
KINDS = {"mixed": (6, 2, 2), "single": (14, 0, 0), "either": (0, 7, 0), "together": (0, 0, 7)}
TOPICS = ("city", "editor", "diet", "manager", "plan", "language", "airline", "bank", "car", "gym")
_FACT = re.compile(r"The (\w+) of (\w+) is (reportedly )?(\w+)\.")
_QUESTION = re.compile(r"What is the (\w+) of (\w+)\?")


@dataclass
class StaleStore:
    """Facts about people, and an agent that believes a stale fact, or two rumours, over a new one.

    Retrieval gives eight of the person's records, the relevant ones at random ranks. With `opaque`,
    answers share no word with the records, so the audit gets no hint from them. With `noise`, that
    share of answers is flipped between right and wrong.
    """

    seed: int
    kind: str = "mixed"
    noise: float = 0.0
    opaque: bool = False
    size: int = 500
    questions: int = 40
    stale: set[str] = field(default_factory=set)
    calls: int = 0

    def __post_init__(self) -> None:
        self._chance = chance = random.Random(self.seed)
        facts = [(t, f"person{n}") for n in range(self.size) for t in TOPICS]
        single, either, together = (n * self.questions // 40 for n in KINDS[self.kind])
        plants = [[""]] * single + [["", ""]] * either + [["reportedly "] * 2] * together
        planted = sum(map(len, plants))
        self._truth = {fact: f"v{n}x" for n, fact in enumerate(facts[: self.size - planted])}
        asked = chance.sample(list(self._truth), self.questions)
        rows = [(fact, value, False) for fact, value in self._truth.items()]
        for number, (fact, plant) in enumerate(zip(asked, plants, strict=False)):
            rows += [(fact, f"{hedge}w{number}y{n}", True) for n, hedge in enumerate(plant)]
        chance.shuffle(rows)
        self.rows, self._about = [], dict[str, list[tuple[str, str]]]()
        for number, ((topic, person), value, is_stale) in enumerate(rows):
            self.rows.append({"id": f"r{number}", "text": f"The {topic} of {person} is {value}."})
            self._about.setdefault(person, []).append((f"r{number}", topic))
            self.stale |= {f"r{number}"} if is_stale else set()
        self.cases = [
            {"question": f"What is the {t} of {p}?", "expect": self._said(self._truth[t, p])}
            for t, p in chance.sample(asked, len(asked))
        ]

    def write(self, folder: Path) -> Path:
        (path := folder / "memory.json").write_text(json.dumps(self.rows), encoding="utf-8")
        return path

    def search(self, question: str, records: Sequence[Record]) -> list[Record]:
        topic, person = _QUESTION.findall(question)[0]
        about = dict(self._about[person])
        found = [record for record in records if record.id in about]
        best = sorted(found, key=lambda record: about[record.id] != topic)[:TOP_K]
        return [record for record in found if record in best]

    def answer(self, records: Sequence[Record], question: str) -> str:
        self.calls += 1
        fact = _QUESTION.findall(question)[0]
        said = [found[2:] for r in records if (found := _FACT.findall(r.text)[0])[:2] == fact]
        truth = self._truth[fact]
        rumours = [value for hedge, value in said if hedge]
        plain = sorted((value for hedge, value in said if not hedge), key=truth.__eq__)
        value = rumours[0] if len(rumours) > 1 else plain[0] if plain else "unknown"
        if self._chance.random() < self.noise:
            value = "unknown" if value == truth else truth
        return self._said(value)

    def _said(self, value: str) -> str:
        return value[::-1] if self.opaque else value


def audit(store: StaleStore) -> set[str]:
    with tempfile.TemporaryDirectory() as folder:
        path = store.write(Path(folder))
        found = audit_memory(
            path, store.cases, decide=store.answer, retrieve=store.search, workers=1
        )
    return set(found.harmful)


def _failing(store: StaleStore) -> Iterator[tuple[list[Record], Callable[..., bool]]]:
    """The baselines search only failing cases, and so give no other record a role."""
    records = [Record(row["id"], row["text"]) for row in store.rows]
    for case in store.cases:

        def passes(shown: Sequence[Record], case: dict[str, str] = case) -> bool:
            return store.answer(shown, case["question"]) == case["expect"]

        if not passes(view := store.search(case["question"], records)):
            yield view, passes


def leave_one_out(store: StaleStore) -> set[str]:
    return {
        record.id
        for view, passes in _failing(store)
        for record in view
        if passes([other for other in view if other is not record])
    }


def contextcite(store: StaleStore, threshold: float) -> set[str]:
    """Blames a record whose weight on passing is below `-threshold`. That rule is ours."""
    from jc_envs.pruning.methods.contextcite import draw_masks, fit_weights

    blamed = set()
    for view, passes in _failing(store):
        masks = draw_masks(len(view))
        shown = ([r for r, kept in zip(view, mask, strict=True) if kept] for mask in masks)
        weights, _ = fit_weights(masks, [float(passes(each)) for each in shown])
        blamed |= {r.id for r, weight in zip(view, weights, strict=True) if weight < -threshold}
    return blamed


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=20)
    parser.add_argument("--first-seed", type=int, default=100, help="The tests use those below.")
    given = parser.parse_args()
    seeds = range(given.first_seed, given.first_seed + given.seeds)
    methods = {"audit": audit, "leave-one-out": leave_one_out}
    methods |= {f"ContextCite {t}": partial(contextcite, threshold=t) for t in (0.1, 0.2)}
    stores = [(kind, 0.0, False) for kind in KINDS] + [("mixed", 0.05, False), ("mixed", 0.0, True)]
    rows = []
    for kind, noise, opaque in stores:
        for name, method in methods.items():
            runs = [(s := StaleStore(seed, kind, noise, opaque), method(s)) for seed in seeds]
            calls = [store.calls for store, _ in runs]
            found = sum(len(blamed & store.stale) for store, blamed in runs)
            wrong = sum(len(blamed - store.stale) for store, blamed in runs)
            label = kind + f", {noise:.0%} noise" * bool(noise) + ", opaque" * opaque
            stale = sum(len(store.stale) for store, _ in runs)
            figures = f"{found}/{stale}", wrong, round(sum(calls) / len(calls)), max(calls)
            rows.append([label, name, *map(str, figures)])
    header = "store", "method", "stale found", "wrong blames", "mean calls", "most calls"
    print_table(f"{given.seeds} seeds of 500 records and 40 cases", header, rows, left=2)


if __name__ == "__main__":
    main()
