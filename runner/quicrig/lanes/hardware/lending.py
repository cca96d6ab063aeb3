"""Both roles' devices in a lane's holders, for one attempt or one proof."""

import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager

from quicrig.basics.errors import FatalHostError
from quicrig.evidence import ROLES, Role
from quicrig.lanes.attach import Needs, Place
from quicrig.lanes.hardware import wiring
from quicrig.lanes.hardware.testbed import Testbed
from quicrig.lanes.hardware.wiring import LINK_TIMEOUT_S
from quicrig.lanes.lane import Lane
from quicrig.planning.addresses import peer_of

IPV4_AND_UDP_BYTES = 28


class Lending:
    """Each device starts out with the kernel, where the link can be proved and probed."""

    def __init__(self, testbed: Testbed, lane: Lane, datapaths: Mapping[Role, str]) -> None:
        self._testbed, self._lane, self._datapaths = testbed, lane, datapaths
        self._stations = {role: testbed.site(role).station for role in ROLES}
        self.neighbours = {role: testbed.neighbour(role) for role in ROLES}
        # The link's, which is the smaller of the two roles'.
        self.mtu = min(map(testbed.profile.mtu_of, ROLES))
        # Known once the link works.
        self.uplinks: dict[Role, wiring.Uplink] = {}
        # Where the endpoints run, if a cell has its own say in that.
        self.cores: dict[Role, tuple[int, ...]] = dict.fromkeys(ROLES, ())

    @contextmanager
    def begun(self, pid_of: Callable[[Lane, Place], int]) -> Iterator["Lending"]:
        lane = self._lane
        lane.reset()
        with ExitStack() as lent:
            for site in self._testbed.sites:
                lent.enter_context(site.station.for_one_cell())
            for role, station in self._stations.items():
                station.lend(role, self._datapaths[role], pid_of(lane, role))
                station.bring_up(role)
                lane.take([(role, [*wiring.addressing(*self._ends_of(role))])])
            self._prove_link()
            self.uplinks = {role: self._uplink(role) for role in ROLES}
            yield self

    def needs(self, role: Role) -> Needs:
        station, datapath = self._stations[role], self._datapaths[role]
        end, uplink = station.ends[role], self.uplinks[role]
        return wiring.needs_of(role, end, station.facts, datapath, *self._ends_of(role), uplink)

    def hand_over(self, role: Role) -> None:
        """Gives the device to DPDK, if the role's datapath takes it from the kernel."""
        if self._leaves_kernel(role):
            self._stations[role].bind_for_dpdk(role)

    def steer_interrupts(self) -> Mapping[Role, Sequence[str]]:
        staying = (role for role in ROLES if not self._leaves_kernel(role))
        return {
            role: self._stations[role].steer_interrupts(role, self.cores[role]) for role in staying
        }

    def _leaves_kernel(self, role: Role) -> bool:
        return self._testbed.end(role).leaves_kernel(self._datapaths[role])

    def _ends_of(self, role: Role) -> tuple[wiring.Neighbour, wiring.Neighbour]:
        return self.neighbours[role], self.neighbours[peer_of(role)]

    def _uplink(self, role: Role) -> wiring.Uplink:
        (own, peer), station = self._ends_of(role), self._stations[role]
        is_direct = own.has_in_subnet(peer)
        mac = peer.mac if is_direct else station.neighbour_mac(role, own.next_hop(peer))
        return wiring.Uplink(mac, station.pause(role))

    def _prove_link(self) -> None:
        """A carrier proves nothing: a VF has one even while its port drops every packet."""
        deadline, unreached = time.monotonic() + LINK_TIMEOUT_S, set(ROLES)
        while unreached:
            if time.monotonic() > deadline:
                ends = " and ".join(self._testbed.end(role).label for role in ROLES)
                raise FatalHostError(
                    f"the link between {ends} does not work: in {LINK_TIMEOUT_S} s, no packet of "
                    f"{self.mtu} bytes reached the {' or the '.join(sorted(unreached))}. Check the "
                    "cable, the VLAN and MTU of any switch, and a cloud's firewall rules."
                )
            for role in ROLES:
                peer, size = self.neighbours[peer_of(role)].ipv4, self.mtu - IPV4_AND_UDP_BYTES
                if self._lane.holders[role].call(
                    "exchange", address=peer, size=size, timeout_s=0.1
                ):
                    unreached.discard(role)
