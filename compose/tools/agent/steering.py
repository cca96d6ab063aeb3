"""`python3 -m agent.steering CPU...` has those CPUs do eth0's receive work, as a card's would."""

import ctypes
import os
import sys

_FSOPEN, _FSCONFIG, _FSMOUNT = 430, 431, 432
_FSCONFIG_CMD_CREATE = 6
_libc = ctypes.CDLL(None, use_errno=True)


def _call(number: int, *arguments: object) -> int:
    if (result := _libc.syscall(number, *arguments)) < 0:
        sys.exit(f"cannot open sysfs to steer a veth: {os.strerror(ctypes.get_errno())}")
    return int(result)


def steer(cpus: list[int]) -> None:
    """The holder's own /sys is read-only and shows its first namespace, so this opens another."""
    context = _call(_FSOPEN, b"sysfs", 0)
    _call(_FSCONFIG, context, _FSCONFIG_CMD_CREATE, None, None, 0)
    os.fchdir(_call(_FSMOUNT, context, 0, 0))
    mask = sum(1 << cpu for cpu in cpus).to_bytes(max(cpus) // 8 + 1)
    os.write(os.open("class/net/eth0/queues/rx-0/rps_cpus", os.O_WRONLY), mask.hex(",", 4).encode())


if __name__ == "__main__":
    steer([*map(int, sys.argv[1:])])
