"""What `quicrig doctor` checks on the hosts of a profile with network cards."""

from collections.abc import Callable, Iterator, Mapping
from pathlib import Path

from quicrig.basics.errors import QuicrigError
from quicrig.basics.notation import format_cpus
from quicrig.basics.typed_files import Mistake, locate
from quicrig.evidence import ROLES
from quicrig.hosts.docker import Docker
from quicrig.hosts.findings import Finding, check_engine
from quicrig.lanes.attach import Place
from quicrig.lanes.hardware.access import Access, reach
from quicrig.lanes.hardware.station import Station
from quicrig.lanes.hardware.testbed import sides_by_host
from quicrig.planning.profiles import Profile, Side


def examine_hosts(profile: Profile, file: Path, local: Docker) -> Iterator[Finding]:
    """It assumes that DPDK endpoints will run, and changes nothing."""
    for name, sides in sides_by_host(profile).items():
        try:
            with reach(name, local) as access:
                yield from _host(access)
                yield from _devices(access, sides, file)
        except Mistake as mistake:
            yield Finding("problem", locate(file, mistake))
        except QuicrigError as error:
            yield Finding("problem", str(error))


def _host(access: Access) -> Iterator[Finding]:
    name = access.system.name
    access.require_tools()
    yield Finding("ok", f"{name} answers, and has the tools")
    yield _passes(access.require_root, f"root on {name}")
    yield _passes(access.require_untouched, f"no run holds the devices of {name}")
    try:
        engine = check_engine(access.engine.docker)
        yield Finding(engine.level, f"on {name}: {engine.text}")
    except QuicrigError as error:
        yield Finding("problem", str(error))


def _passes(check: Callable[[], None], text: str) -> Finding:
    try:
        check()
    except QuicrigError as error:
        return Finding("problem", str(error))
    return Finding("ok", text)


def _devices(access: Access, sides: Mapping[Place, Side], file: Path) -> Iterator[Finding]:
    system = access.system
    station = Station(system, sides, dict.fromkeys(ROLES, ("dpdk",)))
    refused = station.refusals()
    yield from (Finding("problem", locate(file, refusal)) for refusal in refused)
    for name, end in station.ends.items():
        if not any(refusal.where[0] == name for refusal in refused):
            cores = f", on core {format_cpus(end.cores)}" if end.cores else ""
            yield Finding("ok", f"the {name} can have {end.label}{cores}")
        if end.port.links and end.port.links[0].is_up and not end.port.links[0].speed_mbps:
            yield Finding("note", f"{end.port.label} has no link now. Check its cable")
    ends = station.ends.values()
    needs_vfio = any(end.uses_vfio("dpdk") for end in ends)
    if needs_vfio and system.attempt("modprobe", "--dry-run", "vfio_pci").status != 0:
        fix = "Install the kernel's further modules"
        yield Finding("problem", f"the kernel of {system.name} lacks vfio-pci. {fix}.")
    if (
        any(end.side.tuning.irq_cores for end in ends)
        and not system.attempt("pidof", "irqbalance").status
    ):
        fix = "`sudo systemctl stop irqbalance` keeps them in place"
        yield Finding("note", f"irqbalance on {system.name} will move interrupts again; {fix}")
