"""Chooses the cores on which a measurement's roles run. No I/O."""

from collections.abc import Iterable, Mapping, Sequence

from quicrig.basics.errors import HostError, UsageError
from quicrig.basics.notation import parse_cpus
from quicrig.evidence import ROLES, Role
from quicrig.lanes.machine import Machine
from quicrig.planning.cell import Cell
from quicrig.planning.link_units import format_bandwidth
from quicrig.planning.profiles import Profile

# The fast cores of one CPU differ by a few percent, and its efficient ones by a fifth or more.
_FAST_SHARE = 0.88
# Beyond this a shaped link and a receiver fill a core between them, and the figure would be its.
_MOST_MBPS_ON_A_SHARED_CORE = 5000


def choose_cores(profile: Profile, machine: Machine) -> dict[Role, tuple[int, ...]]:
    """What the profile names, or else fast cores of one node, isolated ones first."""
    chosen = {role: profile.side(role).cores for role in ROLES}
    named = {cpu for role in ROLES for cpu in (*chosen[role], *profile.side(role).tuning.irq_cores)}
    if absent := sorted(named - set(machine.allowed_cpus)):
        raise UsageError(
            f"the profile names core {absent[0]}, but Docker's host has only "
            f"{', '.join(map(str, machine.allowed_cpus))}. Correct its `cores`."
        )
    for role in (role for role in ROLES if not chosen[role]):
        chosen[role] = (_best(machine, [cpu for cores in chosen.values() for cpu in cores]),)
    return chosen


def spare_cores(
    profile: Profile, machine: Machine, chosen: Mapping[Role, tuple[int, ...]]
) -> list[int]:
    """The best three at most. One is then left wherever the setting `core` puts the roles."""
    taken = [cpu for role in ROLES for cpu in (*chosen[role], *profile.side(role).tuning.irq_cores)]
    spare: list[int] = []
    for _ in range(min(len(ROLES) + 1, len({*machine.allowed_cpus} - {*taken}))):
        spare.append(_best(machine, [*taken, *spare]))
    return spare


def require_core_for_link(cells: Iterable[Cell], spare: Sequence[int]) -> None:
    fastest = max((cell.shape.bandwidth_mbps for cell in cells if cell.shape), default=0)
    if fastest > _MOST_MBPS_ON_A_SHARED_CORE and not spare:
        raise HostError(
            f"a link of {format_bandwidth(fastest)} needs a core of its own, and the two roles "
            f"leave none. Lower `bandwidth` to {format_bandwidth(_MOST_MBPS_ON_A_SHARED_CORE)}, or "
            "give Docker another core."
        )


def _best(machine: Machine, taken: Sequence[int]) -> int:
    if not (free := [cpu for cpu in machine.allowed_cpus if cpu not in taken]):
        raise HostError("a high-rate test needs a core for each role. Give Docker two or more.")
    isolated = parse_cpus(machine.isolated)
    fast = _FAST_SHARE * max(machine.top_speeds.values(), default=0)
    nodes = {machine.nodes.get(cpu) for cpu in taken}

    def merit(cpu: int) -> tuple[bool, ...]:
        is_near, is_fast = machine.nodes.get(cpu) in nodes, machine.top_speeds.get(cpu, 0) >= fast
        return cpu in machine.cores, is_near, is_fast, cpu in isolated

    return max(reversed(worst_first(free, machine.cores)), key=merit)


def worst_first(cpus: Sequence[int], one_cpu_per_core: Sequence[int]) -> list[int]:
    """Two threads of one core are the last resort, and core 0 takes the most interrupts."""
    return sorted(cpus, key=lambda cpu: (cpu in one_cpu_per_core, cpu))
