"""Key logs in NSS format, and which packets stay closed for want of a secret."""

import re
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import replace

from quicrig.basics.inputs import as_text
from quicrig.trace.model import Datagram, Packet, PacketType, Trace

# The labels that a key log has for each ClientHello's random.
Secrets = Mapping[bytes, frozenset[str]]

_HANDSHAKE = frozenset({"CLIENT_HANDSHAKE_TRAFFIC_SECRET", "SERVER_HANDSHAKE_TRAFFIC_SECRET"})
NEEDED_SECRETS = {
    PacketType.HANDSHAKE: _HANDSHAKE,
    PacketType.ZERO_RTT: frozenset({"CLIENT_EARLY_TRAFFIC_SECRET"}),
    PacketType.ONE_RTT: _HANDSHAKE | {"CLIENT_TRAFFIC_SECRET_0", "SERVER_TRAFFIC_SECRET_0"},
}
# Stacks from before the RFC put `QUIC_` ahead of each label, which tshark no longer reads.
_LINE = re.compile(r"(?:QUIC_)?([A-Z_0-9]+)\s+([0-9A-F]{64})\s+((?:[0-9A-F]{2})+)")


def clean_keylog(*contents: bytes) -> str:
    """Each secret once, as tshark reads it. Whatever else the logs hold is left out."""
    lines = (line for content in contents for line in as_text(content, "replace").splitlines())
    found = filter(None, (_LINE.fullmatch(line.strip().upper()) for line in lines))
    return "".join(dict.fromkeys(f"{m[1]} {m[2].lower()} {m[3].lower()}\n" for m in found))


def logged_secrets(clean: str) -> dict[bytes, frozenset[str]]:
    labels: defaultdict[bytes, frozenset[str]] = defaultdict(frozenset)
    for label, random, _ in map(str.split, clean.splitlines()):
        labels[bytes.fromhex(random)] |= {label}
    return dict(labels)


def with_lacking_secrets(trace: Trace, secrets: Secrets) -> Trace:
    """Gives each undecrypted packet the label of a secret that it needs and that was not logged."""
    marked: dict[int, Datagram] = {}
    for connection in trace.connections():
        closed = [d for d in connection if any(packet.is_undecrypted for packet in d.packets)]
        if not (closed and (random := connection.tls("client").random)):
            continue
        # A capture may have secrets of its own.
        opened = {(d.sender, p.type) for d, p in connection.packets() if p.number is not None}
        for datagram in closed:
            packets = (
                packet
                if (datagram.sender, packet.type) in opened
                else _with_lack(packet, secrets.get(random, frozenset()))
                for packet in datagram.packets
            )
            marked[datagram.frame_number] = replace(datagram, packets=tuple(packets))
    return Trace(tuple(marked.get(d.frame_number, d) for d in trace)) if marked else trace


def _with_lack(packet: Packet, logged: frozenset[str]) -> Packet:
    lacking = NEEDED_SECRETS.get(packet.type, frozenset()) - logged
    return replace(packet, lacking_secret=min(lacking, default=""))
