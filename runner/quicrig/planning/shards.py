"""Splits a matrix among the jobs of a CI engine. No I/O."""

import heapq
from collections import defaultdict
from collections.abc import Sequence

from quicrig.planning.cell import Cell
from quicrig.results.keys import CellKey, Shard


def cells_of(shard: Shard, matrix: Sequence[Cell]) -> list[Cell]:
    """Each cell, the longest first, goes to the shard that has the least to do so far.

    A cell is never divided, nor parted from its baseline, so all its samples come from one machine.
    """
    couples: dict[CellKey, float] = defaultdict(float)
    for cell in matrix:
        couples[cell.couple] += cell.total_s
    loads = [(0.0, index) for index in range(1, shard.count + 1)]
    own = set()
    for key in sorted(couples, key=lambda key: (-couples[key], key)):
        load_s, index = loads[0]
        heapq.heapreplace(loads, (load_s + couples[key], index))
        if index == shard.index:
            own.add(key)
    return [cell for cell in matrix if cell.couple in own]
