"""Tells the present state from what newer runs have superseded. No I/O.

Both classes are offered the runs one at a time, the newest first.
"""

from collections import Counter

from quicrig.reports.site.digest import Digest
from quicrig.results.model import Outcome

# Beyond this, only a run with a further stack gets in.
MAX_RUNS_IN_FIRST_VIEW = 12


class FirstView:
    """The runs that the page opens with."""

    def __init__(self) -> None:
        self.keys: list[str] = []
        self._cells: set[tuple[str, str, str]] = set()
        self._stacks: set[str] = set()

    def offer(self, key: str, experiment: str, digest: Digest) -> None:
        """An older run is superseded unless it has a further stack, or mostly further cells."""
        cells = {(experiment, row.cell, row.profile) for row in digest.rows}
        has_room = len(self.keys) < MAX_RUNS_IN_FIRST_VIEW
        adds_cells = has_room and 2 * len(cells - self._cells) > len(cells)
        if adds_cells or digest.images.keys() - self._stacks or not self.keys:
            self.keys.append(key)
            self._cells |= cells
            self._stacks |= digest.images.keys()


class Status:
    """For each stack, the latest outcome of every cell that its newest image has run."""

    def __init__(self) -> None:
        self.outcomes: dict[str, Counter[str]] = {}
        # The stacks whose newest run lacks cells.
        self.incomplete: set[str] = set()
        self._newest_images: dict[str, list[str]] = {}
        self._cells: set[tuple[str, str]] = set()

    def offer(self, digest: Digest) -> None:
        if not digest.is_complete:
            self.incomplete |= digest.images.keys() - self.outcomes.keys()
        for stack, image in digest.images.items():
            self._newest_images.setdefault(stack, image)
            self.outcomes.setdefault(stack, Counter())
        current = {s for s, image in digest.images.items() if image == self._newest_images[s]}
        for row in digest.rows:
            # Skipping a cell does not mend it.
            if row[:2] not in self._cells and row.outcome != Outcome.SKIPPED:
                self._cells.add(row[:2])
                for stack in current & {row.server, row.client}:
                    self.outcomes[stack][row.outcome] += 1
