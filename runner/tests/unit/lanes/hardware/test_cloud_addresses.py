"""A port that keeps the address and the gateway that a cloud gave it."""

import pytest
from pydantic import ValidationError

from quicrig.evidence import ROLES
from quicrig.lanes.hardware.wiring import addressing
from quicrig.planning.profiles import Profile
from support.fake_host import FakeHost
from support.stations import FIRST, LAN, SECOND, lab_on, prepared, servers_needs

KEEP = {"keep_address": True}


def in_a_cloud(server="10.1.0.7/32", client="10.2.0.7/32", options=(("metric", 200),)):
    host = FakeHost("gve")
    for port, address in ((FIRST, server), (SECOND, client)):
        routes = [("default", f"{address.rpartition('.')[0]}.1")]
        own = {"addresses": [address], "routes": routes, "route_options": dict(options)}
        vars(host.nic(port)).update(is_up=True, **own)
    return host


@pytest.mark.parametrize("options", [[("metric", 200)], [("table", "101")]])
def test_the_only_route_leads_to_the_peer_through_the_gateway(options):
    testbed = lab_on(in_a_cloud(options=options), "port", **KEEP, client=KEEP)
    assert testbed.mistakes() == []
    prepared(testbed.sites[0].station)
    commands = [" ".join(words) for words in addressing(*map(testbed.neighbour, ROLES))]
    assert "ip address add 10.1.0.7/32 dev eth0" in commands
    routes = [command for command in commands if " route " in command and "." in command]
    assert routes == ["ip route add 10.2.0.7 via 10.1.0.1 dev eth0 onlink"]
    variables = servers_needs(testbed, "dpdk").variables
    assert (variables["QUICRIG_IPV4"], variables["QUICRIG_GATEWAY4"]) == ("10.1.0.7/32", "10.1.0.1")


def test_a_peer_in_the_same_subnet_is_reached_directly():
    testbed = lab_on(in_a_cloud("10.1.0.7/24", "10.1.0.8/24"), "port", **KEEP, client=KEEP)
    assert servers_needs(testbed, "xdp").variables["QUICRIG_GATEWAY4"] == "10.1.0.8"


def test_a_second_default_route_is_still_a_use_and_the_first_is_never_given_away():
    assert "allow_port_in_use" in str(lab_on(in_a_cloud(), "port").mistakes()[0])
    [mistake] = lab_on(in_a_cloud(), "port", port=LAN, **KEEP, client=KEEP).mistakes()
    assert "would cut the host off" in str(mistake)


def test_the_port_that_an_ssh_connection_arrives_on_is_not_kept():
    host = in_a_cloud(server="10.9.0.1/24")
    host.ssh_interface = "enp3s0"
    assert "an SSH connection" in str(lab_on(host, "port", **KEEP, client=KEEP).mistakes()[0])


@pytest.mark.parametrize(
    ("lacking", "said"), [("addresses", "no IPv4 address to keep"), ("routes", "no gateway")]
)
def test_what_the_port_lacks_is_named(lacking, said):
    setattr((host := in_a_cloud()).nic(FIRST), lacking, [])
    [mistake] = lab_on(host, "port", **KEEP, client=KEEP).mistakes()
    assert said in str(mistake) and mistake.where[0] == "server"


@pytest.mark.parametrize(
    ("server", "client", "said"),
    [
        (KEEP, {}, "Write `keep_address` or `ipv4` here too"),
        ({**KEEP, "ipv4": "10.0.0.1"}, KEEP, "Remove one of them"),
        ({"ipv4": "10.1.0.7", "gateway": "10.1.0.1"}, {"ipv4": "10.2.0.7"}, "each its `gateway`"),
    ],
)
def test_addresses_that_cannot_reach_each_other_are_a_mistake(server, client, said):
    port = {"attachment": "port", "port": FIRST}
    with pytest.raises(ValidationError, match=said):
        Profile(format=1, server=port | server, client=port | client)
