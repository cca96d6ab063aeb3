"""Prints all that a run might leave changed in a guest. It shares no code with quicrig."""

import json
import re
import subprocess
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

FILES = (
    "sys/bus/pci/devices/*/driver_override",
    "sys/bus/pci/devices/*/sriov_numvfs",
    "sys/kernel/mm/hugepages/*/nr_hugepages",
    "sys/devices/system/node/*/hugepages/*/nr_hugepages",
    "sys/module/vfio/parameters/*",
    "proc/sys/net/core/*",
    "proc/sys/net/ipv?/conf/*/*",
    "proc/sys/net/ipv?/neigh/*/*",
)
LISTED = (
    "sys/module/vfio*",
    "sys/module/uio*",
    "sys/bus/pci/drivers/*/0000:*",
    "run/netns/*",
    "run/quicrig/[!l]*",
)


def output(*command: str) -> str:
    return subprocess.run(command, capture_output=True, text=True).stdout


def by_address(line: str) -> str:
    """The kernel numbers a virtio device anew whenever its driver is bound."""
    devices = Path("/sys/bus/virtio/devices")
    return re.sub(r"\bvirtio\d+", lambda found: (devices / found[0]).resolve().parent.name, line)


def state() -> Iterator[str]:
    for file in (file for pattern in FILES for file in Path("/").glob(pattern)):
        # The kernel draws that key when the first card needs one.
        if file.name != "netdev_rss_key":
            with suppress(OSError):
                yield f"{file} = {file.read_text().strip()}"
    yield from (str(path) for pattern in LISTED for path in Path("/").glob(pattern))
    for link in json.loads(output("ip", "-json", "-details", "link")):
        name = link["ifname"]
        # The kernel numbers an interface anew whenever its driver is bound.
        del link["ifindex"]
        # A VF's driver calls whichever address it finds when it is bound the permanent one.
        if Path(f"/sys/class/net/{name}/device/physfn").exists():
            link.pop("permaddr", None)
        # Until an interface has been up for the first time, its default qdisc shows as `noop`.
        if "UP" not in link["flags"]:
            del link["qdisc"]
        yield from (f"{name} {key} = {value}" for key, value in link.items())
        for option in ("-k", "-g", "-l", "-c") if "parentbus" in link else ():
            yield from (f"{name} {line}" for line in output("ethtool", option, name).splitlines())
    # A lease runs down by itself.
    yield from re.sub(r"(?m)^\d+: |\d+sec", "", output("ip", "-o", "address")).splitlines()
    yield from output("ip", "route", "show", "table", "all").splitlines()
    for folder in (f for name in ("en*", "virtio*") for f in Path("/proc/irq").glob(f"*/{name}")):
        yield f"{folder.name} on {(folder.parent / 'smp_affinity_list').read_text().strip()}"
    yield from output("docker", "ps", "--all", "--format={{.Names}}").split()
    yield from output("docker", "volume", "ls", "--quiet").split()


print("\n".join(sorted(map(by_address, state()))))
