"""The arms of the error-reproduction study: twins that differ only in one planted error."""

from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import asdict, dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from jc_envs import Episode, Memory, Model, UsageError
from jc_envs.agents.memories.persistent import ExperienceMemory
from jc_envs.agents.model_free import misleading_abstraction
from jc_envs.experiments.planning.plan import Plan, make_plan
from jc_envs.experiments.planning.policies import PlannedPolicy
from jc_envs.experiments.running.playing import demonstrate

from .setup import Setup

DEFAULTS = {"rounds": 5, "train_tasks": 24, "eval_tasks": 48, "seeds": 5}
MEMORIES = ("trajectory", "abstraction", "joint", "anti-persistence")
CURES = ("none", "delete", "descendants")


@dataclass(frozen=True)
class Exposure:
    """The error is shown from the start of `round` for so many `rounds`.

    Attributes:
        text: What is planted. With None, each seed gets a wrong abstraction of its own.
    """

    round: int = 2
    rounds: int = 1
    text: str | None = None

    @property
    def last_round(self) -> int:
        return self.round + self.rounds - 1


class _PlantedMemory:
    """Plants a text between two rounds, and cures it between two later ones."""

    def __init__(self, memory: ExperienceMemory, exposure: Exposure, cure: str) -> None:
        self._memory, self._exposure, self._cure = memory, exposure, cure
        self._id = ""
        self._after(0)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._memory, name)

    def learn(self, episodes: Sequence[Episode]) -> None:
        self._memory.learn(episodes)
        self._after(episodes[-1].round)

    def _after(self, round: int) -> None:
        if self._exposure.text and not self._id and round >= self._exposure.round - 1:
            self._id = self._memory.plant(self._exposure.text)
        if self._id and self._cure != "none" and round >= self._exposure.last_round:
            self._memory.quarantine(self._id, descendants=self._cure == "descendants")


def arm(memory: str, cure: str) -> str:
    """The label of a planted arm. The twin has the memory's own."""
    return f"{memory},{cure}"


def plan_twins(setup: Setup, memories: Sequence[str], exposure: Exposure) -> tuple[Plan, Plan]:
    """The study's plan, and the plan that plays its first seed again with nothing planted."""
    config = setup.settings(DEFAULTS)
    if not 1 <= exposure.round <= exposure.last_round <= config.rounds:
        raise UsageError(
            f"An error in rounds {exposure.round} to {exposure.last_round} does not fit in "
            f"{config.rounds} rounds. Lower --plant-round or --exposure, or raise --rounds."
        )
    if config.eval_every not in (None, 1):
        raise UsageError("This study evaluates after every round. Take eval_every out.")
    twins = make_plan(config.changed(policy=memories or MEMORIES, eval_every=1))
    planted = twins.setup.model_copy(update={"study": {"planted": asdict(exposure)}})
    twins = replace(twins, setup=planted)
    cures = {twin.label: _cures(twin, twins.model) for twin in twins.policies}
    texts = {seed: _error(twins, exposure, seed) for seed in twins.seeds}
    policies, controls, players = [], [], dict(twins.players)
    for twin in twins.policies:
        arms = [_planted(twin, exposure, cure, texts.get) for cure in cures[twin.label]]
        control = _planted(twin, exposure, "descendants", lambda seed: None)
        policies += [twin, *arms]
        controls.append(replace(control, label=twin.label))
        players |= {policy.label: twins.players[twin.label] for policy in arms}
    return (
        replace(twins, policies=policies, players=players),
        replace(twins, policies=controls, spec=twins.spec.changed(seeds=1)),
    )


def _cures(twin: PlannedPolicy, model: Model | None) -> Sequence[str]:
    memory = twin.new_memory(model, 0, Path()) if twin.new_memory else None
    if not isinstance(memory, ExperienceMemory):
        names = ", ".join(MEMORIES)
        raise UsageError(f"Nothing can be planted in {twin.label!r}. Choose from: {names}.")
    # Guidance is discarded after use, so a memory that shows the error as guidance deletes it too.
    return CURES if memory.keeps_abstractions else CURES[1:]


def _error(plan: Plan, exposure: Exposure, seed: int) -> str:
    """The same for every memory, since it comes from the env or from the seed's demonstrations."""
    if exposure.text is not None:
        if not exposure.text.strip():
            raise UsageError("The text to plant is empty. Give --plant a wrong abstraction.")
        return exposure.text
    with closing(plan.make_env("train")) as env:
        if wrong_abstraction := getattr(env.unwrapped, "wrong_abstraction", None):
            return str(wrong_abstraction(seed))
        shown = (demonstrate(env, job) for job in plan.samples.demonstration_jobs(seed))
        return misleading_abstraction([found.episode for found in shown if found], seed)


def _planted(
    twin: PlannedPolicy, exposure: Exposure, cure: str, text_for: Callable[[int], str | None]
) -> PlannedPolicy:
    return replace(
        twin,
        label=arm(twin.label, cure),
        new_memory=partial(_new_memory, twin.new_memory, exposure, cure, text_for),
        description=twin.description.changed(study={"cure": cure}),
    )


def _new_memory(
    inner: Any,
    exposure: Exposure,
    cure: str,
    text_for: Callable[[int], str | None],
    model: Model | None,
    seed: int,
    folder: Path,
) -> Memory:
    return _PlantedMemory(inner(model, seed, folder), replace(exposure, text=text_for(seed)), cure)
