"""The question benchmarks, and a user's own questions."""

from ..registry import EnvPart

PARTS = [
    EnvPart(
        "LoCoMo-v0",
        "questions on long conversations; needs `jc-envs data download locomo`",
        "jc_envs.evidence:LoCoMoEnv",
    ),
    EnvPart(
        "LongMemEval-v0",
        "questions on long histories of chats; needs `jc-envs data download longmemeval`",
        "jc_envs.evidence:LongMemEvalEnv",
        caveat="The score is an F1, which is not LongMemEval's official score. That is a model's "
        "verdict, which --judge adds.",
    ),
    EnvPart(
        "HotpotQA-v0",
        "two-hop questions; needs `jc-envs data download hotpotqa`",
        "jc_envs.evidence:HotpotQAEnv",
    ),
    EnvPart(
        "MuSiQue-v0",
        "two- to four-hop questions; needs `jc-envs data download musique`",
        "jc_envs.evidence:MuSiQueEnv",
    ),
    EnvPart(
        "TwoWiki-v0",
        "multi-hop questions from templates; needs `jc-envs data download 2wiki`",
        "jc_envs.evidence:TwoWikiEnv",
    ),
    EnvPart(
        "FactConsolidation-v0",
        "facts that overrule earlier ones; needs the evidence extra and "
        "`jc-envs data download factconsolidation`",
        "jc_envs.evidence:FactConsolidationEnv",
    ),
    EnvPart(
        "Questions-v0",
        "your own questions and documents: --env-arg path=FILE.jsonl",
        "jc_envs.evidence:QuestionsEnv",
        file_endings=(".jsonl", ".json", ".csv", ".tsv"),
    ),
]
