"""The checksums in the unfinished studies and trainings of earlier releases."""

import json
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from ..errors import JcEnvsError, UsageError


@contextmanager
def reading(path: Path, *errors: type[Exception]) -> Iterator[None]:
    """Report stored work that makes no sense as damaged. A library may add its `errors`."""
    damage: tuple[type[Exception], ...] = (
        ValueError,
        LookupError,
        TypeError,
        AttributeError,
        zlib.error,
        *errors,
    )
    try:
        yield
    except JcEnvsError:
        raise
    except damage as error:
        raise UsageError(
            f"{path} is damaged ({' '.join(str(error).split()):.100}). Delete it or choose another "
            "--out to start again. A model's replies are still in its cache."
        ) from error


def unsealed(text: str | bytes) -> dict[str, Any]:
    """Read a JSON object, and check the checksum in it. Files of the first release have none."""
    values = dict(json.loads(text))
    if values.pop("checksum", None) not in (None, zlib.crc32(json.dumps(values).encode())):
        raise ValueError("its checksum does not match")
    return values
