"""Question answering over records: six benchmarks with their official scores, and your own."""

from .env import (
    EvidenceEnv,
    FactConsolidationEnv,
    HotpotQAEnv,
    LoCoMoEnv,
    LongMemEvalEnv,
    MuSiQueEnv,
    TwoWikiEnv,
)
from .generated import JointCoreStreamEnv
from .own_file import QuestionsEnv
from .scoring import answer_f1, normalise_answer, score_answer

__all__ = [
    "EvidenceEnv",
    "FactConsolidationEnv",
    "HotpotQAEnv",
    "JointCoreStreamEnv",
    "LoCoMoEnv",
    "LongMemEvalEnv",
    "MuSiQueEnv",
    "QuestionsEnv",
    "TwoWikiEnv",
    "answer_f1",
    "normalise_answer",
    "score_answer",
]
