"""Splits a matrix among the jobs of a CI engine. No I/O."""

import heapq
import re
from collections.abc import Sequence
from dataclasses import dataclass

from quicrig.basics.errors import UsageError
from quicrig.planning.plan import Cell


@dataclass(frozen=True)
class Shard:
    # Counted from 1.
    index: int = 1
    count: int = 1

    def __str__(self) -> str:
        return f"{self.index}/{self.count}"


def parse_shard(text: str) -> Shard:
    match = re.fullmatch(r"\s*(\d{1,4})\s*/\s*(\d{1,4})\s*", text, re.ASCII)
    if not (match and 1 <= int(match[1]) <= int(match[2])):
        raise UsageError(f"--shard takes I/N with I from 1 to N, such as 2/4, not {text!r}.")
    return Shard(int(match[1]), int(match[2]))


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
