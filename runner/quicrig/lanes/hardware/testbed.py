"""The hosts that a profile names, from first contact to giving their devices back."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

from quicrig.basics.errors import FatalHostError, HostError, QuicrigError, UsageError
from quicrig.basics.typed_files import Mistake, locate
from quicrig.evidence import ROLES
from quicrig.hosts.docker import Docker
from quicrig.hosts.ownership import RUN_LABEL, remove_labelled
from quicrig.hosts.ssh import ConnectionLost
from quicrig.lanes.attach import Place
from quicrig.lanes.hardware import lock
from quicrig.lanes.hardware.access import Access, reach
from quicrig.lanes.hardware.journal import Header, Journal
from quicrig.lanes.hardware.placement import sides_of
from quicrig.lanes.hardware.station import Datapaths, Station
from quicrig.planning.cell import Cell
from quicrig.planning.profiles import Profile, Side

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

    def refusals(self) -> list[str]:
        return [locate(self.file, r) for site in self.sites for r in site.station.refusals()]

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


def datapaths_in(cells: Iterable[Cell]) -> Datapaths:
    cells = list(cells)
    return {role: {cell.stack(role).datapath for cell in cells} for role in ROLES}


def sides_by_host(profile: Profile) -> dict[str, dict[Place, Side]]:
    found: dict[str, dict[Place, Side]] = {}
    for place, side in sides_of(profile).items():
        found.setdefault(side.host, {})[place] = side
    return found


@contextmanager
def open_testbed(
    profile: Profile, file: Path, datapaths: Datapaths, local: Docker
) -> Iterator[Testbed]:
    """Connects and looks, but changes nothing."""
    with ExitStack() as connections:
        sites: list[Site] = []
        for name, sides in sides_by_host(profile).items():
            access = connections.enter_context(reach(name, local))
            access.require_tools()
            access.require_untouched()
            try:
                station = Station(access.system, sides, datapaths)
                for other in (s for s in sites if s.station.facts.boot == station.facts.boot):
                    problem = f"{name} is {other.access.system.name}. Call it by one name"
                    raise Mistake([next(iter(sides)), "host"], problem)
            except Mistake as mistake:
                raise UsageError(locate(file, mistake)) from None
            sites.append(Site(access, station))
        yield Testbed(profile, file, sites)
