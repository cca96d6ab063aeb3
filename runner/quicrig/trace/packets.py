"""Splits a datagram's flat lists of field values into its coalesced packets.

tshark does not say which packet a value came from. Header values are dealt out by the layout of
each packet's type. Frames are dealt out by size, as they fill their packet's payload exactly.
"""

from collections import deque
from dataclasses import dataclass
from itertools import accumulate

from quicrig.trace.frames import Frame, read_frames
from quicrig.trace.model import VERSION_1, VERSION_2, Packet, PacketType
from quicrig.trace.tshark import Row, picker, to_bytes

_LONG_HEADER = 0x80
_AEAD_TAG_BYTES = 16
_PACKET_NUMBER_BYTES = range(1, 5)
_TYPES_V1 = (PacketType.INITIAL, PacketType.ZERO_RTT, PacketType.HANDSHAKE, PacketType.RETRY)
_TYPES_V2 = (PacketType.RETRY, PacketType.INITIAL, PacketType.ZERO_RTT, PacketType.HANDSHAKE)
_pick_lone_packet = picker(
    "packet_size",
    "first_byte",
    "dcid",
    "short_payload_size",
    "packet_number",
    "key_phase",
    "version",
    "reset_token",
)


def is_reserved_version(version: int) -> bool:
    """Versions that exist to force Version Negotiation (RFC 9000 15)."""
    return version & 0x0F0F0F0F == 0x0A0A0A0A


def _is_known_version(version: int) -> bool:
    is_ietf_draft = version >> 8 == 0xFF0000
    is_of_mvfst = version >> 4 == 0xFACEB00
    return version in (VERSION_1, VERSION_2) or is_ietf_draft or is_of_mvfst


@dataclass(slots=True)
class _Draft:
    type: PacketType
    size: int
    first_byte: int
    version: int | None = None
    dcid: bytes = b""
    scid: bytes = b""
    token: bytes = b""
    supported_versions: tuple[int, ...] = ()
    # The room for frames, or None if tshark had no keys to try.
    room: int | None = None
    # Noise unless frames turn up: header protection is not authenticated by itself.
    number: int = 0
    key_phase: int | None = None
    frames: tuple[Frame, ...] = ()
    has_bad_tag: bool = False


def read_packets(row: Row, datagram_size: int) -> tuple[Packet, ...]:
    if lone := _lone_one_rtt(row):
        return (lone,)
    sizes = row.numbers("packet_size")
    if row.has("reset_token"):
        return (Packet(PacketType.STATELESS_RESET, sizes[0]),)
    if not row.has("version") and (unread := _from_invariants(row, datagram_size)):
        return (unread,)
    long_payloads = deque(row.numbers("long_payload_size"))
    drafts = []
    for size in sizes:
        first_byte = int(row.take("first_byte") or "0", 16)
        if first_byte & _LONG_HEADER:
            drafts.append(_long_header(row, size, first_byte, long_payloads))
        else:
            drafts.append(_short_header(row, size, first_byte))
    _deal_frames(row, [draft for draft in drafts if draft.room is not None])
    # With an empty connection ID, tshark takes zeros after the last packet for one more.
    drafts[1:] = [draft for draft in drafts[1:] if draft.first_byte or draft.frames]
    return tuple(map(_finish, drafts))


def _lone_one_rtt(row: Row) -> Packet | None:
    """Nearly every datagram is one decrypted 1-RTT packet, and there is nothing to deal out."""
    size, first_byte, dcid, payload_size, number, key_phase, *others = _pick_lone_packet(row.cells)
    if "," in size or any(others) or not payload_size or int(first_byte, 16) & _LONG_HEADER:
        return None
    if not (frames := read_frames(row)):
        return None
    return Packet(
        PacketType.ONE_RTT,
        int(size),
        dcid=to_bytes(dcid),
        number=int(number),
        key_phase=int(key_phase == "True"),
        frames=tuple(frames),
    )


def _from_invariants(row: Row, datagram_size: int) -> Packet | None:
    """A long header whose body made tshark give up, read as all versions have it (RFC 8999 5.1)."""
    start = row.last("datagram_start")
    if not start or not int(start[:2], 16) & _LONG_HEADER:
        return None
    header = to_bytes(start)
    version = int.from_bytes(header[1:5])
    dcid, rest = header[6:][: header[5]], header[6 + header[5] :]
    scid = rest[1:][: rest[0]] if rest else b""
    kind = _long_type(header[0], version)
    return _finish(_Draft(kind, datagram_size, header[0], version, dcid, scid))


def _long_type(first_byte: int, version: int) -> PacketType:
    if version == 0:
        return PacketType.VERSION_NEGOTIATION
    return (_TYPES_V2 if version == VERSION_2 else _TYPES_V1)[first_byte >> 4 & 3]


def _long_header(row: Row, size: int, first_byte: int, payloads: deque[int]) -> _Draft:
    draft = _Draft(PacketType.UNKNOWN_VERSION, size, first_byte)
    if not (version_text := row.take("version")):
        return draft
    version = draft.version = int(version_text, 0)
    if row.take_number("dcid_length"):
        draft.dcid = row.take_bytes("dcid")
    if row.take_number("scid_length"):
        draft.scid = row.take_bytes("scid")
    if is_reserved_version(version):
        return draft
    # tshark reads any other version as it would version 1, so its values must be taken likewise.
    draft.type = _long_type(first_byte, version)
    if draft.type is PacketType.VERSION_NEGOTIATION:
        draft.supported_versions = tuple(row.numbers("supported_version"))
        return draft
    if draft.type is PacketType.RETRY:
        draft.token = row.take_bytes("retry_token")
        draft.has_bad_tag = row.has("bad_retry")
        return draft
    if draft.type is PacketType.INITIAL and row.take_number("token_length"):
        draft.token = row.take_bytes("token")
    length = row.take_number("length_field")
    if payloads and length - payloads[0] in _PACKET_NUMBER_BYTES:
        draft.room = payloads.popleft() - _AEAD_TAG_BYTES
        draft.number = row.take_number("packet_number")
    return draft


def _short_header(row: Row, size: int, first_byte: int) -> _Draft:
    draft = _Draft(PacketType.ONE_RTT, size, first_byte, dcid=row.take_bytes("dcid"))
    if payload_size := row.take_number("short_payload_size"):
        draft.room = payload_size - _AEAD_TAG_BYTES
        draft.number = row.take_number("packet_number")
        draft.key_phase = int(row.take("key_phase") == "True")
    return draft


def _deal_frames(row: Row, drafts: list[_Draft]) -> None:
    """Gives each packet the frames that fill it. One that failed to decrypt gets none."""
    if not drafts:
        return
    frames = read_frames(row)
    sizes = row.numbers("frame_size") if len(drafts) > 1 else []
    for position, draft in enumerate(drafts[:-1]):
        # Where the frames fit either way, the earlier packet is the one that failed: damage
        # strikes a datagram's start, and Initial keys are the ones that tshark gets wrong.
        if sum(sizes) == sum(later.room or 0 for later in drafts[position + 1 :]):
            continue
        ends = list(accumulate(sizes))
        if draft.room in ends:
            count = ends.index(draft.room) + 1
            draft.frames, frames, sizes = tuple(frames[:count]), frames[count:], sizes[count:]
    # Sizes need not add up here, as tshark stops at a frame that it cannot read.
    drafts[-1].frames = tuple(frames)


def _finish(draft: _Draft) -> Packet:
    is_decrypted = bool(draft.frames)
    is_foreign = draft.version and not is_decrypted and not _is_known_version(draft.version)
    return Packet(
        type=PacketType.UNKNOWN_VERSION if is_foreign else draft.type,
        size=draft.size,
        version=draft.version,
        dcid=draft.dcid,
        scid=draft.scid,
        token=draft.token,
        supported_versions=draft.supported_versions,
        number=draft.number if is_decrypted else None,
        key_phase=draft.key_phase if is_decrypted else None,
        frames=draft.frames,
        has_bad_tag=draft.has_bad_tag,
    )
