"""Whose fault it is that one side ended a connection. A close with an error is only a claim."""

from collections.abc import Callable, Iterator, Mapping

from quicrig.checks import (
    Connection,
    peer_of,
    require_flow_control,
    require_sound_hellos,
    require_stream_limit,
    require_true_acknowledgements,
)
from quicrig.evidence import Evidence, Role
from quicrig.results.causes import cause_in
from quicrig.running.diagnosis.ledger import HANDSHAKE, INITIAL, Ledger
from quicrig.running.diagnosis.scene import Finding, Scene, cite_passages
from quicrig.testcase import Failed, Judgement
from quicrig.trace import Close, FrameType, PacketType, Parameter, TlsMessage, Trace
from quicrig.trace.passages import Passage
from quicrig.trace.wording import describe_close, error_name

# By these a side speaks of itself.
_OWN_FAULTS = {
    *("INTERNAL_ERROR", "CONNECTION_REFUSED", "internal_error"),
    *("H3_INTERNAL_ERROR", "H3_EXCESSIVE_LOAD"),
}
_NO_ERRORS = {"NO_ERROR", "H3_NO_ERROR"}

Rule = Callable[[Evidence, Connection], None]


def _hellos(_: Evidence, connection: Connection) -> None:
    if connection.sent("client").holding(INITIAL):
        require_sound_hellos(connection)


# The rules that would bear out each claim.
_RULES: Mapping[str, tuple[Rule, ...]] = {
    "FLOW_CONTROL_ERROR": (lambda _, connection: require_flow_control(connection),),
    "STREAM_LIMIT_ERROR": (lambda _, connection: require_stream_limit(connection),),
    "TRANSPORT_PARAMETER_ERROR": (_hellos,),
    "PROTOCOL_VIOLATION": (_hellos, require_true_acknowledgements),
    "missing_extension": (_hellos,),
    "no_application_protocol": (_hellos,),
}


def first_ending(ledger: Ledger) -> Passage | None:
    """The datagram by which a side first gave up the connection, or a server a request."""
    for passage in ledger.passages:
        for packet in passage.packets:
            is_reset = passage.sender == "server" and packet.has(FrameType.RESET_STREAM)
            if packet.has(Close) or packet.type is PacketType.STATELESS_RESET:
                return passage
            if is_reset and not ledger.is_finished:
                return passage
    return None


def explain_ending(scene: Scene, ledger: Ledger, passage: Passage) -> Finding | None:
    """None if it accuses nobody, and the side that sent it had every right to."""
    role, where = passage.sender, cite_passages(passage.sender, [passage])
    closes = [f for packet in passage.packets for f in packet.frames if isinstance(f, Close)]
    if not closes:
        if passage.datagram.holds(PacketType.STATELESS_RESET):
            summary = f"the {role} sent a Stateless Reset {ledger.stage}"
        else:
            summary = f"the server reset a stream {ledger.stage}"
        return Finding(None, summary, where=where)
    # An earlier packet of the datagram has no more than APPLICATION_ERROR (RFC 9000 10.2.3).
    close, is_http3 = closes[-1], ledger.server.tls.alpn == ("h3",)
    name, said = error_name(close, is_http3), describe_close(close, is_http3)
    did = f"{role} closed with {said} {ledger.stage}"
    is_plain = name in _NO_ERRORS or not close.error_code
    if is_plain and (role == "client" or ledger.is_finished):
        return None
    if is_plain or name in _OWN_FAULTS:
        return Finding(role, did, where=where)
    for breach in _breaches(scene, ledger, role, name):
        return Finding(breach.side, breach.summary, f"the {did}", f"{breach.where}; {where}")
    if _is_groundless(scene, ledger, role, name):
        detail = f"the captures show that the {peer_of(role)} gave it no cause"
        return Finding(role, did, detail, where)
    return Finding(None, f"the {did}", where=where)


def _breaches(scene: Scene, ledger: Ledger, accuser: Role, claim: str) -> Iterator[Finding]:
    accused = peer_of(accuser)
    if claim in ("TRANSPORT_PARAMETER_ERROR", "PROTOCOL_VIOLATION"):
        yield from _changed_id(ledger, accused)
    is_hello_read = TlsMessage.CLIENT_HELLO in ledger.client.messages
    if claim == "no_application_protocol" and is_hello_read and not _offers_protocol(scene, ledger):
        offer = ", ".join(ledger.client.tls.alpn) or "nothing"
        summary = f"client offered {offer} in ALPN, and not {_protocol(scene)}"
        yield Finding("client", summary, where=cite_passages("client", ledger.passages[:1]))
    for rule in _RULES.get(claim, ()):
        try:
            rule(scene.evidence, Connection(_beside(ledger, "client"), _beside(ledger, "server")))
        except Failed as failure:
            if (cause := cause_in(str(failure))).side == accused:
                where = str(failure).removeprefix(cause.summary).strip(" ()")
                yield Finding(accused, cause.summary, where=where)
        except Judgement:
            continue


def _changed_id(ledger: Ledger, role: Role) -> Iterator[Finding]:
    ids: dict[bytes, Passage] = {}
    for each in ledger.accounts[role].passages:
        for packet in each.intact_packets:
            if packet.type in (INITIAL, HANDSHAKE) and packet.number is not None:
                ids.setdefault(packet.scid, each)
    if len(ids) > 1:
        summary = f"{role} changed its source connection ID in the handshake"
        where = f"{cite_passages(role, [*ids.values()])}; RFC 9000 7.2"
        yield Finding(role, summary, where=where)


def _is_groundless(scene: Scene, ledger: Ledger, accuser: Role, claim: str) -> bool:
    """Only for the claims whose every possible ground the captures would show."""
    if claim == "no_application_protocol":
        return accuser == "server" and _offers_protocol(scene, ledger)
    is_read = not any(p.is_undecrypted for each in ledger.passages for p in each.packets)
    if claim != "FLOW_CONTROL_ERROR" or accuser != "server" or not is_read:
        return False
    sent = sum(flow.sent.end for flow in ledger.client.streams.values())
    kinds = [Parameter.INITIAL_MAX_DATA, Parameter.INITIAL_MAX_STREAM_DATA_BIDI_REMOTE]
    if ledger.client.streams.keys() - ledger.client.messages_on_streams.keys():
        kinds.append(Parameter.INITIAL_MAX_STREAM_DATA_UNI)
    return sent <= min(map(ledger.server.tls.limit, kinds))


def _beside(ledger: Ledger, role: Role) -> Trace:
    found = (datagram for each in ledger.passages if (datagram := each.beside(role)))
    return Trace(tuple(sorted(found, key=lambda datagram: datagram.frame_number)))


def _protocol(scene: Scene) -> str:
    return "h3" if scene.testcase == "http3" else "hq-interop"


def _offers_protocol(scene: Scene, ledger: Ledger) -> bool:
    return _protocol(scene) in ledger.client.tls.alpn
