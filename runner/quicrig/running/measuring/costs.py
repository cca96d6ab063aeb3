"""What each role spent on a transfer, which of them was the limit, and what casts doubt. No I/O."""

import dataclasses
import itertools
import statistics
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from quicrig.evidence import ROLES, Endpoint, Evidence, PerfReport, Reading, Role
from quicrig.results.histograms import percentile
from quicrig.results.metrics import LINK_BUSY
from quicrig.results.model import (
    CLIENT_LIMITED,
    DISTURBED,
    SHORT,
    Cost,
    HardwareInfo,
    Sample,
    Shape,
)
from quicrig.testcase import GiB, KiB, MiB, Verdict

PERIOD_S = 0.05
# Slow start and the last round trips then weigh more than a few percent.
SHORTEST_TRANSFER_S = 0.5
# The kernel tells idle time in steps of 10 ms.
_SHORTEST_STRETCH_S = 0.15
# Traffic that a probe or a handshake before the transfer, or a close after it, may account for.
_MARGIN_BYTES = 256 * KiB
_SATURATED = 0.85
_CLEAR_LEAD = 0.05
_MOST_LATENESS = 0.5
# Headers take about 6% of a link with an MTU of 1500.
_FULL_LINK = 0.88
# The two endpoints and the meter itself, and one more for half of the time.
_MOST_RUNNABLE = 3.5
_MOST_STOLEN = 0.05
# Some drivers renew their interrupts as the client exits, which the last readings may catch.
_MOST_ASTRAY = 0.25
# Of a core. The meters themselves take up to a tenth.
_MOST_BYSTANDERS = 0.2
# A short line for each batch of packets comes to this, and a line for each packet to far more.
_MOST_LOG_SHARE = 0.001


def with_costs(
    verdict: Verdict, evidence: Evidence, hardware: HardwareInfo | None, shape: Shape | None = None
) -> Verdict:
    sample = verdict.sample
    if sample is None or not (sample.duration_s and (sample.bytes or sample.requests)):
        return verdict
    endpoints: dict[Role, Endpoint] = {"server": evidence.server, "client": evidence.client}
    perf = evidence.client.report.perf if evidence.client.report else None
    began_s = evidence.metered_s(perf.began_ns) if perf else None
    stretches = {
        role: _during_transfer(endpoint, sample.duration_s, began_s)
        for role, endpoint in endpoints.items()
    }
    costs = {role: cost_of(role, endpoints[role], sample, stretches[role]) for role in ROLES}
    # Traffic that stays inside a card need not keep to its port's speed.
    cards = (hardware.server, hardware.client) if hardware and hardware.crosses_wire else ()
    speeds = [shape.bandwidth_mbps] if shape else [card.speed_mbps or 0 for card in cards]
    carried_mbps = (sample.goodput_mbps or 0) + (sample.tcp_goodput_mbps or 0)
    limit = limit_of(costs, carried_mbps, min(filter(None, speeds), default=None))
    marked = dict(_marks(sample, endpoints, stretches))
    metrics = dict(sample.metrics)
    doubts: list[str] = []
    for role, endpoint in endpoints.items() if shape else ():
        if load := _load_of(endpoint, stretches[role]):
            metrics[LINK_BUSY.name] = 100 * load.link
            doubts += _beside_link(role, endpoint, load, costs[role]) if limit != "link" else []
    if perf and (cause := _clients_limit(perf, limit)):
        marked[f"{cause}, so the figure tells little of the server"] = CLIENT_LIMITED
    told = {"costs": costs, "limit": limit, "metrics": metrics, "warnings": (*marked, *doubts)}
    warnings = (*verdict.warnings, *marked, *doubts, *_doubts(sample, endpoints))
    return dataclasses.replace(
        verdict,
        sample=sample.model_copy(update={**told, "marks": (*dict.fromkeys(marked.values()),)}),
        warnings=tuple(dict.fromkeys(warnings)),
    )


@dataclass(frozen=True)
class _Load:
    """In cores, on average."""

    own: float
    # What else kept the role's cores busy: interrupts, and other tasks.
    interrupts: float = 0
    bystanders: float = 0
    # The kernel's work for it on other cores.
    elsewhere: float = 0
    # A shaped link's, wherever it runs.
    link: float = 0


def _load_of(endpoint: Endpoint, stretch: Sequence[Reading]) -> _Load | None:
    if not stretch or stretch[0].used_s is None or stretch[-1].used_s is None:
        return None
    first, last = stretch[0], stretch[-1]
    span_s = last.time_s - first.time_s
    own = (stretch[-1].used_s - stretch[0].used_s) / span_s
    unused_s = last.idle_s - first.idle_s + last.stolen_s - first.stolen_s
    rest = max(0, endpoint.own_cores - unused_s / span_s - own) if endpoint.own_cores else 0
    link = ((last.link_s or 0) - (first.link_s or 0)) / span_s
    if endpoint.hosts_link:
        # The interrupts there are its timers, and the deliveries that it makes.
        return _Load(own, bystanders=max(0, rest - link), link=link)
    interrupted_s = last.interrupted_s - first.interrupted_s
    if endpoint.is_steered:
        interrupted_s = max(interrupted_s, last.taskless_s - first.taskless_s)
    interrupts = min(rest, interrupted_s / span_s)
    elsewhere = max(0, last.irq_cores_s - first.irq_cores_s) / span_s
    return _Load(own, interrupts, rest - interrupts, elsewhere, link)


def cost_of(role: Role, endpoint: Endpoint, sample: Sample, stretch: Sequence[Reading]) -> Cost:
    """`stretch` holds the readings from within the sample."""
    counters = endpoint.report.counters if endpoint.report else {}
    duration_s, size = sample.duration_s or 0, None if sample.requests else sample.bytes
    busy_cores = cycles_per_byte = working = useful_cores = None
    if load := _load_of(endpoint, stretch):
        # Unless steered, most interrupts break into the sender, whose own time has them already.
        # That shows only while no bystander fills the core.
        is_alone = load.bystanders <= _MOST_BYSTANDERS
        on_own_cores = load.own + (load.interrupts if endpoint.is_steered or is_alone else 0)
        busy_cores = on_own_cores + load.elsewhere
        first, last = stretch[0], stretch[-1]
        # The counter is the core's.
        has_core = endpoint.own_cores and is_alone and not endpoint.hosts_link
        if has_core and first.cycles is not None and last.cycles is not None:
            cycles_per_s = (last.cycles - first.cycles) / (last.time_s - first.time_s)
            # Other cores are taken to run at the same speed.
            of_all = busy_cores / on_own_cores if on_own_cores else 1
            cycles_per_byte = of_all * cycles_per_s * duration_s / size if size else None
        working = on_own_cores if endpoint.own_cores else None
    if endpoint.polls or endpoint.busy_polls:
        working = _working_share(counters, sample)
        if working is not None and busy_cores is not None and load:
            polling = (1 - min(1, working)) * (busy_cores - load.elsewhere)
            useful_cores = busy_cores - polling
    if working is not None and load:
        # One flow's interrupts all go to one core, which may be the full one.
        working = max(working, load.elsewhere)
    way = "tx" if role == "server" else "rx"
    datagrams, calls = counters.get(f"{way}_datagrams"), counters.get(f"{way}_calls")

    def spent(cores: float | None, units: float | None) -> float | None:
        return cores * duration_s / units if cores is not None and units else None

    gibs, millions = size and size / GiB, sample.requests and sample.requests / 1e6
    return Cost(
        cpu_s_per_gib=spent(busy_cores, gibs),
        useful_cpu_s_per_gib=spent(useful_cores, gibs),
        cpu_us_per_request=spent(busy_cores, millions),
        useful_cpu_us_per_request=spent(useful_cores, millions),
        cycles_per_byte=cycles_per_byte,
        busy_share=None if working is None else min(1, working),
        packets_per_burst=datagrams / calls if datagrams and calls else None,
        retransmissions=counters.get("retransmissions", endpoint.tcp_retransmissions),
        drops=_drops(endpoint, counters),
    )


def _working_share(counters: Mapping[str, int], sample: Sample) -> float | None:
    """By a poller's own account. The span of requests leaves out the handshakes before them."""
    if sample.requests:
        span_ns = counters.get("span_ns")
        return counters.get("busy_in_span_ns", 0) / span_ns if span_ns else None
    busy_ns = counters.get("busy_ns")
    return busy_ns / 1e9 / sample.duration_s if busy_ns is not None and sample.duration_s else None


def _clients_limit(perf: PerfReport, limit: str) -> str:
    if limit in ("client", "both"):
        return "the client's core was full"
    for percent in (50, 99) if perf.lateness_ns and perf.latencies_ns else ():
        late, whole = (
            percentile(times, percent) for times in (perf.lateness_ns, perf.latencies_ns)
        )
        if late > _MOST_LATENESS * whole:
            return f"the client's own lateness is most of the latency at p{percent}"
    return ""


def limit_of(costs: Mapping[Role, Cost], goodput_mbps: float, link_mbps: float | None) -> str:
    if link_mbps and goodput_mbps >= _FULL_LINK * link_mbps:
        return "link"
    server, client = (costs[role].busy_share for role in ROLES)
    if server is None or client is None:
        return ""
    if max(server, client) < _SATURATED:
        return "neither"
    if abs(server - client) < _CLEAR_LEAD:
        return "both"
    return "server" if server > client else "client"


def _during_transfer(
    endpoint: Endpoint, duration_s: float, began_s: float | None
) -> Sequence[Reading]:
    """Without `began_s`, each role's own readings tell this. Two hosts' clocks need not agree."""
    readings = endpoint.readings
    if began_s is not None:
        inside: Sequence[Reading] = [r for r in readings if 0 < r.time_s - began_s < duration_s]
    elif endpoint.polls:
        alive = [reading for reading in readings if reading.used_s is not None]
        inside = _while_polling(alive or readings, duration_s)
    else:
        inside = tuple(
            reading
            for reading in readings
            if readings[0].ip_bytes + _MARGIN_BYTES
            < reading.ip_bytes
            < readings[-1].ip_bytes - _MARGIN_BYTES
        )
    return inside if inside and inside[-1].time_s - inside[0].time_s >= _SHORTEST_STRETCH_S else ()


def _while_polling(readings: Sequence[Reading], duration_s: float) -> Sequence[Reading]:
    """A poller's traffic bypasses the counters, but it never rests while the transfer lasts.

    Nor does its core while containers start and stop, but more tasks want one then.
    """
    span_s = readings[-1].time_s - readings[0].time_s if readings else 0
    # On a busy host the meter is late, and takes fewer readings than its period would give.
    count = round(duration_s / span_s * (len(readings) - 1)) if span_s else 0
    if not 0 < count <= len(readings):
        return ()
    runnable_before = [0, *itertools.accumulate(reading.runnable for reading in readings)]

    def idle_and_runnable(start: int) -> tuple[float, int]:
        idle_s = readings[start + count - 1].idle_s - readings[start].idle_s
        return idle_s, runnable_before[start + count] - runnable_before[start]

    start = min(range(len(readings) - count + 1), key=idle_and_runnable)
    return readings[start : start + count]


def _drops(endpoint: Endpoint, counters: Mapping[str, int]) -> dict[str, int | None]:
    drops = (
        {"ring": counters.get("rx_dropped")}
        if endpoint.polls
        else {"socket": endpoint.socket_drops}
    )
    nic = [reading.nic_drops for reading in endpoint.readings if reading.nic_drops is not None]
    drops |= {"nic": nic[-1] - nic[0]} if nic else {}
    return {place: None if place in endpoint.uncounted_drops else n for place, n in drops.items()}


def _marks(
    sample: Sample, endpoints: Mapping[Role, Endpoint], stretches: Mapping[Role, Sequence[Reading]]
) -> Iterator[tuple[str, str]]:
    """What is wrong with this one sample, in words and as its mark."""
    if (sample.duration_s or 0) < SHORTEST_TRANSFER_S:
        said = f"a transfer took under {SHORTEST_TRANSFER_S} s, too short to trust"
        yield f"{said}. Raise `{'duration' if sample.requests else 'size'}`", SHORT
    for role, endpoint in endpoints.items():
        if not (stretch := stretches[role]):
            continue
        load, runnable = _load_of(endpoint, stretch), [reading.runnable for reading in stretch]
        most_runnable = _MOST_RUNNABLE + (stretch[0].link_s is not None)
        if statistics.mean(runnable) > most_runnable or (
            load and load.bystanders > _MOST_BYSTANDERS
        ):
            yield "the host was busy with other work during a transfer", DISTURBED
        if statistics.mean(reading.are_interrupts_astray for reading in stretch) > _MOST_ASTRAY:
            said = f"the {role}'s interrupts were moved during a transfer. Stop irqbalance"
            yield said, DISTURBED
        stolen_s = stretch[-1].stolen_s - stretch[0].stolen_s
        if stolen_s > _MOST_STOLEN * (stretch[-1].time_s - stretch[0].time_s):
            said = (
                f"the hypervisor took the {role}'s core for over {_MOST_STOLEN:.0%} of a transfer"
            )
            yield said, DISTURBED


def _beside_link(role: Role, endpoint: Endpoint, load: _Load, cost: Cost) -> Iterator[str]:
    """What may have kept a flow from filling a shaped link, and is not of that link's shape."""
    is_polling = endpoint.polls or endpoint.busy_polls
    working = (cost.busy_share or 0) * (load.own if is_polling else 1)
    if endpoint.hosts_link and load.link + working > _SATURATED:
        yield f"the {role} and the shaped link filled the core that they share"
    if dropped := cost.drops.get("socket") or cost.drops.get("ring"):
        yield f"the {role} lost {dropped:,} packets in its own receive buffer, behind the link"


def _doubts(sample: Sample, endpoints: Mapping[Role, Endpoint]) -> Iterator[str]:
    for role, endpoint in endpoints.items():
        if endpoint.log_bytes > max(_MARGIN_BYTES, _MOST_LOG_SHARE * (sample.bytes or 0)):
            yield (
                f"the {role} wrote {endpoint.log_bytes / MiB:,.1f} MiB of logs during a transfer, "
                "so the figure may be that of its logging"
            )
        if endpoint.report:
            yield from (f"{role}: {caveat}" for caveat in endpoint.report.caveats)
    # Only a download fills the server's packets.
    if (report := endpoints["server"].report) and sample.unfinished is None:
        mtu, counters = report.effective.get("mtu", ""), report.counters
        room = int(mtu) * counters.get("tx_datagrams", 0) if mtu.isdecimal() else 0
        if counters.get("tx_bytes", room) < 0.75 * room:
            yield f"the server's packets stayed well below the MTU of {mtu}"
