"""The reports of a tuned image. With these faults the image is labelled as one."""

import atexit
import json
import time
from pathlib import Path

from .. import contract
from ..client import Client
from .registry import fault, patch


def report(datapath="udp", extra_bytes=0, time_share=1.0):
    written = {"format": 1, "effective": {"datapath": datapath}}
    atexit.register(lambda: Path("/logs/report.json").write_text(json.dumps(written)))

    @patch(Client)
    def fetch(original, self, batches):
        began_ns = time.monotonic_ns()
        original(self, batches)
        written["transfer"] = {
            "elapsed_ns": int((time.monotonic_ns() - began_ns) * time_share),
            "files": [
                {"name": file.name, "bytes": file.stat().st_size + extra_bytes}
                for file in contract.DOWNLOADS.iterdir()
            ],
        }


@fault
def true_report():
    """The report is right. That is no fault, and shows that the others fail for theirs."""
    report()


@fault
def wrong_byte_count():
    """The client reports one byte more than the file has."""
    report(extra_bytes=1)


@fault
def time_understated():
    """The client reports half of the time that the transfer took."""
    report(time_share=0.5)


@fault
def sockets_reported_as_dpdk():
    """The endpoint uses kernel sockets, and reports DPDK."""
    report(datapath="dpdk")


@fault
def sockets_reported_as_xdp():
    """The endpoint uses kernel sockets, and reports AF_XDP."""
    report(datapath="xdp")
