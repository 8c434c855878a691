"""Which of a person's memories harm their agent, over all its test cases."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, Literal, overload

from jc_envs import UsageError
from jc_envs._util.files import cache_dir, write_text
from jc_envs.usage import metered

from ..models import LanguageModel
from ..retrieval import make_index
from .asking import Asker
from .auditing import Auditor
from .baseline import compared, read_baseline
from .cases import Case, Cases, read_cases
from .estimate import Estimate, estimate
from .expectation import default_form
from .findings import Audit, counted, listed
from .journal import Journal
from .memory_file import MemoryFile
from .memory_judges import (
    AgentJudge,
    Judge,
    ModelJudge,
    is_model,
    load_models,
    make_grader,
)
from .store import Store
from .voting import check_votes

__all__ = ["Audit", "Estimate", "audit_memory"]

WORKERS = 8
Function = str | Callable[..., Any]


@overload
def audit_memory(
    path: str | Path, cases: Cases, *, dry_run: Literal[True], **options: Any
) -> Estimate: ...
@overload
def audit_memory(
    path: str | Path, cases: Cases, *, dry_run: Literal[False] = False, **options: Any
) -> Audit: ...
def audit_memory(  # type: ignore[misc]
    path: str | Path,
    cases: Cases,
    *,
    decide: Function | None = None,
    model: str | LanguageModel | None = None,
    model_settings: Mapping[str, Any] | None = None,
    retrieve: Function | None = None,
    top_k: int | None = None,
    relevance: str | None = None,
    match: str | None = None,
    grader: Function | LanguageModel | None = None,
    votes: int = 5,
    hold_out: float = 0.0,
    out: str | Path | None = None,
    baseline: str | Path | Audit | None = None,
    text_field: str | None = None,
    max_calls: int | None = None,
    max_queries: int = 256,
    workers: int | None = None,
    agent_version: str | None = None,
    prompts: str | Path | None = None,
    dry_run: bool = False,
    show_progress: bool = False,
) -> Audit | Estimate:
    """Give each record of a memory file its role over the cases, and each failing case its cause.

    A function is given as itself or as ``"module:function"``, and may be async.

    Args:
        path: The memory, in any format that `prune_memory` reads. It is only read.
        cases: A JSON Lines, JSON, CSV or YAML file, or dicts, with ``question`` and ``expect``.
        decide: Your agent: ``answer(records, question)`` returns text or JSON data.
        model: A model in its place: ``"hf:NAME"``, ``"openai:NAME"`` or what `load_model` returns.
        model_settings: Arguments of `load_model`, such as ``max_usd``, for models given by name.
        retrieve: Your retriever: ``search(question, records)`` returns records or ids, in order.
        top_k: Show only this many: the first of `retrieve`, or else the most similar.
        relevance: For `top_k` alone: ``lexical`` (the default) or ``sentence-transformers:NAME``.
        match: The form of a plain ``expect``: ``exact``, ``contains``, ``pattern``, ``json`` or
            ``reference``. By default ``exact``, or ``reference`` with a grader.
        grader: A model, or ``grade(answer, reference)``, which returns True or False and also gets
            ``question`` if it has such a parameter.
        votes: How many new answers must confirm a blame, if the agent proves noisy. With 1,
            nothing is repeated.
        hold_out: The share of cases that are judged before and after, and never searched.
        out: Where to write the file less its harmful records.
        baseline: An earlier audit, or its JSON file, to find `Audit.regressions` against.
        text_field: The field or column that holds the text, such as ``value.note``.
        max_calls: Stop with `CallLimitError` after this many calls. Cached answers are free.
        max_queries: The most views that one case's search may try.
        workers: Cases at once. By default 8, or 1 for a model that takes one call at a time.
        agent_version: A label for your functions, which you change when they or their data do.
            Their answers then outlast the audit. A function that is given as itself needs one
            for a stopped audit to go on.
        prompts: A folder whose ``memory_question.txt`` or ``answer_judge.txt`` replaces ours.
        dry_run: Return an `Estimate`. Only `retrieve` is called.
        show_progress: Show progress on standard error.
    """
    check_votes(votes)
    for flag, count in {
        "--top-k": top_k,
        "--workers": workers,
        "--max-queries": max_queries,
    }.items():
        if count is not None and not (isinstance(count, int) and count >= 1):
            raise UsageError(f"{flag} is {count!r}. Give 1 or more.")
    if (decide is None) == (model is None):
        raise UsageError(
            "Say who answers, with exactly one of --decide module:function and --model."
        )
    if relevance and (retrieve or not top_k):
        raise UsageError("--relevance ranks for --top-k, without --retrieve. Leave it out.")
    make_index(relevance or "lexical")
    path = Path(path).expanduser()
    check_outputs({"--out": out}, {"memory": path, "cases": cases, "baseline": baseline})
    memory = MemoryFile(path, text_field)
    asked = read_cases(cases, default_form(match, grader is not None), hold_out)
    if grader is None and (graded := [c.id for c in asked if c.expect.form == "reference"]):
        raise UsageError(f"Case {graded[0]} has a reference. Say who grades it, with --grader.")
    earlier = None if baseline is None else read_baseline(baseline, asked)

    settings = dict(model_settings or {})
    max_calls = settings.get("max_calls") if max_calls is None else max_calls
    folder = Path(settings.get("cache_dir") or cache_dir()).expanduser().absolute() / "audits"
    if isinstance(model, str) or (isinstance(grader, str) and is_model(grader)):
        settings["max_calls"] = max_calls
    elif max_calls is not None and (model or is_model(grader)):
        raise UsageError("A loaded model has its own limit. Give max_calls to load_model.")
    else:
        settings = {k: v for k, v in settings.items() if k not in ("max_calls", "cache_dir")}
    agent, grading = models = load_models(model, grader, settings)
    journal = Journal(folder, agent_version)
    judges = _judges(asked, agent or journal.load(decide or "", "--decide"), prompts)
    grade = make_grader(grader, grading, prompts, journal.load)
    search = None if retrieve is None else journal.load(retrieve, "--retrieve")
    store = Store(memory.entries, search, top_k, relevance or "lexical")
    for case, judge in judges.items() if agent else ():
        judge.check_fit(store.shown(case.question))
    if dry_run:
        return estimate(memory.read_as, store, judges, models, votes, max_queries)

    for each in set(filter(None, models)):
        each.check()
    workers = workers or (WORKERS if agent is None or agent.concurrent else 1)
    asker = Asker(
        judges, grade, journal, model_grades=bool(grading), max_calls=max_calls, workers=workers
    )
    auditor = Auditor(memory, store, asked, asker, votes, max_queries, show_progress)
    with metered("selection") as meter, journal.open(str(path.absolute())):
        auditor.run()
        if out is not None:
            write_text(Path(out).expanduser(), auditor.cleaned)
    counts = meter.counts
    audit = Audit(
        read_as=memory.read_as,
        roles=auditor.roles,
        records=auditor.records,
        cases=auditor.case_findings(),
        noise=asker.noise(),
        calls=asker.calls["agent"],
        grader_calls=asker.calls["grader"],
        reused_calls=journal.reused,
        tokens=counts["selection_prompt_tokens"] + counts["selection_reply_tokens"] or None,
        usd=counts.get("selection_usd"),
        regressions=None,
        notes=_notes(auditor, journal, agent_version),
    )
    return audit if earlier is None else compared(audit, earlier)


def check_outputs(outputs: Mapping[str, Any], inputs: Mapping[str, Any]) -> None:
    """Refuse, before any call is paid for, an output that would replace an input or another."""
    taken = {f"the {name}": path for name, path in inputs.items() if isinstance(path, (str, Path))}
    for flag, given in outputs.items():
        if given is None:
            continue
        path = Path(given).expanduser()
        if path.is_dir() or not next(up for up in path.absolute().parents if up.exists()).is_dir():
            raise UsageError(f"{path} is a folder, or lies in a file. Give {flag} a file's name.")
        for name, other in ((name, Path(other).expanduser()) for name, other in taken.items()):
            exist = path.exists() and other.exists()
            if path.samefile(other) if exist else path.resolve() == other.resolve():
                raise UsageError(f"{flag} would overwrite {name} in {other}. Name another file.")
        taken[f"the result of {flag}"] = path


def _judges(
    cases: Sequence[Case], agent: LanguageModel | Callable[..., Any], prompts: str | Path | None
) -> dict[Case, Judge]:
    if isinstance(agent, LanguageModel):
        return {c: ModelJudge(agent, c.question, c.choices or None, prompts) for c in cases}
    return {case: AgentJudge(agent, case.question) for case in cases}


def _notes(auditor: Auditor, journal: Journal, version: str | None) -> tuple[str, ...]:
    cases = auditor.case_findings()
    unsteady = sum(not (case.before.steady and case.after.steady) for case in cases)
    cut_short = sum(not found.complete for found in auditor.diagnoses.values())
    source, fix = ("a stopped audit", "run it again")
    if version is not None:
        source, fix = (f"earlier audits of version {version!r}", "change --agent-version")
    notes = {
        f"{counted(journal.reused, 'answer')} of your functions came from {source}. Their code and "
        f"files are unchanged. If a remote model or database has changed, {fix}.": journal.reused,
        f"earlier answers were not reused, since {journal.dropped} has changed.": journal.dropped,
        f"the verdict varies in {counted(unsteady, 'case')}, so the passes are unsure. Lower the "
        "temperature, or raise --votes.": unsteady,
        f"the search stopped at --max-queries, or at the model's context, in "
        f"{counted(cut_short, 'case')}. A higher limit may find more.": cut_short,
        f"the cleaned file keeps {listed(auditor.stuck)}, which the bullets below it need. Edit "
        "it by hand.": auditor.stuck,
        "--retrieve returned records that it was not given. They were left out, but no other "
        "record moved up. Let it choose among `records`.": auditor.store.ignores_removals,
        "no case passes, on any records that were tried. If the agent answers in sentences, try "
        "--match contains or --grader.": all(
            found.cause == "nothing_helps" for found in auditor.diagnoses.values()
        ),
    }
    return tuple(note for note, applies in notes.items() if applies)
