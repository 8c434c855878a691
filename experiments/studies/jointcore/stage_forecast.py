"""What a study of the model stage will cost, from a rehearsal in which no model is asked."""

from collections.abc import Callable, Collection, Mapping, Sequence
from statistics import fmean

from jc_envs._util.seeding import stable_seed
from jc_envs.agents.forecast import Cost, Forecast, Item, upper_cost
from jc_envs.agents.models import LanguageModel

from .stage_judge import StandIn
from .stage_tasks import Row, StageTask

REHEARSED_TASKS = 18
LONGEST_LABEL = 32
"""In tokens, with the words that a server may put around it."""


def _reads_the_records(case: StageTask, kept: Collection[str]) -> bool:
    return case.task.oracle.sufficient([r for r in case.task.records if r.id in kept])


def _ignores_the_records(case: StageTask, kept: Collection[str]) -> bool:
    return True


def _needs_every_record(case: StageTask, kept: Collection[str]) -> bool:
    return len(kept) == len(case.task.records)


def _guesses(case: StageTask, kept: Collection[str]) -> bool:
    return stable_seed(case.id, *sorted(kept)) % 2 == 0


_POOR_JUDGES = (_ignores_the_records, _needs_every_record, _guesses)


def forecast_study(
    tasks: Sequence[StageTask],
    measure: Callable[[StageTask, StandIn], Row],
    models: Mapping[str, LanguageModel],
) -> Forecast:
    """A search's length depends on its judge, so the upper limit takes the dearest of several."""
    sample = tasks[:REHEARSED_TASKS]
    spent = [
        [measure(case, judge)["spent"] for judge in (_reads_the_records, *_POOR_JUDGES)]
        for case in sample
    ]
    items = []
    for role, model in models.items():
        by_task = [[each[role] for each in by_judge] for by_judge in spent]
        calls, prompt = _calls_and_prompt([counts[0] for counts in by_task])
        likely = Cost.of(model, calls, prompt, 1 + model.settings.thinking_tokens / 2)
        dearest = [max(counts, key=lambda each: each["selection_calls"]) for counts in by_task]
        most = upper_cost(model, *_calls_and_prompt(dearest), LONGEST_LABEL)
        name = f"{role}: {model.identity()['name']}"
        items.append(Item(name, likely * len(tasks), most * len(tasks)))
    notes = [
        "The likely figures are for a model that reads the records rightly.",
        "What is cached or stored costs nothing again.",
    ]
    return Forecast(f"The study has {len(tasks):,} tasks.", items, notes)


def _calls_and_prompt(counts: Sequence[Mapping[str, float]]) -> tuple[float, float]:
    """The mean calls of a task, and the mean tokens of a prompt."""
    calls = fmean(each["selection_calls"] for each in counts)
    return calls, fmean(each["selection_prompt_tokens"] for each in counts) / calls
