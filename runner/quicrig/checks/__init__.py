"""Pure building blocks for checks, shared by the built-in tests and users' own.

A `require_` function raises the `Judgement` that ends the check. Those that may also have
remarks return them, as warnings for the verdict.

Each capture shows one side's datagrams as they were sent, and the other side's after loss and
damage. `sent` picks the capture that tells what an endpoint did.

Nothing here does I/O. Test authors may rely on the names in `__all__`.
"""

from quicrig.checks.acknowledgements import require_true_acknowledgements
from quicrig.checks.captures import (
    cite,
    missing,
    peer_of,
    received,
    require_captures,
    require_keys,
    sent,
)
from quicrig.checks.carriage import Load, loads_of, require_carried
from quicrig.checks.clocks import Witness, inside_transfer, require_witnessed
from quicrig.checks.closes import close_warnings, require_no_error
from quicrig.checks.completion import (
    is_confirmed_at,
    require_completed,
    require_id,
    require_padded_initials,
    require_sound_hellos,
)
from quicrig.checks.connections import (
    require_connections,
    require_delivery,
    require_tls,
    require_transfer,
    require_version_1,
)
from quicrig.checks.files import require_files
from quicrig.checks.limits import require_flow_control, require_stream_limit
from quicrig.checks.pairing import Connection, connections_of, established
from quicrig.checks.paths import Path, path_of, require_validated_paths, server_paths
from quicrig.checks.protection import require_excuse, unread
from quicrig.checks.requests import MOST_BYTES_PER_BYTE, described, judge_requests, totals_of

__all__ = [
    "MOST_BYTES_PER_BYTE",
    "Connection",
    "Load",
    "Path",
    "Witness",
    "cite",
    "close_warnings",
    "connections_of",
    "described",
    "established",
    "inside_transfer",
    "is_confirmed_at",
    "judge_requests",
    "loads_of",
    "missing",
    "path_of",
    "peer_of",
    "received",
    "require_captures",
    "require_carried",
    "require_completed",
    "require_connections",
    "require_delivery",
    "require_excuse",
    "require_files",
    "require_flow_control",
    "require_id",
    "require_keys",
    "require_no_error",
    "require_padded_initials",
    "require_sound_hellos",
    "require_stream_limit",
    "require_tls",
    "require_transfer",
    "require_true_acknowledgements",
    "require_validated_paths",
    "require_version_1",
    "require_witnessed",
    "sent",
    "server_paths",
    "totals_of",
    "unread",
]
