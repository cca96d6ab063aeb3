"""What the captures say of a failure: which connection, and which moment, tell its cause."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import pairwise

from quicrig.running.diagnosis.answers import wrong_answers
from quicrig.running.diagnosis.closes import explain_ending, first_ending
from quicrig.running.diagnosis.debts import debt_on
from quicrig.running.diagnosis.ledger import Ledger
from quicrig.running.diagnosis.scene import Finding, Scene, cite_passages, counted, seconds
from quicrig.running.diagnosis.stalls import Stall, explain_stall, last_words
from quicrig.trace import PacketType
from quicrig.trace.passages import Passage
from quicrig.trace.wording import describe_packets

# A pause that a connection came out of explains a timeout if it took this share of the time.
_TELLING_SHARE = 0.2
_RESUMING = ("resumption", "zerortt")


def read_wire(scene: Scene) -> Finding:
    if scene.lack:
        readings = scene.evidence.link_counters.readings if scene.evidence.link_counters else ()
        received = readings and f"{readings[-1][1] - readings[0][1]:,} bytes crossed it"
        return Finding(None, scene.lack, received or "")
    connections: dict[int | None, list[Passage]] = defaultdict(list)
    for passage in scene.passages:
        connections[passage.connection].append(passage)
    strays = connections.pop(None, [])
    if not connections:
        return _without_connection(scene, strays)
    return next(_findings(scene, [*map(Ledger, connections.values())]))


def server_ending(scene: Scene) -> Finding:
    """How far things had got when the server exited."""
    own = [
        each for each in scene.passages if each.sender == "server" and each.connection is not None
    ]
    if not own:
        return Finding("server", "server sent nothing")
    ledger = Ledger([each for each in scene.passages if each.connection == own[-1].connection])
    detail = f"with {ledger.delivered_bytes:,} bytes delivered. {last_words(own)}"
    return Finding(
        "server", f"server ended {ledger.stage}", detail, cite_passages("server", own[-1:])
    )


def _without_connection(scene: Scene, strays: Sequence[Passage]) -> Finding:
    own = [each for each in strays if each.beside("client")]
    if not any(each.sender == "client" for each in own):
        did = "quit before it sent a packet" if _has_quit(scene) else "sent no packet"
        return Finding("client", f"client {did}")
    where, offer = cite_passages("client", own), describe_packets(own[0].packets)
    if any(each.datagram.holds(PacketType.VERSION_NEGOTIATION) for each in own):
        summary = "client tried no version that the server's Version Negotiation lists"
        return Finding("client", summary, f"it began with a {offer}", where)
    return Finding(None, "no connection began", f"the client began with {offer}", where)


def _has_quit(scene: Scene) -> bool:
    return scene.endings["client"].status is not None


def _findings(scene: Scene, ledgers: Sequence[Ledger]) -> Iterator[Finding]:
    """The first one counts."""
    answered, wanted = sum(ledger.answered for ledger in ledgers), len(scene.evidence.files)
    is_more_wanted = answered < wanted

    def stall_of(ledger: Ledger, end_s: float) -> Stall:
        earlier = [each for each in ledger.passages if each.unix_s < end_s]
        if earlier and len(earlier) < len(ledger.passages):
            ledger = Ledger(earlier)
        needs_ticket = scene.testcase in _RESUMING
        return Stall(ledger, end_s, debt_on(ledger, is_more_wanted, needs_ticket))

    # Where a file is missing, a connection that came to nothing may have been the one for it.
    suspects = [ledger for ledger in ledgers if is_more_wanted and not ledger.is_finished]
    last = max(suspects or ledgers, key=lambda ledger: ledger.passages[-1].unix_s)
    ending = first_ending(last)
    final = stall_of(last, min(scene.ended_unix_s, ending.unix_s if ending else scene.ended_unix_s))
    pause_s, end_s, paused = max(
        (later - earlier, later, place)
        for place, ledger in enumerate(ledgers)
        for earlier, later in pairwise((ledger.progress_s[0], *ledger.progress_s))
    )
    duration_s = scene.ended_unix_s - scene.passages[0].unix_s
    is_telling = pause_s > max(final.end_s - final.start_s, _TELLING_SHARE * duration_s)
    if is_telling and not _has_quit(scene):
        yield from filter(None, [explain_stall(stall_of(ledgers[paused], end_s))])
    for ledger in ledgers:
        yield from wrong_answers(scene, ledger)

    is_clients_turn = last.is_finished and final.debt and final.debt.role == "client"
    stalled = None if is_clients_turn else explain_stall(final)
    closed = explain_ending(scene, last, ending) if ending else None
    # A side that has waited in vain may close with any error.
    yield from (finding for finding in (stalled, closed) if finding and finding.side)
    for ledger in () if is_more_wanted else ledgers:
        if ledger is not last and (earlier := first_ending(ledger)):
            yield from filter(None, [explain_ending(scene, ledger, earlier)])
    yield from filter(None, (closed, stalled))

    where = cite_passages("client", last.passages[-1:])
    done = f"{answered:,} of {counted(wanted, 'file')} had arrived whole"
    if not is_more_wanted:
        sequels = {None: "did not exit", 0: "did not store just these"}
        sequel = sequels.get(scene.endings["client"].status, "exited with an error")
        yield Finding("client", f"client got every file intact, but {sequel}", where=where)
    if final.debt is None and not final.is_overdue:
        yield Finding(None, "the packets cannot be followed to the end", where=where)
    if _has_quit(scene):
        yield Finding("client", f"client quit {last.stage}", f"nothing was overdue. {done}", where)
    if is_clients_turn and final.is_overdue:
        detail = f"{done}, and it waited {seconds(final.end_s - final.start_s)}"
        yield Finding("client", "client did not ask for the next file", detail, where)
    detail = f"{done}, and {sum(ledger.delivered_bytes for ledger in ledgers):,} bytes in all"
    summary = "the transfer was still under way when the time was up"
    yield Finding(None, summary, detail, where, clears_both=True)
