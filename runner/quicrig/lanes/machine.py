"""What Docker's host offers, and whether that is enough for a run."""

from collections.abc import Collection, Iterable, Mapping, Sequence

from pydantic import Field

from quicrig.basics.errors import HostError, UsageError
from quicrig.basics.notation import format_cpus
from quicrig.evidence import ROLES
from quicrig.hosts.docker import Docker, label_options
from quicrig.hosts.ownership import RUN_LABEL, remove_labelled
from quicrig.planning import shaping
from quicrig.planning.cell import Cell
from quicrig.planning.limits import MAX_LOG_BYTES, writes_logs
from quicrig.planning.settings import value_for
from quicrig.results.model import Record
from quicrig.testcase import GiB, MiB

# For the endpoints themselves, and for DPDK's buffers.
_HEADROOM_BYTES = 768 * MiB


class Machine(Record):
    cpu: str
    kernel: str
    # Empty where the kernel does not set the frequency, as in a virtual machine.
    governor: str = ""
    allowed_cpus: tuple[int, ...]
    # One CPU number for each physical core.
    cores: tuple[int, ...]
    # By CPU: its NUMA node, and its highest frequency, which tells the efficient cores apart.
    nodes: dict[int, int] = Field(default_factory=dict)
    top_speeds: dict[int, int] = Field(default_factory=dict)
    # Those that the scheduler leaves alone, as a list such as "2-3".
    isolated: str = ""
    available_memory_bytes: int
    free_hugepages: int
    # Whether the kernel can keep a file in transparent huge pages.
    has_huge_files: bool = False


def default_jobs(cpus: int) -> int:
    """A 10 Mbit/s lane keeps about a quarter of a core busy."""
    return min(4 * cpus, 32)


def describe_machine(
    docker: Docker, tools_image: str, labels: Mapping[str, str], *further_options: str
) -> Machine:
    options = ["--rm", "--network=none", *label_options(labels), *further_options]
    try:
        described = docker.run("run", *options, tools_image, "python3", "-m", "agent", "describe")
    except BaseException:
        # A container that was made but never started does not remove itself.
        remove_labelled(docker, RUN_LABEL, labels[RUN_LABEL])
        raise
    return Machine.model_validate_json(described)


def require_pinning(
    docker: Docker, tools_image: str, labels: Mapping[str, str], cores: Sequence[int]
) -> None:
    """Pins a container, and asks it where it runs."""
    pinned = describe_machine(docker, tools_image, labels, f"--cpuset-cpus={format_cpus(cores)}")
    if set(pinned.allowed_cpus) != set(cores):
        raise HostError(
            f"the engine cannot pin a container: one that was given core {format_cpus(cores)} ran "
            f"on {format_cpus(pinned.allowed_cpus)}. It needs the control group `cpuset`."
        )


def require_cores(cells: Iterable[Cell], machine: Machine, roles: Collection[str] = ROLES) -> None:
    """`roles` are the machine's."""
    allowed = [str(cpu) for cpu in machine.allowed_cpus]
    asked = (value_for(c.settings, role, "core") for c in cells for role in ROLES if role in roles)
    if absent := sorted(set(filter(None, asked)) - {"any", *allowed}):
        raise UsageError(f"core={absent[0]}: the host has only the cores {', '.join(allowed)}.")


def require_room(
    cells: Iterable[Cell], available_bytes: int, roles: Collection[str] = ROLES
) -> None:
    """Files and logs live in memory, where no disk can set the pace. `roles` are the machine's."""
    for cell in cells:
        if (held := _link_bytes(cell)) + _HEADROOM_BYTES > available_bytes and held:
            raise HostError(
                f"too little space for the shaped link: what is under way on it needs "
                f"{held / GiB:,.1f} GiB of memory, and {available_bytes / GiB:,.1f} GiB are free. "
                "Lower `bandwidth`, `delay` or `queue`."
            )
        if (needed := _needed_bytes(cell, roles)) > available_bytes:
            is_saved = "client" in roles and cell.sink == "file"
            fix = "Lower the setting `size`" + (", or use sink=hash" if is_saved else "")
            fix += ", or have a smaller `file_size` repeated" * (cell.can_repeat and not is_saved)
            raise HostError(
                f"too little space for {cell.test.name}: its files and logs need "
                f"{needed / GiB:,.1f} GiB of memory, and {available_bytes / GiB:,.1f} GiB are "
                f"free. {fix}."
            )


def room_to_grow(
    cells: Iterable[Cell], available_bytes: int, roles: Collection[str] = ROLES
) -> int:
    """The largest size to which every file that may grow can do so."""
    fits: dict[int, bool] = {}
    for grown in (larger for cell in cells for larger in cell.grown):
        size = sum(grown.file_sizes)
        fits[size] = fits.get(size, True) and _needed_bytes(grown, roles) <= available_bytes
    return max(filter(fits.get, fits), default=0)


def _needed_bytes(cell: Cell, roles: Collection[str]) -> int:
    copies = ("server" in roles) + ("client" in roles and cell.sink == "file")
    beside = _log_bytes(cell, roles) + _link_bytes(cell) + _HEADROOM_BYTES
    return copies * sum(cell.file_sizes) + beside


def _link_bytes(cell: Cell) -> int:
    return shaping.memory_bytes(cell.shape) if cell.shape else 0


def _log_bytes(cell: Cell, roles: Collection[str]) -> int:
    return MAX_LOG_BYTES * sum(writes_logs(cell, role) for role in ROLES if role in roles)


def room_for_files(cells: Collection[Cell], available_bytes: int) -> int:
    """A sweep over sizes keeps a file of each if all fit, and otherwise makes each anew."""
    of_each_size = sum(map(sum, {cell.file_sizes for cell in cells}))
    saved = max((sum(cell.file_sizes) for cell in cells if cell.sink == "file"), default=0)
    beside = max((_log_bytes(cell, ROLES) + _link_bytes(cell) for cell in cells), default=0)
    if of_each_size + saved + beside + _HEADROOM_BYTES <= available_bytes:
        return of_each_size
    return max((sum(cell.file_sizes) for cell in cells), default=0)
