"""Pure building blocks for checks, shared by the built-in tests and users' own.

A `require_` function raises the `Judgement` that ends the check. Those that may also have
remarks return them, as warnings for the verdict.

Each capture shows one side's datagrams as they were sent, and the other side's after loss and
damage. `sent` picks the capture that tells what an endpoint did.
"""

from quicrig.checks.captures import (
    cite,
    missing,
    peer_of,
    received,
    require_captures,
    require_keys,
    sent,
)
from quicrig.checks.connections import (
    close_warnings,
    established,
    require_connections,
    require_tls,
    require_transfer,
    require_version_1,
)
from quicrig.checks.files import require_files
from quicrig.checks.paths import Path, path_of, require_validated_paths, server_paths

__all__ = [
    "Path",
    "cite",
    "close_warnings",
    "established",
    "missing",
    "path_of",
    "peer_of",
    "received",
    "require_captures",
    "require_connections",
    "require_files",
    "require_keys",
    "require_tls",
    "require_transfer",
    "require_validated_paths",
    "require_version_1",
    "sent",
    "server_paths",
]
