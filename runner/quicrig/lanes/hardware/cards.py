"""Carries cells over a testbed's network cards."""

import dataclasses
import functools
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager
from pathlib import Path

from quicrig.basics.errors import FatalHostError
from quicrig.basics.notation import LOCAL
from quicrig.basics.progress import Progress
from quicrig.evidence import ROLES, Role
from quicrig.hosts.ownership import OWNER_LABEL, RUN_LABEL, remove_labelled
from quicrig.lanes import collect
from quicrig.lanes.attach import Place, Wiring, transmit_offload
from quicrig.lanes.hardware import wiring
from quicrig.lanes.hardware.testbed import Testbed
from quicrig.lanes.lane import CAPTURE_FILE, Lane, LaneSpec, capture_command
from quicrig.lanes.machine import (
    Machine,
    describe_machine,
    require_cores,
    require_room,
    room_to_grow,
)
from quicrig.planning.addresses import peer_of
from quicrig.planning.cell import Cell
from quicrig.results.model import CardInfo, HardwareInfo

# A link may have to train, and a switch's port to leave its listening state.
LINK_TIMEOUT_S = 60
_IPV4_AND_UDP_BYTES = 28


class Cards:
    def __init__(
        self,
        testbed: Testbed,
        spec: LaneSpec,
        cells: Sequence[Cell],
        here: Machine,
        progress: Progress,
    ) -> None:
        """Brings the images that `cells` need to their hosts."""
        self._testbed, self._spec, self._progress = testbed, spec, progress
        self._stations = {name: s.station for s in testbed.sites for name in s.station.ends}
        self._engines = {name: testbed.site(name).access.engine for name in self._stations}
        self._cpus: dict[Place, str] = {}
        self._pids: dict[str, int] = {}
        self._described: HardwareInfo | None = None
        rooms = []
        for site in testbed.sites:
            engine, places = site.access.engine, site.station.ends
            images = (c.stack(role).entry.found for c in cells for role in ROLES if role in places)
            own = [spec.tools_image, *([spec.perf_image] if spec.perf_image else [])]
            for image in dict.fromkeys([*own, *(i.id for i in images if i)]):
                site.access.supply(image, progress)
            labels = {RUN_LABEL: spec.run_id, OWNER_LABEL: spec.owner}
            tools, is_here = engine.image(spec.tools_image), site.access.system.host.name == LOCAL
            machine = here if is_here else describe_machine(engine.docker, tools, labels)
            require_room(cells, machine.available_memory_bytes, places)
            rooms.append(room_to_grow(cells, machine.available_memory_bytes, places))
            require_cores(cells, machine, places)
            self._cpus |= dict.fromkeys(places, machine.cpu)
            if not machine.has_huge_files:
                self._spec = dataclasses.replace(self._spec, has_huge_files=False)
        self._spec = dataclasses.replace(self._spec, files_bytes=max(spec.files_bytes, min(rooms)))

    def borrowed(self) -> AbstractContextManager[None]:
        return self._testbed.borrowed(self._spec.run_id, self._spec.owner, self._progress.say)

    def new_lane(self) -> Lane:
        return Lane(self._engines["server"].docker, self._spec, self._engines)

    def remove_containers(self) -> None:
        with ExitStack() as each:
            for docker in {engine.docker for engine in self._engines.values()}:
                each.callback(remove_labelled, docker, RUN_LABEL, self._spec.run_id, ["container"])

    @contextmanager
    def wired(self, cell: Cell, lane: Lane, logs: Path) -> Iterator[Wiring]:
        """Each device starts out with the kernel, where the link can be proved and probed."""
        stations = self._stations
        datapaths = {role: cell.stack(role).datapath for role in ROLES}
        on_vfio = [role for role in ROLES if stations[role].ends[role].uses_vfio(datapaths[role])]
        neighbours = {role: self._neighbour(role) for role in ROLES}
        lane.reset()
        with ExitStack() as lent:
            for site in self._testbed.sites:
                lent.enter_context(site.station.for_one_cell())
            for role in ROLES:
                stations[role].lend(role, datapaths[role], self._pid(lane, role))
                lane.take([(role, [*wiring.bring_up(neighbours[role], neighbours[peer_of(role)])])])
            self._prove_link(lane, neighbours)
            for role in ROLES:
                if role not in on_vfio:
                    stations[role].steer_interrupts(role)
            planned = self._wiring(cell, neighbours)
            if "server" in on_vfio:
                stations["server"].bind_to_vfio("server")
            if "client" in on_vfio:
                hand_over = functools.partial(stations["client"].bind_to_vfio, "client")
                planned = dataclasses.replace(planned, hand_over_to_client=hand_over)
            with self._captured(lane, logs / "capture"):
                yield planned

    def _neighbour(self, role: Role) -> wiring.Neighbour:
        profile, end = self._testbed.profile, self._stations[role].ends[role]
        return wiring.Neighbour((profile.ipv4(role), profile.ipv6(role)), end.mac)

    def _pid(self, lane: Lane, place: Place) -> int:
        """The holder's, on its host."""
        holder, station = lane.holders[place], self._stations[place]
        if holder.container not in self._pids:
            ask = ("container", "inspect", "--format={{.State.Pid}}", holder.container)
            pid = int(self._engines[place].docker.run(*ask))
            seen = station.system.entries([f"/proc/{pid}/ns"]).get(f"/proc/{pid}/ns/net")
            if holder.call("identify_namespace") != [station.facts.boot, seen]:
                raise FatalHostError(
                    f"the {place}'s container does not run on {station.system.name}, where its "
                    "card is. Unset DOCKER_HOST, and name other machines in the profile's `host`."
                )
            self._pids[holder.container] = pid
        return self._pids[holder.container]

    def _prove_link(self, lane: Lane, neighbours: Mapping[Role, wiring.Neighbour]) -> None:
        """A carrier proves nothing: a VF has one even while its port drops every packet."""
        mtu = min(map(self._testbed.profile.mtu_of, ROLES))
        deadline, unreached = time.monotonic() + LINK_TIMEOUT_S, set(ROLES)
        while unreached:
            if time.monotonic() > deadline:
                ends = " and ".join(self._stations[role].ends[role].label for role in ROLES)
                raise FatalHostError(
                    f"the link between {ends} does not work: in {LINK_TIMEOUT_S} s, no packet of "
                    f"{mtu} bytes reached the {' or the '.join(sorted(unreached))}. Check the "
                    "cable, and the VLAN and MTU of any switch."
                )
            for role in ROLES:
                peer, size = neighbours[peer_of(role)].ipv4, mtu - _IPV4_AND_UDP_BYTES
                if lane.holders[role].call("exchange", address=peer, size=size, timeout_s=0.1):
                    unreached.discard(role)

    def _wiring(self, cell: Cell, neighbours: Mapping[Role, wiring.Neighbour]) -> Wiring:
        needs, after_setup = {}, []
        for role in ROLES:
            station, stack = self._stations[role], cell.stack(role)
            own, peer = neighbours[role], neighbours[peer_of(role)]
            end = station.ends[role]
            needs[role] = wiring.needs_of(role, end, station.facts, stack.datapath, own, peer)
            if not stack.is_tuned and station.idle[role].ethtool["offloads"].get("tx") == "on":
                after_setup.append((role, [transmit_offload("eth0", "on")]))
        hardware = self._described = self._described or self._describe()
        server, client = (self._testbed.profile.side(role).attachment for role in ROLES)
        way = "over a wire" if hardware.crosses_wire else "inside one card"
        return Wiring(
            f"{server} to {client}, {way}",
            steps=(),
            needs=needs,
            sim_addresses=dict.fromkeys(ROLES, "127.0.0.1"),
            gate="client",
            probe_from="client",
            after_setup=after_setup,
            # Some drivers renew an interface's counters only every few seconds.
            counted_at="ip" if cell.client.datapath == "udp" else None,
            addresses=neighbours,
            mtu=int(cell.settings.get("mtu", self._stations["server"].ends["server"].mtu)),
            server_start_timeout_s=LINK_TIMEOUT_S,
            hardware=hardware,
        )

    def _describe(self) -> HardwareInfo:
        server, client = map(self._describe_end, ROLES)
        return HardwareInfo(
            profile=self._testbed.file.stem,
            crosses_wire=(server.host, server.port) != (client.host, client.port),
            server=server,
            client=client,
        )

    def _describe_end(self, role: Role) -> CardInfo:
        station = self._stations[role]
        end = station.ends[role]
        return CardInfo(
            host=end.side.host,
            cpu=self._cpus[role],
            kernel=station.facts.kernel,
            cores=end.cores,
            numa_node=end.numa_node,
            port=end.port.address,
            vf=end.vf,
            speed_mbps=station.speed_mbps(role),
            mtu=end.mtu,
            **station.cards[role],
        )

    @contextmanager
    def _captured(self, lane: Lane, folder: Path) -> Iterator[None]:
        if (capture := self._testbed.profile.capture) is None:
            yield
            return
        holder = lane.holders["capture"]
        self._stations["capture"].lend("capture", "udp", self._pid(lane, "capture"))
        lane.take([("capture", wiring.LISTEN_ONLY)])
        deadline = time.monotonic() + LINK_TIMEOUT_S
        while self._stations["capture"].speed_mbps("capture") is None:
            if time.monotonic() > deadline:
                raise FatalHostError(
                    f"the capture port {capture.port} has no link. Check its cable."
                )
            time.sleep(0.2)
        command = capture_command(capture.snap_length)
        holder.call("start_service", command=command, output=CAPTURE_FILE)
        yield
        collect.stop_capture(holder)
        collect.copy_logs(holder, folder)
