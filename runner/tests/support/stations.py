"""Profiles with network cards, and a `Station` for them on a fake host."""

from typing import Any

from quicrig.evidence import ROLES
from quicrig.lanes.hardware.journal import Header, Journal
from quicrig.lanes.hardware.placement import sides_of
from quicrig.lanes.hardware.station import Station
from quicrig.lanes.hardware.system import System
from quicrig.planning.profiles import Profile
from support.fake_host import FakeHost

FIRST, SECOND, LAN = "0000:01:00.0", "0000:02:00.0", "0000:03:00.0"


def station_on(
    host: FakeHost, attachment: str, datapaths: tuple[str, ...] = ("udp", "dpdk"), **keys: Any
) -> Station:
    """`keys` are the server's, but for `client`, which holds the client's."""
    common = {"attachment": attachment, "hugepages": "256MiB"}
    client = {**common, "port": SECOND, **keys.pop("client", {})}
    profile = Profile(format=1, server={**common, "port": FIRST, **keys}, client=client)
    return Station(System(host), sides_of(profile), dict.fromkeys(ROLES, datapaths))


def journal_on(host: FakeHost) -> Journal:
    return Journal(System(host), Header(run="run", owner="owner", devices=()))
