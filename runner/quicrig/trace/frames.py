"""QUIC frames, with the fields that checks look at."""

from dataclasses import dataclass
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
    # At offset 0 of a unidirectional stream, this tells HTTP/3's stream types apart.
    first_byte: int | None = None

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


@dataclass(frozen=True, slots=True)
class OtherFrame:
    type: int


Frame = Ack | Crypto | Stream | PathChallenge | PathResponse | Close | OtherFrame


def read_frames(row: Row) -> list[Frame]:
    """The frames of all the datagram's packets, in order."""
    return [_read_frame(frame_type, row) for frame_type in row.numbers("frame_type")]


def _read_frame(frame_type: int, row: Row) -> Frame:
    if frame_type & ~_STREAM_FLAGS == FrameType.STREAM:
        first_byte = row.take_bytes("stream_first_byte")
        return Stream(
            id=row.take_number("stream_id"),
            offset=row.take_number("stream_offset") if frame_type & _STREAM_HAS_OFFSET else 0,
            length=row.take_number("stream_length"),
            fin=bool(frame_type & _STREAM_FIN),
            first_byte=first_byte[0] if first_byte else None,
        )
    match frame_type:
        case FrameType.ACK:
            return Ack()
        case FrameType.ACK_ECN:
            return Ack(EcnCounts(*(row.take_number(name) for name in EcnCounts._fields)))
        case FrameType.CRYPTO:
            return Crypto(row.take_number("crypto_offset"), row.take_number("crypto_length"))
        case FrameType.PATH_CHALLENGE:
            return PathChallenge(row.take_bytes("path_challenge"))
        case FrameType.PATH_RESPONSE:
            return PathResponse(row.take_bytes("path_response"))
        case FrameType.TRANSPORT_CLOSE:
            return Close(row.take_number("transport_error"))
        case FrameType.APPLICATION_CLOSE:
            return Close(row.take_number("application_error"), by_application=True)
    return OtherFrame(frame_type)
