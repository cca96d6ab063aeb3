"""Reading a connection that began with a Retry.

tshark 4.4 loses its keys if the client writes a new ClientHello after the Retry, or if a second
Retry comes, as one does for each datagram of a ClientHello. So it reads such a capture again,
without the Retries and the packets that drew them.
"""

from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import replace

from quicrig.trace.model import Datagram, PacketType, Trace

# editcap takes no more.
_MOST_FRAMES = 500


def superseded_frames(trace: Trace) -> list[int]:
    """In order. A Retry that the client did not follow supersedes nothing."""
    found = []
    for connection in trace.connections():
        retries = connection.holding(PacketType.RETRY)
        tokens = {packet.token for _, packet in retries.packets(PacketType.RETRY) if packet.token}
        from_client = connection.sent_by("client")
        answers = (d for d, packet in from_client.packets() if packet.token in tokens)
        if answer := next(answers, None):
            superseded = (*retries, *from_client.before(answer))
            found += [datagram.frame_number for datagram in superseded]
    return sorted(found)[:_MOST_FRAMES]


def with_second_reading(first: Trace, hidden: Sequence[int], second: Trace) -> Trace:
    """`second` is the same capture, read without the hidden frames."""
    by_number = {datagram.frame_number: datagram for datagram in second}

    def reread(datagram: Datagram) -> Datagram:
        position = bisect_left(hidden, datagram.frame_number)
        if datagram.frame_number in hidden[position : position + 1]:
            return replace(datagram, tls=None)
        again = by_number.get(datagram.frame_number - position, datagram)
        return replace(datagram, packets=again.packets, tls=again.tls)

    return Trace(tuple(map(reread, first)))
