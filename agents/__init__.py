"""Actors, memories, learned policies and model clients."""

from typing import TYPE_CHECKING

from jc_envs._util.lazy import lazy_names

if TYPE_CHECKING:
    from .audit.findings import Audit
    from .audit.lint_findings import Lint
    from .audit.linting import lint_memory
    from .audit.memory_audit import audit_memory
    from .audit.memory_pruning import prune_memory
    from .audit.memory_report import MemoryReport
    from .audit.settings import AgentSettings
    from .language.actor import ActorSettings, LanguageModelActor
    from .language.reader import Reader
    from .memories import MemorySettings, load_memory, make_memory
    from .model_free import CaseBasedActor, ModelFreeSynthesizer
    from .model_free.rule_actor import RuleActor
    from .models import load_model
    from .retrieval import similarities
    from .store.applying import Applied, apply_plan
    from .training.export import save_policy
    from .training.keeper import train_keeper
    from .training.scorer import train_scorer
    from .training.selector import train_selector
    from .transcript import trajectory_text
else:
    __getattr__ = lazy_names(
        __name__,
        {
            "ActorSettings": ".language.actor",
            "AgentSettings": ".audit.settings",
            "Applied": ".store.applying",
            "Audit": ".audit.findings",
            "CaseBasedActor": ".model_free",
            "LanguageModelActor": ".language.actor",
            "Lint": ".audit.lint_findings",
            "MemoryReport": ".audit.memory_report",
            "MemorySettings": ".memories",
            "ModelFreeSynthesizer": ".model_free",
            "Reader": ".language.reader",
            "RuleActor": ".model_free.rule_actor",
            "apply_plan": ".store.applying",
            "audit_memory": ".audit.memory_audit",
            "lint_memory": ".audit.linting",
            "load_memory": ".memories",
            "load_model": ".models",
            "make_memory": ".memories",
            "prune_memory": ".audit.memory_pruning",
            "save_policy": ".training.export",
            "similarities": ".retrieval",
            "train_keeper": ".training.keeper",
            "train_scorer": ".training.scorer",
            "train_selector": ".training.selector",
            "trajectory_text": ".transcript",
        },
    )

__all__ = [
    "ActorSettings",
    "AgentSettings",
    "Applied",
    "Audit",
    "CaseBasedActor",
    "LanguageModelActor",
    "Lint",
    "MemoryReport",
    "MemorySettings",
    "ModelFreeSynthesizer",
    "Reader",
    "RuleActor",
    "apply_plan",
    "audit_memory",
    "lint_memory",
    "load_memory",
    "load_model",
    "make_memory",
    "prune_memory",
    "save_policy",
    "similarities",
    "train_keeper",
    "train_scorer",
    "train_selector",
    "trajectory_text",
]
