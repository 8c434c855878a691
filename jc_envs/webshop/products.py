"""A product, and how it is read from the official records."""

import json
import re
import sqlite3
from collections.abc import Generator, Iterator, Mapping
from contextlib import closing
from pathlib import Path
from typing import Any, NamedTuple

from .sources import Sources, broken, read_entries

DEFAULT_PRICE = 100.0


class Instruction(NamedTuple):
    """What someone asks of a product. Synthetic instructions get their options later."""

    text: str
    attributes: list[str]
    options: list[str]


class Product(NamedTuple):
    """All that pages, goals and the reward need. `prices` is one price, or a range."""

    asin: str
    title: str
    description: str
    bullets: list[str]
    prices: list[float]
    options: dict[str, list[str]]
    query: str
    category: str
    category_path: str
    attributes: list[str]
    nouns: list[str]
    instructions: dict[str, list[Instruction]]

    @property
    def price_tag(self) -> str:
        return " to ".join(f"${price}" for price in self.prices)

    @property
    def option_groups(self) -> dict[str, str]:
        """The group of each option value. One that is in two groups belongs to the last."""
        return {value: name for name, values in self.options.items() for value in values}

    @property
    def searchable_text(self) -> str:
        groups = (f"{name}: {', '.join(values)}" for name, values in self.options.items())
        return " ".join((self.title, self.description, *self.bullets[:1], ", and ".join(groups)))


def read_records(sources: Sources, title: str) -> Iterator[tuple[str, dict[str, Any]]]:
    """The records that the original keeps, with their ASINs, in the file's order."""
    seen = set()
    for number, record in read_entries(sources.products, title, keyed=False):
        asin = record.get("asin") if isinstance(record, dict) else None
        if not isinstance(asin, str):
            raise broken(sources.products, f"entry {number} is no product with an 'asin'")
        if asin != "nan" and len(asin) <= 10 and asin not in seen:
            seen.add(asin)
            yield asin, record


def joined_products(sources: Sources, nouns: Path, scratch: Path) -> Generator[Product, None, None]:
    """Every product in order. The side files are joined on disk: they too can be large."""
    side_files = (sources.attributes, sources.human_instructions, nouns)
    with closing(sqlite3.connect(scratch)) as database:
        database.executescript(
            "PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF; "
            "CREATE TABLE entries (asin, file, json, PRIMARY KEY (asin, file)) WITHOUT ROWID"
        )
        for number, path in enumerate(side_files):
            entries = read_entries(path, f"Reading {path.name}", keyed=True)
            database.executemany(
                "REPLACE INTO entries VALUES (?, ?, ?)",
                ((asin, number, json.dumps(entry)) for asin, entry in entries),
            )
        for asin, record in read_records(sources, "Indexing WebShop's products"):
            rows = database.execute("SELECT file, json FROM entries WHERE asin = ?", (asin,))
            found = {number: json.loads(entry) for number, entry in rows}
            if not isinstance(found.get(2), list):
                raise broken(nouns, f"it has no list of nouns for the product {asin}")
            try:
                product = _parse_product(record, found.get(0, {}), found.get(1, []), found[2])
            except (KeyError, TypeError, AttributeError, ValueError) as error:
                cause = f"lacks {error}" if isinstance(error, KeyError) else f"is wrong ({error})"
                raise broken(
                    sources.products, f"the entry of {asin}, here or in a file beside it, {cause}"
                ) from None
            yield product
    scratch.unlink()


def _parse_product(
    record: Mapping[str, Any], attributes: Mapping[str, Any], human: list[Any], nouns: list[str]
) -> Product:
    """Join a product's entries in the four files."""
    bullets = record["small_description"] or []
    if isinstance(record["small_description"], str):
        bullets = [record["small_description"]]
    instructions = {
        "synthetic": [
            Instruction(attributes["instruction"], attributes["instruction_attributes"], [])
        ]
        if attributes.get("instruction") is not None
        else [],
        "human": [
            Instruction(
                entry["instruction"].strip("."),
                entry["instruction_attributes"],
                entry["instruction_options"],
            )
            for entry in human
            if entry["instruction_attributes"]
        ],
    }
    return Product(
        asin=record["asin"],
        title=str(record["name"] or ""),
        description=str(record["full_description"] or ""),
        bullets=[str(bullet) for bullet in bullets],
        prices=_prices(record.get("pricing")),
        options={
            name.lower(): [entry["value"].strip().replace("/", " | ").lower() for entry in group]
            for name, group in (record["customization_options"] or {}).items()
            if group is not None
        },
        query=record["query"].lower().strip(),
        category=str(record["category"]),
        category_path=str(record["product_category"] or ""),
        attributes=attributes.get("attributes", ["DUMMY_ATTR"]),
        nouns=nouns,
        instructions=instructions,
    )


def _prices(pricing: str | None) -> list[float]:
    if not pricing:
        return [DEFAULT_PRICE]
    if "$" not in pricing:
        raise ValueError(f"the price {pricing!r} has no $")
    return [float(re.sub(r"[^\d.]", "", piece)) for piece in pricing.split("$")[1:3]]
