"""Which of two records was written first, and whether that can be trusted."""

import re
from itertools import pairwise

from ..store import Store, StoredRecord

_DATE_IN_NAME = re.compile(r"\d{4}-\d\d-\d\d")


class Ordering:
    """Timestamps decide, then the dates in two files' names, and then the order of one file."""

    def __init__(self, store: Store) -> None:
        self._place = {record.id: place for place, record in enumerate(store.records)}
        times = [record.time for record in store.records if record.time]
        # An export that is sorted by id, or newest first, shows that by its timestamps.
        agrees_with_times = all(first <= second for first, second in pairwise(times))
        self._file_order_holds = store.in_order and agrees_with_times

    def arrange(
        self, first: StoredRecord, second: StoredRecord
    ) -> tuple[StoredRecord, StoredRecord, bool]:
        """The earlier record, the later one, and whether that order is known."""
        first, second = sorted((first, second), key=lambda record: self._place[record.id])
        if first.time and second.time and first.time != second.time:
            return (first, second, True) if first.time < second.time else (second, first, True)
        if first.time != second.time:
            return first, second, False
        if first.file == second.file:
            return first, second, self._file_order_holds and not first.time
        first_day, second_day = _day_of_file(first), _day_of_file(second)
        if first_day and second_day and first_day != second_day:
            return (first, second, True) if first_day < second_day else (second, first, True)
        return first, second, False


def _day_of_file(record: StoredRecord) -> str | None:
    found = _DATE_IN_NAME.search(record.file.name) if record.file else None
    return found[0] if found else None
