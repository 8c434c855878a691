"""The nouns of each title, by which the reward tells whether two products are of one type."""

import json
from pathlib import Path
from typing import Any

from .._util.files import replacing
from ..errors import UsageError, require
from .products import read_records
from .sources import TITLE_NOUNS, Sources, building, sha256, work_dir

MODEL = "en_core_web_sm"


def title_nouns_file(sources: Sources) -> Path:
    """The user's own file, or else one in the cache, which spaCy makes the first time."""
    if sources.title_nouns.is_file():
        return sources.title_nouns
    path = work_dir() / f"title_nouns-1-{sha256(sources.products)[:32]}.json"
    if not path.is_file():
        with building(path):
            if not path.is_file():
                _tag_titles(sources, _load_tagger(sources), path)
    return path


def _load_tagger(sources: Sources) -> Any:
    spacy = require("spacy", "webshop")
    try:
        return spacy.load(MODEL, exclude=["parser", "senter", "ner", "lemmatizer"])
    except OSError as error:
        raise UsageError(
            f"WebShop's reward needs the nouns of each title, and spaCy's model {MODEL}, which "
            f"finds them, is not installed. Run `python -m spacy download {MODEL}` (on "
            f"conda-forge it is spacy-model-{MODEL}), or put a {TITLE_NOUNS} into "
            f"{sources.title_nouns.parent}."
        ) from error


def _tag_titles(sources: Sources, tagger: Any, path: Path) -> None:
    records = read_records(sources, "Tagging WebShop's titles")
    titles = ((str(record.get("name") or ""), asin) for asin, record in records)
    with replacing(path) as scratch, scratch.open("w", encoding="utf-8") as file:
        file.write("{")
        for number, (title, asin) in enumerate(tagger.pipe(titles, as_tuples=True)):
            nouns = [token.text.lower() for token in title if token.pos_ in ("NOUN", "PROPN")]
            file.write(f"{',' if number else ''}\n{json.dumps(asin)}: {json.dumps(nouns)}")
        file.write("\n}\n")
