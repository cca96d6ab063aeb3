"""Which of an image's datapaths are tried. No I/O.

AF_XDP and DPDK take rights that upstream gives no image, so an image's own label cannot earn them.
"""

from collections.abc import Collection, Iterable, Sequence

from quicrig.basics.errors import UsageError
from quicrig.tasks.conformance.points import Point, Status

_RIGHTS = "takes more rights than upstream gives an image, such as SYS_ADMIN"


def granted(offered: Sequence[str], asked: Collection[str], vouched: Collection[str]) -> list[str]:
    """`vouched` is what a manifest declares, which is either quicrig's or the user's."""
    if absent := [datapath for datapath in asked if datapath not in offered]:
        raise UsageError(
            f"the image does not offer the datapath {absent[0]}. Declare it in "
            "org.quicrig.datapaths, or leave it out of --datapaths."
        )
    chosen = [d for d in offered if d == "udp" or d in (asked or vouched)]
    if offered and not chosen:
        raise UsageError(
            f"the image offers only {' and '.join(offered)}, which {_RIGHTS}. If you trust it, "
            f"add --datapaths {','.join(offered)}."
        )
    return chosen


def unchecked(datapaths: Iterable[str]) -> list[Point]:
    return [
        Point(
            "datapath",
            Status.SKIPPED,
            f"{datapath}: not checked, since it {_RIGHTS}. Ask for it with --datapaths {datapath}",
        )
        for datapath in datapaths
    ]
