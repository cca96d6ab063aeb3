"""The tshark command, and the rows that it prints."""

import shlex
from collections.abc import Callable, Sequence
from operator import itemgetter

from quicrig.basics.errors import HostError

# `@field` is a field's raw bytes. Lengths and slices keep the ciphertext out of the output.
COLUMNS = {
    "frame_number": "frame.number",
    "time": "frame.time_epoch",
    "comment": "frame.comment",
    "frame_bytes": "frame.len",
    "captured_bytes": "frame.cap_len",
    "ipv4_source": "ip.src",
    "ipv4_destination": "ip.dst",
    "ipv4_ecn": "ip.dsfield.ecn",
    "ipv6_source": "ipv6.src",
    "ipv6_destination": "ipv6.dst",
    "ipv6_ecn": "ipv6.tclass.ecn",
    "source_port": "udp.srcport",
    "destination_port": "udp.dstport",
    "udp_length": "udp.length",
    # Enough for a long header's version and two connection IDs of 20 bytes.
    "datagram_start": "udp.payload[0:47]",
    "datagram_first_byte": "udp.payload[0:1]",
    "connection": "quic.connection.number",
    "reset_token": "quic.stateless_reset_token",
    # Packet headers.
    "packet_size": "quic.packet_length",
    "first_byte": "@quic.header_form",
    "version": "quic.version",
    "dcid_length": "quic.dcil",
    "dcid": "quic.dcid",
    "scid_length": "quic.scil",
    "scid": "quic.scid",
    "token_length": "quic.token_length",
    "token": "quic.token",
    "retry_token": "@quic.retry_token",
    "bad_retry": "quic.bad_retry",
    "supported_version": "quic.supported_version",
    "length_field": "quic.length",
    "packet_number": "quic.packet_number",
    "key_phase": "quic.key_phase",
    "long_payload_size": "len(quic.payload)",
    "short_payload_size": "len(quic.protected_payload)",
    # Frames. tshark works out a frame's size only if the frame itself is printed too.
    "frame": "quic.frame",
    "frame_size": "len(@quic.frame)",
    "frame_type": "quic.frame_type",
    "largest_acked": "quic.ack.largest_acknowledged",
    "ack_range_count": "quic.ack.ack_range_count",
    "first_ack_range": "quic.ack.first_ack_range",
    "ack_gap": "quic.ack.gap",
    "ack_range": "quic.ack.ack_range",
    "ect0": "quic.ack.ect0_count",
    "ect1": "quic.ack.ect1_count",
    "ce": "quic.ack.ecn_ce_count",
    "crypto_offset": "quic.crypto.offset",
    "crypto_length": "quic.crypto.length",
    "stream_id": "quic.stream.stream_id",
    "stream_offset": "quic.stream.offset",
    "stream_length": "len(quic.stream_data)",
    "stream_data": "quic.stream_data",
    "max_data": "quic.md.maximum_data",
    "limited_stream_id": "quic.msd.stream_id",
    "max_stream_data": "quic.msd.maximum_stream_data",
    "max_streams": "quic.ms.max_streams",
    "path_challenge": "quic.path_challenge.data",
    "path_response": "quic.path_response.data",
    "transport_error": "quic.cc.error_code",
    "application_error": "quic.cc.error_code.app",
    "close_phrase": "@quic.cc.reason_phrase",
    # TLS.
    "tls_message": "tls.handshake.type",
    "tls_extension": "tls.handshake.extension.type",
    "random": "tls.handshake.random",
    "session_id_length": "tls.handshake.session_id_length",
    "parameter_type": "tls.quic.parameter.type",
    "parameter_value": "tls.quic.parameter.value",
    "ticket_early_data": "tls.early_data.max_early_data_size",
    "cipher_suite": "tls.handshake.ciphersuite",
    "alpn": "@tls.handshake.extensions_alpn_str",
    "max_streams_bidi": "tls.quic.parameter.initial_max_streams_bidi",
    "chosen_version": "tls.quic.parameter.vi.chosen_version",
    "available_version": "tls.quic.parameter.vi.other_version",
    "preferred_ipv4": "tls.quic.parameter.preferred_address.ipv4address",
    "preferred_ipv4_port": "tls.quic.parameter.preferred_address.ipv4port",
    "preferred_ipv6": "tls.quic.parameter.preferred_address.ipv6address",
    "preferred_ipv6_port": "tls.quic.parameter.preferred_address.ipv6port",
}
_POSITIONS = {name: position for position, name in enumerate(COLUMNS)}
UDP_HEADER_BYTES = 8

# ICMP errors quote QUIC packets, which would count twice. The other two only cost time.
_DISABLED_PROTOCOLS = ("icmp", "icmpv6", "tcp", "http3")


def tshark_command(
    capture: str,
    keylog: str | None = None,
    max_frames: int | None = None,
    *,
    data: bool = True,
    without: Sequence[int] = (),
    splitter: str | None = None,
) -> list[str]:
    """A pass over a capture, whose output `parse_trace` reads.

    Without `data` it keeps one byte of each STREAM frame, so a huge capture still fits in memory.
    tshark never sees the frames in `without`, and numbers the others anew. `splitter` is a file
    with a script from `batches`.
    """
    command = ["tshark", "-n", "-r", "-" if without else capture, "-Y", "udp", "-T", "fields"]
    # tshark's own guess misses unknown versions, greased QUIC bits and ports that it knows
    # from other protocols. So it takes all UDP for QUIC, and the parser drops what is not.
    command += ["-d", f"udp.port==1-65535,{'batches' if splitter else 'quic'}"]
    if splitter:
        command += ["-X", f"lua_script:{splitter}"]
    # tshark splits a GSO batch wherever its connection ID recurs. A shorter one recurs by chance.
    command += ["-o", "quic.gso_heur_min_dcid_len:5"]
    for protocol in _DISABLED_PROTOCOLS:
        command += ["--disable-protocol", protocol]
    if keylog is not None:
        command += ["-o", f"tls.keylog_file:{keylog}"]
    if max_frames is not None:
        command += ["-c", str(max_frames)]
    columns = COLUMNS if data else COLUMNS | {"stream_data": "quic.stream_data[0:1]"}
    for field in columns.values():
        command += ["-e", field]
    if not without:
        return command
    editor = ["editcap", capture, "-", *map(str, without)]
    return ["sh", "-c", f"{shlex.join(editor)} | {shlex.join(command)}"]


def picker(*names: str) -> Callable[[list[str]], tuple[str, ...]]:
    """Takes two or more of a row's cells in one step, for code that sees every datagram."""
    return itemgetter(*(_POSITIONS[name] for name in names))


def innermost(cell: str) -> str:
    """A tunnel repeats a header, and so its fields."""
    return cell.rpartition(",")[2]


class Row:
    """One datagram's fields. A field that occurs several times lists its values in wire order."""

    __slots__ = ("cells",)

    def __init__(self, line: str) -> None:
        self.cells = line.split("\t")
        if len(self.cells) != len(COLUMNS):
            raise HostError(
                f"tshark printed {len(self.cells)} fields instead of {len(COLUMNS)}: {line[:80]!r}"
            )

    def has(self, name: str) -> bool:
        return bool(self.cells[_POSITIONS[name]])

    def all(self, name: str) -> list[str]:
        cell = self.cells[_POSITIONS[name]]
        return cell.split(",") if cell else []

    def numbers(self, name: str) -> list[int]:
        cell = self.cells[_POSITIONS[name]]
        return [int(value, 0) for value in cell.split(",")] if cell else []

    def last(self, name: str) -> str:
        return innermost(self.cells[_POSITIONS[name]])

    def take(self, name: str) -> str:
        """Removes the field's next value; empty if tshark gave up on a damaged packet before it."""
        position = _POSITIONS[name]
        value, _, self.cells[position] = self.cells[position].partition(",")
        return value

    def take_number(self, name: str) -> int:
        return int(self.take(name) or "0", 0)

    def take_bytes(self, name: str) -> bytes:
        return to_bytes(self.take(name))


def to_bytes(value: str) -> bytes:
    return b"" if value == "<MISSING>" else bytes.fromhex(value.replace(":", ""))
