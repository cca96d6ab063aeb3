"""Whether the endpoints ran with the settings that they were given. No I/O."""

from collections.abc import Collection

from quicrig.evidence import ROLES, Endpoint, Evidence, Role
from quicrig.planning.addresses import peer_of
from quicrig.planning.cell import Cell
from quicrig.planning.settings import SETTINGS, as_told
from quicrig.testcase import Failed, Inconclusive

# The readiness probe goes through the kernel, whatever the datapath.
_STRAY_KERNEL_DATAGRAMS = 5000
# An endpoint may count a few datagrams that the kernel then refused.
_STRAY_SHARE, _STRAY_DATAGRAMS = 0.25, 20
_LARGEST_MTU = 9000


def require_reported(cell: Cell, evidence: Evidence) -> None:
    """Each tuned endpoint says that it did as it was told."""
    for role in ROLES:
        stack, endpoint = cell.stack(role), _endpoint(evidence, role)
        if not stack.is_tuned:
            continue
        if endpoint.report is None:
            raise Failed(f"{role} {endpoint.report_problem}")
        asked = {name: as_told(name, value) for name, value in cell.told(role).items()}
        for name, value in {"datapath": stack.datapath, **asked}.items():
            got = endpoint.report.effective.get(name, "unknown")
            if value not in ("auto", got) and not _is_rounded_up(name, value, got):
                raise Inconclusive(f"{name}={value} was asked for, but the {role} ran with {got}")
        if stack.datapath != "udp" and endpoint.kernel_datagrams > _STRAY_KERNEL_DATAGRAMS:
            raise Inconclusive(
                f"the {role} should have bypassed the kernel, but {endpoint.kernel_datagrams:,} "
                "datagrams went through its sockets"
            )


def require_seen(cell: Cell, evidence: Evidence) -> None:
    """What the kernel and the peer saw agrees. It takes for granted that the files arrived."""
    size = sum(content.size for content in evidence.files.values())
    for role in ROLES:
        own, peer = _endpoint(evidence, role), _endpoint(evidence, peer_of(role))
        _require_single_datagrams(role, own, size, cell.presumed_off(role))
        told = cell.told(role)
        offered = peer.report.effective.get("peer_window") if peer.report else None
        if "window" in told and offered not in (None, asked := as_told("window", told["window"])):
            raise Inconclusive(f"window={asked} was asked for, but the {role} offered {offered}")
        is_unmarked = peer.received and not peer.polls and not peer.received.marked_packets
        if told.get("ecn") == "on" and is_unmarked:
            raise Inconclusive(f"ecn=on was asked for, but no packet of the {role}'s was marked")


def _require_single_datagrams(
    role: Role, endpoint: Endpoint, size: int, presumed_off: Collection[str]
) -> None:
    """The kernel counts a batch that it splits or has merged as one datagram."""
    if endpoint.polls or not (endpoint.report and endpoint.received):
        return
    effective, counters = endpoint.report.effective, endpoint.report.counters
    mtu = effective.get("mtu", "")
    of_files = size // max(1, int(mtu) if mtu.isdecimal() else _LARGEST_MTU)
    ways = (
        ("gso", "tx_datagrams", "server", endpoint.kernel_sends),
        ("gro", "rx_datagrams", "client", endpoint.received.udp_datagrams),
    )
    for offload, counter, carrier, in_kernel in ways:
        packets = max(counters.get(counter, 0), of_files if role == carrier else 0)
        is_batched = packets > (1 + _STRAY_SHARE) * in_kernel + _STRAY_DATAGRAMS
        passage = f"{packets:,} packets passed the kernel in {in_kernel:,} datagrams"
        if effective.get(offload) == "off" and is_batched:
            raise Inconclusive(f"the {role} reported {offload}=off, but its {passage}")
        if offload in presumed_off and is_batched:
            raise Inconclusive(
                f"{offload}=off was asked for, but the {role} does not take it, and its {passage}"
            )


def _is_rounded_up(name: str, asked: str, got: str) -> bool:
    """The kernel does that to the sizes of buffers."""
    is_size = name in SETTINGS and SETTINGS[name].is_size
    return is_size and got.isdecimal() and 0 <= int(got) - int(asked) <= 1


def _endpoint(evidence: Evidence, role: Role) -> Endpoint:
    return evidence.server if role == "server" else evidence.client
