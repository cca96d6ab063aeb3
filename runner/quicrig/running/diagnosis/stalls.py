"""Why a connection made no progress, from what each side did in that time."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from quicrig.checks import peer_of
from quicrig.checks.completion import MIN_DATAGRAM_BYTES
from quicrig.evidence import ROLES, Role
from quicrig.running.diagnosis.debts import Debt
from quicrig.running.diagnosis.ledger import HANDSHAKE, INITIAL, ONE_RTT, Ledger
from quicrig.running.diagnosis.scene import Finding, cite_passages, counted, seconds
from quicrig.trace import Ack, PacketType, Parameter, PathChallenge, PathResponse, TlsMessage
from quicrig.trace.model import AMPLIFICATION_FACTOR
from quicrig.trace.passages import Fate, Passage
from quicrig.trace.wording import describe_packets

# A probe timeout starts at a second and doubles, so a pause may be as long as all before it.
_BACKOFF_FACTOR, _BACKOFF_MARGIN_S = 2, 3
_LEAST_PROBES = 3


@dataclass(frozen=True)
class Stall:
    ledger: Ledger
    end_s: float
    debt: Debt | None

    @property
    def start_s(self) -> float:
        return self.ledger.progress_s[-1]

    @property
    def is_overdue(self) -> bool:
        return self.end_s - self.start_s >= self.ledger.patience_s

    def sent_by(self, role: Role) -> list[Passage]:
        own = self.ledger.accounts[role].passages
        return [p for p in own if p.unix_s > self.start_s and p.fate is not Fate.UNKNOWN]

    @property
    def progress(self) -> str:
        done = self.ledger.delivered_bytes
        return f"with {done:,} bytes delivered, " if done else ""


def explain_stall(stall: Stall) -> Finding | None:
    """None if nothing was overdue. Each step rules out what would mislead those after it."""
    steps = (_unusable, _unvalidated, _oversized, _unanswered, _dead_path, _unsettled)
    return next((finding for step in steps for finding in step(stall)), None)


def _unusable(stall: Stall) -> Iterator[Finding]:
    """A side is right to ignore these."""
    ledger = stall.ledger
    if not stall.is_overdue:
        return
    openings = [each for each in ledger.client.passages if each.datagram.holds(INITIAL)]
    largest = max((each.datagram.size for each in openings), default=MIN_DATAGRAM_BYTES)
    if largest < MIN_DATAGRAM_BYTES and not ledger.server.passages:
        summary = "client sent its Initials in datagrams of under 1,200 bytes, and got no answer"
        yield Finding("client", summary, where=cite_passages("client", openings))
    for each in ledger.server.passages:
        if any(packet.has_bad_tag for packet in each.packets) and not any(
            packet.token for own in openings for packet in own.packets
        ):
            summary = "server sent a Retry with a wrong integrity tag"
            yield Finding("server", summary, where=cite_passages("server", [each]))
    for kind, role in ((kind, role) for kind in (INITIAL, HANDSHAKE, ONE_RTT) for role in ROLES):
        if sealed := _wrongly_protected(ledger, role, kind):
            summary = f"{role}'s {kind} packets do not decrypt, and the {peer_of(role)} took none"
            yield Finding(role, summary, where=cite_passages(role, sealed))
    yield from _misaddressed(ledger)


def _wrongly_protected(ledger: Ledger, role: Role, kind: PacketType) -> list[Passage]:
    """Neither tshark nor the peer could read any of them, and both had the keys."""
    own, peers = (
        [
            (each, p)
            for each in ledger.accounts[side].passages
            for p in each.packets
            if p.type is kind
        ]
        for side in (role, peer_of(role))
    )
    has_hellos = TlsMessage.CLIENT_HELLO in ledger.client.messages and (
        TlsMessage.SERVER_HELLO in ledger.server.messages
    )
    has_keys = kind is INITIAL or (has_hellos and not any(p.lacking_secret for _, p in own))
    is_taken = any(p.is_undecrypted or p.has(Ack) for _, p in peers)
    has_arrived = kind in ledger.accounts[role].delivered_types
    if is_taken or not (has_keys and has_arrived and ledger.can_read(peer_of(role), kind)):
        return []
    return [each for each, _ in own] if all(p.is_undecrypted for _, p in own) else []


def _misaddressed(ledger: Ledger) -> Iterator[Finding]:
    """Stacks differ on whether a further connection ID may be used this early."""
    if ledger.server.has_confirmed or ledger.delivered_bytes:
        return
    ids = {p.scid for each in ledger.server.passages for p in each.packets if p.version}
    strays = [
        each
        for each in ledger.client.passages
        if any(p.type is HANDSHAKE and p.dcid not in ids for p in each.packets)
    ]
    if strays:
        summary = (
            "the server never took the client's Finished, which came under another connection ID "
            "than the server's long headers have"
        )
        yield Finding(None, summary, where=cite_passages("client", strays))


def _unvalidated(stall: Stall) -> Iterator[Finding]:
    """The client has a new address, at which the server is held to its amplification limit."""
    ledger = stall.ledger
    heard = [(each.arrived.source, each) for each in ledger.client.passages if each.arrived]
    firsts = dict(reversed(heard))
    moves = [(a, p) for a, p in firsts.items() if stall.end_s - p.unix_s >= ledger.patience_s]
    if not moves or (move := max(moves, key=lambda move: move[1].unix_s))[0] == heard[0][0]:
        return
    address, first = move
    from_there = [each for source, each in heard if source == address]
    to_there = [p for p in ledger.server.passages if p.sent and p.sent.destination == address]
    is_unread = any(p.is_undecrypted for each in (*from_there, *to_there) for p in each.packets)
    challenges = [each for each in to_there if any(p.has(PathChallenge) for p in each.packets)]
    others = sum(each.datagram.size for each in to_there) - sum(c.datagram.size for c in challenges)
    is_held = others <= AMPLIFICATION_FACTOR * sum(each.datagram.size for each in from_there)
    is_answered = any(p.has(PathResponse) for each in from_there for p in each.packets)
    if is_unread or is_answered or not is_held:
        return
    if not to_there:
        summary = "server kept to a dead path, the client's old address"
        detail = f"it answered none of {counted(len(from_there), 'datagram')} from {address} there"
        yield Finding("server", summary, detail, cite_passages("server", from_there))
    elif not any(each.intact_packets for each in challenges):
        if challenges and _may_be_backing_off(challenges, from_there[-1].unix_s, margin_s=1):
            return
        tries = (
            f"the link lost its {counted(len(challenges), 'PATH_CHALLENGE')}, and it sent no other"
        )
        detail = tries if challenges else "it sent no PATH_CHALLENGE"
        where = cite_passages("server", challenges or [first])
        summary = "server did not validate the client's new address"
        yield Finding("server", summary, f"{detail} to {address}", where)
    elif not any(
        p.has(PathResponse)
        for each in ledger.client.passages
        if each.unix_s > challenges[0].unix_s
        for p in each.packets
    ):
        summary = "client answered no PATH_CHALLENGE at its new address"
        yield Finding("client", summary, where=cite_passages("client", challenges))


def _oversized(stall: Stall) -> Iterator[Finding]:
    """A side may drop datagrams beyond the size that it has announced (RFC 9000 18.2)."""
    for role in ROLES:
        limit = stall.ledger.accounts[role].tls.limit(Parameter.MAX_UDP_PAYLOAD_SIZE)
        ignored, sender = _ignored_by(stall, role), peer_of(role)
        if 0 < limit < (size := min((each.datagram.size for each in ignored), default=0)):
            summary = f"{sender} sent datagrams too large for the {role} {stall.ledger.stage}"
            detail = f"they had {size:,} bytes or more, and its max_udp_payload_size is {limit:,}"
            yield Finding(sender, summary, stall.progress + detail, cite_passages(sender, ignored))


def _unanswered(stall: Stall) -> Iterator[Finding]:
    ledger = stall.ledger
    ignored = {role: found for role in ROLES if (found := _ignored_by(stall, role))}
    # One that has long been ignored may give up.
    first_s = min((found[0].unix_s for found in ignored.values()), default=0)
    ignored = {r: own for r, own in ignored.items() if own[0].unix_s < first_s + ledger.patience_s}
    if len(ignored) > 1:
        summary = f"each side ignored the other's packets {ledger.stage}"
        yield Finding(None, summary, where=cite_passages("client", ignored["client"]))
    for role, passages in ignored.items():
        own, waited = ledger.accounts[role].passages, seconds(stall.end_s - passages[0].unix_s)
        is_silent = not own or own[-1].unix_s < passages[0].unix_s + ledger.patience_s / 2
        did = "fell silent" if is_silent else f"ignored the {peer_of(role)}'s packets"
        left = f"it acknowledged none of {counted(len(passages), 'datagram')} in {waited}"
        detail = f"{stall.progress}{left}{_owing(stall, role)}. {last_words(own)}"
        # Only the ends of a range are marked, so the quoted datagram must be one of them.
        ends = [own[-1], passages[-1 if is_silent else 0]] if own else passages
        where = cite_passages(role, ends)
        yield Finding(role, f"{role} {did} {ledger.stage}", detail, where)


def _ignored_by(stall: Stall, role: Role) -> list[Passage]:
    ledger = stall.ledger
    waiting = {
        id(passage): passage
        for space, packets in ledger.accounts[peer_of(role)].unanswered.items()
        if not ledger.has_dropped(role, space)
        for passage, _ in packets
        # A server must drop these (RFC 9000 14.1).
        if not (
            role == "server" and space is INITIAL and passage.datagram.size < MIN_DATAGRAM_BYTES
        )
    }
    found = sorted(waiting.values(), key=lambda passage: passage.unix_s)
    is_repeated = len(found) > 1 and found[-1].unix_s - found[0].unix_s > ledger.patience_s / 4
    return found if is_repeated and stall.end_s - found[0].unix_s >= ledger.patience_s else []


def _dead_path(stall: Stall) -> Iterator[Finding]:
    for role in ROLES if stall.is_overdue else ():
        tries = stall.sent_by(role)
        if len(tries) >= _LEAST_PROBES and not any(each.intact_packets for each in tries):
            is_own = any(each.fate is Fate.ASTRAY for each in tries)
            summary = (
                f"{role} took a dead path, to an address that its peer lacks,"
                if is_own
                else f"the path from the {role} was dead"
            ) + f" {stall.ledger.stage}"
            lost = (
                f"none of its {counted(len(tries), 'datagram')} to {tries[-1].datagram.destination}"
            )
            detail = f"{stall.progress}{lost} got through in {seconds(stall.end_s - stall.start_s)}"
            where = cite_passages(role, tries)
            yield Finding(role if is_own else None, summary, detail, where, clears_both=not is_own)


def _unsettled(stall: Stall) -> Iterator[Finding]:
    ledger, debt, waited = stall.ledger, stall.debt, seconds(stall.end_s - stall.start_s)
    if not stall.is_overdue:
        return
    if debt is None:
        is_sealed = any(p.is_undecrypted for each in ledger.passages for p in each.packets)
        summary = f"the connection stalled {ledger.stage}"
        summary += ", and its packets cannot be decrypted" if is_sealed else ""
        last = ledger.passages[-1]
        detail = f"the last datagram was the {last.sender}'s {describe_packets(last.packets)}"
        yield Finding(None, summary, detail, cite_passages(last.sender, [last]))
        return
    role, own = debt.role, ledger.accounts[debt.role].passages
    tries = [each for each in own if any(map(debt.is_in, each.packets))]
    if tries and _may_be_backing_off(tries, stall.end_s, _BACKOFF_MARGIN_S):
        summary = f"the link kept losing what the {role} owed {ledger.stage}"
        detail = f"{stall.progress}the {role} owed {debt.what}, and last tried "
        detail += f"{seconds(stall.end_s - tries[-1].unix_s)} before the end"
        yield Finding(None, summary, detail, cite_passages(role, tries), clears_both=True)
        return
    since_s = max([stall.start_s, *(each.unix_s for each in tries[-1:])])
    sent = [each for each in own if each.unix_s > since_s + ledger.patience_s / 2]
    probes = [each for each in sent if any(p.is_ack_eliciting for p in each.packets)]
    if debt.is_credit:
        did = f"let the {peer_of(role)} run out of flow control credit"
    elif len(probes) >= _LEAST_PROBES:
        did = "probed without end"
    elif tries and own[-1].unix_s > tries[-1].unix_s + ledger.patience_s / 2:
        did = "did not resend what was lost"
    else:
        did = "stalled" if sent else "fell silent"
    meanwhile = f", and sent {counted(len(sent), 'other datagram')}" if sent else ""
    detail = f"{stall.progress}for {waited} it owed {debt.what}{meanwhile}. {last_words(own)}"
    where = cite_passages(role, [*tries[-1:], *own[-1:]] if tries else sent or own[-1:])
    where = where or cite_passages(role, ledger.passages)
    yield Finding(role, f"{role} {did} {ledger.stage}", detail, where)


def _may_be_backing_off(tries: Sequence[Passage], end_s: float, margin_s: float) -> bool:
    tried_s = tries[-1].unix_s - tries[0].unix_s
    return end_s - tries[-1].unix_s < _BACKOFF_FACTOR * tried_s + margin_s


def _owing(stall: Stall, role: Role) -> str:
    return f", while it owed {stall.debt.what}" if stall.debt and stall.debt.role == role else ""


def last_words(own: Sequence[Passage]) -> str:
    return (
        f"Its last datagram held {describe_packets(own[-1].packets)}" if own else "It sent nothing"
    )
