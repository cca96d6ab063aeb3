"""Packets, frames and error codes by name."""

from collections.abc import Iterable

from quicrig.trace.frames import (
    Ack,
    Close,
    Crypto,
    Frame,
    FrameType,
    Limit,
    OtherFrame,
    PathChallenge,
    PathResponse,
    Stream,
)
from quicrig.trace.model import Packet, PacketType, version_name
from quicrig.trace.tls import printable_bytes

# RFC 9000 20.1 and RFC 9368 10.2, in the order of their codes.
_TRANSPORT_ERRORS = """NO_ERROR INTERNAL_ERROR CONNECTION_REFUSED FLOW_CONTROL_ERROR
    STREAM_LIMIT_ERROR STREAM_STATE_ERROR FINAL_SIZE_ERROR FRAME_ENCODING_ERROR
    TRANSPORT_PARAMETER_ERROR CONNECTION_ID_LIMIT_ERROR PROTOCOL_VIOLATION INVALID_TOKEN
    APPLICATION_ERROR CRYPTO_BUFFER_EXCEEDED KEY_UPDATE_ERROR AEAD_LIMIT_REACHED NO_VIABLE_PATH
    VERSION_NEGOTIATION_ERROR"""
# RFC 9114 8.1, from 0x100, and RFC 9204 6, from 0x200.
_HTTP3_ERRORS = """NO_ERROR GENERAL_PROTOCOL_ERROR INTERNAL_ERROR STREAM_CREATION_ERROR
    CLOSED_CRITICAL_STREAM FRAME_UNEXPECTED FRAME_ERROR EXCESSIVE_LOAD ID_ERROR SETTINGS_ERROR
    MISSING_SETTINGS REQUEST_REJECTED REQUEST_CANCELLED REQUEST_INCOMPLETE MESSAGE_ERROR
    CONNECT_ERROR VERSION_FALLBACK"""
_QPACK_ERRORS = "DECOMPRESSION_FAILED ENCODER_STREAM_ERROR DECODER_STREAM_ERROR"
# RFC 8446 6.
_ALERTS = {
    0: "close_notify",
    10: "unexpected_message",
    20: "bad_record_mac",
    22: "record_overflow",
    40: "handshake_failure",
    42: "bad_certificate",
    43: "unsupported_certificate",
    44: "certificate_revoked",
    45: "certificate_expired",
    46: "certificate_unknown",
    47: "illegal_parameter",
    48: "unknown_ca",
    49: "access_denied",
    50: "decode_error",
    51: "decrypt_error",
    70: "protocol_version",
    71: "insufficient_security",
    80: "internal_error",
    86: "inappropriate_fallback",
    90: "user_canceled",
    109: "missing_extension",
    110: "unsupported_extension",
    112: "unrecognized_name",
    113: "bad_certificate_status_response",
    115: "unknown_psk_identity",
    116: "certificate_required",
    120: "no_application_protocol",
}
# RFC 9001 4.8.
_CRYPTO_ERRORS = range(0x100, 0x200)
_OF_TRANSPORT = dict(enumerate(_TRANSPORT_ERRORS.split())) | {
    _CRYPTO_ERRORS.start + alert: name for alert, name in _ALERTS.items()
}
_OF_HTTP3 = {
    code: f"{prefix}_{name}"
    for prefix, names, first in (("H3", _HTTP3_ERRORS, 0x100), ("QPACK", _QPACK_ERRORS, 0x200))
    for code, name in enumerate(names.split(), first)
}
_FRAME_NAMES = {int(kind): kind.name for kind in FrameType} | {
    0x1F: "IMMEDIATE_ACK",
    0x30: "DATAGRAM",
    0x31: "DATAGRAM",
    0xAF: "ACK_FREQUENCY",
}
_PADDING = OtherFrame(FrameType.PADDING)
_MAX_FRAMES = 6
_MAX_ACK_RANGES = 3
_MAX_PHRASE_BYTES = 200


def error_name(close: Close, is_http3: bool = False) -> str:
    """Empty if the code has none. HTTP/0.9 defines no codes."""
    if close.by_application:
        return _OF_HTTP3.get(close.error_code, "") if is_http3 else ""
    return _OF_TRANSPORT.get(close.error_code, "")


def describe_close(close: Close, is_http3: bool = False) -> str:
    layer = "application" if close.by_application else "transport"
    is_alert = not close.by_application and close.error_code in _CRYPTO_ERRORS
    name = error_name(close, is_http3)
    if is_alert:
        name = f"TLS alert {name or close.error_code - _CRYPTO_ERRORS.start}"
    phrase = printable_bytes(close.phrase[:_MAX_PHRASE_BYTES])
    parts = (f"{layer} error 0x{close.error_code:x}", name, phrase and f'"{phrase}"')
    return ", ".join(filter(None, parts))


def describe_frame(frame: Frame) -> str:
    match frame:
        case Stream():
            return f"STREAM {frame.id} at {frame.offset}+{frame.length}{' FIN' * frame.fin}"
        case Ack():
            spans = [_span(each) for each in frame.ranges[:_MAX_ACK_RANGES]]
            return " ".join(("ACK", *spans, *["..."] * (len(frame.ranges) > _MAX_ACK_RANGES)))
        case Crypto():
            return f"CRYPTO at {frame.offset}+{frame.length}"
        case Close():
            return f"CONNECTION_CLOSE with {describe_close(frame)}"
        case Limit():
            stream = "" if frame.stream_id is None else f" {frame.stream_id}"
            return f"{_FRAME_NAMES[frame.type]}{stream} to {frame.maximum}"
        case PathChallenge():
            return "PATH_CHALLENGE"
        case PathResponse():
            return "PATH_RESPONSE"
    return _FRAME_NAMES.get(frame.type, f"frame 0x{frame.type:x}")


def _span(numbers: range) -> str:
    last = numbers.stop - 1
    return str(last) if numbers.start == last else f"{numbers.start}-{last}"


def describe_packets(packets: Iterable[Packet]) -> str:
    return "; ".join(map(_describe_packet, packets)) or "not QUIC"


def _describe_packet(packet: Packet) -> str:
    if packet.number is not None:
        frames = [describe_frame(frame) for frame in packet.frames if frame != _PADDING]
        if len(frames) > _MAX_FRAMES:
            frames[_MAX_FRAMES - 1 :] = [f"{len(frames) - _MAX_FRAMES + 1} more frames"]
        return f"{packet.type} {packet.number}: {', '.join(frames) or 'PADDING'}"
    if packet.type is PacketType.UNKNOWN_VERSION:
        return f"long header of version {version_name(packet.version or 0)}"
    if packet.type is PacketType.VERSION_NEGOTIATION:
        return " ".join((packet.type, *map(version_name, packet.supported_versions)))
    return f"{packet.type}{' (not decrypted)' * packet.is_undecrypted}"
