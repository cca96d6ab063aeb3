"""Real QUIC packets, encoded and protected as RFC 9000, 9001 and 9369 say."""

import hashlib
import hmac
from dataclasses import dataclass

from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes
from cryptography.hazmat.primitives.ciphers.aead import AESGCM, ChaCha20Poly1305

V1, V2 = 0x00000001, 0x6B3343CF
AES_128, CHACHA20 = 0x1301, 0x1303
INITIAL, ZERO_RTT, HANDSHAKE, RETRY = range(4)
HANDSHAKE_DONE = b"\x1e"

_INITIAL_SALTS = {
    V1: bytes.fromhex("38762cf7f55934b34d179ae6a4c80cadccbb7f0a"),
    V2: bytes.fromhex("0dede3def700a6db819381be6e269dcbf9bd2ed9"),
}
_RETRY_KEY = bytes.fromhex("be0c690b9f66575a1d766b54e368c84e")
_RETRY_NONCE = bytes.fromhex("461599d35d632bf2239825bb")
_NUMBER_BYTES = 2
_TAG_BYTES = 16


def varint(value):
    for prefix, size in enumerate((1, 2, 4, 8)):
        if value < 1 << (8 * size - 2):
            return (value | prefix << (8 * size - 2)).to_bytes(size)
    raise ValueError(value)


def prefixed(data, length_bytes=1):
    return len(data).to_bytes(length_bytes) + data


def _expand(secret, label, size):
    info = size.to_bytes(2) + prefixed(b"tls13 " + label.encode()) + prefixed(b"")
    return hmac.digest(secret, info + b"\x01", hashlib.sha256)[:size]


@dataclass(frozen=True)
class Keys:
    secret: bytes
    version: int = V1
    suite: int = AES_128
    updates: int = 0

    @classmethod
    def initial(cls, role, opening_id, version):
        extracted = hmac.digest(_INITIAL_SALTS[version], opening_id, hashlib.sha256)
        return cls(_expand(extracted, f"{role} in", 32), version)

    def protect(self, header, number, payload):
        prefix = "quicv2" if self.version == V2 else "quic"
        key_bytes = 32 if self.suite == CHACHA20 else 16
        secret = self.secret
        for _ in range(self.updates):
            secret = _expand(secret, f"{prefix} ku", 32)
        nonce = (int.from_bytes(_expand(secret, f"{prefix} iv", 12)) ^ number).to_bytes(12)
        aead = ChaCha20Poly1305 if self.suite == CHACHA20 else AESGCM
        clear = header + number.to_bytes(_NUMBER_BYTES)
        sealed = aead(_expand(secret, f"{prefix} key", key_bytes)).encrypt(nonce, payload, clear)
        sample = sealed[4 - _NUMBER_BYTES :][:16]
        mask = self._mask(_expand(self.secret, f"{prefix} hp", key_bytes), sample)
        first = header[0] ^ mask[0] & (0x0F if header[0] & 0x80 else 0x1F)
        masked_number = number ^ int.from_bytes(mask[1 : 1 + _NUMBER_BYTES])
        return bytes([first]) + header[1:] + masked_number.to_bytes(_NUMBER_BYTES) + sealed

    def _mask(self, key, sample):
        if self.suite == CHACHA20:
            return Cipher(algorithms.ChaCha20(key, sample), None).encryptor().update(bytes(5))
        return Cipher(algorithms.AES(key), modes.ECB()).encryptor().update(sample)


def _long_header(kind, version, dcid, scid, quic_bit=1):
    type_bits = (kind + 1) % 4 if version == V2 else kind
    first = 0x80 | quic_bit << 6 | type_bits << 4 | _NUMBER_BYTES - 1
    return bytes([first]) + version.to_bytes(4) + prefixed(dcid) + prefixed(scid)


def long_packet(kind, keys, dcid, scid, number, payload, token=b"", quic_bit=1):
    header = _long_header(kind, keys.version, dcid, scid, quic_bit)
    if kind == INITIAL:
        header += varint(len(token)) + token
    header += varint(_NUMBER_BYTES + len(payload) + _TAG_BYTES)
    return keys.protect(header, number, payload)


def short_packet(keys, dcid, number, payload, quic_bit=1):
    first = quic_bit << 6 | keys.updates % 2 << 2 | _NUMBER_BYTES - 1
    return keys.protect(bytes([first]) + dcid, number, payload)


def retry_packet(dcid, scid, token, opening_id):
    packet = _long_header(RETRY, V1, dcid, scid) + token
    return packet + AESGCM(_RETRY_KEY).encrypt(_RETRY_NONCE, b"", prefixed(opening_id) + packet)


def unknown_version_packet(version, dcid, scid):
    return _long_header(INITIAL, version, dcid, scid).ljust(1200, b"\x07")


def version_negotiation_packet(dcid, scid, *versions):
    return _long_header(INITIAL, 0, dcid, scid) + b"".join(v.to_bytes(4) for v in versions)


def ack(largest=0, ecn=None, first_range=0, gaps_and_ranges=()):
    ranges = (len(gaps_and_ranges) // 2, first_range, *gaps_and_ranges)
    fields = (0x03 if ecn else 0x02, largest, 0, *ranges, *(ecn or ()))
    return b"".join(map(varint, fields))


def crypto(data, offset=0):
    return b"\x06" + varint(offset) + varint(len(data)) + data


def stream(stream_id, data, offset=0, *, fin=False, to_the_end=False):
    kind = 0x08 | (0x04 if offset else 0) | (0 if to_the_end else 0x02) | fin
    place = (varint(offset) if offset else b"") + (b"" if to_the_end else varint(len(data)))
    return bytes([kind]) + varint(stream_id) + place + data


def new_connection_id(sequence, connection_id, reset_token=bytes(range(16))):
    return b"\x18" + varint(sequence) + varint(0) + prefixed(connection_id) + reset_token


def path_challenge(data):
    return b"\x1a" + data


def path_response(data):
    return b"\x1b" + data


def close(code, *, by_application=False, reason=b"one,\ttwo\n"):
    start = b"\x1d" + varint(code) if by_application else b"\x1c" + varint(code) + varint(0)
    return start + varint(len(reason)) + reason
