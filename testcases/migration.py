"""A connection that changes its path: NAT rebinding, and the server's preferred address."""

from quicrig.checks import (
    Connection,
    cite,
    connections_of,
    is_confirmed_at,
    missing,
    path_of,
    received,
    require_keys,
    require_tls,
    require_transfer,
    require_validated_paths,
    sent,
    server_paths,
    unread,
)
from quicrig.evidence import ROLES, Evidence, Role
from quicrig.testcase import LINK_OPTIONS, Failed, Inconclusive, MiB, TestCase, Unsupported, Verdict
from quicrig.trace import (
    Datagram,
    FrameType,
    OtherFrame,
    PacketType,
    PathChallenge,
    PathResponse,
    Stream,
    TlsMessage,
    Trace,
)

PROBING_FRAMES = (OtherFrame(FrameType.PADDING), OtherFrame(FrameType.NEW_CONNECTION_ID))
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
    (connection,) = connections_of(evidence)
    tls = require_tls(connection.left, "server", TlsMessage.ENCRYPTED_EXTENSIONS)
    original = connection.left.datagrams[0].destination
    preferred = [address for address in tls.preferred_addresses if address != original]
    if not preferred:
        raise Failed(f"server offered no preferred_address other than {original} (RFC 9000 9.6.1)")
    towards = connection.sent("client").where(lambda datagram: datagram.destination in preferred)
    if not towards:
        raise Unsupported(
            "client sent nothing to the server's preferred address "
            f"{' or '.join(map(str, preferred))}, as it may (RFC 9000 9.6.1)"
        )
    if not is_confirmed_at(connection, towards.datagrams[0]):
        raise Failed(
            "client turned to the preferred address before the handshake was confirmed "
            f"({cite('client', towards.datagrams[0])}; RFC 9000 9)"
        )
    for role in ROLES:
        require_fresh_ids(connection, role)
    warnings += require_validated_paths(evidence)
    require_validated_move(connection, towards)
    # A packet that cannot be read may well hold data.
    data = sent(evidence, "server").where(
        lambda datagram: any(p.is_undecrypted or p.has(Stream) for p in datagram.packets)
    )
    if data and (last := data.datagrams[-1]).source not in preferred:
        moved = connection.received("server").where(lambda d: d.destination in preferred)
        if not moved.where(is_more_than_a_probe).before(last):
            raise Unsupported(
                "client moved to the preferred address only when the server had sent all its data "
                f"({cite('server', last)})"
            )
        raise Failed(
            "server never moved to the preferred address: it sent its last data "
            f"from {last.source} ({cite('server', last)}; RFC 9000 9.6.2)"
        )
    return Verdict(warnings=warnings)


def is_more_than_a_probe(datagram: Datagram) -> bool:
    """Other frames may travel beside a challenge or a response, as long as they are not alone."""
    return any(
        not (packet.has(PathChallenge) or packet.has(PathResponse))
        and any(frame not in PROBING_FRAMES for frame in packet.frames)
        for packet in datagram.packets
    )


def require_validated_move(connection: Connection, towards: Trace) -> None:
    """The client moved, and only after the server had answered its challenge."""
    moved = towards.where(is_more_than_a_probe).datagrams
    challenges = {frame.data for _, frame in towards.frames(PathChallenge)}
    heard = connection.received("client")
    earlier = heard.before(moved[0]) if moved else heard
    is_answered = any(frame.data in challenges for _, frame in earlier.frames(PathResponse))
    is_validated = is_answered or (challenges and unread(earlier, PacketType.ONE_RTT))
    where = cite("client", moved[0] if moved else towards.datagrams[0])
    if not challenges:
        reason = (
            f"client used the preferred address without a PATH_CHALLENGE ({where}; RFC 9000 9.6.2)"
        )
        raise missing(reason, "client", towards, PacketType.ONE_RTT)
    if moved and not is_validated:
        raise Failed(
            "client moved to the preferred address before its PATH_CHALLENGE was answered "
            f"({where}; RFC 9000 9.6.2)"
        )
    if not moved and not is_validated:
        raise Failed(
            f"server answered no PATH_CHALLENGE at its preferred address ({where}; RFC 9000 8.2.2)"
        )
    if not moved:
        raise Unsupported(
            f"client validated the preferred address but stayed away, as it may ({where}; "
            "RFC 9000 9.6.1)"
        )


def require_fresh_ids(connection: Connection, role: Role) -> None:
    """No connection ID appears on two paths, where it would let an observer link them."""
    first_uses: dict[bytes, Datagram] = {}
    for datagram, packet in connection.sent(role).packets(PacketType.HANDSHAKE, PacketType.ONE_RTT):
        first = first_uses.setdefault(packet.dcid, datagram)
        if packet.dcid and path_of(first) != path_of(datagram):
            raise Failed(
                f"{role} used connection ID {packet.dcid.hex()} both on the path from "
                f"{path_of(first)} and on that from {path_of(datagram)} "
                f"({cite(role, first, datagram)}; RFC 9000 9.5)"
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
