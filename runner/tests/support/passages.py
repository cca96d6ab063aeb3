"""Runs on a shaped link, made up."""

from quicrig.results.model import Sample, Series, Shape
from support.runs import measured, run_of


def behind_queue(queue_bytes, *rates):
    """Each sample has a step of slow start, and then two at its rate."""
    samples = [
        Sample(
            goodput_mbps=rate,
            duration_s=1.5,
            metrics={"queue_delay_ms": queue_bytes / 125_000, "queue_drops_percent": rate / 1000},
            series=Series(
                step_s=0.5, values={"goodput_mbps": (1, rate, rate), "rtt_ms": (None, 21, 22)}
            ),
        )
        for rate in rates
    ]
    shape = Shape(delay_ms=10, bandwidth_mbps=1000, queue_bytes=queue_bytes)
    settings = {"queue": str(queue_bytes)}
    return measured((), samples=samples, link="shaped veth", shape=shape, settings=settings)


def two_queues():
    cells = behind_queue(250_000, 700, 500, 600), behind_queue(2_500_000, 900)
    return run_of(*cells, tcp_ceiling_mbps=30_000)
