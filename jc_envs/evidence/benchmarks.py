"""The official files: where they are found, and how each is read."""

import hashlib
import itertools
import json
import os
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path
from typing import Any

from .._util.files import cache_dir
from .._util.seeding import stable_seed
from ..errors import UsageError, require
from .longmemeval import longmemeval_question
from .questions import Passages, Question, pieces, split_of
from .scoring import ADVERSARIAL, LOCOMO_CATEGORIES, REFUSALS, TEMPORAL

ALIASES = "id_aliases.json"
AUDIT_FILES = ("errors.json", "locomo_audit.json")
HOTPOT_PARQUET = "validation-00000-of-00001.parquet"
LONGMEMEVAL_FILES = {"s": "longmemeval_s_cleaned.json", "oracle": "longmemeval_oracle.json"}


@dataclass(frozen=True)
class Benchmark:
    """One benchmark's data.

    Attributes:
        name: As `score_answer` and ``jc-envs data`` take it.
        file: The official name of its file.
        size: The questions in the official file.
        extras: Files that it reads if they lie beside that one.
        other_files: The names of files that hold the same questions in another form.
    """

    name: str
    file: str
    size: int
    parse: Callable[[Path], Iterator[Question]]
    extras: tuple[str, ...] = ()
    other_files: tuple[str, ...] = ()

    def find(self, data_dir: str | os.PathLike[str] | None, file: str | None = None) -> Path:
        """The path of `file` or, by default, of the first of its files that is there."""
        folder = Path(data_dir or cache_dir() / "data" / self.name).expanduser()
        names = [file] if file else [self.file, *self.other_files]
        for name, inside in itertools.product(names, ("", "data", "distractor")):
            if (path := folder / inside / name).is_file():
                return path.absolute()
        raise UsageError(
            f"There is no {names[0]} in {folder}. Run `jc-envs data download {self.name}`, or "
            "give the folder that holds it as data_dir."
        )

    def read(self, path: Path) -> tuple[Mapping[str, Question], str]:
        """The questions by id, and a checksum of the files. Both are kept until a file changes."""
        files = [
            file for name in (path.name, *self.extras) if (file := path.with_name(name)).exists()
        ]
        return _read(self, tuple((f, f.stat().st_mtime_ns, f.stat().st_size) for f in files))


@lru_cache(8)
def _read(
    benchmark: Benchmark, stamps: tuple[tuple[Path, int, int], ...]
) -> tuple[Mapping[str, Question], str]:
    path = stamps[0][0]
    with _blaming(path):
        questions = {question.id: question for question in benchmark.parse(path)}
        if not questions:
            raise ValueError("it holds no question")
    return questions, hashlib.sha256(b"".join(f.read_bytes() for f, *_ in stamps)).hexdigest()


@contextmanager
def _blaming(path: Path) -> Iterator[None]:
    try:
        yield
    except UsageError:
        raise
    except (OSError, ValueError, LookupError, TypeError, AttributeError) as error:
        cause = f"an entry lacks {error}" if isinstance(error, KeyError) else f"{error!s:.200}"
        raise UsageError(
            f"{path.name} is cut short, or is not the benchmark's file ({cause}). Get it again."
        ) from None


def _json(path: Path) -> Any:
    return json.loads(path.read_bytes())


def _json_lines(path: Path) -> list[Any]:
    return [json.loads(line) for line in path.read_bytes().splitlines() if line.strip()]


def _parquet(path: Path) -> list[Any]:
    return list(require("pyarrow.parquet", "evidence").ParquetFile(path).read().to_pylist())


def _titled(
    entries: list[Any], joiner: str, aliases: Mapping[str, list[str]]
) -> Iterator[Question]:
    for entry in entries:
        texts: dict[str, str] = {}
        ids: dict[str, set[str]] = {}
        for place, (title, sentences) in enumerate(entry["context"]):
            texts[str(place)] = f"{title}: {joiner.join(sentences)}"
            ids.setdefault(title, set()).add(str(place))
        titles = dict.fromkeys(title for title, _ in entry["supporting_facts"])
        yield Question(
            entry["_id"],
            entry["question"],
            (entry["answer"], *aliases.get(entry.get("answer_id"), ())),
            entry["type"],
            split_of(entry["question"]),
            Passages(texts),
            tuple(frozenset(ids.get(title, ())) for title in titles),
        )


def _hotpot(path: Path) -> Iterator[Question]:
    if path.suffix != ".parquet":
        return _titled(_json(path), "", {})
    entries = []
    for row in _parquet(path):
        context, facts = row["context"], row["supporting_facts"]
        # Hugging Face has a fullwiki file of the same name, whose paragraphs often lack the gold.
        if not set(facts["title"]) <= set(context["title"]):
            raise ValueError("gold paragraphs are missing: take the file in distractor/")
        paragraphs = list(zip(context["title"], context["sentences"], strict=True))
        cited = list(zip(facts["title"], facts["sent_id"], strict=True))
        entries.append({**row, "_id": row["id"], "context": paragraphs, "supporting_facts": cited})
    return _titled(entries, "", {})


def _two_wiki(path: Path) -> Iterator[Question]:
    file = path.with_name(ALIASES)
    with _blaming(file):
        entries = _json_lines(file) if file.exists() else []
        aliases = {entry["Q_id"]: entry["aliases"] + entry["demonyms"] for entry in entries}
    return _titled(_json(path), " ", aliases)


def _musique(path: Path) -> Iterator[Question]:
    for entry in _json_lines(path):
        paragraphs = {str(paragraph["idx"]): paragraph for paragraph in entry["paragraphs"]}
        yield Question(
            entry["id"],
            entry["question"],
            (entry["answer"], *entry["answer_aliases"]),
            f"{entry['id'].partition('hop')[0]}-hop",
            split_of(entry["question"]),
            Passages({id: f"{p['title']}: {p['paragraph_text']}" for id, p in paragraphs.items()}),
            pieces(id for id, paragraph in paragraphs.items() if paragraph["is_supporting"]),
        )


def _locomo(path: Path) -> Iterator[Question]:
    for sample in _json(path):
        name = sample["sample_id"]
        turns = Passages(dict(_turns(sample["conversation"])), name)
        for number, entry in enumerate(sample["qa"]):
            yield _locomo_question(f"{name}-q{number:03}", entry, split_of(name), turns)


def _locomo_question(id: str, entry: Mapping[str, Any], split: str, turns: Passages) -> Question:
    """One question, with the hint or the choice that the authors' program adds to it."""
    rule = entry["category"]
    question = Question(id, entry["question"], REFUSALS, LOCOMO_CATEGORIES[rule], split, turns)
    if rule == ADVERSARIAL:
        # Its evidence points to the bait, which is no gold.
        bait = str(entry["adversarial_answer" if "adversarial_answer" in entry else "answer"])
        first, second = "Not mentioned in the conversation", bait
        if stable_seed("choice", id) % 2:
            first, second = second, first
        hint = f"Choose one of these two answers: (a) {first} (b) {second}"
        return replace(question, rule=rule, hint=hint, choices=(first, second), unanswerable=True)
    hint = "Give an approximate date, worked out from the date of the conversation."
    return replace(
        question,
        answers=(str(entry["answer"]),),
        evidence=pieces(turn for turn in _cited_turns(entry["evidence"]) if turn in turns.texts),
        rule=rule,
        hint=hint if rule == TEMPORAL else "",
    )


def _cited_turns(evidence: list[str]) -> list[str]:
    """Some entries pack several ids or misspell one: ``D8:6; D9:17``, ``D:11:26``, ``D30:05``."""
    cited = re.findall(r"D:?(\d+):(\d+)", " ".join(evidence))
    return [f"D{int(session)}:{int(turn)}" for session, turn in cited]


def _turns(conversation: Mapping[str, Any]) -> Iterator[tuple[str, str]]:
    sessions = [key for key in conversation if re.fullmatch(r"session_\d+", key)]
    for session in sorted(sessions, key=lambda key: int(key.removeprefix("session_"))):
        date = conversation[f"{session}_date_time"]
        for turn in conversation[session]:
            image = f" [{turn['blip_caption']}]" if turn.get("blip_caption") else ""
            yield turn["dia_id"], f"({date}) {turn['speaker']}: {turn['text']}{image}"


def wrong_gold(locomo: Path) -> set[str]:
    """The ids of LoCoMo's questions whose answer the audit beside its file finds wrong."""
    audit = next((file for name in AUDIT_FILES if (file := locomo.with_name(name)).exists()), None)
    if audit is None:
        raise UsageError(
            f"skip_wrong_gold needs the {AUDIT_FILES[0]} of dial481/locomo-audit in "
            f"{locomo.parent}. `jc-envs data download locomo` fetches it."
        )
    names = [sample["sample_id"] for sample in _json(locomo)]
    with _blaming(audit):
        places = [
            re.findall(r"\d+", fault["question_id"])
            for fault in _json(audit)
            if fault["error_type"] != "WRONG_CITATION"
        ]
        return {f"{names[int(sample)]}-q{int(number):03}" for sample, number in places}


def _fact_consolidation(path: Path) -> Iterator[Question]:
    lists: dict[str, Passages] = {}
    for row in _parquet(path):
        kind, context = row["metadata"]["source"].removeprefix("factconsolidation_"), row["context"]
        if context not in lists:  # The single-hop and multi-hop rows of a size share their facts.
            facts = re.finditer(r"^(\d+)\. .*", context, re.MULTILINE)
            name = f"facts_{kind.partition('_')[2]}"
            taken = any(passages.name == name for passages in lists.values())
            lists[context] = Passages({f[1]: f[0] for f in facts}, kind if taken else name)
        for number, (text, answers) in enumerate(
            zip(row["questions"], row["answers"], strict=True)
        ):
            yield Question(
                f"{kind}-q{number:03}", text, tuple(answers), kind, split_of(text), lists[context]
            )


def _longmemeval(path: Path) -> Iterator[Question]:
    return map(longmemeval_question, _json(path))


BENCHMARKS = {
    benchmark.name: benchmark
    for benchmark in (
        Benchmark("locomo", "locomo10.json", 1986, _locomo),
        Benchmark(
            "hotpotqa",
            "hotpot_dev_distractor_v1.json",
            7405,
            _hotpot,
            other_files=(HOTPOT_PARQUET,),
        ),
        Benchmark("musique", "musique_ans_v1.0_dev.jsonl", 2417, _musique),
        Benchmark("2wiki", "dev.json", 12576, _two_wiki, (ALIASES,)),
        Benchmark(
            "factconsolidation",
            "Conflict_Resolution-00000-of-00001.parquet",
            800,
            _fact_consolidation,
        ),
        Benchmark(
            "longmemeval",
            LONGMEMEVAL_FILES["s"],
            500,
            _longmemeval,
            other_files=(LONGMEMEVAL_FILES["oracle"],),
        ),
    )
}
