"""Splits a matrix among the jobs of a CI engine. No I/O."""

import heapq
from collections.abc import Sequence

from quicrig.planning.cell import Cell
from quicrig.results.keys import Shard


def cells_of(shard: Shard, matrix: Sequence[Cell]) -> list[Cell]:
    """Each cell, the longest first, goes to the shard that has the least to do so far.

    A cell is never divided, so all its samples come from one machine.
    """
    loads = [(0.0, index) for index in range(1, shard.count + 1)]
    own = set()
    for cell in sorted(matrix, key=lambda cell: (-cell.total_s, cell.key)):
        load_s, index = loads[0]
        heapq.heapreplace(loads, (load_s + cell.total_s, index))
        if index == shard.index:
            own.add(cell.key)
    return [cell for cell in matrix if cell.key in own]
