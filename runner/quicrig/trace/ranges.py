"""A set of offsets that grows."""

from bisect import bisect_left, bisect_right


class Ranges:
    def __init__(self) -> None:
        # In order, and no two touch.
        self._starts: list[int] = []
        self._ends: list[int] = []
        self.size = 0

    def add(self, start: int, end: int) -> int:
        """Returns how many of the offsets are new."""
        if start == end:
            return 0
        first, last = bisect_left(self._ends, start), bisect_right(self._starts, end)
        known = sum(self._ends[first:last]) - sum(self._starts[first:last])
        if first < last:
            start, end = min(start, self._starts[first]), max(end, self._ends[last - 1])
        self._starts[first:last], self._ends[first:last] = [start], [end]
        self.size += end - start - known
        return end - start - known

    @property
    def first_gap(self) -> int:
        return self._ends[0] if self._starts and not self._starts[0] else 0

    @property
    def end(self) -> int:
        return self._ends[-1] if self._ends else 0
