"""Fetching one file over HTTP."""

from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path

import pooch

from .._util.progress import progress
from ..errors import UsageError
from .datasets import Download

TIMEOUT_SECONDS = 60


class _Meter:
    """Our progress line, in the shape that pooch expects of a progress bar."""

    def __init__(self, title: str, stack: ExitStack) -> None:
        self.total = 0
        self._title, self._stack = title, stack
        self._advance: Callable[[float], None] | None = None

    def update(self, size: int) -> None:
        if self._advance is None:
            bar = progress(self._title, self.total / 1e6, show=self.total > 0)
            self._advance = self._stack.enter_context(bar)
        self._advance(size / 1e6)

    def reset(self) -> None:
        # pooch resets the bar at the end, and fills it again in one go.
        self._advance = lambda size: None

    def close(self) -> None:
        self._stack.close()


def fetch(file: Download, url: str, folder: Path, advice: str) -> Path:
    with ExitStack() as stack:
        logger = pooch.get_logger()
        stack.callback(logger.setLevel, logger.level)
        logger.setLevel("WARNING")
        downloader = pooch.HTTPDownloader(
            _Meter(f"Downloading {file.name} (MB)", stack), 2**18, timeout=TIMEOUT_SECONDS
        )
        try:
            return Path(pooch.retrieve(url, file.sha256, file.name, folder, downloader=downloader))
        except OSError as error:
            raise UsageError(f"Cannot download {file.name}: {error}. {advice}") from None
        except ValueError as error:
            raise UsageError(
                f"What {url} sent is not the official {file.name}; a host that is over its "
                f"quota sends a web page. {advice} ({str(error).partition('. ')[0]}.)"
            ) from None
