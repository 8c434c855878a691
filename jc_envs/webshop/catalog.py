"""The products on disk, by number, and the search over them."""

import json
from array import array
from collections.abc import Iterable
from functools import lru_cache
from pathlib import Path

from .arrays import append, mapped
from .products import Instruction, Product
from .search import Searcher, SearchWriter

_ASIN = "<U10"


def write_catalog(products: Iterable[Product], folder: Path) -> None:
    search = SearchWriter(folder)
    starts, prices, asins = array("q", [0]), array("d"), []
    with (folder / "products").open("wb") as file:
        for product in products:
            starts.append(starts[-1] + file.write(json.dumps(product).encode()))
            prices.extend([*product.prices, float("nan")][:2])
            asins.append(product.asin)
            search.add(product.searchable_text)
    append(folder / "product-starts", starts, "<i8")
    append(folder / "product-prices", prices, "<f8")
    append(folder / "product-asins", asins, _ASIN)
    search.finish()


class Catalog:
    """Reads what `write_catalog` wrote. `price_ranges` has NaN as the top of a single price."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.price_ranges = mapped(folder / "product-prices", "<f8").reshape(-1, 2)
        self._products = mapped(folder / "products", "u1")
        self._starts = mapped(folder / "product-starts", "<i8")
        self.search = Searcher(folder, mapped(folder / "product-asins", _ASIN)).search
        self.product = lru_cache(maxsize=1024)(self._read_product)

    def __len__(self) -> int:
        return len(self.price_ranges)

    def __reduce__(self) -> tuple[object, ...]:
        # A copy of an env shares the files, which may have several GB.
        return open_catalog, (self.folder,)

    def _read_product(self, number: int) -> Product:
        start, end = self._starts[number : number + 2]
        product = Product(*json.loads(self._products[start:end].tobytes()))
        for instructions in product.instructions.values():
            instructions[:] = map(Instruction._make, instructions)
        return product


@lru_cache(maxsize=4)
def open_catalog(folder: Path) -> Catalog:
    """One `Catalog` for all the envs of a process."""
    return Catalog(folder)
