"""What runs in the container `sim` under upstream's runner: our simulator, or a kernel router.

It is mounted into the tools or the simulator image, and takes its orders as one JSON argument.
"""

import json
import os
import secrets
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from agent import network, processes

PATIENCE_S = 20

Side = dict[str, Any]


def name_interfaces(sides: list[Side]) -> None:
    """The engine chooses their order and their MAC addresses, and the simulator expects its own."""
    listed = json.loads(subprocess.check_output(["ip", "-json", "address"]))
    devices = {each["local"]: link["ifname"] for link in listed for each in link["addr_info"]}
    commands = []
    for side in sides:
        found = devices[side["ipv4"]]
        commands += [f"link set {found} down", f"link set {found} name new-{side['device']}"]
    for side in sides:
        device = side["device"]
        commands += [
            f"link set new-{device} name {device} address {side['mac']}",
            f"address replace {side['ipv6']}/64 dev {device} nodad",
            f"link set {device} up",
        ]
    subprocess.run(["ip", "-batch", "-"], input="\n".join(commands).encode(), check=True)


def offload(device: str, state: str) -> list[str]:
    return ["ethtool", "-K", device, "tx", state]


def wait_for(condition: Callable[[], object], failure: str) -> None:
    deadline = time.monotonic() + PATIENCE_S
    while not condition():
        if time.monotonic() > deadline:
            raise RuntimeError(f"{failure} within {PATIENCE_S} s")
        time.sleep(0.02)


def wait_for_server() -> None:
    if name := os.environ["WAITFORSERVER"].partition(":")[0]:
        address = socket.gethostbyname(name)
        wait_for(lambda: network.probe_server(address, 0.1), "the server answered no probe")


@contextmanager
def open_gate() -> Iterator[None]:
    """Until the container is stopped."""
    with socket.create_server(("", network.GATE_PORT)), suppress(KeyboardInterrupt):
        yield


def simulate(sides: list[Side], has_kernel_tcp: bool) -> None:
    for side in sides:
        blackhole = ["ip", "rule", "add", "iif", side["device"], "blackhole"]
        processes.run_in_turn([offload(side["device"], "off"), blackhole])
    wait_for_server()
    options = [f"--scenario={os.environ['SCENARIO']}", f"--seed={secrets.randbits(32)}"]
    options += ["--kernel-tcp"] if has_kernel_tcp else []
    processes.start_service(["quicrig-sim", *options, "--logs=/logs"])
    with open_gate():
        signal.pause()
    if problem := processes.stop_service():
        raise RuntimeError(problem)


def routed_through(gateway: str) -> list[Path]:
    """The namespaces of the processes whose setup script has added its route."""
    word = f"\t{socket.inet_aton(gateway)[::-1].hex().upper()}\t"
    found = []
    for process in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            found += [process / "ns/net"] if word in (process / "net/route").read_text() else []
    return sorted(found, key=lambda namespace: int(namespace.parts[2]))


def restore_offload(side: Side) -> None:
    """A setup script turns it off for ns-3's sake, which only a raw datapath needs here."""
    wait_for(lambda: routed_through(side["ipv4"]), f"the {side['role']} set up no route")
    if side["is_raw"]:
        processes.run_in_turn([offload(side["device"], "off")])
    else:
        enter = ["nsenter", f"--net={routed_through(side['ipv4'])[0]}"]
        processes.run_in_turn([[*enter, *offload("eth0", "on")]])


def forward(sides: list[Side], period_s: float) -> None:
    """Leaves readings of the bytes that have gone to the client."""
    for side in sides:
        restore_offload(side)
        # No client may fall back to TCP. What is for the router itself is looked up earlier.
        rule = ["rule", "add", "iif", side["device"], "ipproto", "tcp", "prohibit"]
        processes.run_in_turn([["ip", family, *rule] for family in ("-4", "-6")])
    wait_for_server()
    [device] = [side["device"] for side in sides if side["role"] == "client"]
    counter = os.open(f"/sys/class/net/{device}/statistics/tx_bytes", os.O_RDONLY)
    readings, began = [], time.monotonic()

    def read() -> None:
        readings.append((time.monotonic() - began, int(os.pread(counter, 32, 0))))

    read()
    with open_gate():
        while True:
            time.sleep(period_s)
            read()
    read()
    Path("/logs/router.json").write_text(json.dumps({"format": 1, "readings": readings}))


def main(orders: dict[str, Any]) -> None:
    Path("/logs").mkdir(exist_ok=True)
    name_interfaces(orders["sides"])
    if orders["period_s"]:
        forward(orders["sides"], orders["period_s"])
    elif os.environ["SCENARIO"]:
        simulate(orders["sides"], orders["has_kernel_tcp"])
    else:
        # Upstream checks a server's compliance beside a simulator that has no scenario.
        signal.pause()


if __name__ == "__main__":
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        main(json.loads(sys.argv[1]))
    except KeyboardInterrupt:
        pass
    except RuntimeError as error:
        sys.exit(f"sim: {error}")
