"""Packet protection and key updates. Both sides make the same mistake, so they get along."""

from aioquic.quic import crypto
from aioquic.quic.crypto import CIPHER_SUITES, CryptoContext
from aioquic.tls import CipherSuite, Epoch

from .. import contract
from ..client import Session
from ..connection import OneRttKeys
from ..paths import MobileConnection
from .registry import configure, fault, patch, returns

CHACHA20, AES256 = CipherSuite.CHACHA20_POLY1305_SHA256, CipherSuite.AES_256_GCM_SHA384


def relabel(labels, keeps_initials=True):
    """Initial packets alone use SHA-256, unless the test is about ChaCha20."""

    @patch(crypto)
    def hkdf_expand_label(original, algorithm, secret, label, *more):
        is_kept = keeps_initials and algorithm.name == "sha256"
        return original(algorithm, secret, label if is_kept else labels.get(label, label), *more)


def seal_otherwise(change):
    """`change` maps a short header and its packet number to those that the AEAD is given."""

    class Aead:
        def __init__(self, *arguments, real=crypto.AEAD):
            self.real = real(*arguments)

        def encrypt(self, data, header, number):
            return self.real.encrypt(data, *self.inputs(header, number))

        def decrypt(self, data, header, number):
            return self.real.decrypt(data, *self.inputs(header, number))

        def inputs(self, header, number):
            return (header, number) if header[0] & 0x80 else change(header, number)

    crypto.AEAD = Aead


def spoil_secrets(epoch):
    """The keys of this epoch do not come from the secret that TLS gave and the key log holds."""

    @patch(MobileConnection)
    def _update_traffic_key(original, self, direction, of, suite, secret):
        original(self, direction, of, suite, secret)
        for keys in (self._cryptos[of].send, self._cryptos[of].recv):
            if of == epoch and keys.secret == secret:
                keys.setup(cipher_suite=suite, secret=secret[::-1], version=self._version)


@fault
def no_key_log():
    """Neither side logs its secrets. That is legal, but nothing can be authenticated."""
    returns(contract, "key_log", None)


@fault
def false_key_log():
    """Both sides log secrets that they do not use."""

    class Log:
        def __init__(self, real):
            self.real, self.flush = real, real.flush

        def write(self, line):
            label, client_random, secret = line.split()
            self.real.write(f"{label} {client_random} {secret[::-1]}\n")

    returns(contract, "key_log", Log(contract.key_log()))


@fault
def wrong_key_label():
    """Keys are derived with TLS's label "key" (RFC 9001 5.1)."""
    relabel({b"quic key": b"key"})


@fault
def wrong_header_protection():
    """Headers are protected with the packet's key (RFC 9001 5.1 and 5.4)."""
    relabel({b"quic hp": b"quic key"})


@fault
def wrong_initial_salt():
    """Initial secrets come from another salt (RFC 9001 5.2)."""
    crypto.INITIAL_SALT_VERSION_1 = bytes(20)


@fault
def wrong_handshake_keys():
    """Only Handshake packets have the wrong keys (RFC 9001 5.1)."""
    spoil_secrets(Epoch.HANDSHAKE)


@fault
def wrong_early_keys():
    """Only 0-RTT packets have the wrong keys (RFC 9001 5.1)."""
    spoil_secrets(Epoch.ZERO_RTT)


@fault
def constant_nonce():
    """The packet number does not enter the nonce of 1-RTT packets (RFC 9001 5.3)."""
    seal_otherwise(lambda header, _: (header, 0))


@fault
def nonce_wraps():
    """Only ten bits of the packet number enter the nonce, so it starts well (RFC 9001 5.3)."""
    seal_otherwise(lambda header, number: (header, number % 1024))


@fault
def rare_wrong_nonce():
    """One packet in 256 has a wrong nonce, as after a missed carry (RFC 9001 5.3)."""
    seal_otherwise(lambda header, number: (header, number ^ 256 * (number % 256 == 255)))


@fault
def header_not_authenticated():
    """Short headers are no associated data, so only the tag is wrong (RFC 9001 5.3)."""
    seal_otherwise(lambda _, number: (b"", number))


@fault
def aes_in_place_of_chacha20():
    """ChaCha20 is negotiated, and AES is used (RFC 9001 5.3)."""
    CIPHER_SUITES[CHACHA20] = CIPHER_SUITES[AES256]


@fault
def aes_header_protection():
    """Payloads use ChaCha20, but headers are masked with AES (RFC 9001 5.4.4)."""
    CIPHER_SUITES[CHACHA20] = CIPHER_SUITES[AES256][0], CIPHER_SUITES[CHACHA20][1]


@fault
def chooses_aes():
    """The client offers ChaCha20 first, and AES too, which the server takes."""
    configure("client", cipher_suites=[CHACHA20, AES256])
    configure("server", cipher_suites=[AES256])


@fault
def key_phase_without_new_keys():
    """The key phase bit flips, and the keys stay (RFC 9001 6.1)."""

    @patch(crypto)
    def hkdf_expand_label(original, algorithm, secret, label, *more):
        return secret if label == b"quic ku" else original(algorithm, secret, label, *more)


@fault
def wrong_update_label():
    """The next secret is derived with TLS's label (RFC 9001 6.1)."""
    relabel({b"quic ku": b"traffic upd"})


@fault
def header_key_updated_too():
    """A key update also replaces the key for header protection (RFC 9001 6.1)."""

    @patch(crypto)
    def apply_key_phase(original, self, following, trigger):
        original(self, following, trigger)
        self.hp = following.hp

    @patch(OneRttKeys)
    def decrypt_packet(original, self, *arguments):
        try:
            return original(self, *arguments)
        except crypto.KeyUnavailableError:
            raise
        except crypto.CryptoError:
            result = crypto.next_key_phase(self.recv).decrypt_packet(*arguments)
            self._update_key("remote_update")
            return result[:3]


@fault
def server_keeps_its_keys():
    """The server reads the new phase and acknowledges it with its old keys (RFC 9001 6.2)."""
    keep_sending_with_old_keys(after_packets=0)


@fault
def server_returns_to_old_keys():
    """The server follows for ten packets, and then goes back to its old keys (RFC 9001 6.4)."""
    keep_sending_with_old_keys(after_packets=10)


def keep_sending_with_old_keys(after_packets):
    old, count = CryptoContext(), iter(range(after_packets))

    @patch(OneRttKeys, "server")
    def _update_key(original, self, trigger):
        vars(old).update(vars(self.send))
        original(self, trigger)

    @patch(OneRttKeys, "server")
    def encrypt_packet(original, self, header, *more):
        if old.is_valid() and next(count, None) is None:
            return old.encrypt_packet(bytes([header[0] & ~4]) + header[1:], *more)
        return original(self, header, *more)


@fault
def updates_before_confirmation():
    """The client updates its keys before the handshake is confirmed (RFC 9001 6.1)."""

    @patch(Session)
    def should_update_keys(_, self):
        return self.quic._handshake_complete


@fault
def updates_only_to_close():
    """The client's only packet in the new phase is its close, so the server is never tried."""

    @patch(Session)
    def should_update_keys(_, self):
        return False

    @patch(MobileConnection, "client")
    def close(original, self, *arguments):
        self.request_key_update()
        original(self, *arguments)


@fault
def updates_twice_at_once():
    """The client updates again before the first update was acknowledged (RFC 9001 6.1)."""

    @patch(OneRttKeys, "client")
    def encrypt_packet(original, self, *arguments):
        is_first = self._update_key_requested and self.previous is None
        packet = original(self, *arguments)
        self._update_key_requested |= is_first
        return packet
