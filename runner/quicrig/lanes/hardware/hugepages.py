"""How many hugepages a host's DPDK endpoints need, and how many it has. No I/O."""

import math
from collections.abc import Iterable
from dataclasses import dataclass

from quicrig.lanes.hardware.facts import Facts, pool_folder
from quicrig.lanes.hardware.placement import End
from quicrig.testcase import MiB


@dataclass(frozen=True)
class Pool:
    """The pages of one size on one NUMA node, and the ends that draw on them."""

    folder: str
    page_bytes: int
    ends: tuple[End, ...]
    # None if the kernel has no such pool.
    total: int | None
    free: int

    @property
    def needed(self) -> int:
        return sum(self._pages(bytes_needed(end)) for end in self.ends)

    @property
    def to_reserve(self) -> int:
        """What the profile wants free, less what is."""
        if not any(end.side.hugepages for end in self.ends):
            return 0
        wanted = sum(self._pages(end.side.hugepages or bytes_needed(end)) for end in self.ends)
        return max(0, wanted - self.free)

    def _pages(self, size: int) -> int:
        return math.ceil(size / self.page_bytes)


def bytes_needed(end: End) -> int:
    """No less than the built-in images look for: whole pages for each buffer, and DPDK's own."""
    buffer_bytes = 4096 * math.ceil((end.mtu + 1600) / 4096)
    return end.side.dpdk.mbufs * buffer_bytes + 32 * MiB


def pools_of(ends: Iterable[End], facts: Facts) -> list[Pool]:
    drawing: dict[str, list[End]] = {}
    for end in ends:
        drawing.setdefault(pool_folder(end.numa_node, end.side.hugepage_size), []).append(end)
    return [
        Pool(
            folder,
            sharers[0].side.hugepage_size,
            tuple(sharers),
            int(total) if (total := facts.values.get(f"{folder}/nr_hugepages")) else None,
            int(facts.values.get(f"{folder}/free_hugepages", 0)),
        )
        for folder, sharers in drawing.items()
    ]
