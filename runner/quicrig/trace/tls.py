"""What the TLS handshake inside CRYPTO frames says."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from enum import IntEnum

from quicrig.trace.address import Address
from quicrig.trace.tshark import Row, to_bytes
from quicrig.trace.varints import read_varint

__all__ = [
    "CHACHA20_POLY1305",
    "CIPHER_SUITES",
    "Parameter",
    "Tls",
    "TlsMessage",
    "cipher_suite_name",
]


class TlsMessage(IntEnum):
    CLIENT_HELLO = 1
    SERVER_HELLO = 2
    NEW_SESSION_TICKET = 4
    ENCRYPTED_EXTENSIONS = 8
    CERTIFICATE = 11
    CERTIFICATE_VERIFY = 15
    FINISHED = 20
    COMPRESSED_CERTIFICATE = 25


class Parameter(IntEnum):
    """Transport parameters (RFC 9000 18.2)."""

    ORIGINAL_DESTINATION_CONNECTION_ID = 0x00
    MAX_UDP_PAYLOAD_SIZE = 0x03
    INITIAL_MAX_DATA = 0x04
    INITIAL_MAX_STREAM_DATA_BIDI_LOCAL = 0x05
    INITIAL_MAX_STREAM_DATA_BIDI_REMOTE = 0x06
    INITIAL_MAX_STREAM_DATA_UNI = 0x07
    INITIAL_MAX_STREAMS_BIDI = 0x08
    INITIAL_MAX_STREAMS_UNI = 0x09
    INITIAL_SOURCE_CONNECTION_ID = 0x0F
    RETRY_SOURCE_CONNECTION_ID = 0x10


CHACHA20_POLY1305 = 0x1303
CIPHER_SUITES = {
    0x1301: "TLS_AES_128_GCM_SHA256",
    0x1302: "TLS_AES_256_GCM_SHA384",
    CHACHA20_POLY1305: "TLS_CHACHA20_POLY1305_SHA256",
    0x1304: "TLS_AES_128_CCM_SHA256",
    0x1305: "TLS_AES_128_CCM_8_SHA256",
}

_PRE_SHARED_KEY = 41
_EARLY_DATA = 42


@dataclass(frozen=True, slots=True)
class Tls:
    """One side's TLS messages. A client's values are offers, and a server's are choices."""

    messages: tuple[int, ...] = ()
    cipher_suites: tuple[int, ...] = ()
    alpn: tuple[str, ...] = ()
    pre_shared_key: bool = False
    early_data: bool = False
    # Transport parameters.
    max_streams_bidi: int | None = None
    available_versions: tuple[int, ...] = ()
    preferred_addresses: tuple[Address, ...] = ()
    chosen_version: int | None = None
    parameters: Mapping[int, bytes] = field(default_factory=dict, hash=False)
    # Of the first hello. A client's names the connection in a key log.
    random: bytes = b""
    has_session_id: bool = False
    # The max_early_data_size of each session ticket that has one.
    early_data_sizes: tuple[int, ...] = ()

    def limit(self, parameter: Parameter) -> int:
        """A limit that is not stated is 0."""
        return (read_varint(self.parameters.get(parameter, b""), 0) or (0, 0))[0]


def cipher_suite_name(suite: int) -> str:
    return CIPHER_SUITES.get(suite, f"0x{suite:04x}")


def merge_tls(parts: Iterable[Tls]) -> Tls:
    whole = Tls()
    for part in parts:
        whole = Tls(
            messages=whole.messages + part.messages,
            cipher_suites=part.cipher_suites or whole.cipher_suites,
            alpn=part.alpn or whole.alpn,
            pre_shared_key=part.pre_shared_key or whole.pre_shared_key,
            early_data=part.early_data or whole.early_data,
            max_streams_bidi=(
                whole.max_streams_bidi if part.max_streams_bidi is None else part.max_streams_bidi
            ),
            available_versions=part.available_versions or whole.available_versions,
            preferred_addresses=part.preferred_addresses or whole.preferred_addresses,
            chosen_version=part.chosen_version or whole.chosen_version,
            parameters=part.parameters or whole.parameters,
            random=whole.random or part.random,
            has_session_id=part.has_session_id or whole.has_session_id,
            early_data_sizes=whole.early_data_sizes + part.early_data_sizes,
        )
    return whole


def read_tls(row: Row) -> Tls | None:
    if not row.has("tls_message"):
        return None
    extensions = row.numbers("tls_extension")
    preferred = (
        Address(host, port)
        for family in ("preferred_ipv4", "preferred_ipv6")
        for host, port in zip(row.all(family), row.numbers(f"{family}_port"), strict=False)
    )
    return Tls(
        messages=tuple(row.numbers("tls_message")),
        cipher_suites=tuple(row.numbers("cipher_suite")),
        alpn=tuple(printable_bytes(to_bytes(name)) for name in row.all("alpn")),
        pre_shared_key=_PRE_SHARED_KEY in extensions,
        # Session tickets carry this extension too, but there it only promises a later acceptance.
        early_data=extensions.count(_EARLY_DATA) > len(row.all("ticket_early_data")),
        max_streams_bidi=next(iter(row.numbers("max_streams_bidi")), None),
        available_versions=tuple(row.numbers("available_version")),
        # A family that is not on offer is all zeros (RFC 9000 18.2).
        preferred_addresses=tuple(address for address in preferred if address.port),
        chosen_version=next(iter(row.numbers("chosen_version")), None),
        parameters={
            kind: row.take_bytes("parameter_value") for kind in row.numbers("parameter_type")
        },
        random=row.take_bytes("random"),
        has_session_id=any(row.numbers("session_id_length")),
        early_data_sizes=tuple(row.numbers("ticket_early_data")),
    )


def printable_bytes(name: bytes) -> str:
    """A peer chose these bytes, and they end up on a terminal."""
    return name.decode("latin-1").encode("unicode_escape").decode("ascii")
