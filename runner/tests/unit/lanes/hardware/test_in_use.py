"""A port that its host is using is not drafted, suggested or taken, unless the profile says so."""

import pytest

from quicrig.basics.typed_files import Mistake
from quicrig.lanes.hardware.drafts import draft_from_hosts
from quicrig.lanes.hardware.inventory import list_ports
from quicrig.lanes.hardware.placement import sides_of
from quicrig.lanes.hardware.station import Station
from quicrig.lanes.hardware.survey import survey
from quicrig.lanes.hardware.system import System
from quicrig.planning.profiles import Profile
from support.fake_host import FakeHost, Nic
from support.stations import FIRST, LAN, SECOND, journal_on, station_on

STORAGE = {"is_up": True, "addresses": ["10.7.0.5/24"]}


def configured(address=FIRST, **attributes):
    host = FakeHost("ice")
    if address not in host.devices:
        host.set_vf_count(FIRST, 2)
    vars(host.nic(address)).update(attributes)
    return host


def under_a_bridge():
    host = configured(is_up=True, master="br0")
    host.virtual = [(Nic("br0", "", **STORAGE), "")]
    return host


def under_a_vlan_on_a_bond():
    host = configured(is_up=True, master="bond0")
    host.virtual = [(Nic("bond0", "", is_up=True), ""), (Nic("bond0.7", "", **STORAGE), "bond0")]
    return host


IN_USE = {
    "the address 10.7.0.5 on enp1s0": lambda: configured(**STORAGE),
    "the address fd00::5 on enp1s0": lambda: configured(
        is_up=True, addresses=["fe80::5/64", "fd00::5/64"]
    ),
    "the route to 10.8.0.0/16 on enp1s0": lambda: configured(
        is_up=True, routes=[("10.8.0.0/16", "10.7.0.1")]
    ),
    "the address 10.7.0.5 on br0": under_a_bridge,
    "the address 10.7.0.5 on bond0.7": under_a_vlan_on_a_bond,
    "the address 10.7.0.5 on enp1s0v1": lambda: configured("0000:01:10.1", **STORAGE),
}


@pytest.mark.parametrize("attachment", ["port", "vf"])
@pytest.mark.parametrize("use", IN_USE)
def test_it_is_refused_and_left_as_it_was(use, attachment):
    host = IN_USE[use]()
    before = host.state()
    with pytest.raises(Mistake) as raised:
        station_on(host, attachment).prepare(journal_on(host))
    assert list(raised.value.where) == ["server", "port"]
    # A whole port that has VFs or lies under another interface is refused for that.
    if attachment == "vf" or use.endswith(" enp1s0"):
        assert use in str(raised.value)
    assert host.state() == before


@pytest.mark.parametrize("use", IN_USE)
def test_it_is_neither_drafted_nor_suggested(use):
    host = IN_USE[use]()
    facts = survey(System(host))
    draft = draft_from_hosts({"local": facts})
    assert SECOND in draft and FIRST not in draft
    assert [row["port"] for row in list_ports(System(host), facts) if not row["not_free"]] == [
        SECOND
    ]
    with pytest.raises(Mistake) as raised:
        station_on(host, "port", port="enp1s")
    assert str(raised.value).endswith(f"Choose from: {SECOND}, enp2s0.")


@pytest.mark.parametrize(
    ("attachment", "key"), [("port", "allow_port_in_use"), ("vf", "allow_shared_port")]
)
def test_the_key_that_a_refusal_names_allows_it(attachment, key):
    [refusal] = station_on(configured(**STORAGE), attachment).refusals()
    assert f"`{key}: true`" in str(refusal)
    assert station_on(configured(**STORAGE), attachment, **{key: True}).refusals() == []


def test_no_key_gives_away_the_port_with_the_default_route():
    [refusal] = station_on(FakeHost("ice"), "port", port=LAN, allow_port_in_use=True).refusals()
    assert "would cut the host off" in str(refusal)


@pytest.mark.parametrize("is_allowed", [False, True])
def test_a_capture_port_follows_the_same_rule(is_allowed):
    side = {"attachment": "vf", "port": SECOND}
    capture = {"port": FIRST, "allow_port_in_use": is_allowed}
    sides = sides_of(Profile(format=1, server=side, client=side, capture=capture))
    refused = Station(System(configured(**STORAGE)), sides).refusals()
    assert [refusal.where[0] for refusal in refused] == ([] if is_allowed else ["capture"])


@pytest.mark.parametrize(
    "attributes",
    [
        {"is_up": True, "addresses": ["fe80::5/64"], "routes": [("fe80::/64", "")]},
        {"is_up": False, "addresses": ["10.7.0.5/24"]},
    ],
)
def test_a_port_that_is_down_or_merely_up_is_free(attributes):
    assert station_on(configured(**attributes), "port").refusals() == []
