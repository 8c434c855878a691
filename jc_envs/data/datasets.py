"""What each benchmark's data consists of: where it comes from, where it goes, and its checks."""

import hashlib
import re
import shutil
from abc import ABC, abstractmethod
from collections import Counter, deque
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from .._util.files import cache_dir
from .._util.progress import progress
from ..alfworld import games, syntax
from ..errors import MissingExtraError, UsageError, unknown
from ..evidence.benchmarks import AUDIT_FILES, BENCHMARKS, LONGMEMEVAL_FILES, wrong_gold
from ..labels.examples import BANKING77_FILES, find_banking77, read_banking77
from ..task_env import SPLITS
from ..webshop import sources


class Download(NamedTuple):
    name: str
    url: str
    sha256: str | None = None
    optional: bool = False


class Dataset(ABC):
    name: str
    wanted: str
    """What a source must hold, in words for an error."""
    licence: str
    """Its authors and terms, to be shown before a download."""

    @property
    def folder(self) -> Path:
        return cache_dir().absolute() / "data" / self.name

    @abstractmethod
    def downloads(self, full: bool) -> Sequence[Download]:
        """The official files."""

    @abstractmethod
    def place(self, parts: Sequence[str]) -> str | None:
        """Where a source's file goes within `folder`, or None if it is not needed."""

    @abstractmethod
    def check(self, staged: Path) -> None:
        """Raise a `BrokenFileError` for the first new file that is not what its name says."""

    def outdated(self, staged: Path) -> set[Path]:
        """The files in `folder` that go, even where no new file takes their place."""
        return set()

    @abstractmethod
    def describe(self) -> tuple[Path, str]:
        """The folder that the env would read, and what it holds. Raises what the env would."""


class BrokenFileError(Exception):
    """A file cannot be what its name says."""


class ALFWorld(Dataset):
    name = "alfworld"
    wanted = f"<split>/<task>/<trial>/{games.GAME_FILE}, as in json_2.1.3_tw-pddl.zip"
    licence = "ALFWorld is by Shridhar et al., under the MIT licence."

    def downloads(self, full: bool) -> Sequence[Download]:
        if full:
            raise UsageError("--full is for webshop. ALFWorld has one set of games: leave it out.")
        name = "json_2.1.3_tw-pddl.zip"
        releases = "https://github.com/alfworld/alfworld/releases/download"
        return [Download(name, f"{releases}/0.4.2/{name}")]

    def place(self, parts: Sequence[str]) -> str | None:
        match parts:
            case [*_, split, task, trial, games.GAME_FILE] if (
                split in games.SPLIT_FOLDERS.values()
                and re.fullmatch(r"\w[\w-]*/\w[\w-]*", f"{task}/{trial}")
            ):
                return f"{games.GAMES_FOLDER}/{split}/{task}/{trial}/{games.GAME_FILE}"
        return None

    def check(self, staged: Path) -> None:
        root = staged / games.GAMES_FOLDER
        paths = sorted(root.glob(f"*/*/*/{games.GAME_FILE}"))
        grammars = set()
        with progress("Checking games", len(paths)) as advance:
            for path in paths:
                try:
                    grammars.add(syntax.grammar_name(games.parse_game(path.read_bytes())))
                except ValueError as error:
                    raise BrokenFileError(f"{path.relative_to(root)}: {error}") from None
                advance()
        if len(grammars) > 1:
            raise BrokenFileError(f"it mixes the grammars {' and '.join(sorted(grammars))}")
        if not any(next(games.scan(root, split), None) for split in games.SPLIT_FOLDERS):
            raise BrokenFileError("none of its games is a solvable one of the six task types")

    def outdated(self, staged: Path) -> set[Path]:
        """A split is replaced as a whole. The others stay, and must have the same grammar."""
        old, new = self.folder / games.GAMES_FOLDER, staged / games.GAMES_FOLDER
        kept = [s for s, name in games.SPLIT_FOLDERS.items() if not (new / name).exists()]
        ours, theirs = _grammars(old, kept), _grammars(new, list(games.SPLIT_FOLDERS))
        if ours - theirs:
            raise UsageError(
                f"These games have the {theirs.pop()!r} grammar, and would stand beside splits "
                f"in the {ours.pop()!r} grammar. Nothing was changed. Delete {self.folder} first, "
                "or unpack the games elsewhere and pass that folder as data_dir."
            )
        pattern = f"*/*/{games.GAME_FILE}"
        return {path for split in new.iterdir() for path in (old / split.name).glob(pattern)}

    def describe(self) -> tuple[Path, str]:
        root = games.find_games(None)
        counts = {split: len(list(games.scan(root, split))) for split in games.SPLIT_FOLDERS}
        if not any(counts.values()):
            raise UsageError(f"No ALFWorld games in {root}. {games.MEND}")
        text = ", ".join(f"{count:,} {split}" for split, count in counts.items()) + " games"
        if tuple(counts.values()) != (3553, 140, 134):
            text += " (the benchmark has 3,553, 140 and 134)"
        grammars = " and ".join(map(repr, sorted(_grammars(root, list(counts)))))
        return (
            root.parent if root.name == games.GAMES_FOLDER else root,
            f"{text}; grammar {grammars}",
        )


def _grammars(root: Path, splits: Sequence[str]) -> set[str]:
    firsts = filter(None, (next(games.scan(root, split), None) for split in splits))
    return {syntax.grammar_name(games.read_game(root, task_id)) for task_id, _ in firsts}


def _on_drive(name: str, file_id: str, sha256: str | None = None) -> Download:
    address = "https://drive.usercontent.google.com/download"
    return Download(name, f"{address}?id={file_id}&export=download&confirm=t", sha256)


_HUMAN = _on_drive(
    sources.HUMAN_INSTRUCTIONS,
    "14Kb5SPBk_jfdLZ_CDBNitW98QLDlKR5O",
    "cf78667548a71786e1d9049c24b802e48e1084ad4bb021cae56ce1f6d96954a3",
)
_SMALL = (
    _on_drive(
        "items_ins_v2_1000.json",
        "1IduG0xl544V_A_jv3tHXC0kyFi7PnyBu",
        "f88a36314a397b53b3d9c3fa5878e5f7b26d35019a51ec83fbedeca61a948f6f",
    ),
    _on_drive(
        "items_shuffle_1000.json",
        "1EgHdxQ_YxqIQlvvq5iKlCrkEKR6-j0Ib",
        "30a4765c3a327af72d9a9a95a6b2486d516f0fa1d3ecd83681901ce82a21b269",
    ),
    _HUMAN,
)
_FULL = (
    _HUMAN,
    _on_drive("items_ins_v2.json", "1s2j6NgHljiZzQNL3veZaAiyW_qDEgBNi"),
    _on_drive("items_shuffle.json", "1A2whVgOO0euk5O13n2iYDM0bQRkkRduB"),
)
_PRODUCT_FILES = [products for products, _ in sources.CATALOGS.values()]


class WebShop(Dataset):
    name = "webshop"
    wanted = ", ".join(file.name for file in _SMALL) + ", or those of the full catalogue"
    licence = "WebShop is by Yao et al., under the MIT licence."

    def downloads(self, full: bool) -> Sequence[Download]:
        return _FULL if full else _SMALL

    def place(self, parts: Sequence[str]) -> str | None:
        names = [sources.TITLE_NOUNS, *(file.name for file in (*_SMALL, *_FULL))]
        return parts[-1] if parts[-1] in names else None

    def check(self, staged: Path) -> None:
        for path in sorted(staged.iterdir()):
            keyed = path.name not in _PRODUCT_FILES
            try:
                deque(sources.read_entries(path, f"Checking {path.name}", keyed=keyed), maxlen=0)
            except UsageError as error:
                cause = str(error).partition(" is broken: ")[2].partition(". ")[0]
                raise BrokenFileError(
                    f"{path.name} is cut short, or is a web page or other file ({cause})"
                ) from None

    def describe(self) -> tuple[Path, str]:
        default = sources.find_sources(None, None)
        notes = [f"{default.catalog} catalogue"]
        for file in _FULL if default.catalog == "full" else _SMALL:
            if file.sha256:
                with (self.folder / file.name).open("rb") as stream:
                    if hashlib.file_digest(stream, "sha256").hexdigest() != file.sha256:
                        notes.append(f"{file.name} differs from the official file")
        if not default.title_nouns.is_file():
            notes.append(f"no {sources.TITLE_NOUNS}, so the first use needs spaCy's English model")
        return self.folder, "; ".join(notes)


class Questions(Dataset):
    """An evidence benchmark: one file of questions, and perhaps others beside it."""

    def __init__(
        self, name: str, licence: str, *files: Download, beside: Sequence[str] = ()
    ) -> None:
        self.name, self.licence, self._files = name, licence, files
        self._benchmark = benchmark = BENCHMARKS[name]
        self._question_files = (benchmark.file, *benchmark.other_files)
        self._names = (*self._question_files, *benchmark.extras, *beside)
        self.wanted = " or ".join(self._question_files)

    def downloads(self, full: bool) -> Sequence[Download]:
        if full:
            raise UsageError(f"--full is for webshop. {self.name} has one size: leave it out.")
        return self._files

    def place(self, parts: Sequence[str]) -> str | None:
        return parts[-1] if parts[-1] in self._names else None

    def check(self, staged: Path) -> None:
        # A file that comes alone is checked against the questions that are in place.
        if not self._present(staged):
            if not self._present(self.folder):
                raise BrokenFileError(f"{self.wanted} is missing")
            shutil.copy(self._present(self.folder)[0], staged)
        try:
            for path in self._present(staged):
                self._summary(path)
        except MissingExtraError:
            raise
        except UsageError as error:
            raise BrokenFileError(str(error).removesuffix(". Get it again.")) from None

    def describe(self) -> tuple[Path, str]:
        return self.folder, f"{self._summary(self._benchmark.find(None))}. {self.licence}"

    def _present(self, folder: Path) -> list[Path]:
        return [folder / name for name in self._question_files if (folder / name).exists()]

    def _summary(self, path: Path) -> str:
        questions, size = self._benchmark.read(path)[0].values(), self._benchmark.size
        counts = Counter(question.split for question in questions)
        notes = [", ".join(f"{counts[split]:,} {split}" for split in SPLITS) + " questions"]
        if len(questions) != size:
            notes[0] += f" (the benchmark has {size:,} in all)"
        notes += [
            f"no {name}" for name in self._benchmark.extras if not path.with_name(name).exists()
        ]
        if any(path.with_name(name).exists() for name in AUDIT_FILES):
            notes.append(f"{len(wrong_gold(path))} known to have a wrong answer")
        return "; ".join(notes)


class HotpotQA(Questions):
    """The authors' JSON file, or the Parquet file of the Hugging Face data set."""

    def place(self, parts: Sequence[str]) -> str | None:
        # The data set's fullwiki folder has another file of the same name.
        return None if "fullwiki" in parts[-2:] else super().place(parts)

    def outdated(self, staged: Path) -> set[Path]:
        """Either form replaces the other."""
        return set(self._present(self.folder))


class LongMemEval(Questions):
    """The long histories, and the same questions with only their evidence sessions."""

    def describe(self) -> tuple[Path, str]:
        try:
            path = self._benchmark.find(None, LONGMEMEVAL_FILES["s"])
        except UsageError as error:
            if self._present(self.folder):
                raise UsageError(f"{error} What is there serves only history=oracle.") from None
            raise
        return self.folder, f"{self._summary(path)}. {self.licence}"


class Banking77(Dataset):
    name = "banking77"
    wanted = " and ".join(BANKING77_FILES.values())
    licence = "Banking77 is by Casanueva et al., under CC BY 4.0."

    def downloads(self, full: bool) -> Sequence[Download]:
        if full:
            raise UsageError("--full is for webshop. banking77 has one size: leave it out.")
        folder = f"{_GITHUB}/PolyAI-LDN/task-specific-datasets/57ec275/banking_data"
        checksums = {
            "train.csv": "b06e26ac675513959a63135f11b94ea7786ed02da65db93a5650d8838cbc664b",
            "test.csv": "d12d6e3bc4c3103966ae786dc435913c0c563dfa328f5a3646d0e62cfeeb474d",
        }
        return [Download(name, f"{folder}/{name}", sha256) for name, sha256 in checksums.items()]

    def place(self, parts: Sequence[str]) -> str | None:
        return parts[-1] if parts[-1] in BANKING77_FILES.values() else None

    def check(self, staged: Path) -> None:
        for name in BANKING77_FILES.values():
            if not (staged / name).exists():
                raise BrokenFileError(f"{name} is missing, and both files must come together")
        try:
            read_banking77(staged)
        except UsageError as error:
            raise BrokenFileError(str(error).removesuffix(".")) from None

    def describe(self) -> tuple[Path, str]:
        folder = find_banking77(None)
        counts = Counter(example.split for example in read_banking77(folder).examples.values())
        sizes = ", ".join(f"{counts[split]:,} {split}" for split in SPLITS)
        return folder, f"{sizes} messages. {self.licence}"


_LONGMEMEVAL = "https://huggingface.co/datasets/xiaowu0162/longmemeval-cleaned/resolve/98d7416"
_GITHUB = "https://raw.githubusercontent.com"
_QUESTIONS = (
    Questions(
        "locomo",
        "LoCoMo is by Maharana et al., and its audit by dial481. Both are under CC BY-NC 4.0: "
        "for non-commercial use only.",
        Download(
            "locomo10.json",
            f"{_GITHUB}/snap-research/LoCoMo/3eb6f2c/data/locomo10.json",
            "79fa87e90f04081343b8c8debecb80a9a6842b76a7aa537dc9fdf651ea698ff4",
        ),
        Download(
            "errors.json", f"{_GITHUB}/dial481/locomo-audit/9493fb4/errors.json", optional=True
        ),
        beside=AUDIT_FILES,
    ),
    HotpotQA(
        "hotpotqa",
        "HotpotQA is by Yang et al., under CC BY-SA 4.0.",
        Download(
            "hotpot_dev_distractor_v1.json",
            "http://curtis.ml.cmu.edu/datasets/hotpot/hotpot_dev_distractor_v1.json",
        ),
    ),
    Questions(
        "musique",
        "MuSiQue is by Trivedi et al., under CC BY 4.0.",
        _on_drive("musique_v1.0.zip", "1tGdADlNjWFaHLeZZGShh2IRcpO6Lv24h"),
    ),
    Questions(
        "2wiki",
        "2WikiMultiHopQA is by Ho et al., under Apache-2.0.",
        Download(
            "data_ids_april7.zip",
            "https://www.dropbox.com/s/ms2m13252h6xubs/data_ids_april7.zip?dl=1",
        ),
    ),
    Questions(
        "factconsolidation",
        "FactConsolidation is from MemoryAgentBench, by Hu et al., under the MIT licence.",
        Download(
            "Conflict_Resolution-00000-of-00001.parquet",
            "https://huggingface.co/datasets/ai-hyz/MemoryAgentBench/resolve/main/data/"
            "Conflict_Resolution-00000-of-00001.parquet",
        ),
    ),
    LongMemEval(
        "longmemeval",
        "LongMemEval is by Wu et al., under the MIT licence.",
        Download(LONGMEMEVAL_FILES["s"], f"{_LONGMEMEVAL}/{LONGMEMEVAL_FILES['s']}"),
        Download(
            LONGMEMEVAL_FILES["oracle"],
            f"{_LONGMEMEVAL}/{LONGMEMEVAL_FILES['oracle']}",
            "821a2034d219ab45846873dd14c14f12cfe7776e73527a483f9dac095d38620c",
            optional=True,
        ),
    ),
)
DATASETS = {dataset.name: dataset for dataset in (ALFWorld(), WebShop(), Banking77(), *_QUESTIONS)}


def find_dataset(name: str) -> Dataset:
    """A data set by its name or its env's id."""
    key = name.lower().removesuffix("-v0").replace("twowiki", "2wiki")
    if key not in DATASETS:
        raise unknown("data set", name, DATASETS)
    return DATASETS[key]
