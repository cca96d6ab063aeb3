"""QUIC frames, with the fields that checks look at."""

from dataclasses import dataclass, field
from enum import IntEnum
from typing import NamedTuple

from quicrig.trace.tshark import Row


class FrameType(IntEnum):
    """RFC 9000 19. STREAM stands for eight types, whose low bits are flags."""

    PADDING = 0x00
    PING = 0x01
    ACK = 0x02
    ACK_ECN = 0x03
    RESET_STREAM = 0x04
    STOP_SENDING = 0x05
    CRYPTO = 0x06
    NEW_TOKEN = 0x07
    STREAM = 0x08
    MAX_DATA = 0x10
    MAX_STREAM_DATA = 0x11
    MAX_STREAMS_BIDI = 0x12
    MAX_STREAMS_UNI = 0x13
    DATA_BLOCKED = 0x14
    STREAM_DATA_BLOCKED = 0x15
    STREAMS_BLOCKED_BIDI = 0x16
    STREAMS_BLOCKED_UNI = 0x17
    NEW_CONNECTION_ID = 0x18
    RETIRE_CONNECTION_ID = 0x19
    PATH_CHALLENGE = 0x1A
    PATH_RESPONSE = 0x1B
    TRANSPORT_CLOSE = 0x1C
    APPLICATION_CLOSE = 0x1D
    HANDSHAKE_DONE = 0x1E


_STREAM_FLAGS = 0x07
_STREAM_HAS_OFFSET = 0x04
_STREAM_FIN = 0x01
_UNIDIRECTIONAL = 0x02


class EcnCounts(NamedTuple):
    ect0: int
    ect1: int
    ce: int


@dataclass(frozen=True, slots=True)
class Ack:
    ecn: EcnCounts | None = None
    # The packet numbers that it acknowledges, the highest first.
    ranges: tuple[range, ...] = ()

    def covers(self, number: int) -> bool:
        return any(number in numbers for numbers in self.ranges)


@dataclass(frozen=True, slots=True)
class Crypto:
    offset: int
    length: int


@dataclass(frozen=True, slots=True)
class Stream:
    id: int
    offset: int
    length: int
    fin: bool = False
    data: bytes = field(default=b"", repr=False)

    @property
    def first_byte(self) -> int | None:
        return self.data[0] if self.data else None

    @property
    def is_unidirectional(self) -> bool:
        return bool(self.id & _UNIDIRECTIONAL)


@dataclass(frozen=True, slots=True)
class PathChallenge:
    data: bytes


@dataclass(frozen=True, slots=True)
class PathResponse:
    data: bytes


@dataclass(frozen=True, slots=True)
class Close:
    error_code: int
    by_application: bool = False
    phrase: bytes = field(default=b"", compare=False)


@dataclass(frozen=True, slots=True)
class OtherFrame:
    type: int


@dataclass(frozen=True, slots=True)
class Limit(OtherFrame):
    """MAX_DATA, MAX_STREAM_DATA or MAX_STREAMS."""

    maximum: int
    stream_id: int | None = None


Frame = Ack | Crypto | Stream | PathChallenge | PathResponse | Close | OtherFrame


def read_frames(row: Row) -> list[Frame]:
    """The frames of all the datagram's packets, in order."""
    return [_read_frame(frame_type, row) for frame_type in row.numbers("frame_type")]


def _read_frame(frame_type: int, row: Row) -> Frame:
    if frame_type & ~_STREAM_FLAGS == FrameType.STREAM:
        return Stream(
            id=row.take_number("stream_id"),
            offset=row.take_number("stream_offset") if frame_type & _STREAM_HAS_OFFSET else 0,
            length=row.take_number("stream_length"),
            fin=bool(frame_type & _STREAM_FIN),
            data=row.take_bytes("stream_data"),
        )
    match frame_type:
        case FrameType.ACK:
            return Ack(None, _read_ranges(row))
        case FrameType.ACK_ECN:
            return Ack(EcnCounts(*map(row.take_number, EcnCounts._fields)), _read_ranges(row))
        case FrameType.MAX_DATA:
            return Limit(frame_type, row.take_number("max_data"))
        case FrameType.MAX_STREAM_DATA:
            stream_id = row.take_number("limited_stream_id")
            return Limit(frame_type, row.take_number("max_stream_data"), stream_id)
        case FrameType.MAX_STREAMS_BIDI | FrameType.MAX_STREAMS_UNI:
            return Limit(frame_type, row.take_number("max_streams"))
        case FrameType.CRYPTO:
            return Crypto(row.take_number("crypto_offset"), row.take_number("crypto_length"))
        case FrameType.PATH_CHALLENGE:
            return PathChallenge(row.take_bytes("path_challenge"))
        case FrameType.PATH_RESPONSE:
            return PathResponse(row.take_bytes("path_response"))
        case FrameType.TRANSPORT_CLOSE:
            return Close(row.take_number("transport_error"), False, row.take_bytes("close_phrase"))
        case FrameType.APPLICATION_CLOSE:
            return Close(row.take_number("application_error"), True, row.take_bytes("close_phrase"))
    return OtherFrame(frame_type)


def _read_ranges(row: Row) -> tuple[range, ...]:
    """RFC 9000 19.3.1."""
    end = row.take_number("largest_acked") + 1
    ranges = [range(end - 1 - row.take_number("first_ack_range"), end)]
    further = row.take_number("ack_range_count")
    while len(ranges) <= further and row.has("ack_gap"):
        end = ranges[-1].start - 1 - row.take_number("ack_gap")
        ranges.append(range(end - 1 - row.take_number("ack_range"), end))
    return tuple(ranges)
