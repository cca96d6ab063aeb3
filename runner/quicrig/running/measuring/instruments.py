"""What watches one transfer on a direct link, from the client's release to the endpoints' end."""

import time
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path

from quicrig.basics.errors import HostError
from quicrig.evidence import ROLES, EndpointReport, Evidence, Reading, Role
from quicrig.lanes import collect
from quicrig.lanes.attach import Place, Wiring
from quicrig.lanes.lane import CAPTURE_FILE, Lane, capture_command
from quicrig.planning.addresses import peer_of
from quicrig.planning.cell import Cell
from quicrig.results.model import CpuProfile, Gaps, Purpose
from quicrig.running.measuring import call_stacks, costs, flame_graph, gaps
from quicrig.running.measuring.perf import Profiler, profiler

FLAME_GRAPH_FILE = "flamegraph.svg"
# Up to the UDP header, with a VLAN tag.
_HEADER_BYTES = 64
_LONGEST_PERIOD_S = 0.25
_CAPTURING: Mapping[str, Place] = {"capture": "server", "capture-host": "capture"}


def period_s(cell: Cell, usual_s: float) -> float:
    """A reading takes an endpoint's core for a moment, which shows in the tail of a latency."""
    return max(usual_s, min(_LONGEST_PERIOD_S, cell.duration_s / 10))


@dataclass(frozen=True)
class Collected:
    cpu_profiles: Mapping[str, CpuProfile] = field(default_factory=dict)
    gaps: Gaps | None = None
    warnings: tuple[str, ...] = ()


class Instruments(ExitStack):
    def __init__(self, lane: Lane, cell: Cell, purpose: Purpose, wiring: Wiring) -> None:
        super().__init__()
        self._lane, self._cell, self._purpose, self._wiring = lane, cell, purpose, wiring
        self._profilers: dict[Role, Profiler] = {}
        self.readings: dict[Role, tuple[Reading, ...]] = dict.fromkeys(ROLES, ())
        self.gaps_source = ""
        if purpose == "gaps":
            own = "capture" if cell.server.datapath == "udp" else "datapath"
            self.gaps_source = "capture-host" if "capture" in lane.holders else own

    def start(self, endpoints: Mapping[Role, str], irq_files: Mapping[Role, Sequence[str]]) -> None:
        """`endpoints` holds the IDs of their containers."""
        lane = self._lane
        for role in ROLES if self._purpose == "perf" else ():
            if not self.own_cores(role):
                raise HostError(
                    f"perf cannot tell the {role} apart, since it has no core to itself"
                )
            engine, name = lane.engines[role], f"{lane.name}-perf-{role}"
            self._profilers[role] = self.enter_context(
                profiler(engine.docker, engine.image(lane.perf_image), name, lane.labels)
            )
        for role, each in self._profilers.items():
            each.start(self.own_cores(role), endpoints[role])
        if self.gaps_source == "capture":
            command = capture_command(_HEADER_BYTES)
            lane.holders["server"].call("start_service", command=command, output=CAPTURE_FILE)
        for role in ROLES:
            lane.holders[role].call(
                "start_metering",
                period_s=period_s(self._cell, costs.PERIOD_S),
                cpus=self._wiring.needs[role].cores,
                container=endpoints[role],
                irq_shares=self._interrupt_shares(role),
                irq_files=irq_files.get(role, ()),
                link=lane.link_id if self._cell.shape else "",
                reads_memory=self._cell.test.perf is not None,
            )

    def stop(self, endpoints: Mapping[Role, str]) -> None:
        """`endpoints` names their containers, which have stopped and are yet to be removed."""
        time.sleep(max(each.drops_lag_s or 0 for each in self._wiring.counting.values()))
        for role in ROLES if self._cell.is_direct else ():
            taken = self._lane.holders[role].call("stop_metering")
            self.readings[role] = tuple(Reading(time_s, **values) for time_s, values in taken)
        for each in self._profilers.values():
            each.stop()
        for role, each in self._profilers.items():
            each.copy_programs(endpoints[role])
        if self.gaps_source in _CAPTURING:
            collect.stop_capture(self._lane.holders[_CAPTURING[self.gaps_source]])

    def own_cores(self, role: Role) -> tuple[int, ...]:
        """Nothing if the role is not pinned, or shares a core with its peer."""
        server, client = (set(self._wiring.needs[each].cores) for each in ROLES)
        is_shared = self._lane.is_on_one_host and (not server or not client or server & client)
        return () if is_shared else self._wiring.needs[role].cores

    def _interrupt_shares(self, role: Role) -> list[tuple[int, float]]:
        peers = self._further_cores(peer_of(role)) if self._lane.is_on_one_host else set()
        return [(cpu, 0.5 if cpu in peers else 1) for cpu in sorted(self._further_cores(role))]

    def _further_cores(self, role: Role) -> set[int]:
        """Those that take its interrupts, and are not metered as a role's own."""
        neighbours = ROLES if self._lane.is_on_one_host else (role,)
        metered = {cpu for each in neighbours for cpu in self._wiring.needs[each].cores}
        return set(self._wiring.counting[role].irq_cores) - metered

    def collected(self, evidence: Evidence, duration_s: float, run: Path, logs: str) -> Collected:
        """`logs` is the attempt's folder within the run's."""
        if self._purpose == "gaps":
            return self._gaps(evidence.server.report)
        profiles: dict[str, CpuProfile] = {}
        for role, each in self._profilers.items():
            event, script = each.read()
            own = list(call_stacks.parse(script, each.processes))
            working = call_stacks.during_transfer(own, duration_s)
            if not working.stacks:
                raise HostError(f"perf saw no work of the {role}'s. Raise the setting `size`")
            file, title = (
                f"{logs}/{role}-{FLAME_GRAPH_FILE}",
                f"{role} {self._cell.stack(role).name}",
            )
            (run / file).write_text(flame_graph.draw(working.stacks, title), encoding="utf-8")
            profiles[role] = working.profile(event, file)
        return Collected(cpu_profiles=profiles)

    def _gaps(self, server: EndpointReport | None) -> Collected:
        missed = 0
        if self.gaps_source == "datapath":
            if not (server and server.gaps_ns):
                return Collected(
                    warnings=("the server's report has no `gaps_ns`, so no gaps are known",)
                )
            gaps_ns: Mapping[int, int] = dict(server.gaps_ns)
        else:
            holder = self._lane.holders[_CAPTURING[self.gaps_source]]
            size = holder.call("list_logs", max_depth=1).get(Path(CAPTURE_FILE).name) or 0
            data = b"".join(holder.chunks(CAPTURE_FILE, size))
            sender = self._wiring.addresses["server"].ipv4
            captured = gaps.read_capture(data, sender, self._wiring.mtu)
            gaps_ns, missed = captured.gaps_ns, captured.missed
        if not any(gaps_ns.values()):
            raise HostError(f"the {self.gaps_source} gave no times of the server's packets")
        warnings = (f"the capture missed {missed:,} packets, which widens gaps",) if missed else ()
        return Collected(gaps=gaps.distribution(self.gaps_source, gaps_ns), warnings=warnings)
