"""Carries cells over a testbed's network cards."""

import dataclasses
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager
from pathlib import Path

from quicrig.basics.errors import FatalHostError, HostError
from quicrig.basics.notation import LOCAL
from quicrig.basics.progress import Progress
from quicrig.evidence import ROLES, Role
from quicrig.hosts.ownership import OWNER_LABEL, RUN_LABEL, remove_labelled
from quicrig.lanes import collect
from quicrig.lanes.attach import Place, Wiring, placed, transmit_offload
from quicrig.lanes.hardware import wiring
from quicrig.lanes.hardware.abilities import TITLES, Demand, demand_of, whose_card
from quicrig.lanes.hardware.lending import Lending
from quicrig.lanes.hardware.placement import End
from quicrig.lanes.hardware.proof import Proof, prove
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
from quicrig.stacks.images import prover_recipe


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
        # Known once the link has worked.
        self.hardware: HardwareInfo | None = None
        self._prover = prover_recipe().reference
        self._proofs: dict[tuple[Role, Demand], Proof] = {}
        rooms = []
        for site in testbed.sites:
            engine, places = site.access.engine, site.station.ends
            images = (c.stack(role).entry.found for c in cells for role in ROLES if role in places)
            own = [spec.tools_image, *([spec.perf_image] if spec.perf_image else [])]
            own += [self._prover] if any(role in places for role in ROLES) else []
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

    def require_proved(self, cell: Cell, lane: Lane) -> None:
        for role in ROLES:
            proof = self.proof(lane, role, demand_of(cell, role, self._testbed.profile))
            if proof.problem and not proof.is_inconclusive:
                raise HostError(proof.problem)

    def proof(self, lane: Lane, role: Role, demand: Demand) -> Proof:
        """It is made once in a run."""
        if (role, demand) not in self._proofs:
            testbed, end = self._testbed, self._testbed.end(role)
            self._progress.say(f"Proving {TITLES[demand.datapath]} on {whose_card(end)} ...")
            datapaths = {role: demand.datapath, peer_of(role): "udp"}
            with Lending(testbed, lane, datapaths).begun(self._pid) as lending:
                self.hardware = self.hardware or self._describe(lending)
                proof = prove(lane, lending, role, end, demand, self._prover)
            if proof.is_inconclusive:
                said = f"warning: {proof.problem}. An image needs its own driver for that card."
                self._progress.say(said, "yellow")
            self._proofs[role, demand] = proof
        return self._proofs[role, demand]

    @contextmanager
    def wired(self, cell: Cell, lane: Lane, logs: Path) -> Iterator[Wiring]:
        datapaths = {role: cell.stack(role).datapath for role in ROLES}
        with Lending(self._testbed, lane, datapaths).begun(self._pid) as lending:
            planned = placed(self._wiring(cell, lending), cell, lane.is_on_one_host)
            lending.cores = {role: planned.needs[role].cores for role in ROLES}
            ends = {role: self._testbed.end(role).moved_to(lending.cores[role]) for role in ROLES}
            counting = {role: wiring.counting_of(ends[role], datapaths[role]) for role in ROLES}
            hardware = _with_interrupts(planned.hardware, ends) if planned.hardware else None
            lending.steer_interrupts()
            lending.hand_over("server")
            with self._captured(lane, logs / "capture"):
                yield dataclasses.replace(planned, counting=counting, hardware=hardware)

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

    def _wiring(self, cell: Cell, lending: Lending) -> Wiring:
        after_setup = [
            (role, [transmit_offload("eth0", "on")])
            for role in ROLES
            if not cell.stack(role).is_tuned
            and self._stations[role].idle[role].ethtool["offloads"].get("tx") == "on"
        ]
        hardware = self.hardware = self.hardware or self._describe(lending)
        server, client = (self._testbed.profile.side(role).attachment for role in ROLES)
        way = "over a wire" if hardware.crosses_wire else "inside one card"
        return Wiring(
            f"{server} to {client}, {way}",
            steps=(),
            needs={role: lending.needs(role) for role in ROLES},
            sim_addresses=dict.fromkeys(ROLES, "127.0.0.1"),
            gate="client",
            probe_from="client",
            after_setup=after_setup,
            # Some drivers renew an interface's counters only every few seconds.
            counted_at="ip" if cell.stack(cell.receiver).datapath == "udp" else None,
            addresses=lending.neighbours,
            mtu=int(cell.settings.get("mtu", self._testbed.end("server").mtu)),
            start_timeout_s=wiring.START_TIMEOUT_S,
            attendant=lending,
            hardware=hardware,
        )

    def _describe(self, lending: Lending) -> HardwareInfo:
        server, client = (self._describe_end(role, lending) for role in ROLES)
        return HardwareInfo(
            profile=self._testbed.file.stem,
            crosses_wire=(server.host, server.port) != (client.host, client.port),
            server=server,
            client=client,
        )

    def _describe_end(self, role: Role, lending: Lending) -> CardInfo:
        station, own = self._stations[role], lending.neighbours[role]
        end = station.ends[role]
        is_kept = end.side.keep_address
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
            irq_cores=end.irq_cores,
            pause=lending.uplinks[role].pause,
            ipv4=str(own.with_prefixes[0]) if is_kept else "",
            gateway=str(own.gateway) if is_kept and own.gateway else "",
            **station.cards[role],
        )

    @contextmanager
    def _captured(self, lane: Lane, folder: Path) -> Iterator[None]:
        if (capture := self._testbed.profile.capture) is None:
            yield
            return
        holder, station = lane.holders["capture"], self._stations["capture"]
        station.lend("capture", "udp", self._pid(lane, "capture"))
        lane.take([("capture", [wiring.LISTEN_ONLY])])
        station.bring_up("capture")
        deadline = time.monotonic() + wiring.LINK_TIMEOUT_S
        while not station.has_carrier("capture"):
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


def _with_interrupts(hardware: HardwareInfo, ends: Mapping[Role, End]) -> HardwareInfo:
    """They follow an endpoint that a cell's settings have moved to other cores."""
    cards: dict[str, CardInfo] = {
        role: getattr(hardware, role).model_copy(update={"irq_cores": end.irq_cores})
        for role, end in ends.items()
    }
    return hardware.model_copy(update=cards)
