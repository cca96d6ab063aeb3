"""Works out which datagrams are QUIC, who sent each, and on which connection.

tshark numbers connections too, but each damaged Initial gives it a new one, and a damaged
connection ID makes it lose a real one. Its numbers serve only to place short headers.
"""

from dataclasses import dataclass

from quicrig.trace.address import Address
from quicrig.trace.frames import Ack
from quicrig.trace.model import Packet, PacketType, Sender
from quicrig.trace.packets import is_reserved_version

_HTTPS_PORT = 443
_MIN_INITIAL_DATAGRAM_BYTES = 1200
_SHORT_TYPES = (PacketType.ONE_RTT, PacketType.STATELESS_RESET)
_OPENING_TYPES = (PacketType.INITIAL, PacketType.ZERO_RTT)


@dataclass(frozen=True)
class _Attempt:
    number: int
    # The connection IDs that the client may send long headers to.
    server_ids: set[bytes]


class Flows:
    """Is shown a capture's UDP datagrams in order."""

    def __init__(self) -> None:
        self._servers: set[Address] = set()
        self._clients: set[Address] = set()
        self._attempt_count = 0
        self._by_client: dict[tuple[Address, bytes], list[_Attempt]] = {}
        self._by_server_id: dict[bytes, _Attempt] = {}
        self._by_tshark_number: dict[str, int] = {}
        self._latest_at: dict[Address, int] = {}
        self._stray_ids: set[bytes] = set()
        # Who sends to each connection ID. None if both do.
        self._sender_to: dict[bytes, Sender | None] = {}

    def sender(
        self, source: Address, destination: Address, size: int, packets: tuple[Packet, ...]
    ) -> Sender | None:
        """None if nothing suggests that the datagram is QUIC."""
        if not (packets and source.port == destination.port):
            return self._by_address(source, destination, size, packets)
        # Captures from DPDK programs may show the same addresses in both directions.
        leading = packets[0]
        sender = self._sender_to.get(leading.dcid)
        sender = sender or self._by_address(source, destination, size, packets)
        if sender and leading.version is not None:
            peer: Sender = "client" if sender == "server" else "server"
            if self._sender_to.setdefault(leading.scid, peer) != peer:
                self._sender_to[leading.scid] = None
        return sender

    def is_reversed(self, sender: Sender, source: Address) -> bool:
        """Whether the capture gives a datagram the addresses of the other direction."""
        own, other = self._clients, self._servers
        if sender == "server":
            own, other = other, own
        return source in other and source not in own

    def _by_address(
        self, source: Address, destination: Address, size: int, packets: tuple[Packet, ...]
    ) -> Sender | None:
        sender: Sender
        if destination in self._servers:
            sender = "client"
        elif source in self._servers or destination in self._clients:
            sender = "server"
        elif source in self._clients or destination.port == _HTTPS_PORT:
            sender = "client"
        elif source.port == _HTTPS_PORT:
            sender = "server"
        elif packets and _shows_quic(packets[0], size):
            sender = _first_sender(source, destination, size, packets[0])
        else:
            return None
        self._clients.add(source if sender == "client" else destination)
        self._servers.add(destination if sender == "client" else source)
        return sender

    def connection(
        self, sender: Sender, client: Address, packets: tuple[Packet, ...], tshark_number: str
    ) -> int | None:
        if not packets:
            return None
        leading = packets[0]
        if leading.type is PacketType.UNKNOWN_VERSION:
            self._stray_ids.add(leading.dcid)
            return None
        if leading.type in _SHORT_TYPES:
            number = self._by_tshark_number.get(tshark_number, self._latest_at.get(client))
        else:
            find = self._from_client if sender == "client" else self._from_server
            attempt = find(client, leading)
            number = attempt.number if attempt else None
            if number is not None and tshark_number and leading.number is not None:
                self._by_tshark_number[tshark_number] = number
        if number is not None:
            self._latest_at[client] = number
        return number

    def _from_client(self, client: Address, packet: Packet) -> _Attempt | None:
        attempts = self._by_client.setdefault((client, packet.scid), [])
        for attempt in reversed(attempts):
            if packet.dcid in attempt.server_ids:
                return attempt
        # Once tshark has met an ID under a wrong version, it cannot decrypt the true Initial.
        # But damage does not produce the same ID twice.
        is_genuine = packet.number is not None or packet.dcid in self._stray_ids
        if moved := self._by_server_id.get(packet.dcid):
            # A NAT changed the client's address during the handshake.
            attempts.append(moved)
        elif attempts and any(isinstance(frame, Ack) for frame in packet.frames):
            # It answers the server, under an ID that NEW_CONNECTION_ID has already brought.
            attempts[-1].server_ids.add(packet.dcid)
        elif packet.type in _OPENING_TYPES and (is_genuine or not attempts):
            attempts.append(_Attempt(self._attempt_count, {packet.dcid}))
            self._attempt_count += 1
            if packet.dcid:
                self._by_server_id[packet.dcid] = attempts[-1]
        return attempts[-1] if attempts else None

    def _from_server(self, client: Address, packet: Packet) -> _Attempt | None:
        attempts = self._by_client.get((client, packet.dcid))
        if not attempts:
            return None
        known = self._by_server_id.get(packet.scid)
        attempt = known if known is not None and known in attempts else attempts[-1]
        attempt.server_ids.add(packet.scid)
        if packet.scid:
            self._by_server_id[packet.scid] = attempt
        return attempt


def sender_by_port(source: Address, destination: Address) -> Sender:
    """For want of better evidence. A client's port is usually an ephemeral one, and so higher."""
    return "server" if source.port < destination.port else "client"


def _first_sender(source: Address, destination: Address, size: int, packet: Packet) -> Sender:
    """Only a client's Initial can be decrypted with nothing seen before it."""
    if packet.number is not None or packet.type in (
        PacketType.ZERO_RTT,
        PacketType.UNKNOWN_VERSION,
    ):
        return "client"
    is_unpadded = packet.type is PacketType.INITIAL and size < _MIN_INITIAL_DATAGRAM_BYTES
    if is_unpadded or packet.type is PacketType.RETRY:
        return "server"
    return sender_by_port(source, destination)


def _shows_quic(packet: Packet, datagram_size: int) -> bool:
    if packet.type is PacketType.UNKNOWN_VERSION:
        is_reserved = is_reserved_version(packet.version or 0)
        return is_reserved and datagram_size >= _MIN_INITIAL_DATAGRAM_BYTES
    if packet.type is PacketType.ONE_RTT:
        # Both addresses are new, but tshark knew the connection ID: a migration.
        return bool(packet.dcid)
    return bool(packet.version)
