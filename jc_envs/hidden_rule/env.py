"""The HiddenRule tasks as a Gymnasium env."""

import operator
import random
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache

from .._util.seeding import stable_seed
from ..errors import UsageError, unknown
from ..jointcore.domains import DOMAINS
from ..jointcore.rules import OTHER_ACTION
from ..records import Record
from ..task_env import Scene, TaskEnv
from .claims import RecordCondition, read_claims
from .desks import FAMILIES, Desk, agree, desk, files, near_miss, right_action, shuffled

# Case numbers, so that no two splits share a task's text.
NUMBERS = {"train": range(1000, 3000), "dev": range(3000, 3200), "test": range(4000, 4500)}
CITED_SHARE = 0.75


@dataclass(frozen=True, slots=True)
class _Case:
    text: str
    situation: str
    records: tuple[Record, ...]
    answer: str


@lru_cache(maxsize=256)
def _fitting(
    facts: tuple[str, ...], condition: RecordCondition, holds: bool
) -> list[Sequence[str]]:
    return [file for file in files(facts) if condition.holds(file) == holds]


class HiddenRuleEnv(TaskEnv):
    """Decide a case by a rule that is never shown, and that only earlier episodes reveal.

    A world has one desk for each JointCore domain. A desk has five facts, and a rule over some of
    them from a JointCore family. The rule is the same in every split. Each answer is right for
    half of a desk's tasks, so an agent with no memory is at chance.

    Observation: ``memory`` has a record for each fact that holds. ``task`` names the case and
    cites about three in four of those facts, so that a memory can find similar cases.

    Action: ``EXECUTE`` or ``HOLD``, in any letter case. Anything else loses the case.

    Reward: 1 for the right action. The episode ends after this one step.

    Info: as in `TaskEnv`. ``task_type`` is the domain.

    ## What it can show

    ``HiddenRule-v0`` is this package's own env. A desk has 2,000 train, 200 dev and 500 test cases.
    They share the rule and its 31 possible sets of records, so the env measures learning from
    experience, and not transfer to new facts.

    With two actions, a failure reveals the answer as fully as a success. A learner that reads both
    gets true labels even while a wrong rule guides it, which limits how far an error can spread.

    The model-free actor and synthesizer know the six forms of rule below, though not which one a
    desk has. A language model has no such help.

    ## Claims

    `judge` can tell whether an abstraction is right if it has lines of these forms, which
    model-free synthesis writes. It cannot judge a language model's free prose.

    ```text
    When you see "OBSERVATION", choose "ACTION" exactly when CONDITION.
    When you see "OBSERVATION", choose "ACTION" except when CONDITION.
    ```

    | family | CONDITION, where a letter is a record's whole text |
    |---|---|
    | `singleton` | `this is on record: "A"` |
    | `or` | `at least one of these is on record: "A", "B"` |
    | `and` | `all of these are on record: "A", "B"` |
    | `xor` | `exactly one of these is on record: "A", "B"` |
    | `threshold` | `at least half of these are on record: "A", "B", "C"` |
    | `multi_min` | `either all of "A", "B" or all of "C", "D" are on record` |

    Args:
        world: Fixes the facts and the rules.
        family: ``singleton``, ``or``, ``and``, ``xor``, ``threshold`` or ``multi_min``. By default
            each desk has another one.
        domain: One of the six JointCore domains, or None for all.
        proxy: Adds a record that is there just when the condition holds in training, and at
            random in dev and test.
        stale: Half of the training cases fall under a former policy, which has another fact in
            one place. All other cases fall under the current one. The task names its edition.
            An env counts no episodes, so old and new cases are mixed in every round.
        split: ``"train"``, ``"dev"``, ``"test"`` or ``"all"``.
        render_mode: ``"ansi"`` or ``"human"``.
    """

    summary = "Decide a case by a rule that is never shown, and that only earlier episodes reveal."
    model_free_note = "knows the env's rule families"

    def __init__(
        self,
        world: int = 0,
        family: str | None = None,
        domain: str | None = None,
        proxy: bool = False,
        stale: bool = False,
        split: str = "train",
        render_mode: str | None = None,
    ) -> None:
        super().__init__(split, render_mode)
        if not hasattr(world, "__index__"):
            raise UsageError(f"world is {world!r}. Give a whole number, such as 0.")
        for name, value in (("proxy", proxy), ("stale", stale)):
            if value not in (True, False):
                raise UsageError(f"{name} is {value!r}. Give true or false.")
        if family not in (None, *FAMILIES):
            raise unknown("family", family, FAMILIES)
        if domain not in (None, *DOMAINS):
            raise unknown("domain", domain, DOMAINS)
        self._world = operator.index(world)
        self._proxy, self._stale = proxy, stale
        self._desks = {
            name: desk(self._world, name, family) for name in DOMAINS if domain in (None, name)
        }
        self._answer = ""
        self._made: dict[str, _Case] = {}

    def list_tasks(self, split: str) -> Iterable[str]:
        return [f"{name}-{split}-{number}" for name in self._desks for number in NUMBERS[split]]

    def task_type(self, task_id: str) -> str:
        return task_id.partition("-")[0]

    def start(self, task_id: str) -> tuple[str, Scene]:
        # Every policy of a comparison meets the same tasks, of which there are few.
        case = self._made[task_id] = self._made.get(task_id) or self._case(task_id)
        self._answer = case.answer
        return case.text, Scene(case.situation, tuple(OTHER_ACTION), case.records)

    def act(self, action: str) -> Scene:
        action = action.strip().upper()
        if action not in OTHER_ACTION:
            return Scene("That is not one of the actions.", done=True, valid=False)
        won = action == self._answer
        return Scene(f"That was {'right' if won else 'wrong'}.", success=won, done=True)

    def demonstrate(self, task_id: str) -> Sequence[str]:
        return [self._case(task_id).answer]

    def task_answer(self, task_id: str) -> str:
        # The text cites only some of the facts, so it can be the same for two cases.
        case = self._made.get(task_id) or self._case(task_id)
        return " ".join([case.answer, *sorted(record.text for record in case.records)])

    def judge(self, text: str) -> bool | None:
        """Whether an abstraction is right, or None if it makes no claim that can be read.

        It is right if each of its claims decides every possible test case as the current rule does.
        """
        verdicts = [
            agree(claim, each.rule, self._shown_facts(each))
            for claim in read_claims(text)
            for each in self._desks.values()
            if claim.situation == each.rule.situation and claim.action in OTHER_ACTION
        ]
        return all(verdicts) if verdicts else None

    def wrong_abstraction(self, seed: int = 0) -> str:
        """For each desk, its rule with one fact mistaken, in the words that synthesis uses."""
        chance = random.Random(stable_seed("wrong", self._world, seed))
        return "\n".join(str(near_miss(d.rule, d.facts, chance)) for d in self._desks.values())

    def _shown_facts(self, at: Desk) -> tuple[str, ...]:
        return (*at.facts, at.proxy) if self._proxy else at.facts

    def _case(self, task_id: str) -> _Case:
        name, _, rest = str(task_id).partition("-")
        split, _, number = rest.partition("-")
        if not (
            name in self._desks and number.isdecimal() and int(number) in NUMBERS.get(split, ())
        ):
            raise UsageError(f"There is no task {task_id!r}. Take one of env.unwrapped.task_ids.")
        at = self._desks[name]
        chance = random.Random(stable_seed("case", self._world, task_id))
        # These are drawn whatever the options, so that an option changes nothing else.
        holds, old, lucky = (chance.random() < 0.5 for _ in range(3))
        former = self._stale and old and split == "train"
        rule = at.former_rule if former else at.rule
        fitting = _fitting(at.facts, rule.condition, holds)
        shown = list(fitting[int(chance.random() * len(fitting))])
        if self._proxy and (holds if split == "train" else lucky):
            shown.append(at.proxy)
        text = at.domain.situation.format(subject=at.domain.subject.format(number))
        if cited := [at.topics[fact] for fact in shown if chance.random() < CITED_SHARE]:
            text += f" It cites: {', '.join(cited)}."
        if self._stale:
            text += f" It falls under the {'first' if former else 'second'} edition of the policy."
        records = tuple(
            Record(f"fact-{list(at.topics).index(fact)}", fact) for fact in shuffled(shown, chance)
        )
        return _Case(text, rule.situation, records, right_action(rule, shown))
