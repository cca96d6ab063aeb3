"""One host's share of a testbed: it plans from what it finds there, and takes the steps."""

import dataclasses
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager

from quicrig.basics.notation import format_cpus
from quicrig.basics.typed_files import Mistake
from quicrig.lanes.attach import Place
from quicrig.lanes.hardware import changes, ethtool, steps
from quicrig.lanes.hardware.abilities import Demand
from quicrig.lanes.hardware.journal import Journal
from quicrig.lanes.hardware.netdev import Netdev, read_netdev
from quicrig.lanes.hardware.placement import End, place
from quicrig.lanes.hardware.refusals import dpdk_refusals, refusals
from quicrig.lanes.hardware.survey import describe_card, survey
from quicrig.lanes.hardware.system import DEVICES, System, inside
from quicrig.planning.profiles import Side


class Station:
    def __init__(self, system: System, sides: Mapping[Place, Side]) -> None:
        self.system, self._sides = system, sides
        self.facts = survey(system)
        self.ends = place(sides, self.facts)
        # The ports' interfaces as they were found, with their addresses.
        self.found = {name: end.port.links[:1] for name, end in self.ends.items()}
        # What the endpoints of each place will ask of its card.
        self.demands: Mapping[Place, Collection[Demand]] = {}
        # A cell's settings may move an endpoint to any core.
        self.may_move = False
        # Each borrowed interface as it is between cells.
        self.idle: dict[Place, Netdev] = {}
        self.cards: dict[Place, dict[str, str]] = {}
        self._journal: Journal | None = None
        # The steps that last for one cell.
        self._passing: dict[Place, list[int]] = {name: [] for name in sides}

    def refusals(self) -> list[Mistake]:
        ends = list(self.ends.values())
        return [*refusals(ends, self.facts), *dpdk_refusals(self._dpdk_ends(), self.facts)]

    def plan_for_run(self) -> Iterator[str]:
        yield from (step.text for step in self._preparation())
        ends = self.ends.values()
        yield from (steps.describe_borrowing(end, ends) for end in ends)

    def plan_for_cell(self, name: Place, datapath: str) -> Iterator[str]:
        end = self.ends[name]
        yield steps.describe_lending(end, datapath)
        if end.leaves_kernel(datapath):
            yield "once traffic has proved the link, move it back"
            yield steps.describe_binding(end)
        elif end.irq_cores:
            yield steps.describe_steering(end)

    def prepare(self, journal: Journal) -> None:
        """The host must be locked. Closing the journal undoes this, also after a failure."""
        self._journal = journal
        self._look_again()
        if refused := self.refusals():
            raise refused[0]
        ours = [name for name, end in self.ends.items() if end.function is None]
        for step in self._preparation():
            journal.take(step)
        self._look_again()
        if ours and (refused := list(dpdk_refusals(self._dpdk_ends(), self.facts))):
            raise refused[0]
        for name, end in self.ends.items():
            before = None if name in ours else self._netdev(end)
            journal.take(steps.borrow(end, [*self.ends.values()], before))
        self._look_again()
        self.cards = {name: describe_card(self.system, end.port) for name, end in self.ends.items()}
        self.idle = {
            name: self._netdev(end).model_copy(update={"sysctls": {}, "entries": ()})
            for name, end in self.ends.items()
        }

    def speed_mbps(self, name: Place) -> int | None:
        """Of the port, while its device is lent. None if it has no link, or cannot tell."""
        speed = self._ask_port(name, "cat", "/sys/class/net/{}/speed").strip()
        return int(speed) if speed.isdecimal() else None

    def has_carrier(self, name: Place) -> bool:
        return self._ask_port(name, "cat", "/sys/class/net/{}/carrier").strip() == "1"

    def pause(self, name: Place) -> str:
        return ethtool.pause(self._ask_port(name, "ethtool", "-a", "{}"))

    def neighbour_mac(self, name: Place, address: str) -> str:
        """As the lent device's kernel has learnt it."""
        namespace = steps.namespace_of(self.ends[name])
        [entry] = self.system.ip("-netns", namespace, "neighbour", "show", address, "dev", "eth0")
        return str(entry["lladdr"])

    def lend(self, name: Place, datapath: str, pid: int) -> None:
        self._take(name, steps.lend(self.ends[name], datapath, self.idle[name], pid))

    def bring_up(self, name: Place) -> None:
        changes.bring_up(self.system, steps.namespace_of(self.ends[name]))

    def steer_interrupts(self, name: Place, cores: tuple[int, ...] = ()) -> list[str]:
        """Returns their files. A driver may renew them as the link or an XDP program comes up."""
        end = self.ends[name].moved_to(cores)
        assert end.function is not None
        numbers = self.system.names_in(f"{DEVICES}/{end.function.address}/msi_irqs")
        affinities = self.system.read(f"/proc/irq/{n}/smp_affinity_list" for n in numbers)
        if set(affinities.values()) - {format_cpus(end.irq_cores)}:
            self._take(name, steps.steer_interrupts(end, affinities))
        return [*affinities]

    def bind_for_dpdk(self, name: Place) -> None:
        self._undo(self._passing[name])
        self._take(name, steps.bind_for_dpdk(self.ends[name], self.idle[name]))

    @contextmanager
    def for_one_cell(self) -> Iterator[None]:
        """No endpoint may outlast this: a device cannot leave vfio-pci while it is open."""
        assert self._journal is not None
        lasting = set(self._journal.open)
        try:
            yield
        finally:
            self._passing = {name: [] for name in self._sides}
            self._undo(set(self._journal.open) - lasting)

    def _take(self, name: Place, step: steps.Step) -> None:
        assert self._journal is not None
        self._passing[name].append(self._journal.take(step))

    def _undo(self, numbers: Collection[int]) -> None:
        assert self._journal is not None
        self._journal.undo(numbers)

    def _look_again(self) -> None:
        self.facts = survey(self.system)
        self.ends = place(self._sides, self.facts)

    def _ask_port(self, name: Place, *command: str) -> str:
        """`{}` stands for the port's interface, which is in a container unless a VF is."""
        end = self.ends[name]
        namespace = steps.namespace_of(end) if end.vf is None else ""
        words = (word.format("eth0" if namespace else end.port.links[0].name) for word in command)
        return self.system.attempt(*inside(namespace), *words).stdout

    def _dpdk_ends(self) -> list[End]:
        """Each with the largest pool of buffers that is asked of it, and every core it may get."""
        ends = []
        for name, end in self.ends.items():
            asked = [each.dpdk for each in self.demands.get(name, ()) if each.datapath == "dpdk"]
            if asked:
                largest = {"dpdk": max(asked, key=lambda dpdk: dpdk.mbufs)}
                side = end.side.model_copy(update=largest)
                cores = tuple(self.facts.cpus) if self.may_move else end.cores
                ends.append(dataclasses.replace(end, side=side, cores=cores))
        return ends

    def _preparation(self) -> list[steps.Step]:
        ends = list(self.ends.values())
        ports = {
            end.port.address: read_netdev(self.system, end.port.links[0].name)
            for end in ends
            if end.vf is not None
        }
        return [*steps.tune_host(ends, self._dpdk_ends(), self.facts), *steps.make_vfs(ends, ports)]

    def _netdev(self, end: End) -> Netdev:
        assert end.function is not None
        return read_netdev(self.system, end.function.links[0].name)
