"""Starts and stops a shaped link, and the kernel TCP flow that may compete on it."""

import json
from pathlib import Path

from quicrig.basics.errors import HostError
from quicrig.basics.notation import format_cpus
from quicrig.evidence import ROLES, LinkReport
from quicrig.lanes.attach import Wiring
from quicrig.lanes.collect import LINK_FILE, copy_logs
from quicrig.lanes.holder import Holder
from quicrig.planning.addresses import peer_of
from quicrig.planning.cell import Cell
from quicrig.planning.shaping import window_bytes
from quicrig.results.model import Shape
from quicrig.testcase import MiB

_UNHINDERED = Shape(delay_ms=0, bandwidth_mbps=10_000, queue_bytes=1 * MiB)


class Shaper:
    def __init__(self, holder: Holder, cell: Cell, shape: Shape, wiring: Wiring) -> None:
        self._holder, self._cell, self._shape, self._wiring = holder, cell, shape, wiring

    def let_through(self) -> None:
        """Until the server is ready. Its probes then need not wait, and use no random numbers."""
        self._start(_UNHINDERED, seed=0)

    def shape(self, seed: int) -> None:
        if self._shape.competitor:
            self._holder.call(
                "prepare_competitor",
                sender=peer_of(self._cell.receiver),
                controller=self._shape.competitor,
                window_bytes=window_bytes(self._shape),
                uses_ecn=self._shape.aqm == "ecn",
                mtu=self._wiring.mtu,
            )
        self._start(self._shape, seed)
        if self._shape.competitor:
            self._holder.call("start_competitor", cpus=self._wiring.link_cores)

    def stop(self, folder: Path) -> LinkReport:
        """Saves its report there."""
        # In this order, since the competitor takes its interfaces with it.
        problems = self._holder.call("stop_service"), self._holder.call("stop_competitor")
        if problem := next(filter(None, problems), ""):
            raise HostError(f"the shaped link failed: {problem}")
        copy_logs(self._holder, folder)
        return LinkReport.model_validate_json((folder / LINK_FILE).read_bytes())

    def _start(self, shape: Shape, seed: int) -> None:
        prefixes = ("", "tcp-") if shape.competitor else ("",)
        order = {
            "shape": {
                "delay_ns": round(shape.delay_ms * 1e6),
                "bandwidth_bps": round(shape.bandwidth_mbps * 1e6),
                **shape.model_dump(include={"queue_bytes", "loss", "aqm"}),
            },
            "seed": seed,
            "pairs": [
                {"is_competitor": bool(prefix), **{role: prefix + role for role in ROLES}}
                for prefix in prefixes
            ],
            "report": f"/logs/{LINK_FILE}",
        }
        cores = self._wiring.link_cores
        pinning = ["taskset", "--cpu-list", format_cpus(cores)] if cores else []
        self._holder.call("start_service", command=[*pinning, "quicrig-shaper", json.dumps(order)])
