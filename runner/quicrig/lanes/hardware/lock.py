"""Keeps a host's devices for one run at a time, and lets go by itself when that run is gone.

There is one lock for the whole host, since runs also share its sysctls and hugepages.
"""

import os
import subprocess
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from quicrig.basics.errors import FatalHostError, HostError
from quicrig.basics.notation import LOCAL
from quicrig.hosts import host
from quicrig.hosts.ssh import SILENCE_S
from quicrig.lanes.hardware.system import OWN_FOLDER, TIMEOUT_S, System

FILE = f"{OWN_FOLDER}/lock"
# A host may not notice for hours that a connection has dropped, so from afar the lock is a lease.
LEASE_S = SILENCE_S + 15
_YEAR_S = 365 * 86400
_RENEWAL_S = 5
_KEEPER = 'echo; while read -r -t "$0"; do :; done'


class Locked(HostError):
    pass


def is_locked(system: System) -> bool:
    return system.attempt("flock", "--shared", "--nonblock", FILE, "true").status != 0


@contextmanager
def locked(system: System, patience_s: int) -> Iterator[Callable[[], None]]:
    """Gives a function that raises once the lock has been lost."""
    system.run("mkdir", "--parents", "--mode=755", OWN_FOLDER)
    lease_s = _YEAR_S if system.host.name == LOCAL else LEASE_S
    command = ["flock", f"--wait={patience_s}", FILE, "bash", "-c", _KEEPER, str(lease_s)]
    keeper = system.host.start(
        system.privileged(command), stdin=subprocess.PIPE, stderr=subprocess.DEVNULL
    )
    assert keeper.stdin is not None
    pipe, is_over = keeper.stdin, threading.Event()

    def renew() -> None:
        with suppress(OSError):
            while not is_over.wait(_RENEWAL_S):
                os.write(pipe.fileno(), b"\n")

    def require_lock() -> None:
        if keeper.poll() is not None:
            raise FatalHostError(f"the lock on {system.name} was lost.")

    renewer = threading.Thread(target=renew, daemon=True)
    renewer.start()
    try:
        if not host.says_hello(keeper, patience_s + TIMEOUT_S):
            raise Locked(f"another run is using the devices of {system.name}. Wait for it to end.")
        yield require_lock
    finally:
        is_over.set()
        renewer.join()
        pipe.close()
        with suppress(subprocess.TimeoutExpired):
            keeper.wait(10)
        host.end(keeper)
