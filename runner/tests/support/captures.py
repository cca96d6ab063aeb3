"""Capture files of scripted, really encrypted QUIC connections."""

import random
import struct
from collections import Counter
from ipaddress import ip_address

from quicrig.trace import Parameter
from support import quic_wire as wire
from support import tls_wire as tls
from support.traces import BODY, CLIENT, REQUEST, ROOMY, SECRET_LABELS, SERVER

ETHERNET, BSD_LOOPBACK, PPP, RAW_IP, LINUX_COOKED = 1, 0, 9, 101, 113
START_S = 1_700_000_000
_UDP, _ICMP = 17, 1


def _ip_packet(source, destination, protocol, payload, ecn=0):
    """Checksums stay zero, as in any capture taken ahead of checksum offload."""
    addresses = ip_address(source).packed + ip_address(destination).packed
    if ":" in source:
        header = struct.pack("!IHBB", 6 << 28 | ecn << 20, len(payload), protocol, 64)
    else:
        header = struct.pack("!BBHIBBH", 0x45, ecn, 20 + len(payload), 0, 64, protocol, 0)
    return header + addresses + payload


def _link_frame(link_type, packet):
    ether_type = b"\x86\xdd" if packet[0] >> 4 == 6 else b"\x08\x00"
    headers = {
        ETHERNET: b"\x02\0\0\0\0\x01\x02\0\0\0\0\x02" + ether_type,
        BSD_LOOPBACK: b"\x02\0\0\0",
        PPP: b"\x00\x21",
        RAW_IP: b"",
        LINUX_COOKED: struct.pack("!HHH8x", 0, 1, 6) + ether_type,
    }
    return headers[link_type] + packet


def _padded(data):
    return data + bytes(-len(data) % 4)


def _block(kind, body):
    length = struct.pack("<I", len(body) + 12)
    return struct.pack("<I", kind) + length + body + length


class Capture:
    """Frames follow one another at intervals of a millisecond."""

    def __init__(self):
        self.packets, self.keylog = [], ""
        self.random = random.Random(1)

    def udp(self, source, destination, payload, ecn=0):
        header = struct.pack("!HHHH", source.port, destination.port, 8 + len(payload), 0)
        self.packets.append(_ip_packet(source.host, destination.host, _UDP, header + payload, ecn))

    def port_unreachable(self, source, destination):
        quote = b"\x03\x03" + bytes(6) + self.packets[-1]
        self.packets.append(_ip_packet(source.host, destination.host, _ICMP, quote))

    def pcap(self, link_type=ETHERNET, snap_bytes=65535):
        parts = [struct.pack("<IHHiIII", 0xA1B2C3D4, 2, 4, 0, 0, snap_bytes, link_type)]
        for position, packet in enumerate(self.packets):
            frame = _link_frame(link_type, packet)
            seconds, milliseconds = divmod(position, 1000)
            kept = frame[:snap_bytes]
            times = (START_S + seconds, milliseconds * 1000)
            parts.append(struct.pack("<IIII", *times, len(kept), len(frame)) + kept)
        return b"".join(parts)

    def pcapng(self):
        """With the secrets embedded."""
        secrets = self.keylog.encode()
        parts = [
            _block(0x0A0D0D0A, struct.pack("<IHHq", 0x1A2B3C4D, 1, 0, -1)),
            _block(1, struct.pack("<HHI", ETHERNET, 0, 0)),
            _block(10, struct.pack("<II", 0x544C534B, len(secrets)) + _padded(secrets)),
        ]
        for position, packet in enumerate(self.packets):
            frame = _link_frame(ETHERNET, packet)
            time = divmod(START_S * 10**6 + position * 1000, 1 << 32)
            header = struct.pack("<IIIII", 0, *time, len(frame), len(frame))
            parts.append(_block(6, header + _padded(frame)))
        return b"".join(parts)


class Peer:
    """One end of a connection. Its attributes apply to the packets that it makes next."""

    def __init__(self, connection, role, address, id_bytes):
        self.connection, self.role, self.address = connection, role, address
        self.id = connection.capture.random.randbytes(id_bytes)
        self.dcid, self.token, self.key_updates, self.quic_bit = b"", b"", 0, 1
        self._numbers = Counter()

    def _next_number(self, space):
        self._numbers[space] += 1
        return self._numbers[space] - 1

    def _keys(self, label, updates=0):
        shared = self.connection
        secret = shared.secrets[f"{self.role.upper()}_{label}"]
        return wire.Keys(secret, shared.version, shared.suite, updates)

    def _long(self, kind, space, keys, frames):
        number, payload = self._next_number(space), b"".join(frames)
        return wire.long_packet(
            kind, keys, self.dcid, self.id, number, payload, self.token, self.quic_bit
        )

    def initial(self, *frames):
        keys = wire.Keys.initial(self.role, self.connection.opening_id, self.connection.version)
        return self._long(wire.INITIAL, "initial", keys, frames)

    def handshake(self, *frames):
        keys = self._keys("HANDSHAKE_TRAFFIC_SECRET")
        return self._long(wire.HANDSHAKE, "handshake", keys, frames)

    def zero_rtt(self, *frames):
        return self._long(wire.ZERO_RTT, "application", self._keys("EARLY_TRAFFIC_SECRET"), frames)

    def one_rtt(self, *frames):
        keys = self._keys("TRAFFIC_SECRET_0", self.key_updates)
        number, payload = self._next_number("application"), b"".join(frames)
        return wire.short_packet(keys, self.dcid, number, payload, self.quic_bit)

    def send(self, *packets, ecn=0):
        shared = self.connection
        other = shared.server if self is shared.client else shared.client
        shared.capture.udp(self.address, other.address, b"".join(packets), ecn)


class Connection:
    def __init__(
        self,
        capture=None,
        *,
        client=CLIENT,
        server=SERVER,
        id_bytes=(8, 8),
        suite=wire.AES_128,
        alpn=b"hq-interop",
    ):
        self.capture = capture or Capture()
        self.version, self.suite, self.alpn = wire.V1, suite, alpn
        fresh = self.capture.random.randbytes
        self.random, self.opening_id = fresh(32), fresh(8)
        # A Retry replaces the opening ID, from which the Initial keys come.
        self.first_id = self.opening_id
        self.secrets = {label: fresh(32) for label in SECRET_LABELS}
        for label, secret in self.secrets.items():
            self.capture.keylog += f"{label} {self.random.hex()} {secret.hex()}\n"
        self.client = Peer(self, "client", client, id_bytes[0])
        self.server = Peer(self, "server", server, id_bytes[1])
        self.client.dcid, self.server.dcid = self.opening_id, self.client.id

    def client_hello(self, parameters=None, **options):
        usual = ROOMY | {Parameter.INITIAL_SOURCE_CONNECTION_ID: self.client.id}
        parameters = usual | (parameters or {})
        return tls.client_hello(self.random, [self.suite], [self.alpn], parameters, **options)

    def hello(self, parameters=None, **options):
        frame = wire.crypto(self.client_hello(parameters, **options))
        self.client.send(self.client.initial(frame, bytes(1200 - len(frame))))
        return self

    def flight_packets(self, parameters=None, *, resume=False, early=False):
        usual = tls.max_streams_bidi(100) | {
            Parameter.INITIAL_SOURCE_CONNECTION_ID: self.server.id,
            Parameter.ORIGINAL_DESTINATION_CONNECTION_ID: self.first_id,
        }
        if self.opening_id != self.first_id:
            usual[Parameter.RETRY_SOURCE_CONNECTION_ID] = self.opening_id
        extensions = tls.encrypted_extensions(self.alpn, usual | (parameters or {}), early=early)
        rest = extensions + (b"" if resume else tls.CERTIFICATE) + tls.FINISHED
        hello = wire.crypto(tls.server_hello(self.suite, resume=resume))
        self.client.dcid = self.server.id
        return self.server.initial(wire.ack(), hello), self.server.handshake(wire.crypto(rest))

    def flight(self, parameters=None, **options):
        self.server.send(b"".join(self.flight_packets(parameters, **options)).ljust(1200, b"\0"))
        return self

    def finish(self):
        client = self.client
        finished = client.handshake(wire.ack(), wire.crypto(tls.FINISHED))
        client.send(client.initial(wire.ack(), bytes(1150)), finished)
        return self

    def fetch(self, body=BODY, request=REQUEST):
        self.client.send(self.client.one_rtt(wire.stream(0, request, fin=True)))
        answer = wire.ack(), wire.HANDSHAKE_DONE, wire.stream(0, body, fin=True)
        self.server.send(self.server.one_rtt(*answer))
        return self

    def complete(self):
        return self.hello().flight().finish().fetch()


def damaged(packet, position):
    return packet[:position] + bytes([packet[position] ^ 0x55]) + packet[position + 1 :]
