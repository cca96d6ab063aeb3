"""`quicrig doctor --prove`: tries each datapath on a profile's cards, and reports what it saw."""

import platform
import re
import threading
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from quicrig import __version__
from quicrig.basics.progress import Progress
from quicrig.evidence import ROLES, Role
from quicrig.hosts.docker import Docker
from quicrig.hosts.findings import Finding
from quicrig.hosts.ownership import Owner, labels_of
from quicrig.hosts.sharing import Sharing
from quicrig.lanes.hardware import Cards, Testbed, open_testbed
from quicrig.lanes.hardware.abilities import TITLES, Demand
from quicrig.lanes.hardware.proof import Proof
from quicrig.lanes.lane import LaneSpec
from quicrig.lanes.machine import describe_machine
from quicrig.planning.profiles import Profile
from quicrig.results.model import CardInfo, Run
from quicrig.results.redaction import ADDRESS, Redactor
from quicrig.stacks.images import INFRASTRUCTURE, Builder, prover_recipe

# What a datapath says of itself that tells how the card took it.
_TELLING = ("driver", "xdp_mode", "zerocopy", "gso", "gro", "checksums", "pause", "dpdk_version")
# Of IPv4 and of PCI, and the interface's name that a label puts behind the latter.
_ADDRESSES = re.compile(
    r"\b(?:\d{1,3}\.){3}\d{1,3}\b|\b[0-9a-f]{4,}:[0-9a-f]{2}:[0-9a-f]{2}\.\d(?: \([^)]*\))?"
)


@dataclass(frozen=True)
class CardReport:
    findings: list[Finding]
    # It names no host and no address.
    text: str


def prove_cards(docker: Docker, profile: Profile, file: Path, progress: Progress) -> CardReport:
    with open_testbed(profile, file, docker) as testbed:
        demands, untried = _what_can_be_tried(testbed)
        testbed.expect(demands)
        testbed.require_usable()
        proofs, cards = _proofs(testbed, demands, docker, progress)
        findings: dict[Role, list[Finding]] = {role: [] for role in ROLES}
        for role in ROLES:
            for datapath, title in TITLES.items():
                findings[role].append(
                    _finding(role, title, proof)
                    if (proof := proofs.get((role, datapath)))
                    else Finding("note", f"not tried: {untried[role, datapath]}")
                )
        lines = [f"quicrig {__version__}, Python {platform.python_version()}"]
        for role in ROLES:
            lines += ["", *_card_lines(testbed, role, cards[role])]
            lines += [f"  {finding.level}: {finding.text}" for finding in findings[role]]
    values = profile.model_dump(mode="json", exclude_defaults=True)
    hidden = Redactor([Run(id="", profile_values=values, cells=())]).text("\n".join(lines))
    everything = [finding for role in ROLES for finding in findings[role]]
    return CardReport(everything, _ADDRESSES.sub(ADDRESS, hidden) + "\n")


def _what_can_be_tried(
    testbed: Testbed,
) -> tuple[dict[Role, list[Demand]], dict[tuple[Role, str], str]]:
    """A host that DPDK cannot use may still serve the other datapaths."""
    demands, untried = testbed.usual_demands(TITLES)
    testbed.expect(demands)
    mistakes = testbed.mistakes()
    for role in ROLES:
        if refused := [mistake for mistake in mistakes if mistake.where[0] == role]:
            demands[role] = [demand for demand in demands[role] if demand.datapath != "dpdk"]
            untried[role, "dpdk"] = str(refused[0])
    return demands, untried


def _proofs(
    testbed: Testbed, demands: Mapping[Role, list[Demand]], docker: Docker, progress: Progress
) -> tuple[dict[tuple[Role, str], Proof], dict[Role, CardInfo]]:
    Builder(docker, progress).ensure([INFRASTRUCTURE["tools"], prover_recipe()])
    owner, tools = Owner.this_process(), INFRASTRUCTURE["tools"].reference
    spec = LaneSpec(f"doctor-{owner.pid}", owner.label(), tools, None, 0)
    labels = labels_of(spec.run_id)
    cards = Cards(testbed, spec, [], describe_machine(docker, tools, labels), progress)
    sharing = Sharing(docker, tools, labels, False, progress.say, threading.Event())
    with sharing.measuring(), cards.borrowed():
        lane = cards.new_lane()
        try:
            lane.start()
            proofs = {
                (role, demand.datapath): cards.proof(lane, role, demand)
                for role in ROLES
                for demand in demands[role]
            }
        finally:
            lane.close()
    assert cards.hardware is not None, "kernel sockets are always tried"
    return proofs, {"server": cards.hardware.server, "client": cards.hardware.client}


def _finding(role: Role, title: str, proof: Proof) -> Finding:
    told = ", ".join(f"{key}={proof.effective[key]}" for key in _TELLING if key in proof.effective)
    text = proof.problem or f"full-size frames cross the {role}'s card both ways with {title}"
    return Finding("problem" if proof.problem else "ok", f"{text} ({told})" if told else text)


def _card_lines(testbed: Testbed, role: Role, card: CardInfo) -> Iterator[str]:
    end, facts = testbed.end(role), testbed.site(role).station.facts
    known = end.driver.tried if end.driver.is_known else "unknown to quicrig"
    yield f"The {role}: {'a whole port' if end.vf is None else 'a VF'} of {card.model}"
    yield f"  driver {end.driver.name} ({known}), firmware {card.firmware or 'unknown'}"
    yield f"  Linux {card.kernel} on {card.cpu}, with {len(facts.cpus_by_node)} NUMA nodes"
    speed = f"{card.speed_mbps} Mbit/s" if card.speed_mbps else "speed unknown"
    iommu = "an IOMMU" if end.port.iommu_group else "no IOMMU"
    yield f"  MTU {card.mtu}, {speed}, flow control {card.pause or 'unknown'}, {iommu}"
