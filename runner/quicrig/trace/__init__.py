"""Captures as typed QUIC packets.

`tshark` says how to call tshark, and `parse` turns its output into a `Trace`. The caller runs the
program, so everything here is pure. Test authors may rely on the names in `__all__`.
"""

from quicrig.trace import http3
from quicrig.trace.address import Address
from quicrig.trace.frames import (
    Ack,
    Close,
    Crypto,
    EcnCounts,
    Frame,
    FrameType,
    Limit,
    OtherFrame,
    PathChallenge,
    PathResponse,
    Stream,
)
from quicrig.trace.model import (
    VERSION_1,
    VERSION_2,
    Datagram,
    Ecn,
    Packet,
    PacketType,
    Sender,
    Trace,
    version_name,
)
from quicrig.trace.parse import TraceParser, parse_trace
from quicrig.trace.retries import superseded_frames, with_second_reading
from quicrig.trace.streams import StreamBytes, reassemble
from quicrig.trace.summary import Summary, describe, summarise
from quicrig.trace.tls import Parameter, Tls, TlsMessage
from quicrig.trace.tshark import tshark_command

__all__ = [
    "VERSION_1",
    "VERSION_2",
    "Ack",
    "Address",
    "Close",
    "Crypto",
    "Datagram",
    "Ecn",
    "EcnCounts",
    "Frame",
    "FrameType",
    "Limit",
    "OtherFrame",
    "Packet",
    "PacketType",
    "Parameter",
    "PathChallenge",
    "PathResponse",
    "Sender",
    "Stream",
    "StreamBytes",
    "Summary",
    "Tls",
    "TlsMessage",
    "Trace",
    "TraceParser",
    "describe",
    "http3",
    "parse_trace",
    "reassemble",
    "summarise",
    "superseded_frames",
    "tshark_command",
    "version_name",
    "with_second_reading",
]
