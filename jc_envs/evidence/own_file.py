"""A user's own questions and documents, in one JSON Lines file."""

import hashlib
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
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
from pydantic_core import from_json

from ..errors import UsageError, unknown
from .env import Categories, EvidenceEnv, Folder
from .questions import Passages, Question, split_of
from .scoring import Marks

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

    A line of the file is a question or a document:

    - A question has ``question`` and ``answer``, which may be a list of accepted answers. It may
      have ``id``, ``category``, ``split``, ``evidence`` (the ids or titles of its gold documents)
      and its own list of ``documents``, each a string or as below.
    - A document has ``text``, and may have ``title`` and ``id``, by default its place from 0.
      Questions with no list of their own share the documents that have their ``corpus``, or
      those that have none.

    Other keys are ignored. The score is MuSiQue's: the best F1 over the accepted answers.

    Args:
        path: The file, in UTF-8.
    """

    benchmark = "musique"

    def __init__(
        self,
        path: Folder = None,
        categories: Categories = None,
        split: str = "train",
        render_mode: str | None = None,
    ) -> None:
        super().__init__(path, categories, split, render_mode)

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
        return _parse(text, path), hashlib.sha256(text.encode()).hexdigest()

    def _mark(self, question: Question, answer: str) -> Marks:
        # The answer "A" is normalised to nothing, and a blank reply would match it.
        return super()._mark(question, answer) if answer.strip() else Marks(0.0, 0.0, False)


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
        for name in names:
            if name not in self._texts and name not in self._titled:
                raise UsageError(f"The evidence {name!r} is the id or title of no document of it.")
        cited = ({name} if name in self._texts else self._titled[name] for name in names)
        return tuple(dict.fromkeys(map(frozenset, cited)))


def _parse(text: str, path: Path) -> dict[str, Question]:
    asked: dict[int, _Question] = {}
    shelves: dict[str, _Shelf] = {}
    for number, line in enumerate(text.split("\n"), 1):
        if line.strip():
            with _at(path, number):
                entry = _entry(line)
                if isinstance(entry, _Question):
                    asked[number] = entry
                else:
                    shelves.setdefault(entry.corpus, _Shelf(entry.corpus)).add(entry)
    if not asked:
        raise UsageError(f'{path} has no question. Add lines with "question" and "answer".')
    questions: dict[str, Question] = {}
    for number, entry in asked.items():
        with _at(path, number):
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


def _entry(line: str) -> _Question | _Document:
    value = from_json(line)
    if not isinstance(value, dict) or not (value.get("question") or value.get("text")):
        raise UsageError('Give one object a line, with "question" and "answer", or with "text".')
    return (_Question if value.get("question") else _Document).model_validate(value)


def _shelf_of(entry: _Question, shelves: Mapping[str, _Shelf]) -> _Shelf:
    if entry.documents is not None:
        shelf = _Shelf()
        for document in entry.documents:
            shelf.add(document)
        return shelf
    if not shelves:
        raise UsageError('It has no documents. Give it "documents", or add lines with "text".')
    if entry.corpus not in shelves:
        raise unknown("corpus", entry.corpus, shelves)
    return shelves[entry.corpus]


@contextmanager
def _at(path: Path, number: int) -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        cause = str(error)
        if isinstance(error, ValidationError):
            problem = error.errors()[0]
            cause = f"{'.'.join(map(str, problem['loc']))}: {problem['msg']}."
        elif not isinstance(error, UsageError):
            cause = f"It is not JSON ({cause.replace('line 1 ', '')}). Give one object a line."
        raise UsageError(f"{path}, line {number}: {cause}") from None
