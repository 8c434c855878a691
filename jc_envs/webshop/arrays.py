"""Arrays on disk. They are mapped, so all processes share one copy, also after a fork."""

from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray


def append(path: Path, values: ArrayLike, dtype: DTypeLike) -> None:
    with path.open("ab") as file:
        file.write(np.ascontiguousarray(values, dtype).data)


def mapped(path: Path, dtype: DTypeLike) -> NDArray[Any]:
    if not path.stat().st_size:
        return np.empty(0, dtype)
    # A plain view, because slicing the memmap subclass is several times slower.
    return np.asarray(np.memmap(path, dtype, mode="r"))
