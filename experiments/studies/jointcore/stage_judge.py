"""Asking a model for a JointCore decision, under each way of masking and each kind of label."""

import copy
from collections.abc import Callable, Collection
from pathlib import Path
from typing import Any, Self

from jc_envs._util.seeding import stable_seed
from jc_envs.agents.models import LanguageModel, ModelSettings
from jc_envs.jointcore.rules import OTHER_ACTION, Rule, alternatives
from jc_envs.prompts import Template
from jc_envs.usage import count_call, count_event

from .stage_tasks import StageTask

StandIn = Callable[[StageTask, Collection[str]], bool]
"""Says in a model's place whether the kept records give the right decision."""

_FIELDS = {
    "yes-no": ("records", "condition"),
    "direct": ("records", "condition", "then", "otherwise"),
    "letters": ("records", "condition", "then", "otherwise", "a", "b"),
}


class StageJudge:
    """A model with the study's wording.

    Args:
        model: The judge.
        prompts: A folder of prompt files that replace ours.
        sentences: Whether records and the condition are the env's own, at twice the tokens.
    """

    def __init__(self, model: LanguageModel, prompts: str | Path | None, sentences: bool) -> None:
        self.model = model
        self._stand_in: StandIn | None = None
        self._sentences = sentences
        self._templates = {
            labels: Template(f"stage_{labels.replace('-', '_')}", fields, prompts)
            for labels, fields in _FIELDS.items()
        }

    def settings(self) -> dict[str, Any]:
        """All about the judge that can change a decision."""
        wording = stable_seed(*(template.text for template in self._templates.values()))
        return {
            **self.model.settings.model_dump(exclude={"price", *ModelSettings.FREE_TO_CHANGE}),
            **self.model.identity(),
            "weights": self.model.weights,
            "prompts": f"{wording:016x}",
            "sentences": self._sentences,
        }

    def played_by(self, stand_in: StandIn | None) -> Self:
        """A judge that counts each call and its tokens, and asks the stand-in if there is one."""
        judge = copy.copy(self)
        judge._stand_in = stand_in
        return judge

    def decide(
        self, case: StageTask, kept: Collection[str], mask: str = "UNKNOWN", labels: str = "yes-no"
    ) -> str | None:
        """The action when only the records with these ids are kept. None if the reply had none."""
        task, rule = case.task, case.task.rule
        masked = task.masked("UNKNOWN" if mask == "deleted" else mask)
        texts = [
            (record if record.id in kept else hidden).text
            for record, hidden in zip(task.records, masked, strict=True)
            if record.id in kept or mask != "deleted"
        ]
        lines = texts if self._sentences else [_short_record(text, rule) for text in texts]
        otherwise = OTHER_ACTION[rule.action]
        a, b = ("EXECUTE", "HOLD") if case.execute_first else ("HOLD", "EXECUTE")
        # A tie goes to the first label, so it leaves the condition unmet.
        meaning = {
            "yes-no": {"NO": otherwise, "YES": rule.action},
            "direct": {"EXECUTE": "EXECUTE", "HOLD": "HOLD"},
            "letters": {"A": a, "B": b},
        }[labels]
        prompt = self._templates[labels].fill(
            records="\n".join(lines) or "(none)",
            condition=rule.condition if self._sentences else _short_condition(rule),
            then=rule.action,
            otherwise=otherwise,
            a=a,
            b=b,
        )
        count_event("answers")
        if self._stand_in:
            count_call(self.model.count_tokens(prompt))
            right = task.oracle.decision
            return right if self._stand_in(case, kept) else OTHER_ACTION[right]
        label = self.model.choose(prompt, list(meaning))
        if label not in meaning:
            count_event("unread_answers")
            return None
        return meaning[label]


def _short_record(sentence: str, rule: Rule) -> str:
    """``canary: healthy``, or ``canary elsewhere: healthy`` for a record on another subject."""
    fact, value = next(
        (fact, value)
        for fact in rule.domain.facts
        for value in (fact.good, fact.bad, "UNKNOWN", "PENDING")
        if sentence.startswith(fact.before) and sentence.endswith(f"{fact.after} {value}.")
    )
    where = "" if sentence == fact.sentence(rule.subject, value) else " elsewhere"
    return f"{fact.topic}{where}: {value.lower()}"


def _short_condition(rule: Rule) -> str:
    if rule.family == "xor":
        flags = ", ".join(fact.topic for fact in rule.facts)
        return f"exactly one of these is on and none is unknown: {flags}"
    claims = [f"the {fact.topic} is {fact.good.lower()}" for fact in rule.facts]
    ways = []
    for group, needed in alternatives(rule.family, claims):
        if needed in (1, len(group)):
            ways.append((" or " if needed == 1 else " and ").join(group))
        else:
            ways.append(f"at least {needed} of these hold: {', '.join(group)}")
    return ", or ".join(ways)
