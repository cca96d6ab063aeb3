"""What a direct link carries when QUIC is not in the way."""

import dataclasses
import tempfile
from pathlib import Path

from quicrig.lanes.carrier import Carrier
from quicrig.lanes.lane import Lane
from quicrig.planning.cell import Cell
from quicrig.stacks.entries import Stack

_DURATION_S = 0.4


def tcp_ceiling_mbps(carrier: Carrier, lane: Lane, like: Cell) -> float | None:
    """One kernel TCP flow between the roles' cores. None where the kernel has no interface."""
    server, client = Stack(like.server.entry), Stack(like.client.entry)
    cell = dataclasses.replace(like, server=server, client=client, settings={})
    with tempfile.TemporaryDirectory() as logs, carrier.wired(cell, lane, Path(logs)) as wiring:
        if wiring.probe_from is None:
            return None
        lane.take(wiring.steps)
        lane.holders["server"].call("send_tcp_flow", cpus=wiring.needs["server"].cores)
        rate_bps = lane.holders["client"].call(
            "receive_tcp_flow",
            address=wiring.addresses["server"].ipv4,
            cpus=wiring.needs["client"].cores,
            duration_s=_DURATION_S,
        )
    return round(float(rate_bps) / 1e6, 1)
