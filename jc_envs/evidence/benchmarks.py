"""The official files: where they are found, and how each is read."""

import hashlib
import json
import os
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

from .._util.files import cache_dir
from ..errors import UsageError, require
from .questions import Passages, Question, pieces, split_of
from .scoring import ADVERSARIAL, LOCOMO_CATEGORIES, REFUSALS

ALIASES = "id_aliases.json"
AUDIT_FILES = ("errors.json", "locomo_audit.json")


@dataclass(frozen=True)
class Benchmark:
    """One benchmark's data.

    Attributes:
        name: As `score_answer` and ``jc-envs data`` take it.
        file: The official name of its file.
        size: The questions in the official file.
        extras: Files that it reads if they lie beside that one.
    """

    name: str
    file: str
    size: int
    parse: Callable[[Path], Iterator[Question]]
    extras: tuple[str, ...] = ()

    def find(self, data_dir: str | os.PathLike[str] | None) -> Path:
        folder = Path(data_dir or cache_dir() / "data" / self.name).expanduser()
        for path in (folder / self.file, folder / "data" / self.file):
            if path.is_file():
                return path.absolute()
        raise UsageError(
            f"There is no {self.file} in {folder}. Run `jc-envs data download {self.name}`, or "
            "give the folder that holds it as data_dir."
        )

    def read(self, path: Path) -> tuple[Mapping[str, Question], str]:
        """The questions by id, and a checksum of the files. Both are kept until a file changes."""
        files = [
            file for name in (self.file, *self.extras) if (file := path.with_name(name)).exists()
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


def _titled(path: Path, joiner: str, aliases: Mapping[str, list[str]]) -> Iterator[Question]:
    for entry in _json(path):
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
    return _titled(path, "", {})


def _two_wiki(path: Path) -> Iterator[Question]:
    file = path.with_name(ALIASES)
    with _blaming(file):
        entries = _json_lines(file) if file.exists() else []
        aliases = {entry["Q_id"]: entry["aliases"] + entry["demonyms"] for entry in entries}
    return _titled(path, " ", aliases)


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
            rule = entry["category"]
            # An adversarial question's evidence points to its bait, which is no gold.
            cited = () if rule == ADVERSARIAL else entry["evidence"]
            yield Question(
                f"{name}-q{number:03}",
                entry["question"],
                REFUSALS if rule == ADVERSARIAL else (str(entry["answer"]),),
                LOCOMO_CATEGORIES[rule],
                split_of(name),
                turns,
                pieces(id for id in cited if id in turns.texts),
                rule,
            )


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
    for row in require("pyarrow.parquet", "evidence").ParquetFile(path).read().to_pylist():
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


BENCHMARKS = {
    benchmark.name: benchmark
    for benchmark in (
        Benchmark("locomo", "locomo10.json", 1986, _locomo),
        Benchmark("hotpotqa", "hotpot_dev_distractor_v1.json", 7405, _hotpot),
        Benchmark("musique", "musique_ans_v1.0_dev.jsonl", 2417, _musique),
        Benchmark("2wiki", "dev.json", 12576, _two_wiki, (ALIASES,)),
        Benchmark(
            "factconsolidation",
            "Conflict_Resolution-00000-of-00001.parquet",
            800,
            _fact_consolidation,
        ),
    )
}
