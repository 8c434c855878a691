"""WebShop data for tests: a small invented catalogue in the official format, and the real one."""

import json
import lzma
import tarfile
from pathlib import Path

BRANDS = ("Alder", "Brisk", "Corvo", "Dunmore", "Elowen")
COLOURS = ("Black", "Green", "Ivory", "Purple", "Yellow")
# category, shelf, thing, attributes, the option group beside colour, and its values
KINDS = (
    ("beauty", "Hair Care", "hair brush", ("anti static", "travel size", "bamboo handle"),
     "Style", ("Round", "Paddle")),
    ("beauty", "Skin Care", "face towel", ("quick dry", "organic cotton", "lint free"),
     "Count", ("2 Pack", "6 Pack")),
    ("electronics", "Audio", "speaker", ("water resistant", "long battery", "deep bass"),
     "Power", ("10 Watt", "40 Watt")),
    ("electronics", "Wiring", "charging cable", ("fast charging", "braided nylon", "heavy duty"),
     "Length", ("3 Feet", "10 Feet")),
    ("fashion", "Tops", "flannel shirt", ("long sleeve", "slim fit", "chest pocket"),
     "Size", ("Small", "Medium")),
    ("fashion", "Footwear", "hiking boots", ("rubber sole", "lace closure", "arch support"),
     "Size", ("8", "10.5")),
    ("garden", "Lamps", "desk lamp", ("touch control", "easy assembly", "warm glow"),
     "Height", ("12 Inch", "18 Inch")),
    ("grocery", "Snacks", "almond crackers", ("gluten free", "low sodium", "plant based"),
     "Flavor", ("Sea Salt", "Chili/Onion")),
)  # fmt: skip


def product_record(asin, name, **fields):
    """One entry of the product file, with plain values wherever `fields` gives none."""
    return {
        "asin": asin,
        "name": name,
        "full_description": "",
        "small_description": [""],
        "pricing": "$12.50",
        "customization_options": "",
        "query": "things",
        "product_category": "",
        "category": "garden",
        "images": [""],
        **fields,
    }


def option_groups(**groups):
    return {name: [{"value": value} for value in values] for name, values in groups.items()}


def write_files(folder, products, attributes, human=None, nouns=None, *, full=False):
    """Write the official files, and title_nouns.json. Nouns default to every word of the title."""
    folder = Path(folder)
    folder.mkdir(parents=True, exist_ok=True)
    if nouns is None:
        nouns = {product["asin"]: product["name"].lower().split() for product in products}
    size = "" if full else "_1000"
    for name, content in (
        (f"items_shuffle{size}", products),
        (f"items_ins_v2{size}", attributes),
        ("items_human_ins", human or {}),
        ("title_nouns", nouns),
    ):
        (folder / f"{name}.json").write_text(json.dumps(content), encoding="utf-8")
    return folder


def write_catalog(folder):
    """Make `folder` a data_dir of 40 products, with 136 synthetic and 16 human goals."""
    products, attributes, human = [], {}, {}
    for b, brand in enumerate(BRANDS):
        for k, (category, shelf, thing, qualities, group, values) in enumerate(KINDS):
            asin = f"B0TEST{k:02}{b:02}"
            first, second = qualities[b % 3], qualities[(b + 1) % 3]
            colours = COLOURS[(b + k) % 5], COLOURS[(b + k + 2) % 5]
            price = 7.5 + 6 * k + 11 * b
            products.append(
                product_record(
                    asin,
                    f"{brand} {first.title()} {thing.title()}",
                    full_description=f"The {thing} by {brand}: {first}, and also {second}.",
                    small_description=[second.capitalize(), "Ships in a plain box"],
                    pricing=f"${price:.2f}" + (f" - ${price + 15:.2f}" if b % 2 else ""),
                    customization_options=option_groups(Color=colours, **{group: values})
                    if b < 4
                    else "",
                    query=thing,
                    product_category=f"{category.title()} › {shelf} › {thing.title()}",
                    category=category,
                )
            )
            attributes[asin] = {
                "attributes": [first, second],
                "instruction": f"Find me {first} {thing} with {second}",
                "instruction_attributes": [first, second],
            }
            if b < 2:
                colour = colours[0].lower()
                human[asin] = [
                    {
                        "instruction": f"i would like the {first} {thing} in {colour}.",
                        "instruction_attributes": [first],
                        "instruction_options": [colour],
                    }
                ]
    return write_files(folder, products, attributes, human)


def unpack_reference(reference, folder):
    """Make `folder` a data_dir of the real 1,000 products, with the original's title nouns."""
    source, folder = Path(reference) / "webshop", Path(folder)
    with tarfile.open(source / "catalog_1000.tar.xz") as archive:
        archive.extractall(folder, filter="data")
    nouns = lzma.decompress((source / "title_nouns.json.xz").read_bytes())
    (folder / "title_nouns.json").write_bytes(nouns)
    return folder
