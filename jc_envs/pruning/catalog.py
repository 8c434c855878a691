"""The table of pruners, and reading a pruner's name or a chain of them."""

from collections.abc import Mapping
from pathlib import Path
from types import MappingProxyType

from jc_envs.errors import unknown
from jc_envs.registry import Part, parts

from .methods import ReadyPruner
from .policy_file import load_policy
from .probe import Method

Stage = str | Method | ReadyPruner
Chain = Stage | tuple[Stage, ...]
"""What `prune` takes as its method."""

PRUNERS: Mapping[str, Part] = parts("pruner")
"""Every built-in pruner, by name."""
METHODS: Mapping[str, str] = MappingProxyType(
    {name: pruner.summary for name, pruner in PRUNERS.items() if not pruner.argument}
)
"""What each pruner does that takes no argument."""


def is_method(name: str) -> bool:
    """Whether the text before any colon names a pruner. `resolve_method` checks the rest."""
    return name.partition(":")[0] in PRUNERS


def resolve_method(method: Chain) -> Chain:
    """Check a method before any work is done, and load its files. `prune` takes both forms.

    A name that takes no argument stays a name, and a chain becomes a tuple.
    """
    if (isinstance(method, str) and method in METHODS) or callable(method):
        return method
    if isinstance(method, ReadyPruner):
        return method
    stages = _split(method) if isinstance(method, str) else method
    if isinstance(stages, tuple) and (len(stages) > 1 or (stages and stages is method)):
        resolved = [resolve_method(part) for part in stages]
        chain = [s for each in resolved for s in (each if isinstance(each, tuple) else [each])]
        return tuple(chain) if len(chain) > 1 else chain[0]
    name, _, argument = method.partition(":") if isinstance(method, str) else ("", "", "")
    if argument and name in PRUNERS and callable(make := PRUNERS[name].source):
        made: Stage = make(argument)
        return made
    raise unknown("pruning method", method, [pruner.usage for pruner in PRUNERS.values()])


def caveats(spec: str) -> list[str]:
    """What a report must say about the pruners in a policy such as ``bm25:20+contextcite``."""
    pruners = [PRUNERS[part.partition(":")[0]] for part in _split(spec) if is_method(part)]
    return [pruner.caveat for pruner in pruners if pruner.caveat]


def training_cost(spec: str) -> dict[str, int] | None:
    """The reader's ``questions``, ``calls`` and ``tokens`` that went into a policy's scorer."""
    for name, _, path in (part.partition(":") for part in _split(spec)):
        if name == "distilled":
            from .distilled import load_scorer

            return load_scorer(Path(path).expanduser()).training.cost.model_dump()
    return None


def met_tasks(spec: str) -> frozenset[str]:
    """The digests of the tasks that the trained pruners in a policy were trained on."""
    met: set[str] = set()
    for name, _, path in (part.partition(":") for part in _split(spec)):
        if name in PRUNERS and PRUNERS[name].argument == "PATH":
            met |= load_policy(Path(path).expanduser()).met_tasks or set()
    return frozenset(met)


def _split(spec: str) -> tuple[str, ...]:
    """A plus belongs to a path, unless a pruner's name follows it."""
    stages: list[str] = []
    for piece in spec.split("+"):
        before = PRUNERS.get(stages[-1].strip().partition(":")[0]) if stages else None
        inside_path = before and before.argument == "PATH" and not is_method(piece.strip())
        stages.append(f"{stages.pop()}+{piece}" if inside_path else piece)
    return tuple(part.strip() for part in stages)
