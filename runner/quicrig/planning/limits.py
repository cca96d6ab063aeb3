"""How much memory, how many processes and how much log an endpoint may have. No I/O."""

from dataclasses import dataclass

from quicrig.basics.units import parse_size
from quicrig.evidence import Role
from quicrig.planning.cell import Cell
from quicrig.planning.shaping import window_bytes
from quicrig.testcase import GiB, KiB, MiB

# Logs lie in memory. While an endpoint runs they are cut back to this much, again and again.
MAX_LOG_BYTES = 256 * MiB
# What is written between two cuts must fit too.
LOG_FOLDER_BYTES = 2 * MAX_LOG_BYTES
# A measurement has many attempts, and each would leave its logs on the disk.
_MEASURED_LOG_BYTES = 16 * MiB
# A download lies in memory, and some programs hold a whole file in several buffers.
_COPIES_OF_FILES = 4
_CONNECTION_BYTES = 256 * KiB


@dataclass(frozen=True)
class Limits:
    memory_bytes: int = 2 * GiB
    # Threads count too.
    processes: int = 1024


def limits_of(cell: Cell) -> Limits:
    usual, settings = Limits(), cell.settings
    roomy = usual.memory_bytes + _COPIES_OF_FILES * sum(cell.file_sizes) // MiB * MiB
    roomy += _CONNECTION_BYTES * (cell.connections - 1) // MiB * MiB
    roomy += _COPIES_OF_FILES * window_bytes(cell.shape) if cell.shape else 0
    return Limits(
        parse_size(settings["max_memory"]) if "max_memory" in settings else roomy,
        int(settings.get("max_processes", usual.processes)),
    )


def writes_logs(cell: Cell, role: Role) -> bool:
    """Upstream always names both logs, and several of its images fail without them."""
    return not (cell.is_direct and cell.stack(role).entry.has_optional_logs)


def kept_log_bytes(cell: Cell) -> int:
    return _MEASURED_LOG_BYTES if cell.is_direct else MAX_LOG_BYTES
