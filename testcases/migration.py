"""A connection that changes its path: NAT rebinding, and the server's preferred address."""

from quicrig.checks import (
    cite,
    established,
    path_of,
    received,
    require_keys,
    require_tls,
    require_transfer,
    require_validated_paths,
    sent,
    server_paths,
)
from quicrig.evidence import Evidence
from quicrig.testcase import LINK_OPTIONS, Failed, Inconclusive, MiB, TestCase, Verdict
from quicrig.trace import Datagram, PacketType, PathChallenge, Stream, TlsMessage, Trace

REBIND = f"rebind {LINK_OPTIONS} --first-rebind=1s --rebind-freq=5s"


def check_port_rebinding(evidence: Evidence) -> Verdict:
    return check_rebinding(evidence, moves_host=False)


def check_address_rebinding(evidence: Evidence) -> Verdict:
    return check_rebinding(evidence, moves_host=True)


def check_rebinding(evidence: Evidence, *, moves_host: bool) -> Verdict:
    warnings = require_transfer(evidence)
    require_keys(evidence)
    arrivals = received(evidence, "server")
    original = arrivals.datagrams[0].source
    moved = arrivals.where(
        lambda d: d.source.host != original.host if moves_host else d.source != original
    )
    if not evidence.link.rebindings_unix_s or not moved:
        raise Inconclusive(
            f"the link did not change the client's {'address' if moves_host else 'port'} "
            "during the transfer, so nothing was tested"
        )
    new_sources = {datagram.source for datagram in moved}
    paths = list(server_paths(evidence))
    if not any(path.client in new_sources for path in paths):
        first = moved.datagrams[0]
        raise Failed(
            f"server never sent to the client's new address {first.source} "
            f"({cite('server', first)}; RFC 9000 9.3)"
        )
    if len(paths) == 1:
        raise Inconclusive("the link rebound the client only before the handshake had ended")
    return Verdict(warnings=warnings + require_validated_paths(evidence))


def check_preferred_address(evidence: Evidence) -> Verdict:
    warnings = require_transfer(evidence)
    require_keys(evidence)
    (connection,) = established(evidence.left)
    offered = require_tls(connection, "server", TlsMessage.ENCRYPTED_EXTENSIONS).preferred_addresses
    original = connection.datagrams[0].destination
    preferred = [address for address in offered if address != original]
    if not preferred:
        raise Failed(f"server offered no preferred_address other than {original} (RFC 9000 9.6.1)")
    from_client = connection.sent_by("client")
    moved = from_client.where(lambda datagram: datagram.destination in preferred)
    if not moved:
        raise Failed(
            "client sent nothing to the server's preferred address "
            f"{' or '.join(map(str, preferred))} (RFC 9000 9.6.1)"
        )
    require_fresh_ids(from_client)
    # A packet that cannot be read may well hold data.
    data = sent(evidence, "server").where(
        lambda datagram: any(
            packet.is_undecrypted or any(isinstance(frame, Stream) for frame in packet.frames)
            for packet in datagram.packets
        )
    )
    if data and (last := data.datagrams[-1]).source not in preferred:
        raise Failed(
            "the transfer never moved to the preferred address: the server sent its last data "
            f"from {last.source} ({cite('server', last)}; RFC 9000 9.6.2)"
        )
    warnings += require_validated_paths(evidence)
    is_readable = not any(packet.is_undecrypted for _, packet in moved.packets())
    if is_readable and not moved.frames(PathChallenge):
        warnings += (
            "client used the preferred address without a PATH_CHALLENGE "
            f"({cite('client', moved.datagrams[0])}; RFC 9000 9.6.1)",
        )
    return Verdict(warnings=warnings)


def require_fresh_ids(from_client: Trace) -> None:
    """No connection ID appears on two paths, where it would let an observer link them."""
    first_uses: dict[bytes, Datagram] = {}
    for datagram, packet in from_client.packets(PacketType.HANDSHAKE, PacketType.ONE_RTT):
        first = first_uses.setdefault(packet.dcid, datagram)
        if packet.dcid and path_of(first) != path_of(datagram):
            raise Failed(
                f"client used connection ID {packet.dcid.hex()} both towards {first.destination} "
                f"and on a new path to {datagram.destination} "
                f"({cite('client', first, datagram)}; RFC 9000 9.5)"
            )


TESTS = [
    TestCase(
        name="rebind-port",
        abbreviation="BP",
        description="A transfer survives a NAT that changes the client's port.",
        check=check_port_rebinding,
        files=(10 * MiB,),
        scenario=REBIND,
        expected_s=11,
    ),
    TestCase(
        name="rebind-addr",
        abbreviation="BA",
        description="A transfer survives a NAT that changes the client's address and port.",
        check=check_address_rebinding,
        files=(10 * MiB,),
        scenario=f"{REBIND} --rebind-addr",
        expected_s=11,
    ),
    TestCase(
        name="connectionmigration",
        abbreviation="CM",
        description="The client moves the connection to the server's preferred address.",
        check=check_preferred_address,
        files=(2 * MiB,),
        server_testcase="connectionmigration",
        host="server46",
        expected_s=2.5,
    ),
]
