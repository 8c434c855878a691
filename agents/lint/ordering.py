"""Which of two records was written first, and whether that can be trusted."""

from itertools import pairwise

from ..store import Store, StoredRecord
from ..store.shapes.fields import seems_dated
from .dates import stamped_day
from .surroundings import Surroundings


class Ordering:
    """Timestamps decide, then the days of two notes, and then the order of one file."""

    def __init__(self, store: Store, surroundings: Surroundings) -> None:
        records = store.records
        self._place = {record.id: place for place, record in enumerate(records)}
        self._day = {each.id: stamped_day(each.body) or surroundings.day(each) for each in records}
        # An export that is sorted by id, or newest first, shows that by its timestamps.
        times = [record.time for record in records if record.time]
        days = [(record.file, day) for record in records if (day := self._day[record.id])]
        self._file_order_holds = (
            store.in_order
            and all(first <= second for first, second in pairwise(times))
            and all(first[1] <= then[1] for first, then in pairwise(days) if first[0] == then[0])
            and not any(map(_has_unread_time, records))
        )

    def arrange(
        self, first: StoredRecord, second: StoredRecord
    ) -> tuple[StoredRecord, StoredRecord, bool]:
        """The earlier record, the later one, and whether that order is known."""
        first, second = sorted((first, second), key=lambda record: self._place[record.id])
        if first.time and second.time and first.time != second.time:
            return (first, second, True) if first.time < second.time else (second, first, True)
        if first.time != second.time:
            return first, second, False
        first_day, second_day = self._day[first.id], self._day[second.id]
        if first_day and second_day and first_day != second_day:
            return (first, second, True) if first_day < second_day else (second, first, True)
        by_file = first.file == second.file and self._file_order_holds and not first.time
        return first, second, by_file and first_day == second_day


def _has_unread_time(record: StoredRecord) -> bool:
    """The file may be sorted by it, in either direction."""
    return not record.time and isinstance(record.original, dict) and seems_dated(record.original)
