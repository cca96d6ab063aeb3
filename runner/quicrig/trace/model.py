"""A capture as datagrams, and the QUIC packets in each."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from enum import IntEnum, StrEnum
from typing import Literal, TypeVar

from quicrig.trace.address import Address
from quicrig.trace.frames import Ack, Close, Frame, FrameType, OtherFrame
from quicrig.trace.tls import Tls, merge_tls

VERSION_1 = 0x00000001
VERSION_2 = 0x6B3343CF
# RFC 9000 8.1
AMPLIFICATION_FACTOR = 3

Sender = Literal["server", "client"]
FrameT = TypeVar("FrameT", bound=Frame)
# A class of frames, or the type of an `OtherFrame`.
FrameKind = type[Frame] | FrameType


def version_name(version: int) -> str:
    return f"0x{version:08x}"


class PacketType(StrEnum):
    INITIAL = "Initial"
    ZERO_RTT = "0-RTT"
    HANDSHAKE = "Handshake"
    RETRY = "Retry"
    ONE_RTT = "1-RTT"
    VERSION_NEGOTIATION = "Version Negotiation"
    STATELESS_RESET = "Stateless Reset"
    # A long header with a reserved, damaged or foreign version.
    UNKNOWN_VERSION = "unknown version"


PROTECTED_TYPES = frozenset(
    {PacketType.INITIAL, PacketType.ZERO_RTT, PacketType.HANDSHAKE, PacketType.ONE_RTT}
)


class Ecn(IntEnum):
    NOT_ECT = 0
    ECT1 = 1
    ECT0 = 2
    CE = 3


@dataclass(frozen=True, slots=True)
class Packet:
    type: PacketType
    size: int
    # None in a short header.
    version: int | None = None
    # In a short header it is known only if the handshake was captured.
    dcid: bytes = b""
    scid: bytes = b""
    # Of an Initial or a Retry.
    token: bytes = b""
    # Of a Version Negotiation packet.
    supported_versions: tuple[int, ...] = ()
    # These three are set only if the packet was decrypted, and so is known to be undamaged.
    number: int | None = None
    key_phase: int | None = None
    frames: tuple[Frame, ...] = ()
    # Of a Retry whose integrity tag does not fit the client's first Initial.
    has_bad_tag: bool = False
    # The simulator says that it changed one of its bytes, so its receiver could not read it.
    is_damaged: bool = False
    # Of an undecrypted packet: the label of a secret that it needs, and that no key log has.
    lacking_secret: str = ""

    @property
    def space(self) -> PacketType:
        """Its packet number space, which 0-RTT shares with 1-RTT (RFC 9000 12.3)."""
        return PacketType.ONE_RTT if self.type is PacketType.ZERO_RTT else self.type

    def has(self, kind: FrameKind) -> bool:
        if isinstance(kind, FrameType):
            return any(isinstance(each, OtherFrame) and each.type == kind for each in self.frames)
        return any(isinstance(frame, kind) for frame in self.frames)

    @property
    def is_ack_eliciting(self) -> bool:
        padding = OtherFrame(FrameType.PADDING)
        return any(not isinstance(each, Ack | Close) and each != padding for each in self.frames)

    @property
    def is_undecrypted(self) -> bool:
        return self.number is None and self.type in PROTECTED_TYPES and not self.is_damaged


@dataclass(frozen=True, slots=True)
class Datagram:
    # As Wireshark shows it, counting from 1.
    frame_number: int
    unix_s: float
    sender: Sender
    source: Address
    destination: Address
    # Of the UDP payload, padding after the last packet included.
    size: int
    packets: tuple[Packet, ...]
    ecn: Ecn = Ecn.NOT_ECT
    # Counts the client's connection attempts in this capture. None if it fits none of them.
    connection: int | None = None
    # The TLS messages whose last bytes arrived in this datagram.
    tls: Tls | None = None
    # The bytes of its frame that the capture kept, if those are not all.
    cut_at: int | None = None
    # Equal for the same datagram in two captures that one process has read.
    fingerprint: int = field(default=0, repr=False, compare=False)

    def holds(self, *types: PacketType) -> bool:
        return any(packet.type in types for packet in self.packets)


@dataclass(frozen=True)
class Trace:
    """Datagrams in the order of capture. The methods that select some return another trace."""

    datagrams: tuple[Datagram, ...] = ()

    def __iter__(self) -> Iterator[Datagram]:
        return iter(self.datagrams)

    def __len__(self) -> int:
        return len(self.datagrams)

    def where(self, wanted: Callable[[Datagram], bool]) -> "Trace":
        return Trace(tuple(filter(wanted, self.datagrams)))

    def sent_by(self, sender: Sender) -> "Trace":
        return self.where(lambda datagram: datagram.sender == sender)

    def holding(self, *types: PacketType) -> "Trace":
        return self.where(lambda datagram: datagram.holds(*types))

    def carrying(self, kind: FrameKind, *types: PacketType) -> "Trace":
        """The datagrams with such a frame, in packets of these types or of all."""
        return self.where(
            lambda d: any(p.has(kind) for p in d.packets if not types or p.type in types)
        )

    def before(self, datagram: Datagram) -> "Trace":
        return self.where(lambda each: each.frame_number < datagram.frame_number)

    def after(self, datagram: Datagram) -> "Trace":
        return self.where(lambda each: each.frame_number > datagram.frame_number)

    def connections(self) -> list["Trace"]:
        """One trace for each connection attempt, in the order in which they began."""
        groups: dict[int, list[Datagram]] = {}
        for datagram in self.datagrams:
            if datagram.connection is not None:
                groups.setdefault(datagram.connection, []).append(datagram)
        return [Trace(tuple(group)) for group in groups.values()]

    def packets(self, *types: PacketType) -> list[tuple[Datagram, Packet]]:
        """The packets of these types, or of all, wherever they lie in their datagram."""
        return [
            (datagram, packet)
            for datagram in self.datagrams
            for packet in datagram.packets
            if not types or packet.type in types
        ]

    def frames(self, kind: type[FrameT], *types: PacketType) -> list[tuple[Datagram, FrameT]]:
        """The frames of one class, in packets of these types or of all."""
        return [
            (datagram, frame)
            for datagram, packet in self.packets(*types)
            for frame in packet.frames
            if isinstance(frame, kind)
        ]

    def tls(self, sender: Sender) -> Tls:
        """All that one side said in TLS. It makes sense for a single connection."""
        return merge_tls(d.tls for d in self.datagrams if d.tls and d.sender == sender)

    @property
    def size(self) -> int:
        return sum(datagram.size for datagram in self.datagrams)

    @property
    def is_established(self) -> bool:
        """Whether the client got far enough to have Handshake keys. This needs no key log."""
        return any(
            datagram.sender == "client" and datagram.holds(PacketType.HANDSHAKE, PacketType.ONE_RTT)
            for datagram in self.datagrams
        )
