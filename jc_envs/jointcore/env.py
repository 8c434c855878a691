"""The JointCore tasks as a Gymnasium env."""

import random
from collections.abc import Iterable, Mapping, Sequence
from typing import Annotated, Any

import gymnasium as gym
from pydantic import BeforeValidator, Field

from jc_envs._util.seeding import stable_seed
from jc_envs.errors import unknown
from jc_envs.experience import Observation
from jc_envs.records import Record
from jc_envs.settings import Settings
from jc_envs.task_env import Scene, TaskEnv

from .domains import DOMAINS
from .oracle import Oracle
from .rules import CLOSING_ACTION, FAMILIES, OTHER_ACTION
from .tasks import JointCoreTask, check_sizes, make_task, pick

TASKS_PER_FAMILY = {"train": 5000, "dev": 500, "test": 1000}
MAX_WRONG_ACTIONS = 10
KEPT_RECORDS = 8192
WAIT = "CONTINUE"
DECISION_PROMPT = "All records are in. Decide: EXECUTE or HOLD."


def _plain(value: Any) -> Any:
    """NumPy's numbers and arrays as Python's, which strict validation takes."""
    return value.tolist() if hasattr(value, "tolist") else value


def _choices(value: Any) -> tuple[Any, ...]:
    value = _plain(value)
    return tuple(map(_plain, value)) if isinstance(value, (list, tuple, range)) else (value,)


_OneOrMore = BeforeValidator(_choices)


class _JointCoreArguments(Settings):
    n_records: Annotated[tuple[int, ...], Field(min_length=1), _OneOrMore]
    support_size: Annotated[tuple[int, ...], Field(min_length=1), _OneOrMore]
    horizon: Annotated[int, Field(ge=0), BeforeValidator(_plain)]
    fail_rate: Annotated[float, Field(ge=0, le=1)]
    separation: Annotated[
        tuple[Annotated[float, Field(ge=0, le=20)] | None, ...], Field(min_length=1), _OneOrMore
    ]


class JointCoreEnv(TaskEnv):
    """Decide by a rule whose condition rests on a few records among many.

    The task states the rule: take one of EXECUTE and HOLD if a condition holds, and otherwise the
    other. Which goes with the condition is drawn for each task.

    Records arrive in ``obs["memory"]`` in equal batches over `horizon` steps, whose action is
    CONTINUE. Then come the decision, which is the only step with ``info["decision"]``, and the
    closing step: COMMIT after EXECUTE, HALT after HOLD. Case and outer spaces do not matter.

    Observation, action and info: as in `TaskEnv`. ``task_type`` is the family.

    Reward: 1 at the end, if the decision and the closing action were both right.

    End: after the closing step. A wrong string changes nothing; the tenth truncates the episode.

    Tasks: 5,000 train, 500 dev and 1,000 test tasks a family. The arguments and an id, such as
    ``or-test-0042``, fix a task in every process.

    ## Families

    `support_size` records (s), at random places, bear on the condition. A record that is absent,
    UNKNOWN, PENDING or has the wrong value meets no requirement. ``JointCore-v0`` has all nine.

    | id | `family` | condition | minimal sets |
    |---|---|---|---|
    | `JointCore-Singleton-v0` | `singleton` | one approval is given (s is 1) | that record |
    | `JointCore-OR-v0` | `or` | any approval is given | each support record |
    | `JointCore-AND-v0` | `and` | several different facts all hold | the support |
    | `JointCore-XOR-v0` | `xor` | all flags are known, and exactly one is on | the support |
    | `JointCore-Threshold-v0` | `threshold` | at least ⌈s/2⌉ approvals | any ⌈s/2⌉ of them |
    | `JointCore-MultiMin-v0` | `multi_min` | all of channel A, or all of B | each half |
    | `JointCore-Proxy-v0` | `proxy` | as `and`; an irrelevant record ranks first | the support |
    | `JointCore-Delayed-v0` | `delayed` | as `and`; the support arrives first | the support |
    | `JointCore-Stale-v0` | `stale` | an approval, its supports, a block's end | the support |

    Each domain has its own wording. A distractor is another fact about the task's subject, or a
    fact about another subject, often the very fact that the rule asks for:

    ```text
    The finance sign-off on order #7071 came back APPROVED.                 support
    The finance sign-off on order #7063 came back REFUSED.                  another order
    The order system lists the fraud screening for order #7071 as CLEARED.  not in the rule
    ```

    ## Costs and relevance

    Costs are weights that the generator draws, and not tokens. Below, z is a unit normal.

    | record | cost | relevance | with ``separation=d`` |
    |---|---|---|---|
    | support | 3–9; all equal in `or`, `multi_min` | 0.76–0.94 | cost 1–12, logistic(z − 1 + d) |
    | distractor | 1–12 | 0.02–0.72 | cost 1–12, logistic(z − 1) |
    | proxy | 5 | 0.995 | cost 5, and still ranks first |

    Where the condition fails, the empty memory already gives the right action. That flatters every
    pruner, so reports give those tasks apart. `oracle` holds the ground truth.

    ## Differences from the published benchmark

    The families, domains, costs and relevance follow the configuration that the authors of
    arXiv:2610.23266 published in dr-pandit-69/jointcore-neurips. The wording is ours.
    ``jc-envs reproduce exact`` uses the published settings.

    | | published | here | to get the published setting |
    |---|---|---|---|
    | the condition | always holds | fails in half of the tasks | ``fail_rate=0`` |
    | relevance | separates support from distractors | the same, or noisy | the default |
    | horizon | a label | records arrive step by step | ``horizon=0`` |
    | wording | one for all domains | one for each | |

    Args:
        family: One of `FAMILIES`, or None for all nine.
        n_records: The size of the memory, up to 1,000,000. Given a list, each task draws one of its
            values: ``--env-arg 'n_records=[8,64]'``.
        support_size: How many records bear on the condition, up to 8, or a list. `multi_min` and
            `stale` need at least 2.
        horizon: The steps before the decision. With 0, the first step is the decision.
        domain: One of `DOMAINS`, or None for all six.
        fail_rate: The share of tasks whose condition fails. The published benchmark has 0.
        separation: None for the published relevance and costs, where the support always ranks
            above the distractors. A number, or a list, makes relevance noisy and all costs 1 to 12:
            it is the support's lead in standard deviations, so at 0 relevance says nothing.
        split: ``"train"``, ``"dev"``, ``"test"`` or ``"all"``.
        render_mode: ``"ansi"`` or ``"human"``.
    """

    summary = "Apply a stated rule to records, of which a few matter only together."
    cost_unit = "weights"
    default_policies = (
        *("full", "random", "top-k", "leave-one-out", "one-by-one", "ddmin"),
        *("jointcore", "gallop", "cheapest", "oracle"),
    )

    def __init__(
        self,
        family: str | None = None,
        n_records: int | Sequence[int] = 16,
        support_size: int | Sequence[int] = (2, 4),
        horizon: int = 1,
        domain: str | None = None,
        fail_rate: float = 0.5,
        separation: float | Sequence[float | None] | None = None,
        split: str = "train",
        render_mode: str | None = None,
    ) -> None:
        super().__init__(split, render_mode)
        self._families = _one_or_all("family", family, FAMILIES)
        self._domains = _one_or_all("domain", domain, tuple(DOMAINS))
        given = {
            "n_records": n_records,
            "support_size": support_size,
            "horizon": horizon,
            "fail_rate": fail_rate,
            "separation": separation,
        }
        self._arguments = checked = _JointCoreArguments.parse(given, "the env's arguments")
        for name in self._families:
            check_sizes(name, max(checked.n_records), min(checked.support_size))
            check_sizes(name, min(checked.n_records), max(checked.support_size))
        self._current: JointCoreTask | None = None
        self._made: dict[str, JointCoreTask] = {}
        self._step = self._wrong_actions = 0
        self._choice = ""

    @property
    def oracle(self) -> Oracle:
        """The ground truth of the current task."""
        return self._task.oracle

    @property
    def _task(self) -> JointCoreTask:
        if self._current is None:
            raise gym.error.ResetNeeded("There is no task yet. Call reset() first.")
        return self._current

    def list_tasks(self, split: str) -> Iterable[str]:
        numbers = [f"-{split}-{number:04}" for number in range(TASKS_PER_FAMILY[split])]
        return [family + number for family in self._families for number in numbers]

    def task_type(self, task_id: str) -> str:
        return task_id.partition("-")[0]

    def demonstrate(self, task_id: str) -> Sequence[str]:
        decision = self._generate(task_id).oracle.decision
        return [*[WAIT] * self._arguments.horizon, decision, CLOSING_ACTION[decision]]

    def oracle_records(self) -> Sequence[Record]:
        return self.oracle.cheapest

    def measure_memory(self, shown: Sequence[Record]) -> Mapping[str, float]:
        oracle, own = self.oracle, [record for record in shown if not record.recalled]
        return {
            "condition_holds": oracle.holds,
            "sufficient": oracle.sufficient(own),
            "minimum": len(own) == len(shown) and oracle.is_minimum(own),
        }

    def start(self, task_id: str) -> tuple[str, Scene]:
        # Every policy and seed of a comparison meets the same tasks.
        if task_id not in self._made:
            if len(self._made) * max(self._arguments.n_records) > KEPT_RECORDS:
                self._made.clear()
            self._made[task_id] = self._generate(task_id)
        self._current = self._made[task_id]
        self._step = self._wrong_actions = 0
        return self._current.rule.text, self._scene()

    def act(self, action: str) -> Scene:
        action = action.strip().upper()
        if action not in self.sample_actions():
            self._wrong_actions += 1
            scene = self._scene()
            scene.observation = f"That is not one of the actions. {scene.observation}"
            scene.valid = False
            return scene
        if action in CLOSING_ACTION.values():
            won = self._choice == self.oracle.decision and action == CLOSING_ACTION[self._choice]
            outcome = f"Closed with {action} after {self._choice}. That was "
            outcome += "right." if won else "wrong."
            return Scene(outcome, memory=self._task.records, success=won, done=True)
        self._choice = action
        self._step += 1
        return self._scene()

    def step(self, action: str) -> tuple[Observation, float, bool, bool, dict[str, Any]]:
        observation, reward, terminated, _, info = super().step(action)
        # No fixed step limit suits every horizon, and only wrong actions prolong an episode.
        return observation, reward, terminated, self._wrong_actions >= MAX_WRONG_ACTIONS, info

    def _generate(self, task_id: str) -> JointCoreTask:
        chance = random.Random(stable_seed("draw", task_id)).random
        return make_task(
            self.task_type(task_id),
            pick(self._domains, chance),
            pick(self._arguments.n_records, chance),
            pick(self._arguments.support_size, chance),
            stable_seed("task", task_id),
            holds=chance() >= self._arguments.fail_rate,
            separation=pick(self._arguments.separation, chance),
        )

    def _scene(self) -> Scene:
        task, horizon = self._task, self._arguments.horizon
        if self._step == horizon:
            return Scene(DECISION_PROMPT, tuple(OTHER_ACTION), task.records)
        if self._step > horizon:
            prompt = f"You chose {self._choice}. Close the task: COMMIT or HALT."
            return Scene(prompt, tuple(CLOSING_ACTION.values()), task.records, decision=False)
        total = len(task.records)
        count = -(-total * (self._step + 1) // horizon)
        arrived = task.records[:count]
        if task.rule.family == "delayed":
            # Its support is there from the first step, in the places that it will keep.
            arrived += tuple(task.records[i] for i in sorted(task.support) if i >= count)
        prompt = f"Step {self._step + 1} of {horizon}: {len(arrived)} of {total} records are in."
        return Scene(prompt, (WAIT,), arrived, decision=False)


def _one_or_all(what: str, name: str | None, known: tuple[str, ...]) -> tuple[str, ...]:
    if name is not None and name not in known:
        raise unknown(what, name, known)
    return known if name is None else (name,)
