"""The index in the user's cache: built once for each content of the files, and then shared."""

import hashlib
import json
import shutil
from collections.abc import Iterable
from contextlib import closing
from pathlib import Path

from .._util.files import write_text
from ..errors import UsageError
from .catalog import Catalog, open_catalog, write_catalog
from .goals import GoalWriter
from .nouns import title_nouns_file
from .products import joined_products
from .sources import Sources, broken, building, sha256, work_dir
from .splits import write_product_splits

FORMAT = 1
MANIFEST = "index.json"


def identity(sources: Sources) -> dict[str, str]:
    """The catalogue's name and the hash of each file."""
    return {
        "catalog": sources.catalog,
        "products": sha256(sources.products),
        "attributes": sha256(sources.attributes),
        "human_instructions": sha256(sources.human_instructions),
        "title_nouns": sha256(title_nouns_file(sources)),
    }


def open_index(sources: Sources) -> Catalog:
    key = hashlib.sha256(json.dumps(identity(sources)).encode()).hexdigest()[:32]
    folder = work_dir() / f"index-{key}"
    if not _is_complete(folder):
        with building(folder):
            if not _is_complete(folder):
                _build(sources, folder)
    return open_catalog(folder)


def _is_complete(folder: Path) -> bool:
    """The manifest is written last, so an index is used whole or not at all."""
    try:
        manifest = json.loads((folder / MANIFEST).read_bytes())
        version = manifest["format"]
        if version <= FORMAT:
            return bool(
                version == FORMAT and manifest["sizes"] == _sizes(folder, manifest["sizes"])
            )
    except (OSError, ValueError, KeyError, TypeError):
        return False
    raise UsageError(
        f"The WebShop index in {folder} has format {version}, from a newer jc-envs; this one "
        f"reads format {FORMAT}. Upgrade jc-envs, or delete that folder to have it built again."
    )


def _sizes(folder: Path, names: Iterable[str]) -> dict[str, int]:
    return {name: (folder / name).stat().st_size for name in names}


def _build(sources: Sources, folder: Path) -> None:
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    try:
        products = joined_products(sources, title_nouns_file(sources), folder / "join")
        goals = GoalWriter()
        # Closing ends the progress bar, which a kept traceback would leave running.
        with closing(products):
            write_catalog(goals.note(products), folder)
        goals.write(folder)
        catalog = Catalog(folder)
        if not len(catalog):
            raise broken(sources.products, "it has no products")
        if sources.catalog == "small":
            write_product_splits(catalog)
        sizes = _sizes(folder, sorted(path.name for path in folder.iterdir()))
        write_text(folder / MANIFEST, json.dumps({"format": FORMAT, "sizes": sizes}))
    except BaseException:
        shutil.rmtree(folder, ignore_errors=True)
        raise
