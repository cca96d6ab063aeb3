"""The TLS secrets that endpoints logged, in the format of SSLKEYLOGFILE. No I/O."""

import re
from collections import defaultdict
from collections.abc import Iterable

from quicrig.trace import Crypto, PacketType, Trace

_LINE = re.compile(rb"[A-Z_0-9]+ [0-9a-fA-F]{64} [0-9a-fA-F]+")
# In a ClientHello, after its type, length and legacy version.
_RANDOM = slice(6, 38)


def joined(logs: Iterable[bytes]) -> str:
    """Each whole line once, since either endpoint may have been cut short."""
    lines = (line.strip() for log in logs for line in log.splitlines())
    return "".join(f"{line.decode()}\n" for line in dict.fromkeys(filter(_LINE.fullmatch, lines)))


def labels_by_random(keylog: str) -> dict[bytes, frozenset[str]]:
    labels: defaultdict[bytes, frozenset[str]] = defaultdict(frozenset)
    for label, random, _ in map(str.split, keylog.splitlines()):
        labels[bytes.fromhex(random)] |= {label}
    return dict(labels)


def under_first_hellos(keylog: str, left: Trace) -> str:
    """Further lines, for clients that wrote a new ClientHello after a Retry.

    They log their secrets under its random, and tshark 4.4 looks only for that of the first.
    """
    firsts = {}
    for connection in left.connections():
        first = connection.tls("client").random
        for _, frame in connection.sent_by("client").frames(Crypto, PacketType.INITIAL):
            if first and frame.offset == 0 and frame.data[_RANDOM] != first:
                firsts[frame.data[_RANDOM].hex()] = first.hex()
    return "".join(
        f"{label} {firsts[random.lower()]} {secret}\n"
        for label, random, secret in map(str.split, keylog.splitlines())
        if random.lower() in firsts
    )
