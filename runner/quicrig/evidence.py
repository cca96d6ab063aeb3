"""Everything that a check may look at, gathered after the endpoints have stopped.

It is plain data. Test authors may rely on the names in `__all__`.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

from pydantic import Field, NonNegativeInt, PositiveInt

from quicrig.results.model import ROLES, Record, Role
from quicrig.trace import Trace

__all__ = [
    "ROLES",
    "Content",
    "Direction",
    "Endpoint",
    "EndpointReport",
    "Evidence",
    "History",
    "LinkCounters",
    "LinkReport",
    "Outage",
    "PerfReport",
    "Reading",
    "Received",
    "ReportedFile",
    "Role",
    "Step",
    "Transfer",
]


@dataclass(frozen=True)
class Content:
    size: int
    xxh3_128: str


class _Fates(Record):
    """Packets that entered a link, by what became of them."""

    forwarded: int = 0
    queue_drops: int = 0
    # By random loss, or by the scenario's drop list, outage or stale NAT binding.
    dropped: int = 0
    # These two are a shaped link's.
    aqm_drops: int = 0
    marked: int = 0

    @property
    def all_drops(self) -> int:
        return self.queue_drops + self.aqm_drops + self.dropped


class Step(_Fates):
    """A moment of a shaped link. Bytes count as they leave it, and packets as they enter."""

    # In the queue, by all the forwarded packets together.
    waited_ns: int = 0
    # Of UDP's or TCP's payload: the endpoints', and the competing flow's.
    bytes: int = 0
    competitor_bytes: int = 0


class History(Record):
    step_ns: int = 1
    steps: tuple[Step, ...] = ()


class Direction(_Fates):
    """What entered the link in one direction. The simulator counts only UDP."""

    # These are also counted as forwarded.
    corrupted: int = 0
    # The rest is a shaped link's.
    peak_queue_bytes: int = 0
    history: History = History()


class Outage(Record):
    start_unix_s: float
    end_unix_s: float
    dropped: int


class LinkReport(Record):
    """The `link.json` of the simulator, or of a shaped link."""

    format: Literal[1] = 1
    scenario: str = ""
    seed: int = 0
    # How far the simulation fell behind real time at worst.
    max_lag_ms: float = 0
    # Why the link was not emulated faithfully; empty if it was.
    unfaithful: str = ""
    to_client: Direction = Direction()
    to_server: Direction = Direction()
    outages: tuple[Outage, ...] = ()
    rebindings_unix_s: tuple[float, ...] = ()
    # The competing kernel TCP flow: Unix seconds, and the bytes received by then.
    tcp_flow: tuple[tuple[float, int], ...] = ()
    # A shaped link's: the start of its histories, and how many of its packets came too late.
    began_unix_s: float = 0
    late_share: float = 0

    @property
    def has_dropped(self) -> bool:
        return self.to_client.all_drops + self.to_server.all_drops > 0


class ReportedFile(Record):
    name: str
    bytes: int
    xxh3_128: str | None = None


class Transfer(Record):
    """A tuned client's downloads, timed from its first request to the last byte."""

    elapsed_ns: int
    files: tuple[ReportedFile, ...]


# Rising pairs of a time in nanoseconds and how often it occurred.
_Histogram = tuple[tuple[NonNegativeInt, PositiveInt], ...]


class PerfReport(Record):
    """An endpoint's totals. A client counts only the requests that were answered in full."""

    handshakes: NonNegativeInt
    requests: NonNegativeInt
    request_bytes: NonNegativeInt
    response_bytes: NonNegativeInt
    # The rest is a client's.
    failed: NonNegativeInt = 0
    unfinished: NonNegativeInt = 0
    first_failure: str | None = None
    resumed: NonNegativeInt = 0
    # When its clock started, counted from its launch, and for how long it ran.
    began_ns: NonNegativeInt = 0
    elapsed_ns: NonNegativeInt = 0
    latencies_ns: _Histogram = ()
    # In an open loop: by how much the client itself missed the planned departures.
    lateness_ns: _Histogram = ()
    # The start and the end of each time in which its connections were idle, from its launch.
    rests_ns: tuple[tuple[NonNegativeInt, NonNegativeInt], ...] = ()


class EndpointReport(Record):
    """A tuned endpoint's `report.json`."""

    format: Literal[1]
    effective: dict[str, str]
    counters: dict[str, int] = Field(default_factory=dict)
    transfer: Transfer | None = None
    perf: PerfReport | None = None
    # When it began its work.
    launch_unix_s: float = 0
    # How a setting that was in force fell short of what its name promises.
    caveats: tuple[str, ...] = ()
    # How many packets followed the one before by so many nanoseconds, if that was asked for.
    gaps_ns: _Histogram | None = None
    # A server's: nanoseconds on its own clock, and the bytes that it had sent by then.
    sent: tuple[tuple[NonNegativeInt, NonNegativeInt], ...] | None = None
    # If that was asked for: nanoseconds from its launch, its congestion window in bytes, and its
    # smoothed RTT in nanoseconds.
    congestion: tuple[tuple[NonNegativeInt, NonNegativeInt, NonNegativeInt], ...] | None = None


@dataclass(frozen=True)
class LinkCounters:
    """Bytes received on the client's interface, or in an upload on the server's.

    Each reading has the seconds since sampling began, and the total.
    """

    period_s: float
    readings: tuple[tuple[float, int], ...]


@dataclass(frozen=True)
class Reading:
    """One look at a role's cores and namespace. Times and counts are running totals."""

    time_s: float
    idle_s: float = 0
    # Taken by the hypervisor.
    stolen_s: float = 0
    # Tasks on the whole host that wanted a core.
    runnable: int = 0
    cycles: int | None = None
    # Sent and received by the kernel's IPv4.
    ip_bytes: int = 0
    # None without an interface.
    nic_drops: int | None = None
    # By the endpoint's control group, on any core. None while it does not run.
    used_s: float | None = None
    # In interrupts on the role's cores, whichever task they broke into.
    interrupted_s: float = 0
    # Those cores were busy, but with no task. Unlike the former, it has what broke into idling.
    taskless_s: float = 0
    # The same for the role's share of further cores that take its interrupts.
    irq_cores_s: float = 0
    # They no longer go where they were steered.
    are_interrupts_astray: bool = False
    # The endpoint's resident memory which no file backs.
    memory_bytes: int | None = None
    unix_s: float = 0
    # Used by a shaped link and its competing flow, on whichever core.
    link_s: float | None = None


@dataclass(frozen=True)
class Received:
    """The kernel's counts in a role's namespace, which no endpoint can reset.

    Packets that the kernel has merged count as one, of up to 64 KiB.
    """

    udp_datagrams: int
    # Those on the loopback interface are left out.
    tcp_segments: int
    # IP packets that bore one of ECN's marks.
    marked_packets: int = 0


@dataclass(frozen=True)
class Endpoint:
    is_tuned: bool = False
    lifetime_s: float = 0
    # A tuned endpoint's report, or else what is wrong with it.
    report: EndpointReport | None = None
    report_problem: str = ""
    # UDP datagrams that the kernel's sockets in its namespace sent and received.
    kernel_datagrams: int = 0
    # Those that they sent, over either version of IP. A GSO batch counts as one.
    kernel_sends: int = 0
    # None for a stack that speaks TCP, and where nothing counts.
    received: Received | None = None
    # What it wrote to its console and to /logs, apart from its secrets and its report.
    log_bytes: int = 0
    # Datagrams that found a socket's buffer full.
    socket_drops: int = 0
    # Only for a stack that speaks TCP.
    tcp_retransmissions: int | None = None
    # It bypasses the kernel, and keeps its core busy even when idle.
    polls: bool = False
    # On a direct link: how many cores it had to itself, and what they did.
    own_cores: int = 0
    readings: tuple[Reading, ...] = ()
    # The kernel handles what arrives on cores that were chosen for that, not on the sender's.
    is_steered: bool = False
    # The places at which its card or driver drops packets without counting them.
    uncounted_drops: tuple[str, ...] = ()
    # It is on kernel sockets, and keeps its core busy all the same.
    busy_polls: bool = False
    # A shaped link runs on one of its cores.
    hosts_link: bool = False


@dataclass(frozen=True)
class Evidence:
    # The files that were requested, by name, in the order of the request.
    files: Mapping[str, Content]
    # What lies directly in the client's /downloads. None stands for a link, pipe or device.
    downloads: Mapping[str, Content | None]
    # The captures on the client's side (left) and the server's side (right) of the simulator.
    left: Trace = field(default_factory=Trace)
    right: Trace = field(default_factory=Trace)
    # Whether either endpoint wrote a key log with handshake secrets.
    has_keys: bool = False
    link: LinkReport = field(default_factory=LinkReport)
    server: Endpoint = field(default_factory=Endpoint)
    client: Endpoint = field(default_factory=Endpoint)
    # On a direct link, where the client's interface has counters.
    link_counters: LinkCounters | None = None
    # The settings that apply to the client, defaults included, such as "sink".
    settings: Mapping[str, str] = field(default_factory=dict)
    # Both roles ran the same image, so a mistake that they share goes unnoticed by either.
    is_one_image: bool = False
    # The labels in the key logs, by the random of the ClientHello that they belong to.
    secrets: Mapping[bytes, frozenset[str]] = field(default_factory=dict)

    def metered_s(self, since_launch_ns: int) -> float:
        """A time of the client's report as a time of either role's readings, which start together.

        Only the client's own host is asked for its clock, so two hosts need not agree.
        """
        launch_unix_s = self.client.report.launch_unix_s if self.client.report else 0
        zero_unix_s = self.client.readings[0].unix_s if self.client.readings else launch_unix_s
        return launch_unix_s - zero_unix_s + since_launch_ns / 1e9
