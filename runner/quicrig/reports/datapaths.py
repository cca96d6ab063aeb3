"""A figure by stack and datapath: which cells belong in one chart, and against what. No I/O.

The page chooses among the runs that its reader ticks, so web/assets/core/ways.js repeats the
choice. Which way a cell stands for, and every figure, come from here.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from quicrig.reports.shown import Shown, settings_text
from quicrig.results.model import Role

_OFFLOADS: dict[str, Role] = {"gso": "server", "gro": "client"}
_BYPASSES = {"xdp": "AF_XDP", "dpdk": "DPDK"}
_POLLING = "busy polling"
_ORDER = ("Plain sockets", "GRO sockets", "GSO sockets", "GSO+GRO sockets", "Sockets", _POLLING)
_ORDER_WITH_BYPASSES = (*_ORDER, *_BYPASSES.values())


class Way(NamedTuple):
    """How a stack that met itself sent its packets."""

    stack: str
    label: str
    rank: int
    # What else must be equal within a chart.
    settings: str
    machine: str


@dataclass(frozen=True)
class Bar:
    label: str
    shown: Shown


@dataclass(frozen=True)
class Chart:
    baseline: str
    stacks: dict[str, list[Bar]]


def way_of(shown: Shown) -> Way | None:
    cell, datapath = shown.cell, shown.stack("server").datapath
    if cell.server != cell.client or not (shown.is_direct and shown.headline.name in shown.figures):
        return None
    if cell.server not in shown.run.stacks:
        datapath = next((each for each in _BYPASSES if cell.server.endswith(f"-{each}")), "udp")
    if not (label := _sockets(shown) if datapath == "udp" else _BYPASSES.get(datapath)):
        return None
    rest = {k: v for k, v in cell.essential_settings.items() if k.split(".")[-1] not in _OFFLOADS}
    rank, stack = _ORDER_WITH_BYPASSES.index(label), cell.server.removesuffix(f"-{datapath}")
    if rest.pop("busy_poll", "") == "on" and datapath == "udp":
        label, rank = f"{label}, {_POLLING}", _ORDER.index(_POLLING)
    return Way(stack, label, rank, settings_text(rest), shown.machine)


def _sockets(shown: Shown) -> str:
    """By what was in effect. A stock image does not say."""
    cell, states = shown.cell, {}
    for name, role in _OFFLOADS.items():
        report = getattr(cell.samples[0], role) if cell.samples else None
        asked = cell.settings.get(f"{role}.{name}") or cell.settings.get(name)
        states[name.upper()] = (report and report.effective.get(name)) or asked
    if not set(states.values()) <= {"on", "off"}:
        return "Sockets"
    used = [name for name, state in states.items() if state == "on"]
    return f"{'+'.join(used) or 'Plain'} sockets"


def datapath_charts(cells: Iterable[Shown]) -> list[Chart]:
    """`cells` come oldest first. The fullest chart comes first, and one with one way is none."""
    groups = defaultdict(list)
    for shown in cells:
        if way := way_of(shown):
            groups[shown.cell.test, way.settings, way.machine].append((way, shown))
    charts = filter(None, map(_chart, groups.values()))
    return sorted(charts, key=lambda chart: -sum(map(len, chart.stacks.values())))


def _chart(members: Sequence[tuple[Way, Shown]]) -> Chart | None:
    def name_of(way: Way, shown: Shown) -> str:
        link = shown.cell.link
        profiles = {other.profile for _, other in members if other.cell.link == link}
        place = shown.profile if len(profiles) > 1 or not link else link
        return f"{way.label} on {place}" if place else way.label

    latest = {(way.stack, name_of(way, shown)): shown for way, shown in members}
    ranks = {name_of(way, shown): way.rank for way, shown in members}
    names = sorted(ranks, key=lambda name: (ranks[name], name.endswith(" memif"), name))
    if len(names) < 2:
        return None
    on_sockets = [name for name in names if ranks[name] < len(_ORDER)] or names
    baseline = max(on_sockets, key=lambda name: sum(own == name for _, own in latest))
    stacks = {
        stack: [Bar(name, latest[stack, name]) for name in names if (stack, name) in latest]
        for stack in sorted({stack for stack, _ in latest})
    }
    return Chart(baseline, stacks)
