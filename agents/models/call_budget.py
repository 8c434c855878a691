"""Limits on calls and dollars that all copies of a model share, in whichever process."""

import atexit
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from jc_envs import UsageError
from jc_envs.errors import CallLimitError

from .reply_cache import locked


class CallBudget:
    """Keeps what is spent in a file in `folder`, which goes when its maker exits."""

    def __init__(self, max_calls: int | None, max_usd: float | None, folder: Path) -> None:
        self._max_calls, self._max_usd = max_calls, max_usd
        self._tally = folder / "budgets" / uuid.uuid4().hex
        if self.limited:
            self._tally.parent.mkdir(parents=True, exist_ok=True)
            self._tally.write_bytes(b"0 0 0")
            atexit.register(self._tally.unlink, missing_ok=True)

    @property
    def limited(self) -> bool:
        return self._max_calls is not None or self._max_usd is not None

    def take_call(self, usd: float) -> float:
        """Take one call that may cost `usd`, or raise `CallLimitError`.

        Returns:
            The dollars held for it until `settle`, so that many calls at once cannot pass the
            limit. They are at least what the latest call cost, since thinking is not foreseen.
        """
        with self._spent() as spent:
            calls, dollars, latest = spent
            if self._max_calls is not None and calls >= self._max_calls:
                raise CallLimitError(
                    f"the {self._max_calls:,} model calls that --max-calls allows are spent."
                )
            if self._max_usd is not None and dollars >= self._max_usd:
                raise CallLimitError(f"the ${self._max_usd:g} that --max-usd allows are spent.")
            held = max(usd, latest)
            spent[:2] = calls + 1, dollars + held
        return held

    def settle(self, held: float, usd: float) -> None:
        if self._max_usd is not None:
            with self._spent() as spent:
                spent[1:] = spent[1] - held + usd, usd

    @contextmanager
    def _spent(self) -> Iterator[list[float]]:
        if not self._tally.exists():
            raise UsageError(
                f"This worker cannot see {self._tally}, where --max-calls and --max-usd are "
                "counted. Give a --cache-dir that all machines share."
            )
        with locked(self._tally, "r+b") as tally:
            spent = [float(number) for number in tally.read().split()]
            yield spent
            tally.seek(0)
            tally.write(" ".join(map(str, spent)).encode().ljust(96))
