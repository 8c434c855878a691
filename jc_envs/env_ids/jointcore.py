"""JointCore: all families together and each alone, as text envs and as flat envs."""

from ..registry import EnvPart

_FAMILIES = {
    "Singleton": "singleton",
    "OR": "or",
    "AND": "and",
    "XOR": "xor",
    "Threshold": "threshold",
    "MultiMin": "multi_min",
    "Proxy": "proxy",
    "Delayed": "delayed",
    "Stale": "stale",
}
_ENV = "jc_envs.jointcore:JointCoreEnv"
_TEXT_ENVS = [
    EnvPart(
        "JointCore-v0",
        "nine families of rules whose records matter only together",
        _ENV,
        defaults={"family": None},
    ),
    *(
        EnvPart(
            f"JointCore-{name}-v0", f"the {family} family alone", _ENV, defaults={"family": family}
        )
        for name, family in _FAMILIES.items()
    ),
]
_FLAT_ENVS = [
    EnvPart(
        env.name.replace("-v0", "-Select-v0"),
        f"{env.name} as a flat env, for training a selector",
        "jc_envs.wrappers.record_selection:make_selection_env",
        defaults={"env_id": env.name},
        for_training=True,
    )
    for env in _TEXT_ENVS
]
PARTS = [*_TEXT_ENVS, *_FLAT_ENVS]
