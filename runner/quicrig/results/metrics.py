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


def format_value(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"
