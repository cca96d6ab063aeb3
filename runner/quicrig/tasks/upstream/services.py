"""Turns upstream's Compose file into the one for a test. No I/O."""

import copy
import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from quicrig.evidence import ROLES, Role
from quicrig.lanes import contract
from quicrig.lanes.attach import Needs, on_netdev
from quicrig.lanes.lane import SIMULATOR_CPU_SHARES
from quicrig.planning.addresses import NODES
from quicrig.planning.cell import Cell
from quicrig.planning.limits import Limits, limits_of
from quicrig.planning.profiles import Dpdk
from quicrig.running.execute import SAMPLING_PERIOD_S
from quicrig.stacks.entries import Stack

Document = dict[str, Any]

IPERF_SERVICES = ("iperf_server", "iperf_client")
SERVICES = ("sim", *ROLES, *IPERF_SERVICES)
_ROUTER_DEVICES: Mapping[Role, str] = {"client": "eth0", "server": "eth1"}


@dataclass(frozen=True)
class Means:
    """What all tests of a run share."""

    tools_image: str
    sim_image: str
    # On the engine's host.
    router_script: str
    labels: Mapping[str, str]
    # The engine and Compose both know `interface_name`.
    names_interfaces: bool
    has_their_simulator: bool
    has_their_iperf: bool
    cores: Mapping[Role, tuple[int, ...]] = field(default_factory=dict)
    # Not every engine may raise the limit on locked memory.
    grants_memlock: bool = True


def for_test(
    original: Document,
    means: Means,
    stacks: Mapping[Role, Stack],
    test: str = "",
    uses_iperf: bool = False,
) -> Document:
    """For upstream's own tests, and with no `test` for its compliance check."""
    document = _for_engine(original, means)
    services = document["services"]
    for role, stack in stacks.items():
        _limit(services[role], Limits())
        if stack.is_tuned:
            needs = on_netdev(role, stack.datapath, Dpdk(), {"QUICRIG_IDLE": "sleep"})
            told = {"QUICRIG_TEST": test, "QUICRIG_DATAPATH": stack.datapath, **needs.variables}
            _give(services[role], told, needs)
    if means.has_their_simulator and (means.has_their_iperf or not uses_iperf):
        return document
    _replace_router(services, means.sim_image, means, has_kernel_tcp=uses_iperf)
    if uses_iperf:
        # Our simulator runs the TCP flow itself, but upstream still starts these two.
        _add(services["sim"], "cap_add", "SYS_ADMIN")
        for name in IPERF_SERVICES:
            idle = ["sh", "-c", "trap exit TERM; sleep infinity & wait"]
            services[name] |= {"image": means.tools_image, "entrypoint": idle}
    return document


def for_bulk(original: Document, means: Means, cell: Cell) -> Document:
    document = _for_engine(original, means)
    services = document["services"]
    for role in ROLES:
        needs = on_netdev(role, cell.stack(role).datapath, Dpdk(), {}, means.cores[role])
        variables = contract.variables(cell, role, (), needs, {})
        # Without QUICRIG_CONTRACT, a tuned image prepares eth0 as upstream expects.
        told = {
            name: value
            for name, value in variables.items()
            if name in ("TESTCASE", "SSLKEYLOGFILE", "QLOGDIR")
            or (name.startswith("QUICRIG_") and name != "QUICRIG_CONTRACT")
        }
        _give(services[role], told, needs)
        _limit(services[role], limits_of(cell))
        # The router enters the endpoints' namespaces, to turn their offloads on again.
        services[role]["pid"] = "service:sim"
    raw = tuple(role for role in ROLES if cell.stack(role).datapath != "udp")
    period_s = SAMPLING_PERIOD_S[cell.client.is_tuned]
    _replace_router(services, means.tools_image, means, raw=raw, period_s=period_s)
    _add(services["sim"], "cap_add", "SYS_ADMIN", "SYS_PTRACE")
    services["sim"]["sysctls"] |= {"net.ipv4.ip_forward": 1, "net.ipv6.conf.all.forwarding": 1}
    return document


def _for_engine(original: Document, means: Means) -> Document:
    document = copy.deepcopy(original)
    for service in document["services"].values():
        service["labels"] = _as_mapping(service.get("labels", {})) | dict(means.labels)
        if not means.grants_memlock:
            service.get("ulimits", {}).pop("memlock", None)
        for network in () if means.names_interfaces else service["networks"].values():
            network.pop("interface_name", None)
    return document


def _give(service: Document, variables: Mapping[str, str], needs: Needs) -> None:
    service["environment"] = _as_mapping(service.get("environment", {})) | dict(variables)
    _add(service, "cap_add", *contract.capabilities(needs, variables))
    if needs.cores:
        service["cpuset"] = ",".join(map(str, needs.cores))


def _limit(service: Document, limits: Limits) -> None:
    service |= dict.fromkeys(("mem_limit", "memswap_limit"), limits.memory_bytes)
    service |= {"pids_limit": limits.processes, "oom_score_adj": contract.OOM_SCORE}


def _replace_router(
    services: Document,
    image: str,
    means: Means,
    has_kernel_tcp: bool = False,
    raw: tuple[Role, ...] = (),
    period_s: float | None = None,
) -> None:
    """With a `period_s` the kernel forwards, and its counters are read that often."""
    sides = []
    for role, device in _ROUTER_DEVICES.items():
        services[role]["mac_address"] = NODES[role].mac
        own = NODES[role].gateway
        addresses = {"ipv4": own.ipv4, "ipv6": own.ipv6, "mac": own.mac}
        sides.append({"role": role, "device": device, "is_raw": role in raw, **addresses})
    orders = {"sides": sides, "has_kernel_tcp": has_kernel_tcp, "period_s": period_s}
    services["sim"] |= {
        "image": image,
        "entrypoint": ["python3", "/router.py", json.dumps(orders)],
        "volumes": [f"{means.router_script}:/router.py:ro"],
        # An endpoint may have learnt the MAC address that the router is about to change.
        "sysctls": {"net.ipv4.conf.all.arp_notify": 1},
        "cpu_shares": SIMULATOR_CPU_SHARES,
    }


def _add(service: Document, key: str, *values: str) -> None:
    service[key] = list(dict.fromkeys((*service.get(key, ()), *values)))


def _as_mapping(items: Mapping[str, object] | list[str]) -> dict[str, object]:
    """Compose takes both forms. A name without a value is inherited."""
    if isinstance(items, Mapping):
        return dict(items)
    return {
        name: value if sign else None for name, sign, value in (i.partition("=") for i in items)
    }
