"""What carries a cell's packets, as the scheduler sees it."""

from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, Protocol

from quicrig.evidence import Role
from quicrig.hosts.docker import Docker
from quicrig.hosts.ownership import RUN_LABEL, remove_labelled
from quicrig.lanes.attach import Wiring, placed, wire, with_link_placed
from quicrig.lanes.lane import Lane, LaneSpec
from quicrig.planning.cell import Cell
from quicrig.planning.profiles import Profile


class Carrier(Protocol):
    def borrowed(self) -> AbstractContextManager[None]:
        """Surrounds all measurements. Whatever it changes on a host, it changes back."""

    def new_lane(self) -> Lane: ...

    def require_proved(self, cell: Cell, lane: Lane) -> None:
        """Raises if the link cannot carry the cell's datapaths, whichever endpoint uses them."""

    def wired(self, cell: Cell, lane: Lane, logs: Path) -> AbstractContextManager[Wiring]:
        """Surrounds one attempt, and resets the lane for it."""

    def remove_containers(self) -> None:
        """All of the run's, wherever they are."""


class Carriers(NamedTuple):
    simulated: Carrier
    direct: Carrier


@dataclass(frozen=True)
class VirtualLinks:
    """The simulator, a veth or a memif. They exist inside a lane, and leave the host alone."""

    docker: Docker
    spec: LaneSpec
    profile: Profile
    cores: Mapping[Role, tuple[int, ...]]
    # Those that a shaped link could have to itself, the best first.
    spare_cores: Sequence[int] = ()

    def borrowed(self) -> AbstractContextManager[None]:
        return nullcontext()

    def new_lane(self) -> Lane:
        return Lane(self.docker, self.spec)

    def require_proved(self, cell: Cell, lane: Lane) -> None:
        """An endpoint that finds the kernel lacking says so, by its exit status."""

    def wired(self, cell: Cell, lane: Lane, logs: Path) -> AbstractContextManager[Wiring]:
        wiring = placed(wire(cell, self.profile, lane.reset(), self.cores), cell, is_one_host=True)
        return nullcontext(with_link_placed(wiring, cell, self.spare_cores))

    def remove_containers(self) -> None:
        remove_labelled(self.docker, RUN_LABEL, self.spec.run_id, ["container"])
