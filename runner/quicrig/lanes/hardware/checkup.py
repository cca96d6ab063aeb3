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
from quicrig.lanes.hardware import abilities
from quicrig.lanes.hardware.access import Access, reach
from quicrig.lanes.hardware.placement import End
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
    station = Station(system, sides)
    station.demands = {r: [abilities.Demand("dpdk", sides[r].dpdk)] for r in ROLES if r in sides}
    refused = station.refusals()
    yield from (Finding("problem", locate(file, refusal)) for refusal in refused)
    for name, end in station.ends.items():
        if not any(refusal.where[0] == name for refusal in refused):
            cores = f", on core {format_cpus(end.cores)}" if end.cores else ""
            yield Finding("ok", f"the {name} can have {end.label}{cores}")
        if name in ROLES and end.port.links:
            yield from (Finding("note", note) for note in filter(None, _limits_of(end)))
        if end.port.links and end.port.links[0].is_up and not end.port.links[0].speed_mbps:
            yield Finding("note", f"{end.port.label} has no link now. Check its cable")
    for conduit in {end.conduit for end in station.ends.values() if end.leaves_kernel("dpdk")}:
        if system.attempt("modprobe", "--dry-run", conduit).status != 0:
            fix = "Install the kernel's further modules"
            yield Finding("problem", f"the kernel of {system.name} lacks {conduit}. {fix}.")
    if not system.attempt("pidof", "irqbalance").status:
        fix = "Stop it: sudo systemctl stop irqbalance"
        said = f"irqbalance on {system.name} may move interrupts, which spoils a sample. {fix}"
        yield Finding("note", said)


def _limits_of(end: End) -> Iterator[str]:
    yield abilities.unknown_driver(end)
    for datapath in abilities.TITLES:
        obstacle = abilities.obstacle(end, abilities.Demand(datapath, end.side.dpdk))
        yield from [obstacle] if obstacle else abilities.remarks(end, datapath)
