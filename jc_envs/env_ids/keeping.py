"""Streams for keepers: a generated one, and the flat and the text env of each data set."""

from ..registry import EnvPart

_QUESTION_ENVS = {
    "JointCore": "JointCore-Stream-v0",
    "LoCoMo": "LoCoMo-v0",
    "LongMemEval": "LongMemEval-v0",
}
PARTS = [
    EnvPart(
        "JointCore-Stream-v0",
        "questions on generated notes that pay only together, for comparing keepers",
        "jc_envs.evidence:JointCoreStreamEnv",
    ),
    *(
        EnvPart(
            f"{name}-Keep-v0",
            f"what to keep of {questions}, as a flat env for training a keeper",
            "jc_envs.wrappers.keep_env:KeepEnv",
            defaults={"questions": questions},
            for_training=True,
            compared_as=questions,
        )
        for name, questions in _QUESTION_ENVS.items()
    ),
    *(
        EnvPart(
            f"{name}-Manage-v0",
            f"what to keep of {questions}, as a text env for training a language model",
            "jc_envs.wrappers.manage_env:ManageEnv",
            defaults={"questions": questions},
            for_training=True,
            compared_as=questions,
        )
        for name, questions in _QUESTION_ENVS.items()
    ),
]
