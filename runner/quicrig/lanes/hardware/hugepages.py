"""How many hugepages a host's DPDK endpoints need, and how many it has. No I/O."""

import math
from collections.abc import Iterable
from dataclasses import dataclass

from quicrig.lanes.hardware.facts import Facts, pool_folder
from quicrig.lanes.hardware.placement import End
from quicrig.testcase import MiB

# DPDK keeps its own tables on the node of the core that starts it, wherever the card is.
_OWN_BYTES = 32 * MiB


@dataclass(frozen=True)
class Pool:
    """The pages of one size on one NUMA node, and the ends that draw on them."""

    node: int | None
    page_bytes: int
    ends: tuple[End, ...]
    # None if the kernel has no such pool.
    total: int | None
    free: int

    @property
    def folder(self) -> str:
        return pool_folder(self.node, self.page_bytes)

    @property
    def needed(self) -> int:
        return sum(self._pages(end, bytes_needed(end)) for end in self.ends)

    @property
    def to_reserve(self) -> int:
        """What the profile wants free, less what is."""
        if not any(end.side.hugepages for end in self.ends):
            return 0
        wanted = sum(self._pages(end, end.side.hugepages or bytes_needed(end)) for end in self.ends)
        return max(0, wanted - self.free)

    def _pages(self, end: End, near_bytes: int) -> int:
        is_near = end.numa_node == self.node
        return math.ceil((near_bytes if is_near else _OWN_BYTES) / self.page_bytes)


def bytes_needed(end: End) -> int:
    """No less than the built-in images look for: whole pages for each buffer, and DPDK's own."""
    buffer_bytes = 4096 * math.ceil((end.mtu + 1600) / 4096)
    return end.side.dpdk.mbufs * buffer_bytes + _OWN_BYTES


def pools_of(ends: Iterable[End], facts: Facts) -> list[Pool]:
    drawing: dict[tuple[int | None, int], list[End]] = {}
    for end in ends:
        by_node = facts.cpus_by_node.items() if end.numa_node is not None else ()
        of_cores = [node for node, cpus in by_node if set(cpus) & set(end.cores)]
        for node in dict.fromkeys((end.numa_node, *of_cores)):
            drawing.setdefault((node, end.side.hugepage_size), []).append(end)
    pools = []
    for (node, page_bytes), sharers in drawing.items():
        folder = pool_folder(node, page_bytes)
        total, free = (facts.values.get(f"{folder}/{name}_hugepages") for name in ("nr", "free"))
        pools.append(
            Pool(node, page_bytes, tuple(sharers), int(total) if total else None, int(free or 0))
        )
    return pools
