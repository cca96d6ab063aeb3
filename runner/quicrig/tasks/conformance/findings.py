"""From what an image did in one role, to the points of the contract. No I/O."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from enum import Enum

from quicrig.evidence import Role
from quicrig.results.model import Outcome
from quicrig.tasks.conformance.points import Point, Status

BASIC_CASES = ("handshake", "transfer", "http3")
WORKLOAD_CASES = ("bulkupload", "requestrate", "latency", "handshakerate", "idlememory")
_NEEDED_SECRETS = tuple(
    f"{sender}_{secret}"
    for secret in ("HANDSHAKE_TRAFFIC_SECRET", "TRAFFIC_SECRET_0")
    for sender in ("CLIENT", "SERVER")
)


class Fault(Enum):
    """The kinds of reason that `judge` gives, by how each begins."""

    START = (
        r"ROLE (image cannot start|exited with 127 because)"
        r"|(?=ROLE)server exited( with|,| before)"
    )
    PROBE = r"(?=ROLE)server did not answer"
    EXIT = r"(?=ROLE)client (did not finish|exited with)"
    REPORT = r"ROLE wrote .*report\.json|datapath=udp was asked for, but the ROLE"
    SETTING = r"(?!datapath=)\w+=\S+ was asked for, but the ROLE"
    DATAPATH = r"datapath=(?!udp)\w+ was asked for, but the ROLE|the ROLE should have bypassed"
    CLOCK = r"(?=ROLE)client reported a transfer of"
    HOST_LACKS = r"this host lacks"


@dataclass(frozen=True)
class Seen:
    """One cell, as it concerns the image under test."""

    role: Role
    outcome: Outcome
    reason: str = ""
    case: str = ""
    peer: str = ""
    # The downloads were right, whatever else went wrong.
    has_downloads: bool = False
    keylog: str = ""
    peer_keylog: str = ""
    has_qlog: bool = False
    # The verdict's own words, where a diagnosis has put others before them.
    symptom: str = ""
    goodput_mbps: float = 0

    @property
    def fault(self) -> Fault | None:
        said = self.symptom or self.reason
        found = (f for f in Fault if re.match(f.value.replace("ROLE", self.role), said))
        return next(found, None)

    @property
    def is_inconclusive(self) -> bool:
        return self.outcome == Outcome.ERROR and self.fault in (None, Fault.HOST_LACKS)


def simulated_points(role: Role, cells: Sequence[Seen], is_tuned: bool) -> tuple[list[Point], str]:
    """Also returns a peer with which a transfer worked, if any, for the direct link."""
    found = {name: (status, finding) for name, status, finding in _findings(role, cells, is_tuned)}
    own = ("probe", "serves") if role == "server" else ("downloads", "exit")
    names = ["start", "unknown-testcase", "role", *own, "ipv6", "keylog", "qlog"]
    names += ["report"] if is_tuned else []
    hidden = (Status.SKIPPED, "an earlier point must hold first")
    points = [Point(name, *found.get(name, hidden), role) for name in names]
    passed = (seen for seen in _of(cells, *BASIC_CASES) if seen.outcome == Outcome.PASSED)
    return points, next((seen.peer for seen in passed), "")


_Finding = tuple[str, Status, str]


def _findings(role: Role, cells: Sequence[Seen], is_tuned: bool) -> Iterator[_Finding]:
    """Ends at a miss that hides the rest."""
    tried = _of(cells, *BASIC_CASES)
    taken = [seen for seen in tried if seen.outcome != Outcome.UNSUPPORTED]
    if doubt := next((seen.reason for seen in cells if seen.is_inconclusive), ""):
        yield "start", Status.ERROR, doubt
        return
    yield _either("start", _first(taken, Fault.START), "the entry point runs")
    if all(seen.fault == Fault.START for seen in tried):
        return
    yield _unknown_testcase(_of(cells, f"unknown-{role}"), _of(cells, "unknown-without-urls"))
    if not taken:
        yield "role", Status.MISSED, f"it exits with 127 for each of {', '.join(BASIC_CASES)}"
        return
    yield "role", Status.OK, f"it takes {', '.join(dict.fromkeys(seen.case for seen in taken))}"
    if not (started := [seen for seen in taken if seen.fault != Fault.START]):
        return
    if role == "server":
        yield _either("probe", _first(started, Fault.PROBE), "it answers with Version Negotiation")
    if not (ready := [seen for seen in started if seen.fault != Fault.PROBE]):
        return

    peers = " and ".join(dict.fromkeys(seen.peer for seen in ready))
    name = "serves" if role == "server" else "downloads"
    yield _either(name, _undelivered(ready), f"every file arrives intact with {peers}")
    if not (done := [seen for seen in ready if _delivered(seen)]):
        return
    unfinished = _first(done, Fault.EXIT)
    yield _either("exit", unfinished, "it exits with 0 when it is done")
    # A peer that it cannot reach at all says nothing about IPv6.
    reached = {seen.peer for seen in _of(done, "transfer")}
    if over_ipv6 := [seen for seen in _of(cells, "ipv6") if seen.peer in reached]:
        yield _either("ipv6", _undelivered(over_ipv6), "IPv6 works behind the simulator")
    else:
        yield "ipv6", Status.SKIPPED, "it is tried with TESTCASE=transfer"
    yield _keylog(done[0])
    if any(seen.has_qlog for seen in done):
        yield "qlog", Status.OK, "it writes into QLOGDIR"
    else:
        yield "qlog", Status.ADVICE, "it leaves QLOGDIR empty"
    if is_tuned and not unfinished:
        yield _either("report", _first(done, Fault.REPORT), "it writes a valid report")


def _of(cells: Sequence[Seen], *cases: str) -> list[Seen]:
    return [seen for seen in cells if seen.case in cases]


def _delivered(seen: Seen) -> bool:
    """A report is judged before the downloads, and an `error` does not keep them."""
    if seen.outcome == Outcome.ERROR:
        return seen.fault == Fault.REPORT
    is_excused = seen.has_downloads and seen.fault in (Fault.EXIT, Fault.REPORT)
    return seen.outcome == Outcome.PASSED or is_excused


def _told(seen: Seen) -> str:
    return f"in {seen.case} with {seen.peer}, {seen.reason}"


def _first(cells: Sequence[Seen], fault: Fault) -> str:
    return next((_told(seen) for seen in cells if seen.fault == fault), "")


def _undelivered(cells: Sequence[Seen]) -> str:
    return next((_told(seen) for seen in cells if not _delivered(seen)), "")


def _either(name: str, miss: str, otherwise: str) -> _Finding:
    return (name, Status.MISSED, miss) if miss else (name, Status.OK, otherwise)


def _unknown_testcase(as_in_a_test: Sequence[Seen], without_urls: Sequence[Seen]) -> _Finding:
    """Upstream asks a client only without URLs, so to decline then is enough for the contract."""
    name = "unknown-testcase"
    seen = next((seen for seen in as_in_a_test if seen.outcome != Outcome.UNSUPPORTED), None)
    asked = without_urls or as_in_a_test
    if refusal := next((seen for seen in asked if seen.outcome != Outcome.UNSUPPORTED), None):
        did = (seen or refusal).reason or "it went on with the transfer"
        return name, Status.MISSED, f"given an unknown TESTCASE, {did}"
    if seen:
        finding = "it exits with 127 only if REQUESTS is empty, so it fails the tests that it lacks"
        return name, Status.ADVICE, finding
    return name, Status.OK, "it exits with 127"


def _keylog(seen: Seen) -> _Finding:
    if not seen.keylog.strip():
        return "keylog", Status.ADVICE, "it writes nothing to SSLKEYLOGFILE"
    own, peers = _secrets(seen.keylog), _secrets(seen.peer_keylog)
    for label in _NEEDED_SECRETS:
        if label not in own:
            return "keylog", Status.MISSED, f"its key log has no line for {label}"
        if label in peers and own[label].isdisjoint(peers[label]):
            return "keylog", Status.MISSED, f"its {label} differs from the peer's"
    return "keylog", Status.OK, "its secrets agree with the peer's"


def _secrets(keylog: str) -> dict[str, set[str]]:
    found: dict[str, set[str]] = {}
    for line in keylog.splitlines():
        label, _, values = line.strip().partition(" ")
        found.setdefault(label, set()).add(values.casefold())
    return found


def direct_points(role: Role, cells: Mapping[str, Seen], settings: Sequence[str]) -> list[Point]:
    """`cells` has one for each datapath, and `settings` were given to all."""
    ignored = next((seen.reason for seen in cells.values() if seen.fault == Fault.SETTING), "")
    points = [Point(*_direct(datapath, seen), role) for datapath, seen in cells.items()]
    if ignored or (settings and any(point.status == Status.OK for point in points)):
        points.append(Point(*_either("settings", ignored, f"it obeys {', '.join(settings)}"), role))
    elif settings:
        points.append(Point("settings", Status.SKIPPED, "an earlier point must hold first", role))
    return points


def _direct(datapath: str, seen: Seen) -> _Finding:
    name, on = ("bulk", "") if datapath == "udp" else ("datapath", f"{datapath}: ")
    if seen.fault == Fault.SETTING:
        return name, Status.SKIPPED, f"{on}its settings must be in effect first"
    return _tried(name, seen, on, "it works on a direct link")


def further_point(name: str, subject: str, seen: Seen, success: str) -> Point:
    """For a cell that is run once the direct link has worked."""
    return Point(*_tried(name, seen, f"{subject}: " if subject else "", success), seen.role)


def _tried(name: str, seen: Seen, on: str, success: str) -> _Finding:
    if seen.outcome == Outcome.UNSUPPORTED and name in ("bulk", "datapath"):
        return name, Status.SKIPPED, f"{on}it needs TESTCASE=transfer, or `http: [3]` in a manifest"
    if seen.outcome == Outcome.SKIPPED or seen.fault == Fault.HOST_LACKS:
        return name, Status.SKIPPED, on + seen.reason
    if seen.is_inconclusive:
        return name, Status.ERROR, on + seen.reason
    return _either(name, seen.reason and on + seen.reason, on + success)
