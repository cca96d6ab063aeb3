"""HTTP/3's framing (RFC 9114 6.2 and 7). Header fields are left as they are."""

from typing import NamedTuple

from quicrig.trace.varints import read_varint

CONTROL_STREAM = 0x00
DATA, HEADERS, SETTINGS = 0x00, 0x01, 0x04


class Frame(NamedTuple):
    type: int
    payload: bytes


def read_frames(data: bytes, start: int = 0) -> list[Frame]:
    """The frames up to the first that is cut short."""
    frames = []
    while (kind := read_varint(data, start)) and (length := read_varint(data, kind[1])):
        start = length[1] + length[0]
        if start > len(data):
            break
        frames.append(Frame(kind[0], data[length[1] : start]))
    return frames


def body(data: bytes) -> bytes:
    """The content of the message on a request stream."""
    return b"".join(frame.payload for frame in read_frames(data) if frame.type == DATA)


def control_frames(data: bytes) -> list[Frame] | None:
    """The frames of a unidirectional stream, or None if it is not a control stream."""
    kind = read_varint(data, 0)
    return read_frames(data, kind[1]) if kind and kind[0] == CONTROL_STREAM else None


def setting_ids(payload: bytes) -> list[int]:
    ids, start = [], 0
    while (setting := read_varint(payload, start)) and (value := read_varint(payload, setting[1])):
        ids.append(setting[0])
        start = value[1]
    return ids
