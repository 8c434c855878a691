"""Writing curves for TensorBoard while work goes on. It needs no torch."""

import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from ..errors import UsageError, require

SECONDS_BETWEEN_WRITES = 2


@contextmanager
def curves(
    folder: str | Path | None, start: int = 0
) -> Iterator[Callable[[int, Mapping[str, float]], None]]:
    """Yield ``plot(step, {name: value})``, which does nothing if `folder` is None.

    TensorBoard shows a folder as one run. Points that a stopped attempt wrote from the step `start`
    on give way to the new ones.
    """
    if folder is None:
        yield lambda step, values: None
        return
    events = require("tensorboard.compat.proto.event_pb2", "tensorboard")
    files = require("tensorboard.summary.writer.event_file_writer", "tensorboard")
    path = Path(folder).expanduser().absolute()
    if path.is_file():
        raise UsageError(f"{folder} is a file. Give --tensorboard a folder.")
    with closing(files.EventFileWriter(str(path), flush_secs=SECONDS_BETWEEN_WRITES)) as writer:

        def write(step: int, **content: Any) -> None:
            writer.add_event(events.Event(wall_time=time.time(), step=step, **content))

        def plot(step: int, values: Mapping[str, float]) -> None:
            points = [{"tag": name, "simple_value": float(value)} for name, value in values.items()]
            write(step, summary={"value": points})

        write(start, session_log={"status": events.SessionLog.START})
        yield plot
