"""The evidence benchmarks' reference files, unpacked under their official names."""

import atexit
import functools
import lzma
import shutil
import tempfile
from pathlib import Path


@functools.cache
def unpacked(reference):
    """One folder for all five, made once."""
    folder = Path(tempfile.mkdtemp())
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    for packed in (reference / "evidence").glob("*.xz"):
        name = packed.stem.removeprefix("2wiki_")
        (folder / name).write_bytes(lzma.decompress(packed.read_bytes()))
    return folder
