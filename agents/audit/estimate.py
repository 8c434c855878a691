"""The calls that an audit will make, worked out without asking the agent."""

from ..forecast import Cost, Forecast, Item, upper_cost
from .cases import Case
from .examiner import Examiner
from .judges import ANSWER_TOKENS, ModelJudge
from .searching import spot_checks
from .wording import counted

_GRADER_PROMPT_TOKENS = 80
_LONGEST_GRADER_PROMPT_TOKENS = 150 + ANSWER_TOKENS
_LONGEST_VERDICT_TOKENS = 96


def forecast_audit(examiner: Examiner) -> Forecast:
    agent, grader = Item("agent", Cost(), Cost()), Item("grader", Cost(), Cost())
    for case in examiner.cases:
        view, judge = examiner.memory.shown(case), examiner.judges[case]
        few, many = _calls(examiner, case, len(view))
        whole = small = 0
        if isinstance(judge, ModelJudge):
            whole, small = judge.prompt_tokens(view), judge.prompt_tokens(view[:1])
        # Of a passing case's calls, one shows its likeliest record alone.
        alone = 0 if case.held_out else 1
        model = examiner.model
        likely = Cost.of(model, few - alone, whole, 1) + Cost.of(model, alone, small, 1)
        most = upper_cost(model, many, whole, 1 if case.choices else ANSWER_TOKENS)
        agent = Item(agent.name, agent.likely + likely, agent.most + most)
        if case.expect.form == "reference":
            model = examiner.grading_model
            likely = Cost.of(model, examiner.first_answers, _GRADER_PROMPT_TOKENS, 1)
            most = upper_cost(model, many, _LONGEST_GRADER_PROMPT_TOKENS, _LONGEST_VERDICT_TOKENS)
            grader = Item(grader.name, grader.likely + likely, grader.most + most)
    records = counted(len(examiner.store.records), "record")
    return Forecast(
        f"Dry run: {records} and {counted(len(examiner.cases), 'case')}. The agent was not asked.",
        [agent, grader] if grader.most.calls else [agent],
        [
            "The first figure is for a steady agent that passes every case. The second estimates "
            "a noisy one that fails them all. For a hard limit, give --max-calls or --max-usd.",
            f"Read as: {examiner.store.read_as}",
        ],
    )


def _calls(examiner: Examiner, case: Case, shown: int) -> tuple[int, int]:
    """One case's calls if it passes, and if it fails and the agent is noisy."""
    votes = examiner.settings.votes
    if case.held_out:
        return examiner.first_answers, 2 * votes
    # A passing case is asked about with its likeliest record alone, and without a few.
    checks = min(2 + spot_checks(len(examiner.cases)), shown + 1 if shown > 2 else shown)
    steps = min(examiner.settings.max_queries, 8 * shown.bit_length() + 8)
    return examiner.first_answers + checks, 2 * votes + steps * min(votes, 2) + 3 * (votes - 1)
