"""The points of the contract, and how to mend a miss of each."""

from collections.abc import Iterable
from dataclasses import dataclass
from enum import StrEnum

from quicrig.basics.errors import HostError


class Status(StrEnum):
    OK = "ok"
    # The contract allows it, but something is lost by it.
    ADVICE = "advice"
    MISSED = "missed"
    # An earlier miss, or something that the image or the host lacks, hides it.
    SKIPPED = "skipped"
    # quicrig or the host is at fault.
    ERROR = "error"


FIXES = {
    "labels": (
        "Correct the LABEL lines of the Dockerfile, or declare the same in a manifest. A tuned "
        "image needs org.quicrig.contract=1 and org.quicrig.datapaths, such as udp,dpdk."
    ),
    "start": (
        "Give the image an ENTRYPOINT that needs no arguments, install every program that it "
        "calls, and keep a server running until it gets SIGTERM."
    ),
    "unknown-testcase": (
        "Have the entry point compare TESTCASE with the values that it knows, before anything "
        "else, and `exit 127` for all others."
    ),
    "role": (
        "Support TESTCASE=handshake, transfer or http3 in this ROLE. If the image has only the "
        "other role, say so with `role` in its manifest or JSON entry, and with --role here."
    ),
    "probe": (
        "Listen on UDP port 443 without waiting for `sim`, and answer a long header of an "
        "unknown version with Version Negotiation, even if its connection IDs are empty."
    ),
    "serves": (
        "Present /certs/cert.pem with /certs/priv.key, accept the ALPN hq-interop (h3 for "
        "TESTCASE=http3), and answer `GET /NAME` with exactly the bytes of /www/NAME."
    ),
    "downloads": (
        "Fetch every URL in REQUESTS over one connection, with the ALPN hq-interop (h3 for "
        "TESTCASE=http3). Store each in /downloads under its last part, and nothing else there."
    ),
    "exit": (
        "Close the connection once the last file is stored, and exit with 0. In a script, start "
        "the program with `exec`."
    ),
    "ipv6": (
        "As a server, listen on [::]:443 too. As a client, use whichever address the URL's host "
        "has: server6 has only an IPv6 one. AF_XDP and DPDK get theirs in QUICRIG_IPV6."
    ),
    "keylog": (
        "Append the TLS secrets to the file SSLKEYLOGFILE in NSS format, and flush each line. "
        "Otherwise tests that decrypt packets are unsupported, unless the peer writes one."
    ),
    "qlog": "Write a qlog file into the folder QLOGDIR. No verdict needs it, but debugging does.",
    "report": (
        "Write /logs/report.json before exiting, as a server on SIGTERM, with at least "
        '{"format": 1, "effective": {"datapath": "udp"}}. Or drop the label org.quicrig.contract.'
    ),
    "settings": (
        "Apply QUICRIG_<SETTING> for each name in org.quicrig.settings, and list the value in "
        "effect under `effective` in the report. Or take the name out of the label."
    ),
    "bulk": (
        "Carry 4 MiB with no simulator between the endpoints. An image that is tuned or declares "
        "`logs: optional` must take an empty SSLKEYLOGFILE or QLOGDIR to mean no log. A tuned "
        "client reports `transfer`: elapsed_ns, and each file's name, bytes and, with sink=hash, "
        "xxh3_128."
    ),
    "datapath": (
        "Use the datapath that QUICRIG_DATAPATH names, with the device and addresses in the other "
        "variables, and report it. Or take it out of org.quicrig.datapaths."
    ),
    "memif": (
        "Take the port from the SDK's quicrig_open_dpdk_port(), or start it as docs/sdk.md "
        'describes under "DPDK code of your own". A memif has no eth0.'
    ),
    "workload": (
        "Speak the protocol `perf` for TESTCASE=perf, run QUICRIG_WORKLOAD as a client, and "
        "report the totals under `perf`. Or take `perf` out of org.quicrig.abilities."
    ),
    "repeat": (
        "As a server, answer /NAME?size=N with the file repeated up to N bytes. As a client, "
        "report that download under NAME. Or take `repeat` out of org.quicrig.abilities."
    ),
    "clock": (
        "Report as elapsed_ns the nanoseconds of a monotonic clock from the first request to the "
        "last byte."
    ),
}


@dataclass(frozen=True)
class Point:
    name: str
    status: Status
    # What was seen.
    finding: str
    # Empty if it concerns the whole image.
    role: str = ""

    @property
    def fix(self) -> str:
        return FIXES[self.name] if self.status in (Status.MISSED, Status.ADVICE) else ""


def exit_status(points: Iterable[Point]) -> int:
    statuses = {point.status for point in points}
    return HostError.exit_status if Status.ERROR in statuses else int(Status.MISSED in statuses)
