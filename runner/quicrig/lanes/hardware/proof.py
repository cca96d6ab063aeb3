"""Shows that a card carries full-size frames through a datapath, before an endpoint is given it.

The prover, from implementations/prover, takes the endpoint's place and has its rights. It answers
the other role's holder, which stays on kernel sockets.
"""

import re
import threading
import time
from collections.abc import Mapping
from dataclasses import dataclass, field

from quicrig.evidence import Role
from quicrig.lanes import contract
from quicrig.lanes.container import Container
from quicrig.lanes.hardware.abilities import TITLES, Demand, mtu_of, whose_card
from quicrig.lanes.hardware.lending import IPV4_AND_UDP_BYTES, Lending
from quicrig.lanes.hardware.placement import End
from quicrig.lanes.hardware.wiring import START_TIMEOUT_S
from quicrig.lanes.lane import Lane
from quicrig.planning.addresses import peer_of
from quicrig.planning.limits import Limits
from quicrig.stacks.entries import CONTRACT

# Of the prover's 16. A socket's buffer may not hold them all.
_ENOUGH_ECHOES = 8
_ARRIVED = "a frame arrived"
# Once frames arrive, the link is up, and the answers need no longer than this.
_ANSWER_TIMEOUT_S = 10


@dataclass(frozen=True)
class Proof:
    # What kept the frames from crossing, with a remedy if there is one.
    problem: str = ""
    effective: Mapping[str, str] = field(default_factory=dict)
    # It shows nothing about another image, which may have a driver that the prover lacks.
    is_inconclusive: bool = False


def prove(lane: Lane, lending: Lending, role: Role, end: End, demand: Demand, image: str) -> Proof:
    engine, needs, limits = lane.engines[role], lending.needs(role), Limits()
    variables = {"QUICRIG_CONTRACT": CONTRACT, "QUICRIG_DATAPATH": demand.datapath}
    variables |= {**needs.variables, **contract.settings_as_variables(dict(demand.settings))}
    options = contract.container_options(lane.name, role, needs, limits, variables, lane.labels)
    mtu = min(lending.mtu, mtu_of(end, demand))
    prover = Container(engine.docker, f"{lane.name}-prover", threading.Event())
    lending.hand_over(role)
    try:
        resources = contract.resources(needs, limits)
        prover.create([*options, *needs.options], engine.image(image), resources)
        prover.start()
        has_echoed = _await_echoes(lane, prover, role, lending.neighbours[role].ipv4, mtu)
        has_exited = not prover.is_running
        prover.stop()
        prover.faults()
    finally:
        prover.remove()
    return judge_proof(end, demand, mtu, prover.console.text(), has_echoed, has_exited)


def _await_echoes(lane: Lane, prover: Container, role: Role, address: str, mtu: int) -> bool:
    asker, deadline = lane.holders[peer_of(role)], time.monotonic() + START_TIMEOUT_S
    size, wanted = mtu - IPV4_AND_UDP_BYTES, _ENOUGH_ECHOES
    while prover.is_running and time.monotonic() < deadline:
        if asker.call("count_echoes", address=address, size=size, wanted=wanted) == wanted:
            return True
        if _ARRIVED in prover.console.text():
            deadline = min(deadline, time.monotonic() + _ANSWER_TIMEOUT_S)
    return False


def judge_proof(
    end: End, demand: Demand, mtu: int, output: str, has_echoed: bool, has_exited: bool
) -> Proof:
    effective = dict(re.findall(r"^effective (\w+)=(.*)$", output, re.MULTILINE))
    if has_echoed:
        return Proof(effective=effective)
    if has_exited:
        cause = output.strip().rpartition("\n")[2].removeprefix("error: ") or "it said nothing"
    elif _ARRIVED in output:
        cause = f"frames of {mtu} bytes arrive, but a burst of them does not get out"
    else:
        cause = f"no frame of {mtu} bytes arrives"
    if effective.get("zerocopy") == "on":
        cause += ". Try `--set zerocopy=off`"
    elif effective.get("gso") == "on" and _ARRIVED in output:
        cause += ". Try `offloads: {tx-udp-segmentation: off}` in the profile's `tuning`"
    return Proof(
        f"{whose_card(end)} does not work with {TITLES[demand.datapath]}: {cause}",
        effective,
        is_inconclusive=has_exited and demand.datapath == "dpdk" and not end.driver.is_known,
    )
