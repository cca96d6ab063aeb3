"""Choosing a capture, citing it, and knowing when it cannot be relied on."""

from typing import Literal

from quicrig.evidence import Direction, Evidence, Role
from quicrig.testcase import Failed, Inconclusive, Judgement, Unsupported
from quicrig.trace import Datagram, PacketType, Trace

Side = Literal["left", "right"]
SIDE_OF: dict[Role, Side] = {"client": "left", "server": "right"}


def peer_of(role: Role) -> Role:
    return "client" if role == "server" else "server"


def capture_beside(evidence: Evidence, role: Role) -> Trace:
    return evidence.left if role == "client" else evidence.right


def sent(evidence: Evidence, role: Role) -> Trace:
    """All that an endpoint sent, before the link could lose or damage any of it."""
    return capture_beside(evidence, role).sent_by(role)


def received(evidence: Evidence, role: Role) -> Trace:
    """What the link delivered to an endpoint."""
    return capture_beside(evidence, role).sent_by(peer_of(role))


def cite(beside: Role, first: Datagram, last: Datagram | None = None) -> str:
    """Where to look in the capture beside an endpoint, such as "right capture, frames 3-7"."""
    if last is None or last.frame_number == first.frame_number:
        return f"{SIDE_OF[beside]} capture, frame {first.frame_number}"
    return f"{SIDE_OF[beside]} capture, frames {first.frame_number}-{last.frame_number}"


def require_captures(evidence: Evidence) -> None:
    """For use once the files have arrived. If the link saw datagrams, the captures must too."""
    link = evidence.link
    for role, counts in (("client", link.to_server), ("server", link.to_client)):
        if link.scenario and counts == Direction():
            raise Failed(f"{role} sent no UDP datagram, so QUIC did not carry the files")
    for role, side in SIDE_OF.items():
        packets = capture_beside(evidence, role).packets()
        senders = {datagram.sender for datagram, packet in packets if packet.version is not None}
        if len(senders) < len(SIDE_OF):
            raise Inconclusive(f"the files arrived, but the {side} capture holds no QUIC handshake")


def require_keys(evidence: Evidence) -> None:
    if not evidence.has_keys:
        raise Unsupported(
            "this check decrypts packets, and neither endpoint wrote TLS secrets to SSLKEYLOGFILE"
        )


def unlogged(label: str) -> str:
    return f"neither endpoint wrote the connection's {label} to SSLKEYLOGFILE"


def unreadable(problem: str, searched: Trace, *types: PacketType) -> Judgement:
    """A secret that nobody logged is a lack of the endpoints. Any other cause may be ours."""
    labels = {packet.lacking_secret for _, packet in searched.packets(*types)} - {""}
    if labels:
        return Unsupported(f"{problem}, since {unlogged(min(labels))}")
    return Inconclusive(problem)


def missing(reason: str, beside: Role, searched: Trace, *types: PacketType) -> Judgement:
    """The judgement to raise when something was not found in these packets.

    That is the endpoint's fault only if every one of them could be read.
    """
    unread = [datagram for datagram, packet in searched.packets(*types) if packet.is_undecrypted]
    if not unread:
        return Failed(reason)
    return unreadable(
        f"cannot tell whether {reason}: {len(unread):,} of the packets that would show it "
        f"could not be decrypted ({cite(beside, unread[0], unread[-1])})",
        searched,
        *types,
    )
