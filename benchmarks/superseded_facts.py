"""An audit of FactConsolidation with a real model: `python -m benchmarks.superseded_facts`.

Some of the store's facts are superseded by a later one. Half the cases are searched, and half are
held out. Beside the audit stand cleanings that need no search.
"""

import argparse
import json
import random
import re
import tempfile
from collections.abc import Sequence
from pathlib import Path

import gymnasium as gym

from jc_envs import Record
from jc_envs._util.terminal import print_table
from jc_envs.agents import audit_memory, load_model, similarities
from jc_envs.agents.audit.expectation import Expectation
from jc_envs.agents.language.reader import Reader

# The set marks no fact as superseded, but writes each from a template that ends in its object.
_BEFORE_OBJECT = re.compile(
    r"\d+\. (.*? (?:the (?:sport|continent|country|city|position|religion|language|field) of"
    r"|citizen of|married to|famous for|was \w+ by|employed by)|.*? is) "
)


def superseded(facts: Sequence[Record]) -> set[str]:
    """The ids of the facts that a later one on the same subject and relation overrules."""
    latest = {_BEFORE_OBJECT.findall(fact.text)[0]: fact.id for fact in facts}
    return {fact.id for fact in facts} - set(latest.values())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="hf:google/flan-t5-base")
    parser.add_argument("--top-k", type=int, default=3)
    parser.add_argument("--data-dir")
    parser.add_argument("--json", type=Path, help="Where to write the audit.")
    given = parser.parse_args()
    env = gym.make("FactConsolidation-v0", split="all", categories="sh_6k", data_dir=given.data_dir)
    cases = []
    for id in env.unwrapped.task_ids:
        observation, _ = env.reset(options={"task_id": id})
        expect = {"contains": env.unwrapped.question.answers[0]}
        cases.append({"question": observation["task"], "expect": expect})
    facts, reader = observation["memory"], Reader(load_model(given.model))

    def decide(records: Sequence[Record], question: str) -> str:
        return reader(observation | {"task": question, "memory": records}).action

    def retrieve(question: str, records: Sequence[Record]) -> list[Record]:
        scores = similarities(question, [record.text for record in records])
        return [records[i] for i in sorted(range(len(records)), key=lambda i: -scores[i])]

    with tempfile.TemporaryDirectory() as folder:
        rows = [{"id": fact.id, "text": fact.text} for fact in facts]
        (path := Path(folder) / "facts.json").write_text(json.dumps(rows), encoding="utf-8")
        audit = audit_memory(path, cases, decide=decide, top_k=given.top_k, hold_out=0.5, votes=1)
    if given.json:
        given.json.write_text(audit.to_json(), encoding="utf-8")
    print(f"{audit.verdict} It took {audit.calls:,} calls.")
    # The records that only a held-out case saved count too, or the held-out figure would flatter.
    held_out = {case.id for case in audit.cases if case.held_out}
    proposed = set(audit.harmful) | {
        id
        for id, record in audit.records.items()
        if record.harms and record.needed_by and held_out.issuperset(record.needed_by)
    }

    old = superseded(facts)
    failing = [case.question for case in audit.cases if case.cause]
    near = {fact.id for question in failing for fact in retrieve(question, facts)[: given.top_k]}
    cleanings = {
        "nothing": set(),
        "what the search proposed": proposed,
        "as many of those retrieved for failing cases, at random": set(
            random.Random(0).sample(sorted(near), len(proposed))
        ),
        "every superseded fact (ground truth)": old,
    }
    table = []
    for name, gone in cleanings.items():
        left, passes = [fact for fact in facts if fact.id not in gone], [0, 0]
        for case, found in zip(cases, audit.cases, strict=True):
            answer = decide(retrieve(found.question, left)[: given.top_k], found.question)
            passes[found.held_out] += Expectation.parse(case["expect"]).met_by(answer)
        table.append([name, *map(str, (len(gone), len(gone & old), *passes))])
    header = "removed", "records", "superseded", "searched cases pass", "held-out cases pass"
    print_table(f"{len(facts)} facts, {len(cases)} cases, {given.model}", header, table)


if __name__ == "__main__":
    main()
