"""What a measurement measures. Every reader of figures takes one of these."""

from pydantic import BaseModel, ConfigDict


class Metric(BaseModel):
    model_config = ConfigDict(frozen=True)

    # A sample's key and a column's name, so it ends in its unit: "latency_p99_us".
    name: str
    label: str
    unit: str
    higher_is_better: bool = True


GOODPUT = Metric(name="goodput_mbps", label="Goodput", unit="Mbit/s")
REQUEST_RATE = Metric(name="requests_per_s", label="Request rate", unit="requests/s")
HANDSHAKE_RATE = Metric(name="handshakes_per_s", label="Handshake rate", unit="handshakes/s")
CONNECTION_MEMORY = Metric(
    name="bytes_per_connection", label="Memory per connection", unit="bytes", higher_is_better=False
)
# By percentile.
LATENCIES = {
    percent: Metric(name=f"latency_p{key}_us", label=label, unit="µs", higher_is_better=False)
    for percent, key, label in (
        (50, "50", "Median latency"),
        (99, "99", "Latency at p99"),
        (99.9, "999", "Latency at p99.9"),
    )
}


def _burden(name: str, label: str, unit: str) -> Metric:
    return Metric(name=name, label=label, unit=unit, higher_is_better=False)


# What a shaped link tells of each sample, whatever the test.
TCP_GOODPUT = Metric(name="tcp_goodput_mbps", label="Competing TCP", unit="Mbit/s")
FLOW_SHARE = Metric(name="flow_share_percent", label="Share against TCP", unit="%")
QUEUE_DELAY = _burden("queue_delay_ms", "Queueing delay", "ms")
QUEUE_PEAK = _burden("queue_peak_bytes", "Longest queue", "bytes")
QUEUE_DROPS = _burden("queue_drops_percent", "Drops at the queue", "%")
RANDOM_LOSS = _burden("random_loss_percent", "Random loss", "%")
ECN_MARKS = _burden("ecn_marks_percent", "ECN marks", "%")
LINK_LATE = _burden("link_late_percent", "Packets that the link delivered late", "%")
LINK_LAG = _burden("link_max_lag_ms", "The link's worst lateness", "ms")
LINK_BUSY = _burden("link_busy_percent", "The link's own work", "% of a core")
OF_SHAPED_LINK = (
    *(TCP_GOODPUT, FLOW_SHARE, QUEUE_DELAY, QUEUE_PEAK, QUEUE_DROPS, RANDOM_LOSS, ECN_MARKS),
    *(LINK_LATE, LINK_LAG, LINK_BUSY),
)
# What its series may hold.
DROP_RATE = _burden("drops_per_s", "Drops", "packets/s")
MARK_RATE = _burden("marks_per_s", "ECN marks", "packets/s")
WINDOW = Metric(name="cwnd_kib", label="Congestion window", unit="KiB")
RTT = _burden("rtt_ms", "Smoothed RTT", "ms")
OVER_TIME = (GOODPUT, TCP_GOODPUT, QUEUE_DELAY, DROP_RATE, MARK_RATE, WINDOW, RTT)


def format_value(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"
