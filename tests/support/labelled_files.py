"""Labelled texts for tests: a small made-up file, and the real Banking77."""

import csv
import lzma
from pathlib import Path

TOPICS = {
    "cards": "my card was lost or stolen",
    "loans": "what interest does a loan cost",
    "login": "the app forgot my password",
}
ROWS = [(f"{words}, case {n}", label) for label, words in TOPICS.items() for n in range(40)]


def write_labels(path, rows=ROWS, header=("text", "label"), **dialect):
    with Path(path).open("w", encoding="utf-8", newline="") as file:
        csv.writer(file, **dialect).writerows([header, *rows])
    return Path(path)


def unpack_banking77(reference, folder):
    folder.mkdir(parents=True, exist_ok=True)
    for name in ("train.csv", "test.csv"):
        packed = Path(reference, "banking77", f"{name}.xz")
        (folder / name).write_bytes(lzma.decompress(packed.read_bytes()))
    return folder
