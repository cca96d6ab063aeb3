"""Tells the present state from what newer runs have superseded. No I/O.

Both classes are offered the runs one at a time, the newest first.
"""

from collections import Counter

from quicrig.reports.site.digest import Digest
from quicrig.results.model import Outcome

PEERS_FAULT = "a peer's fault"
# A smaller run is loaded whole, which keeps its sweeps together.
_LEAST_CELLS_TO_CUT = 500


class FirstView:
    """The runs that hold the latest result of some cell. The page opens with these."""

    def __init__(self) -> None:
        self.keys: list[str] = []
        # The ids of the cells that still stand, of each large run that is mostly superseded.
        self.remainders: dict[str, set[str]] = {}
        self._known: set[tuple[str, ...]] = set()
        self._stacks: set[str] = set()

    def offer(self, key: str, experiment: str, digest: Digest) -> None:
        """An experiment's charts need its own cells, even if a later run has repeated them."""
        standing, known = set(), self._known
        for row in digest.rows:
            cell = experiment, row.server, row.client, row.slot, row.profile
            # A cell that was only skipped, or has no profile or gaps, supersedes less.
            offers = [cell, (*cell, row.collected)] if row.outcome != Outcome.SKIPPED else [cell]
            if not known.issuperset(offers):
                standing.add(row.cell)
                known.update(offers, [(*cell, "")] if offers[1:] else ())
        if standing or digest.images.keys() - self._stacks or not self.keys:
            self.keys.append(key)
            self._stacks |= digest.images.keys()
            if len(digest.rows) >= max(_LEAST_CELLS_TO_CUT, 2 * len(standing)):
                self.remainders[key] = standing


class Status:
    """For each stack, the latest outcome of every cell that its newest image has run."""

    def __init__(self) -> None:
        self.outcomes: dict[str, Counter[str]] = {}
        # The stacks whose newest run lacks cells.
        self.incomplete: set[str] = set()
        self._newest_images: dict[str, list[str]] = {}
        self._cells: set[tuple[str, ...]] = set()

    def offer(self, digest: Digest) -> None:
        if not digest.is_complete:
            self.incomplete |= digest.images.keys() - self.outcomes.keys()
        for stack, image in digest.images.items():
            self._newest_images.setdefault(stack, image)
            self.outcomes.setdefault(stack, Counter())
        current = {s for s, image in digest.images.items() if image == self._newest_images[s]}
        for row in digest.rows:
            # Skipping a cell does not mend it.
            cell = row.server, row.client, row.slot, row.profile
            if cell not in self._cells and row.outcome != Outcome.SKIPPED:
                self._cells.add(cell)
                for stack in current & {row.server, row.client}:
                    is_peers = row.side and getattr(row, row.side) != stack
                    self.outcomes[stack][PEERS_FAULT if is_peers else row.outcome] += 1
