"""Profiles with network cards, and a `Station` for them on a fake host."""

from pathlib import Path
from typing import Any

from quicrig.evidence import ROLES
from quicrig.hosts.docker import Docker
from quicrig.lanes.hardware.access import Access
from quicrig.lanes.hardware.journal import Header, Journal
from quicrig.lanes.hardware.placement import sides_of
from quicrig.lanes.hardware.station import Station
from quicrig.lanes.hardware.system import System
from quicrig.lanes.hardware.testbed import Site, Testbed
from quicrig.lanes.hardware.wiring import Uplink, needs_of
from quicrig.planning.profiles import Profile
from support.fake_host import FakeHost

FIRST, SECOND, LAN = "0000:01:00.0", "0000:02:00.0", "0000:03:00.0"


def lab_on(
    host: FakeHost, attachment: str, datapaths: tuple[str, ...] = ("udp", "dpdk"), **keys: Any
) -> Testbed:
    """`keys` are the server's, but for `client`, which holds the client's."""
    common = {"attachment": attachment, "hugepages": "256MiB"}
    client = {**common, "port": SECOND, **keys.pop("client", {})}
    profile = Profile(format=1, server={**common, "port": FIRST, **keys}, client=client)
    site = Site(Access(System(host), Docker(host)), Station(System(host), sides_of(profile)))
    testbed = Testbed(profile, Path("lab.yaml"), [site])
    testbed.expect(testbed.usual_demands(datapaths)[0])
    return testbed


def station_on(host: FakeHost, *arguments: Any, **keys: Any) -> Station:
    return lab_on(host, *arguments, **keys).sites[0].station


def journal_on(host: FakeHost) -> Journal:
    return Journal(System(host), Header(run="run", owner="owner", devices=()))


def prepared(station: Station) -> Journal:
    journal = journal_on(station.system.host)
    journal.begin()
    station.prepare(journal)
    return journal


def servers_needs(testbed: Testbed, datapath: str, pause: str = ""):
    station, (own, peer) = testbed.sites[0].station, map(testbed.neighbour, ROLES)
    end, uplink = station.ends["server"], Uplink(peer.mac, pause)
    return needs_of("server", end, station.facts, datapath, own, peer, uplink)
