"""A user's own questions and documents, in one JSON Lines, JSON or CSV file."""

import hashlib
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import (
    AliasChoices,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationError,
    model_validator,
)

from .._util.words import has_unspaced
from ..errors import UsageError, unknown
from ..task_digest import task_digest
from ..task_env import SPLITS
from .env import Categories, EvidenceEnv, Folder
from .questions import Passages, Question, split_of
from .rows import read_rows

_Text = Annotated[str, Field(min_length=1)]
_OneOrMore = BeforeValidator(lambda value: value if isinstance(value, list) else [value])
_SHARED = "documents"


class _Entry(BaseModel):
    model_config = ConfigDict(coerce_numbers_to_str=True, str_strip_whitespace=True)

    id: _Text | None = None
    corpus: _Text = _SHARED

    @model_validator(mode="before")
    @classmethod
    def _without_blanks(cls, value: Any) -> Any:
        """An export from a table has every key on every line."""
        given = value if isinstance(value, dict) else {"text": value}
        return {key: item for key, item in given.items() if item not in (None, "")}


class _Document(_Entry):
    text: _Text
    title: str = ""


class _Question(_Entry):
    question: _Text
    answer: Annotated[list[_Text], _OneOrMore] = Field(
        min_length=1, validation_alias=AliasChoices("answer", "answers")
    )
    documents: Annotated[list[_Document], _OneOrMore] | None = None
    evidence: Annotated[list[_Text], _OneOrMore] = []
    category: _Text = "all"
    split: Literal["train", "dev", "test"] | None = None


class QuestionsEnv(EvidenceEnv):
    """Your own questions and documents. See `EvidenceEnv`.

    The file holds one JSON object a line, or a JSON array of them, or it is a ``.csv`` or ``.tsv``
    table whose header has the keys. Each entry is a question or a document:

    - A question has ``question`` and ``answer``, which may be a list of accepted answers. It may
      have ``id``, ``category``, ``split``, ``evidence`` (the ids or titles of its gold documents)
      and its own list of ``documents``, each a string or as below.
    - A document has ``text``, and may have ``title`` and ``id``, by default its place from 0.
      Questions with no list of their own share the documents that have their ``corpus``, or
      those that have none.

    Other keys are ignored. In a table, write a list as ``["one", "two"]``. The score is the best
    `answer_f1` over the accepted answers.

    A question that stands in several splits with the same answer is used only in the one that is
    held out the most, so that nothing learns a test question.

    Args:
        path: The file, in UTF-8.
    """

    benchmark = "questions"

    def __init__(
        self,
        path: Folder = None,
        categories: Categories = None,
        split: str = "train",
        render_mode: str | None = None,
    ) -> None:
        super().__init__(path, categories, split, render_mode)

    def list_tasks(self, split: str) -> Iterable[str]:
        held_out_more = SPLITS[SPLITS.index(split) + 1 :]
        taken = {self._digest(q) for q in self.questions.values() if q.split in held_out_more}
        in_split = (q for q in self.questions.values() if q.split == split)
        return [question.id for question in in_split if self._digest(question) not in taken]

    def list_all_tasks(self) -> Iterable[str]:
        return self.questions

    def _digest(self, question: Question) -> str:
        return task_digest(question.text, self.task_answer(question.id))

    def _load(self, data_dir: Folder) -> tuple[Mapping[str, Question], str]:
        if data_dir is None:
            raise UsageError("Questions-v0 needs your file. Give --env-arg path=FILE.jsonl.")
        path = Path(data_dir).expanduser()
        try:
            text = path.read_text(encoding="utf-8-sig")
        except OSError as error:
            raise UsageError(f"Cannot read the questions in {path}: {error.strerror}.") from None
        except UnicodeDecodeError:
            raise UsageError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
        questions = _parse(text, path)
        if any(has_unspaced(question.text) for question in questions.values()):
            self.revision = 2
        return questions, hashlib.sha256(text.encode()).hexdigest()


class _Shelf:
    """Documents, and the names by which evidence may cite them."""

    def __init__(self, name: str | None = None) -> None:
        self._texts: dict[str, str] = {}
        self._titled: dict[str, set[str]] = defaultdict(set)
        self.passages = Passages(self._texts, name)

    def add(self, document: _Document) -> None:
        id = document.id or str(len(self._texts))
        if id in self._texts:
            raise UsageError(f"Two documents have the id {id!r}. Give each its own.")
        self._texts[id] = f"{document.title}: {document.text}" if document.title else document.text
        self._titled[document.title].add(id)

    def cite(self, names: Sequence[str]) -> tuple[frozenset[str], ...]:
        if len(names) == 1 and not self._has(names[0]):  # A table's cell, such as "a; b".
            parts = [part.strip() for part in re.split("[;,|]", names[0])]
            names = parts if all(map(self._has, parts)) else names
        for name in names:
            if not self._has(name):
                raise UsageError(f"The evidence {name!r} is the id or title of no document of it.")
        cited = ({name} if name in self._texts else self._titled[name] for name in names)
        return tuple(dict.fromkeys(map(frozenset, cited)))

    def _has(self, name: str) -> bool:
        return bool(name) and (name in self._texts or name in self._titled)


def _parse(text: str, path: Path) -> dict[str, Question]:
    asked: dict[str, _Question] = {}
    shelves: dict[str, _Shelf] = {}
    for place, row in read_rows(text, path):
        with _at(path, place):
            entry = _entry(row)
            if isinstance(entry, _Question):
                asked[place] = entry
            else:
                shelves.setdefault(entry.corpus, _Shelf(entry.corpus)).add(entry)
    if not asked:
        raise UsageError(f'{path} has no question. Add entries with "question" and "answer".')
    questions: dict[str, Question] = {}
    for place, entry in asked.items():
        with _at(path, place):
            id, shelf = entry.id or f"q{len(questions):04}", _shelf_of(entry, shelves)
            if id in questions:
                raise UsageError(f"Two questions have the id {id!r}. Give each its own.")
            questions[id] = Question(
                id,
                entry.question,
                tuple(entry.answer),
                entry.category,
                entry.split or split_of(entry.question),
                shelf.passages,
                shelf.cite(entry.evidence),
            )
    return questions


def _entry(value: object) -> _Question | _Document:
    if not isinstance(value, dict) or not (value.get("question") or value.get("text")):
        raise UsageError('Give an object with "question" and "answer", or with "text".')
    return (_Question if value.get("question") else _Document).model_validate(value)


def _shelf_of(entry: _Question, shelves: Mapping[str, _Shelf]) -> _Shelf:
    if entry.documents is not None:
        shelf = _Shelf()
        for document in entry.documents:
            shelf.add(document)
        return shelf
    if not shelves:
        raise UsageError('It has no documents. Give it "documents", or add entries with "text".')
    if entry.corpus not in shelves:
        raise unknown("corpus", entry.corpus, shelves)
    return shelves[entry.corpus]


@contextmanager
def _at(path: Path, place: str) -> Iterator[None]:
    try:
        yield
    except ValidationError as error:
        problem = error.errors()[0]
        key = ".".join(map(str, problem["loc"]))
        raise UsageError(f"{path}, {place}: {key}: {problem['msg']}.") from None
    except UsageError as error:
        raise UsageError(f"{path}, {place}: {error}") from None
