"""Path validation, after a rebinding or a migration."""

from collections import Counter
from typing import NamedTuple

from quicrig.checks.captures import cite, missing, received, sent
from quicrig.evidence import ROLES, Evidence
from quicrig.testcase import Failed
from quicrig.trace import Address, Datagram, PacketType, PathChallenge, PathResponse, Trace
from quicrig.trace.model import AMPLIFICATION_FACTOR

# Several round trips and probe timeouts on the default link.
_TIME_TO_VALIDATE_S = 1.0


class Path(NamedTuple):
    client: Address
    server: Address

    def __str__(self) -> str:
        return f"{self.server} to {self.client}"


def path_of(datagram: Datagram) -> Path:
    if datagram.sender == "client":
        return Path(datagram.source, datagram.destination)
    return Path(datagram.destination, datagram.source)


def server_paths(evidence: Evidence) -> dict[Path, Trace]:
    """The server's datagrams with 1-RTT packets on each path, in the order of first use."""
    groups: dict[Path, list[Datagram]] = {}
    for datagram in sent(evidence, "server").holding(PacketType.ONE_RTT):
        groups.setdefault(path_of(datagram), []).append(datagram)
    return {path: Trace(tuple(datagrams)) for path, datagrams in groups.items()}


def require_validated_paths(evidence: Evidence) -> tuple[str, ...]:
    """The server challenged each path after its first, and got an answer. Returns warnings."""
    new_paths = list(server_paths(evidence).items())[1:]
    from_client = sent(evidence, "client")
    answers = {frame.data for _, frame in from_client.frames(PathResponse)}
    delivered = {frame.data for _, frame in received(evidence, "client").frames(PathChallenge)}
    _require_fresh_challenges(evidence)
    _require_answers_on_their_paths(evidence)
    warnings = []
    for position, (path, on_path) in enumerate(new_paths):
        challenges = on_path.frames(PathChallenge)
        if any(frame.data in answers for _, frame in challenges):
            continue
        first, last = on_path.datagrams[0], on_path.datagrams[-1]
        is_last_of_several = 0 < position == len(new_paths) - 1
        if is_last_of_several and last.unix_s - first.unix_s < _TIME_TO_VALIDATE_S:
            continue  # The transfer ended first, and earlier paths have shown the behaviour.
        if unanswered := [datagram for datagram, frame in challenges if frame.data in delivered]:
            raise missing(
                f"client answered no PATH_CHALLENGE on the new path from {path} "
                f"({cite('server', unanswered[0], unanswered[-1])}; RFC 9000 8.2.2)",
                "client",
                from_client,
                PacketType.ONE_RTT,
            )
        if answer := _answer_to_unreadable_challenge(evidence, path, on_path):
            warnings.append(
                f"the server's packets from {path} could not be decrypted; the client's "
                f"PATH_RESPONSE shows that the path was validated ({cite('server', answer)})"
            )
            continue
        raise missing(
            f"server sent no PATH_CHALLENGE {'that arrived ' if challenges else ''}on the new path "
            f"from {path} ({cite('server', first, last)}; RFC 9000 9.3)",
            "server",
            on_path,
            PacketType.ONE_RTT,
        )
    _require_limit_on_new_addresses(evidence)
    return tuple(warnings)


def _answer_to_unreadable_challenge(
    evidence: Evidence, path: Path, on_path: Trace
) -> Datagram | None:
    """tshark 4.4 cannot decrypt from a preferred address to a client with no connection ID."""
    if not all(packet.is_undecrypted for _, packet in on_path.packets()):
        return None
    answers = evidence.right.sent_by("client").frames(PathResponse)
    return next((datagram for datagram, _ in answers if path_of(datagram) == path), None)


def _require_fresh_challenges(evidence: Evidence) -> None:
    """A challenge that is used on two paths proves nothing about the second."""
    for role in ROLES:
        firsts: dict[bytes, Datagram] = {}
        for datagram, challenge in sent(evidence, role).frames(PathChallenge):
            first = firsts.setdefault(challenge.data, datagram)
            if path_of(first) != path_of(datagram):
                raise Failed(
                    f"{role} sent the same PATH_CHALLENGE on two paths "
                    f"({cite(role, first, datagram)}; RFC 9000 8.2.1)"
                )


def _require_answers_on_their_paths(evidence: Evidence) -> None:
    for role in ROLES:
        challenges = received(evidence, role).frames(PathChallenge)
        asked = {(challenge.data, path_of(datagram)) for datagram, challenge in challenges}
        first_paths = dict(asked)
        for datagram, answer in sent(evidence, role).frames(PathResponse):
            if answer.data in first_paths and (answer.data, path_of(datagram)) not in asked:
                raise Failed(
                    f"{role} answered a PATH_CHALLENGE on the path from {first_paths[answer.data]} "
                    f"on another, from {path_of(datagram)} ({cite(role, datagram)}; RFC 9000 8.2.2)"
                )


def _require_limit_on_new_addresses(evidence: Evidence) -> None:
    """The challenges themselves are left out, since their size is about the path's MTU."""
    validated = {path_of(each).client for each in evidence.right.holding(PacketType.HANDSHAKE)}
    received_bytes: Counter[Address] = Counter()
    sent_bytes: Counter[Address] = Counter()
    for datagram in evidence.right:
        if (address := path_of(datagram).client) in validated:
            continue
        if datagram.sender == "client":
            received_bytes[address] += datagram.size
            if any(p.has(PathResponse) or p.is_undecrypted for p in datagram.packets):
                validated.add(address)
            continue
        if any(p.has(PathChallenge) or p.is_undecrypted for p in datagram.packets):
            continue
        sent_bytes[address] += datagram.size
        if sent_bytes[address] > AMPLIFICATION_FACTOR * received_bytes[address]:
            raise Failed(
                f"server sent {sent_bytes[address]:,} bytes besides its challenges to {address} "
                f"before it was validated, having received {received_bytes[address]:,} from there "
                f"({cite('server', datagram)}; RFC 9000 8 and 9.3.1)"
            )
