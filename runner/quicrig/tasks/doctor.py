"""Checks what a run needs from this machine, and says how to mend each miss."""

from collections.abc import Iterator
from pathlib import Path

from quicrig.basics.errors import QuicrigError
from quicrig.hosts.docker import Docker
from quicrig.hosts.findings import Finding, check_engine
from quicrig.hosts.ownership import Owner, runs_in_docker
from quicrig.lanes.cores import choose_cores
from quicrig.lanes.hardware.checkup import examine_hosts
from quicrig.lanes.lane import Lane, LaneSpec
from quicrig.lanes.machine import describe_machine, require_pinning
from quicrig.planning.profiles import Profile
from quicrig.stacks.images import INFRASTRUCTURE, examine_images
from quicrig.testcase import GiB


def examine(docker: Docker, profile: Profile, profile_file: Path) -> Iterator[Finding]:
    yield from _this_machine(docker, profile)
    if profile.is_on_cards:
        yield from examine_hosts(profile, profile_file, docker)


def _this_machine(docker: Docker, profile: Profile) -> Iterator[Finding]:
    """Stops at the first problem, since each check builds on those before it."""
    try:
        yield check_engine(docker)
        yield Finding("ok", f"Compose, as `{' '.join(docker.compose_command)}`")
        yield from examine_images(docker)
        if docker.image(INFRASTRUCTURE["tools"].reference):
            yield from _lane(docker, profile)
        if dead := [run for run, is_alive in runs_in_docker(docker).items() if is_alive is False]:
            yield Finding("note", f"{len(dead)} killed runs left containers. Run `quicrig clean`.")
    except QuicrigError as error:
        yield Finding("problem", str(error))


def _lane(docker: Docker, profile: Profile) -> Iterator[Finding]:
    owner, tools = Owner.this_process(), INFRASTRUCTURE["tools"].reference
    lane = Lane(docker, LaneSpec(f"doctor-{owner.pid}", owner.label(), tools, None, 0))
    try:
        machine = describe_machine(docker, tools, lane.labels)
        lane.start()
        lane.reset()
        veth = ("ip", "link", "add", "near", "type", "veth", "peer", "name", "far")
        lane.take([("server", [veth, ("ip", "address", "add", "fd00::1/64", "dev", "near")])])
    finally:
        lane.close()
    yield Finding("ok", "a lane starts, with its own namespaces, veth and IPv6")
    if not docker.grants_memlock(tools, lane.labels):
        yield Finding(
            "note", "the engine cannot let an image lock 64 MiB of memory, as upstream does"
        )
    if profile.is_on_cards:
        return
    cores = choose_cores(profile, machine)
    require_pinning(docker, tools, lane.labels, cores["server"])
    placed = "; ".join(f"{role} on {','.join(map(str, cpus))}" for role, cpus in cores.items())
    yield Finding("ok", f"{len(machine.allowed_cpus)} CPUs ({machine.cpu}): {placed}")
    yield Finding("ok", f"{machine.available_memory_bytes / GiB:.1f} GiB of memory for test files")
    if not machine.free_hugepages:
        fix = "`sudo sysctl vm.nr_hugepages=128` reserves enough"
        yield Finding("note", f"no hugepages are free, so DPDK will run without; {fix}")
