"""TLS 1.3 handshake messages, as far as a dissector needs them. No key is really exchanged."""

from ipaddress import ip_address

from support.quic_wire import prefixed, varint

FINISHED = b"\x14" + prefixed(bytes(32), 3)
CERTIFICATE = b"\x0b" + prefixed(prefixed(b"") + prefixed(b"", 3), 3)

_ALPN, _PRE_SHARED_KEY, _EARLY_DATA, _SUPPORTED_VERSIONS, _PARAMETERS = 16, 41, 42, 43, 57
_PADDING = 21


def _extensions(extensions):
    present = {kind: body for kind, body in extensions.items() if body is not None}
    return prefixed(b"".join(k.to_bytes(2) + prefixed(body, 2) for k, body in present.items()), 2)


def _alpn(names):
    return prefixed(b"".join(prefixed(name) for name in names), 2)


def _parameters(parameters):
    return b"".join(varint(key) + varint(len(value)) + value for key, value in parameters.items())


def max_streams_bidi(count):
    return {0x08: varint(count)}


def version_information(chosen, *available):
    return {0x11: b"".join(version.to_bytes(4) for version in (chosen, *available))}


def grease_quic_bit():
    return {0x2AB2: b""}


def preferred_address(address, connection_id):
    ipv4 = ip_address(address.host).packed + address.port.to_bytes(2)
    return {0x0D: ipv4 + bytes(18) + prefixed(connection_id) + bytes(range(16, 32))}


def client_hello(random, suites, alpn, parameters, *, resume=False, early=False, padding=0):
    identities = prefixed(prefixed(b"ticket", 2) + bytes(4), 2)
    extensions = {
        _SUPPORTED_VERSIONS: prefixed(b"\x03\x04"),
        _ALPN: _alpn(alpn),
        _PARAMETERS: _parameters(parameters),
        _PADDING: bytes(padding),
        _EARLY_DATA: b"" if early else None,
        _PRE_SHARED_KEY: identities + prefixed(prefixed(bytes(32)), 2) if resume else None,
    }
    offer = prefixed(b"".join(suite.to_bytes(2) for suite in suites), 2)
    body = b"\x03\x03" + random + prefixed(b"") + offer + prefixed(b"\0") + _extensions(extensions)
    return b"\x01" + prefixed(body, 3)


def server_hello(suite, *, resume=False):
    extensions = {_SUPPORTED_VERSIONS: b"\x03\x04", _PRE_SHARED_KEY: bytes(2) if resume else None}
    body = b"\x03\x03" + bytes(range(32)) + prefixed(b"") + suite.to_bytes(2) + b"\0"
    return b"\x02" + prefixed(body + _extensions(extensions), 3)


def encrypted_extensions(alpn, parameters, *, early=False):
    extensions = {
        _ALPN: _alpn([alpn]),
        _PARAMETERS: _parameters(parameters),
        _EARLY_DATA: b"" if early else None,
    }
    return b"\x08" + prefixed(_extensions(extensions), 3)


def session_ticket():
    allows_early_data = _extensions({_EARLY_DATA: b"\xff" * 4})
    body = bytes(8) + prefixed(b"\0") + prefixed(b"ticket", 2) + allows_early_data
    return b"\x04" + prefixed(body, 3)
