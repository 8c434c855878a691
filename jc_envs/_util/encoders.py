"""Loading sentence encoders and cross-encoders, once in each process."""

import hashlib
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any, Literal

from ..errors import ModelUnavailableError, UsageError, require

Kind = Literal["SentenceTransformer", "CrossEncoder"]

_MODEL_FILES = {".bin", ".jinja", ".json", ".model", ".safetensors", ".txt"}
# Transformers cannot load two models at once.
_loading = threading.RLock()
# A fast tokenizer cannot be used from two threads at once.
_encoding = threading.Lock()


@contextmanager
def using_encoder(kind: Kind, name: str, device: str | None = None) -> Iterator[Any]:
    """Lend a sentence-transformers model, by its Hub name or its folder, to one thread."""
    with _encoding:
        yield _load(kind, name, device)


@cache
def _load(kind: Kind, name: str, device: str | None) -> Any:
    library = require("sentence_transformers", "hf")
    require("transformers", "hf").utils.logging.disable_progress_bar()
    with loading(name):
        return getattr(library, kind)(name, device=device)


@contextmanager
def loading(name: str) -> Iterator[None]:
    """Load a part of any Hugging Face model, and name the fix if that fails."""
    with _loading:
        try:
            yield
        except (OSError, ValueError) as error:
            reason = str(error).strip().partition("\n")[0]
            if "couldn't connect" in reason:
                raise ModelUnavailableError(f"Cannot download {name!r}: {reason}") from error
            raise UsageError(
                f"Cannot load {name!r}: {reason}\nGive a Hugging Face model's name, or a folder "
                "that holds one. Check its revision. A gated model needs `hf auth login`."
            ) from error


def hash_model_files(folder: Path) -> str:
    """What tells the model in this folder from any other."""
    digest = hashlib.sha256()
    for path in sorted(folder.iterdir()):
        if path.suffix in _MODEL_FILES and path.is_file():
            with path.open("rb") as file:
                digest.update(hashlib.file_digest(file, "sha256").digest())
    return digest.hexdigest()


def encodable(text: str) -> str:
    """The text without halves of surrogate pairs, which tokenizers and servers refuse."""
    return text.encode("utf-8", "replace").decode()
