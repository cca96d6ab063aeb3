"""GSO and GRO batches that tshark cannot split, since their connection ID is short or empty.

A capture does not record the size of a batch's segments. So a likely size is tried, and it stands
only for the batches that then decrypt.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Mapping

from quicrig.trace.address import Address
from quicrig.trace.model import Datagram, PacketType, Trace

# The size of the segments in each frame, by the frame's number.
Sizes = Mapping[int, int]

_USUAL_SEGMENT_BYTES = range(1200, 1473)
_MAX_TRIES = 4
_SCRIPT = """\
local sizes = {%s}
local batches, quic = Proto("batches", "batches"), Dissector.get("quic")
function batches.dissector(payload, frame, tree)
  local size = sizes[frame.number]
  if not size then return quic:call(payload, frame, tree) end
  for start = 0, payload:len() - 1, size do
    quic:call(payload(start, math.min(size, payload:len() - start)):tvb(), frame, tree)
  end
end
DissectorTable.get("udp.port"):add_for_decode_as(batches)
"""


def splitter_script(sizes: Sizes) -> str:
    """Has tshark dissect each segment as a datagram."""
    return _SCRIPT % ",".join(f"[{frame}]={size}" for frame, size in sizes.items())


def with_split_batches(trace: Trace, read: Callable[[Sizes], Trace]) -> Trace:
    """`read` dissects the capture again, with these frames split."""
    found: dict[int, int] = {}
    tried: dict[Address, set[int]] = defaultdict(set)
    for _ in range(_MAX_TRIES):
        guesses: dict[int, int] = {}
        for source, suspects in _suspects(trace).items():
            if size := _likeliest_size(trace, suspects, tried[source]):
                tried[source].add(size)
                guesses |= {each.frame_number: size for each in suspects if each.size > size}
        if not guesses:
            break
        again = {datagram.frame_number: datagram for datagram in read(found | guesses)}
        # Packets after a batch may decrypt only now, as their numbers follow from the batch's.
        better = {
            old.frame_number: new
            for old in trace
            if (new := again.get(old.frame_number)) and _opened(new) > _opened(old)
        }
        found |= {frame: size for frame, size in guesses.items() if frame in better}
        trace = Trace(tuple(better.get(old.frame_number, old) for old in trace))
    return trace


def _opened(datagram: Datagram) -> int:
    return sum(packet.size for packet in datagram.packets if packet.number is not None)


def _suspects(trace: Trace) -> dict[Address, list[Datagram]]:
    """Large datagrams that do not decrypt, on connections whose secrets tshark has."""
    keyed = {
        datagram.connection
        for datagram, packet in trace.packets(PacketType.HANDSHAKE, PacketType.ONE_RTT)
        if packet.number is not None
    }
    suspects = defaultdict(list)
    for each in trace:
        is_large = each.size > _USUAL_SEGMENT_BYTES.start and each.cut_at is None
        if is_large and each.connection in keyed and any(p.is_undecrypted for p in each.packets):
            suspects[each.source].append(each)
    return suspects


def _likeliest_size(trace: Trace, suspects: list[Datagram], tried: set[int]) -> int | None:
    """It divides the most batches, or is at least the size of datagrams that went alone."""
    alone = Counter(
        each.size
        for each in trace
        if each.source == suspects[0].source
        and each.size >= _USUAL_SEGMENT_BYTES.start
        and not any(packet.is_undecrypted for packet in each.packets)
    )
    sizes = Counter(each.size for each in suspects)

    def evidence(size: int) -> tuple[int, int]:
        divided = sum(count for whole, count in sizes.items() if whole > size and not whole % size)
        return divided + (size in alone), alone[size]

    candidates = [s for s in {*_USUAL_SEGMENT_BYTES, *alone} - tried if s < max(sizes)]
    best = max(sorted(candidates), key=evidence, default=None)
    return best if best and evidence(best)[0] else None
