"""A shaped link against its own rate and delay, against ns-3, and against TCP's theory."""

import math
import statistics
from collections.abc import Iterator
from pathlib import Path

from bench.harness import Target, quicrig_run
from quicrig.results.metrics import GOODPUT, LATENCIES, LINK_BUSY, LINK_LATE, TCP_GOODPUT
from quicrig.results.model import CellResult

ROUND_TRIP_S = 0.02
LINK = "--set delay=10ms --set queue=1bdp --retries 1"
LSQUIC = "-s lsquic -c lsquic"
SIMULATED = Path(__file__).with_name("simulated_links")
# Of a frame, with TCP's timestamps.
SEGMENT_BYTES, FRAME_BYTES = 1448, 1514
# One request at a time takes a thousandth of the link, so the competitor has it to itself.
TCP_ALONE = f"{LSQUIC} -t latency --set request=0 --set response=1 --set repetitions=1 {LINK}"


def _cell(line: str) -> CellResult:
    [cell] = quicrig_run(line).run.cells
    return cell


def wide_area() -> Iterator[Target]:
    for pair, mbps, least, most in (
        (LSQUIC, 1000, 0.85, 0.97),
        (LSQUIC, 3000, 0.75, 1),
        ("-s ngtcp2 -c ngtcp2", 500, 0.8, 1),
    ):
        cell = _cell(f"{pair} -t bulkgoodput {LINK} --set bandwidth={mbps}Mbps --set warmup=0")
        found, late, busy = (cell.median(metric) or 0 for metric in (GOODPUT, LINK_LATE, LINK_BUSY))
        figures = f"{found:,.0f} Mbit/s; the link was {late:.2f}% late and {busy:.0f}% busy"
        yield Target(f"{cell.server} against {mbps:,} Mbit/s", found / mbps, figures, least, most)
    found = _cell(f"{LSQUIC} -t latency {LINK} --set repetitions=3").median(LATENCIES[50]) or 0
    figures = f"{found / 1000:.2f} ms"
    yield Target("latency against the round trip", found / 1e6 / ROUND_TRIP_S, figures, 1, 1.05)
    yield from _tcp_against_theory()


def _tcp_against_theory() -> Iterator[Target]:
    line = f"{TCP_ALONE} --set bandwidth=100Mbps --set duration=20"
    found = _cell(f"{line} --set competitor=cubic").median(TCP_GOODPUT) or 0
    full = 100 * SEGMENT_BYTES / FRAME_BYTES
    figures = f"{found:.1f} against {full:.1f} Mbit/s"
    yield Target("kernel CUBIC against a full link", found / full, figures, 0.95, 1.001)
    found = _cell(f"{line} --set competitor=reno --set loss=0.5%").median(TCP_GOODPUT) or 0
    # Mathis et al. give 1.22 for periodic losses, and 1.31 for random ones.
    mathis = 1.31 * 8 * SEGMENT_BYTES / ROUND_TRIP_S / math.sqrt(0.005) / 1e6
    figures = f"{found:.1f} against {mathis:.1f} Mbit/s"
    yield Target("kernel Reno at 0.5% loss against Mathis", found / mathis, figures, 0.8, 1.2)


def against_ns3() -> Iterator[Target]:
    """Both links keep real time, so neither depends on the machine's speed, or needs turns."""
    alike = f"{LSQUIC} --set window=3MiB --set repetitions=5"
    for test, options in (
        ("clean", "--set size=32MiB"),
        ("lossy", "--set size=16MiB --set loss=0.1%"),
    ):
        shaped = f"-t bulkgoodput {LINK} --set bandwidth=100Mbps --set warmup=0 {options}"
        lines = shaped, f"--testcases {SIMULATED} -t {test} --jobs 1"
        ours, theirs = (_cell(f"{alike} {line}").values(GOODPUT) for line in lines)
        median = statistics.median(theirs)
        allowed = max(0.05, *((max(own) - min(own)) / 2 / median for own in (ours, theirs)))
        figures = " against ".join(
            " ".join(f"{v:.1f}" for v in sorted(own)) for own in (ours, theirs)
        )
        ratio = statistics.median(ours) / median
        yield Target(f"a {test} link against ns-3's", ratio, figures, 1 - allowed, 1 + allowed)
