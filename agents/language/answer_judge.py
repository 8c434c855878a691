"""A model's opinion of an answer, to stand beside its F1."""

from pathlib import Path

from jc_envs import Model
from jc_envs.chat.structured import LOST_REPLIES
from jc_envs.chat.verdicts import ask_yes_no
from jc_envs.evidence.questions import Question
from jc_envs.prompts import Template
from jc_envs.usage import metered

__all__ = ["AnswerJudge"]

_HELD_AGAINST_A_POLICY = ("empty_replies", "cut_replies", LOST_REPLIES)


class AnswerJudge:
    """Asks a model whether an answer says what the gold says. It changes no score.

    Args:
        model: Any `Model`.
        prompts: A folder whose ``answer_judge.txt`` replaces the built-in one.
    """

    def __init__(self, model: Model, prompts: str | Path | None = None) -> None:
        self.model = model
        self._template = Template("answer_judge", ("question", "answers", "answer"), prompts)

    def __call__(self, question: Question, answer: str) -> dict[str, float]:
        """``judge_score``, 1 or 0, and the call's counts, such as ``judge_prompt_tokens``.

        A reply that is neither yes nor no gives no score, and is counted as
        ``unparsed_judgements``. Call it outside the episode's meter, or its call counts as the
        actor's too.
        """
        prompt = self._template.fill(
            question=question.text,
            answers=" OR ".join(question.answers),
            answer=question.spell_out(answer),
        )
        if question.judging:
            prompt = f"{question.judging}\n\n{prompt}"
        with metered("acting") as meter:
            verdict = ask_yes_no(self.model, prompt, event="unparsed_judgements")
        figures: dict[str, float] = {
            name.replace("acting_", "judge_"): count
            for name, count in meter.counts.items()
            if name not in _HELD_AGAINST_A_POLICY
        }
        if verdict is not None:
            figures["judge_score"] = float(verdict)
        return figures
