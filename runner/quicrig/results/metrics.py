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


def format_value(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"
