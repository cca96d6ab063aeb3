"""A shaped direct link: what the settings make of it, and what must grow with it. No I/O."""

import math
from collections.abc import Sequence

from quicrig.basics.errors import UsageError
from quicrig.planning import link_units
from quicrig.planning.settings import OF_SHAPE, Choices, Settings, combinations, for_test
from quicrig.results.model import Shape
from quicrig.testcase import GiB, MiB, TestCase

DEFAULT_BANDWIDTH = "1Gbps"
ETHERNET_HEADER_BYTES = 14
_FRAME_BYTES = 1500 + ETHERNET_HEADER_BYTES
# The default queue is one bandwidth-delay product, but a link without a delay needs one too.
_LEAST_DEFAULT_QUEUE_S, _LEAST_DEFAULT_QUEUE_BYTES = 0.002, 10 * _FRAME_BYTES
# Stacks raise a window when half is used, and a loss holds it up for another round trip.
_WINDOWS_PER_FLIGHT = 4
# MsQuic takes no more than twice this.
_LARGEST_WINDOW_BYTES = 1 * GiB
# Slow start then weighs a few percent.
_LEAST_TRANSFER_S, _LEAST_TRANSFER_ROUND_TRIPS = 4, 100
# By so much a controller that ignores random loss may outrun Reno before the file is too small.
_LEAD_OVER_RENO = 8
# As in the shaper: its delay lines, and what waits in the kernel to be read.
_COPIES_OF_HELD, _SPARE_S, _FIXED_BYTES = 5, 0.1, 72 * MiB


def shape_of(settings: Settings) -> Shape | None:
    if OF_SHAPE.keys().isdisjoint(settings):
        return None
    delay_ms = link_units.delay_ms(settings.get("delay", "0"))
    bandwidth_mbps = link_units.bandwidth_mbps(settings.get("bandwidth", DEFAULT_BANDWIDTH))
    bytes_per_s = bandwidth_mbps * 1e6 / 8
    bdp_bytes = bytes_per_s * 2 * delay_ms / 1000
    least = max(bytes_per_s * _LEAST_DEFAULT_QUEUE_S, _LEAST_DEFAULT_QUEUE_BYTES)
    queue = settings.get("queue", str(round(max(bdp_bytes, least))))
    return Shape(
        delay_ms=delay_ms,
        bandwidth_mbps=bandwidth_mbps,
        queue_bytes=link_units.queue_bytes(queue, bdp_bytes),
        loss=link_units.loss_share(settings.get("loss", "0")),
        aqm=settings.get("aqm", "taildrop"),
        competitor=settings.get("competitor", "none").removesuffix("none"),
    )


def require_queues(choices: Choices, tests: Sequence[TestCase], mtu: int) -> None:
    """`mtu` is the profile's."""
    keys = ("delay", "bandwidth", "queue", "mtu")
    own = {key: values for test in tests for key, values in for_test(choices, test).items()}
    for settings in combinations({key: own[key] for key in keys if key in own}):
        frame_bytes = int(settings.get("mtu", mtu)) + ETHERNET_HEADER_BYTES
        if (shape := shape_of(settings)) and shape.queue_bytes < frame_bytes:
            is_relative = settings["queue"].endswith(link_units.BDP)
            raise UsageError(
                f"queue={settings['queue']} is {shape.queue_bytes:,} bytes, and one frame has "
                f"{frame_bytes:,}. "
                + ("Raise it or `delay`." if is_relative else "Give a size, and not packets.")
            )


def round_trip_s(shape: Shape) -> float:
    return 2 * shape.delay_ms / 1000


def flight_bytes(shape: Shape) -> int:
    """What a sender has under way when the queue is full."""
    return _bytes_in(shape, round_trip_s(shape)) + shape.queue_bytes


def window_bytes(shape: Shape) -> int:
    return min(_LARGEST_WINDOW_BYTES, _in_whole_mib(_WINDOWS_PER_FLIGHT * flight_bytes(shape)))


def buffer_bytes(shape: Shape) -> int:
    """For a socket. The kernel counts a packet at up to twice its size."""
    return min(_LARGEST_WINDOW_BYTES, _in_whole_mib(2 * flight_bytes(shape)))


def memory_bytes(shape: Shape) -> int:
    """The most that the link takes, and that a receiver's window can hold."""
    held_bytes = _bytes_in(shape, shape.delay_ms / 1000) + shape.queue_bytes
    spare_bytes = _bytes_in(shape, _SPARE_S) + _FIXED_BYTES
    return _COPIES_OF_HELD * held_bytes + spare_bytes + window_bytes(shape)


def expected_bps(shape: Shape) -> float:
    """Under random loss that is Reno's rate, by the formula of Mathis et al."""
    share = shape.bandwidth_mbps * 1e6 / (2 if shape.competitor else 1)
    divisor = round_trip_s(shape) * math.sqrt(shape.loss / 1.5)
    return min(share, 8 * _FRAME_BYTES / divisor) if divisor else share


def transfer_bytes(shape: Shape) -> int:
    """A power of two that takes some seconds."""
    rate_bps = min(shape.bandwidth_mbps * 1e6, _LEAD_OVER_RENO * expected_bps(shape))
    duration_s = max(_LEAST_TRANSFER_S, _LEAST_TRANSFER_ROUND_TRIPS * round_trip_s(shape))
    return max(MiB, 1 << math.ceil(math.log2(rate_bps / 8 * duration_s)))


def _bytes_in(shape: Shape, time_s: float) -> int:
    return round(shape.bandwidth_mbps * 1e6 / 8 * time_s)


def _in_whole_mib(size: int) -> int:
    return math.ceil(size / MiB) * MiB
