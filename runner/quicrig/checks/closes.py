"""How connections ended. A missing close may just not have been captured."""

from collections.abc import Iterator

from quicrig.checks.captures import cite, peer_of
from quicrig.checks.pairing import Connection, connections_of
from quicrig.evidence import ROLES, Evidence
from quicrig.testcase import Failed
from quicrig.trace import Close
from quicrig.trace.wording import describe_close

# What any application's close becomes in an Initial or Handshake packet (RFC 9000 10.2.3).
_APPLICATION_ERROR = 0x0C
_H3_NO_ERROR = 0x100
# Any other code counts as H3_NO_ERROR (RFC 9114 9). HTTP/0.9 defines none.
_H3_ERRORS = (*range(0x101, 0x111), *range(0x200, 0x203))


def require_no_error(connection: Connection) -> None:
    """A close with an error says that one side broke the protocol, or that the other misread it."""
    is_http3 = connection.tls("server").alpn == ("h3",)
    for close, said, where in _closes_with_a_code(connection):
        if not close.by_application:
            raise Failed(f"{said} ({where}; RFC 9000 20.1)")
        if is_http3 and close.error_code in _H3_ERRORS:
            raise Failed(f"{said} ({where}; RFC 9114 8.1)")


def close_warnings(evidence: Evidence) -> tuple[str, ...]:
    """Remarks on the first close with a code of each connection."""
    firsts = (next(_closes_with_a_code(each), None) for each in connections_of(evidence))
    return tuple(f"{said} ({where}; RFC 9000 20)" for _, said, where in filter(None, firsts))


def _closes_with_a_code(connection: Connection) -> Iterator[tuple[Close, str, str]]:
    is_http3 = connection.tls("server").alpn == ("h3",)
    for role in ROLES:
        # The capture beside the sender may have been read only in part.
        for beside in (role, peer_of(role)):
            for datagram, close in connection.beside(beside).sent_by(role).frames(Close):
                harmless = _H3_NO_ERROR if close.by_application else _APPLICATION_ERROR
                if close.error_code not in (0, harmless):
                    said = f"{role} closed with {describe_close(close, is_http3)}"
                    yield close, said, cite(beside, datagram)
