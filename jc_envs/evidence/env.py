"""Questions over records as Gymnasium envs."""

import os
from collections.abc import Iterable, Mapping, Sequence

import gymnasium as gym

from .._util.words import count_tokens
from ..errors import UsageError, unknown
from ..records import Record
from ..task_env import Scene, TaskEnv
from .benchmarks import BENCHMARKS, LONGMEMEVAL_FILES, wrong_gold
from .questions import Question
from .scoring import (
    OPEN_DOMAIN,
    REFUSALS,
    Marks,
    answer_f1,
    answer_words,
    declines,
    mark_answer,
    normalise_answer,
)

Folder = str | os.PathLike[str] | None
Categories = str | Sequence[str] | None


class EvidenceEnv(TaskEnv):
    """Answer one question from records, of which a few hold the evidence.

    Observation: the question is ``task``, and the passages are ``memory``, in the file's order.
    A record costs its words and punctuation marks. No actions are listed.

    Action: the answer, as free text. It ends the episode.

    Reward: the benchmark's official score.

    Info: as in `TaskEnv`. ``task_type`` is the category. ``success`` is the exact match, or a full
    score where the benchmark has none. The last step's ``figures`` holds ``answer_f1``,
    and its ``right_answer`` the gold.
    Where the benchmark limits a reply's length, the first has ``answer_limit``.

    Splits: 30% train, 10% dev and 60% test, by a hash of the question's text.

    Args:
        data_dir: A folder with the official file. By default, where ``jc-envs data`` puts it.
        categories: Keep only the questions of these categories.
        split: ``"train"``, ``"dev"``, ``"test"`` or ``"all"``.
        render_mode: ``"ansi"`` or ``"human"``.
    """

    benchmark: str
    """Whose file and scorer it uses."""
    action_syntax = "Answer the question in as few words as you can."
    balances_types = False
    headline = "score"
    answer_limit: int | None = None
    """The most tokens that the benchmark's official settings allow a reply, if they set that."""
    revision = 1
    """Raised when its questions are asked or scored otherwise, so that no run mixes two ways."""
    usual_capacity = 0.25
    """The share of a stream's tokens at which a keeper is trained, unless another is given."""
    summary = "Answer a question from records, of which a few hold the evidence."
    cost_unit = "tokens"
    default_policies = ("empty", "full", "bm25:2", "bm25:5")
    default_actor = "reader"

    def __init__(
        self,
        data_dir: Folder = None,
        categories: Categories = None,
        split: str = "train",
        render_mode: str | None = None,
    ) -> None:
        super().__init__(split, render_mode)
        if not isinstance(data_dir, str | os.PathLike | None):
            raise UsageError(f"{data_dir!r} is not a path. Give it as a string.")
        questions, self._checksum = self._load(data_dir)
        known = sorted({question.category for question in questions.values()})
        if categories is None:
            categories = known
        elif not isinstance(categories, list | tuple):
            categories = [name.strip() for name in str(categories).split(",")]
        for name in categories:
            if name not in known:
                raise unknown("category", name, known)
        self.questions = {id: q for id, q in questions.items() if q.category in categories}
        self._corpora = {q.passages.name: q.passages for q in self.questions.values()}

    def _load(self, data_dir: Folder) -> tuple[Mapping[str, Question], str]:
        self._file = BENCHMARKS[self.benchmark].find(data_dir)
        return BENCHMARKS[self.benchmark].read(self._file)

    @property
    def question(self) -> Question:
        """The current question, with its gold answers and evidence."""
        if not self.task_id:
            raise gym.error.ResetNeeded("There is no question yet. Call reset() first.")
        return self.questions[self.task_id]

    def list_tasks(self, split: str) -> Iterable[str]:
        return [id for id, question in self.questions.items() if question.split == split]

    def task_type(self, task_id: str) -> str:
        return self.questions[task_id].category

    def task_answer(self, task_id: str) -> str:
        return normalise_answer(self.questions[task_id].answers[0])

    def data_identity(self) -> Mapping[str, str]:
        identity = {"questions": self._checksum}
        if self.revision > 1:
            identity["revision"] = str(self.revision)
        return identity

    def start(self, task_id: str) -> tuple[str, Scene]:
        question = self.questions[task_id]
        instruction = f"{self.action_syntax} {question.hint}".strip()
        info = {"answer_limit": self.answer_limit} if self.answer_limit else {}
        return question.text, Scene(instruction, memory=question.passages.records, info=info)

    def act(self, action: str) -> Scene:
        marks = self._mark(self.question, action)
        return Scene(
            "The answer was right." if marks.success else "The answer was not exactly right.",
            memory=self.question.passages.records,
            success=marks.success,
            done=True,
            score=marks.score,
            valid=bool(action.strip()),
            info={"figures": {"answer_f1": marks.f1}, "right_answer": self.question.answers[0]},
        )

    def demonstrate(self, task_id: str) -> Sequence[str] | None:
        question = self.questions[task_id]
        answer = question.answers[0]
        if question.rule == OPEN_DOMAIN:
            answer = answer.partition(";")[0]
        return [answer] if self._mark(question, answer).success else None

    def oracle_records(self) -> Sequence[Record] | None:
        """The gold evidence, or None if no question of the file has any."""
        if not any(question.evidence for question in (self.question, *self.questions.values())):
            return None
        gold = frozenset().union(*self.question.evidence)
        return [record for record in self.question.passages.records if record.id in gold]

    def text_cost(self, text: str) -> float:
        """Its words and punctuation marks, as for the env's own records."""
        return count_tokens(text)

    def measure_memory(self, shown: Sequence[Record]) -> Mapping[str, float]:
        """``evidence_recall`` and ``evidence_precision``, given only where ``has_evidence`` is 1.

        A recalled record is evidence if it quotes a gold passage whole. Where a memory shows only
        words of its own, nothing can be said. Precision is 0 if nothing is shown.
        """
        evidence, texts = self.question.evidence, self.question.passages.texts
        if not evidence or (
            shown
            and all(record.recalled for record in shown)
            and not any(text in record.text for record in shown for text in texts.values())
        ):
            return {"has_evidence": 0.0}
        gold = frozenset().union(*evidence)
        held = [
            {id for id in gold if texts[id] in record.text}
            if record.recalled
            else gold & {record.id}
            for record in shown
        ]
        found = set().union(*held)
        return {
            "has_evidence": 1.0,
            "evidence_recall": sum(bool(piece & found) for piece in evidence) / len(evidence),
            "evidence_precision": sum(map(bool, held)) / len(held) if held else 0.0,
        }

    def same_action(self, first: str, second: str, min_f1: float = 1.0) -> bool:
        """Whether two answers are equal once normalised or, below 1, agree to this F1."""
        if self.task_id:
            first, second = self.question.spell_out(first), self.question.spell_out(second)
        if min_f1 < 1:
            return answer_f1(first, second) >= min_f1
        return answer_words(first) == answer_words(second)

    def corpus_id(self, task_id: str) -> str | None:
        return self.questions[task_id].passages.name

    def corpus(self, corpus_id: str) -> Sequence[Record]:
        if corpus_id not in self._corpora:
            raise unknown("corpus", corpus_id, filter(None, self._corpora))
        return self._corpora[corpus_id].records

    def _mark(self, question: Question, answer: str) -> Marks:
        answer = question.spell_out(answer)
        return mark_answer(self.benchmark, answer, question.answers, question.rule)


class HotpotQAEnv(EvidenceEnv):
    """HotpotQA's distractor set: ten paragraphs, two of them gold. See `EvidenceEnv`.

    Categories: ``bridge`` and ``comparison``.
    """

    benchmark = "hotpotqa"


class MuSiQueEnv(EvidenceEnv):
    """MuSiQue-Ans: twenty paragraphs, two to four of them gold. See `EvidenceEnv`.

    Categories: ``2-hop``, ``3-hop`` and ``4-hop``.
    """

    benchmark = "musique"


class TwoWikiEnv(EvidenceEnv):
    """2WikiMultiHopQA: ten paragraphs, two or four of them gold. See `EvidenceEnv`.

    Aliases of an answer count if ``id_aliases.json`` lies beside ``dev.json``.

    Categories: ``bridge_comparison``, ``comparison``, ``compositional`` and ``inference``.
    """

    benchmark = "2wiki"


class FactConsolidationEnv(EvidenceEnv):
    """MemoryAgentBench's numbered facts, where later ones overrule earlier. See `EvidenceEnv`.

    The score is 1 if the reply contains the answer. Naming both rivals would win, so a model's
    reply is limited to the official 10 tokens. There is no gold evidence.

    Categories: ``sh`` (single-hop) or ``mh`` (multi-hop), then ``_6k``, ``_32k``, ``_64k`` or
    ``_262k``, for lists of 455, 2,310, 4,580 and 18,332 facts.
    """

    benchmark = "factconsolidation"
    revision = 2
    answer_limit = 10
    action_syntax = (
        "Where two facts disagree, the one with the higher number holds, even if the real world "
        f"differs. {EvidenceEnv.action_syntax}"
    )


class LoCoMoEnv(EvidenceEnv):
    """LoCoMo: questions about ten long conversations. A record is a dated turn. See `EvidenceEnv`.

    A conversation lies in one split as a whole. The data is for non-commercial use only.

    Categories: ``multi-hop``, ``temporal``, ``open-domain``, ``single-hop`` and ``adversarial``,
    which are 1 to 5 in the file. The last has no gold evidence, and only a refusal scores.
    As in the authors' program, it is asked as a choice between a bait and "not mentioned", and a
    temporal question comes with a hint to give a date. Both stand in ``observation``.

    Args:
        skip_wrong_gold: Leave out the 99 questions whose answer dial481/locomo-audit finds wrong.
    """

    benchmark = "locomo"
    revision = 2

    def __init__(
        self,
        data_dir: Folder = None,
        categories: Categories = None,
        skip_wrong_gold: bool = False,
        split: str = "train",
        render_mode: str | None = None,
    ) -> None:
        super().__init__(data_dir, categories, split, render_mode)
        if not isinstance(skip_wrong_gold, bool):
            raise UsageError(f"skip_wrong_gold is {skip_wrong_gold!r}. Give true or false.")
        wrong = wrong_gold(self._file) if skip_wrong_gold else set()
        self.questions = {id: q for id, q in self.questions.items() if id not in wrong}


class LongMemEvalEnv(EvidenceEnv):
    """LongMemEval: each question has a long history of chats with an assistant. See `EvidenceEnv`.

    A record is a turn with its date and role. Sessions come in the order of their dates, and
    ``observation`` gives the date of the question.

    The reward is `answer_f1`, which is not the official score. That is a model's yes or no, which
    ``compare --judge`` adds.

    Categories: ``single-session-user``, ``single-session-assistant``,
    ``single-session-preference``, ``multi-session``, ``temporal-reasoning``, ``knowledge-update``
    and ``abstention``. The last has no gold evidence, and scores 1 for saying that the history
    does not tell.

    Splits: 50% train, 10% dev and 40% test. Questions that were made from the same chats lie in
    one split.

    Args:
        history: ``"s"`` for the histories of about 500 turns, or ``"oracle"`` for only the
            sessions that hold evidence.
    """

    benchmark = "longmemeval"
    usual_capacity = 0.02
    # Said with every question, since saying it with some would give their category away.
    action_syntax = f'{EvidenceEnv.action_syntax} If the chats do not tell, answer "{REFUSALS[0]}".'

    def __init__(
        self,
        data_dir: Folder = None,
        categories: Categories = None,
        history: str = "s",
        split: str = "train",
        render_mode: str | None = None,
    ) -> None:
        if history not in tuple(LONGMEMEVAL_FILES):
            raise unknown("history", history, LONGMEMEVAL_FILES)
        self._history = history
        super().__init__(data_dir, categories, split, render_mode)

    def _load(self, data_dir: Folder) -> tuple[Mapping[str, Question], str]:
        benchmark = BENCHMARKS[self.benchmark]
        return benchmark.read(benchmark.find(data_dir, LONGMEMEVAL_FILES[self._history]))

    def _mark(self, question: Question, answer: str) -> Marks:
        marks = super()._mark(question, answer)
        if not question.unanswerable:
            return marks
        # The gold explains what is missing, so a wrong answer may share many of its words.
        right = marks.success or declines(answer)
        return Marks(float(right), float(right), right)
