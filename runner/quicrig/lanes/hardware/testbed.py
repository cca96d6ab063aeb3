"""The hosts that a profile names, from first contact to giving their devices back."""

import itertools
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

from quicrig.basics.errors import FatalHostError, HostError, QuicrigError, UsageError
from quicrig.basics.typed_files import Mistake, locate
from quicrig.evidence import ROLES, Role
from quicrig.hosts.docker import Docker
from quicrig.hosts.ownership import RUN_LABEL, remove_labelled
from quicrig.hosts.ssh import ConnectionLost
from quicrig.lanes.attach import Place
from quicrig.lanes.hardware import abilities, lock
from quicrig.lanes.hardware.abilities import Demand
from quicrig.lanes.hardware.access import Access, reach
from quicrig.lanes.hardware.journal import Header, Journal
from quicrig.lanes.hardware.placement import End, sides_of
from quicrig.lanes.hardware.station import Station
from quicrig.lanes.hardware.wiring import Neighbour
from quicrig.planning.addresses import peer_of
from quicrig.planning.cell import Cell
from quicrig.planning.profiles import Profile, Side
from quicrig.planning.settings import value_for

# `lock.is_locked` holds the lock for a moment.
_LOCK_PATIENCE_S = 2


@dataclass(frozen=True, eq=False)
class Site:
    access: Access
    station: Station


@dataclass(frozen=True)
class Testbed:
    __test__ = False  # Not one of pytest's.

    profile: Profile
    file: Path
    sites: Sequence[Site]

    def site(self, place: Place) -> Site:
        return next(site for site in self.sites if place in site.station.ends)

    def end(self, place: Place) -> End:
        return self.site(place).station.ends[place]

    def neighbour(self, role: Role) -> Neighbour:
        side, [found] = self.profile.side(role), self.site(role).station.found[role]
        ipv4, gateway = self.profile.ipv4(role), side.gateway
        if side.keep_address and found.ipv4:
            ipv4, gateway = found.ipv4, found.gateway
        return Neighbour((ipv4, self.profile.ipv6(role)), self.end(role).mac, gateway)

    def usual_demands(
        self, datapaths: Collection[str]
    ) -> tuple[dict[Role, list[Demand]], dict[tuple[Role, str], str]]:
        """Of cells without settings: those that the cards can meet, and why not the others."""
        able: dict[Role, list[Demand]] = {role: [] for role in ROLES}
        obstacles = {}
        for role, datapath in itertools.product(ROLES, datapaths):
            demand = Demand(datapath, self.profile.side(role).dpdk)
            if obstacle := abilities.obstacle(self.end(role), demand):
                obstacles[role, datapath] = obstacle
            else:
                able[role].append(demand)
        return able, obstacles

    def obstacle(self, cell: Cell) -> str:
        demands = {role: abilities.demand_of(cell, role, self.profile) for role in ROLES}
        found = (abilities.obstacle(self.end(role), demands[role]) for role in ROLES)
        return next(filter(None, found), "") if cell.is_direct else ""

    def expect(self, demands: Mapping[Role, Collection[Demand]]) -> None:
        """They decide what is refused and what is prepared."""
        for site in self.sites:
            site.station.demands = {role: demands[role] for role in ROLES}

    def expect_cells(self, cells: Collection[Cell]) -> None:
        self.expect({r: {abilities.demand_of(c, r, self.profile) for c in cells} for r in ROLES})
        for site in self.sites:
            site.station.may_move = any(
                value_for(c.settings, r, "core") for c in cells for r in ROLES
            )

    def remarks(self) -> list[str]:
        said = []
        for role in ROLES:
            end, demands = self.end(role), self.site(role).station.demands.get(role, ())
            said.append(abilities.unknown_driver(end))
            for datapath in sorted({demand.datapath for demand in demands}):
                said += abilities.remarks(end, datapath)
        return [*filter(None, said)]

    def mistakes(self) -> list[Mistake]:
        of_hosts = [refusal for site in self.sites for refusal in site.station.refusals()]
        # A port that is refused may have no interface to ask.
        return of_hosts or [*self._address_mistakes()]

    def refusals(self) -> list[str]:
        return [locate(self.file, mistake) for mistake in self.mistakes()]

    def _address_mistakes(self) -> Iterator[Mistake]:
        lacking = [
            role
            for role in ROLES
            if self.profile.side(role).keep_address
            and not self.site(role).station.found[role][0].ipv4
        ]
        for role in lacking:
            problem = f"{self.end(role).label} has no IPv4 address to keep. Write `ipv4` instead"
            yield Mistake([role, "keep_address"], problem)
        for role in () if lacking else ROLES:
            own, peer = self.neighbour(role), self.neighbour(peer_of(role))
            if not (own.has_in_subnet(peer) or own.gateway):
                yield Mistake(
                    [role, "port"],
                    f"{own.with_prefixes[0]} has no gateway that leads to {peer.ipv4}. "
                    "Write `ipv4` and `gateway`",
                )

    def require_usable(self) -> None:
        if refused := self.refusals():
            raise HostError("\n".join(refused))
        for site in self.sites:
            site.access.require_root()

    @contextmanager
    def borrowed(self, run_id: str, owner: str, say: Callable[[str], None]) -> Iterator[None]:
        with ExitStack() as locks:
            guards = [
                locks.enter_context(lock.locked(site.access.system, _LOCK_PATIENCE_S))
                for site in self.sites
            ]
            journals: dict[Site, Journal] = {}
            failure: BaseException | None = None
            try:
                for site, guard in zip(self.sites, guards, strict=True):
                    system, ends = site.access.system, site.station.ends.values()
                    site.access.require_untouched(is_locked_by_us=True)
                    header = Header(run=run_id, owner=owner, devices=tuple(e.label for e in ends))
                    journals[site] = Journal(system, header, guard)
                    journals[site].begin()
                    say(f"Borrowing {' and '.join(header.devices)} on {system.name}")
                    site.station.prepare(journals[site])
                yield
            except Mistake as mistake:
                failure = HostError(locate(self.file, mistake))
            except BaseException as error:
                failure = error
            _give_back(journals, failure, say)


def _give_back(
    journals: dict[Site, Journal], failure: BaseException | None, say: Callable[[str], None]
) -> None:
    """Restores every host that can be reached, and then raises whatever went wrong."""
    problems = []
    waiting = list(journals.items())
    while waiting:
        site, journal = waiting[-1]
        access = site.access
        try:
            _restore(access, journal)
            say(f"Gave back the devices of {access.system.name}")
        except QuicrigError as error:
            cause = ConnectionLost(access.system.name) if access.is_lost else error
            problems += [
                str(cause),
                f"{access.system.name} is not as it was found. Run `{access.restore_command}`; "
                "`--resume` then continues the run.",
            ]
            # Whatever else failed then only follows from it.
            failure = None if access.is_lost and isinstance(failure, Exception) else failure
        except Exception:
            raise
        except BaseException as stopped:
            # A signal has cut the undoing short. It is safe to repeat, and no second one is heard.
            failure = stopped
            continue
        waiting.pop()
    if problems:
        first = [str(failure)] if isinstance(failure, Exception) else []
        raise FatalHostError("\n".join(dict.fromkeys([*first, *problems])))
    if failure:
        raise failure


def _restore(access: Access, journal: Journal) -> None:
    try:
        # An endpoint that still ran would keep its device open.
        remove_labelled(access.engine.docker, RUN_LABEL, journal.header.run)
    finally:
        journal.close()


def sides_by_host(profile: Profile) -> dict[str, dict[Place, Side]]:
    found: dict[str, dict[Place, Side]] = {}
    for place, side in sides_of(profile).items():
        found.setdefault(side.host, {})[place] = side
    return found


@contextmanager
def open_testbed(profile: Profile, file: Path, local: Docker) -> Iterator[Testbed]:
    """Connects and looks, but changes nothing."""
    with ExitStack() as connections:
        sites: list[Site] = []
        for name, sides in sides_by_host(profile).items():
            access = connections.enter_context(reach(name, local))
            access.require_tools()
            access.require_untouched()
            try:
                station = Station(access.system, sides)
                for other in (s for s in sites if s.station.facts.boot == station.facts.boot):
                    problem = f"{name} is {other.access.system.name}. Call it by one name"
                    raise Mistake([next(iter(sides)), "host"], problem)
            except Mistake as mistake:
                raise UsageError(locate(file, mistake)) from None
            sites.append(Site(access, station))
        yield Testbed(profile, file, sites)
