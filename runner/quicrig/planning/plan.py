"""Turns a choice into cells, and marks those that cannot run. No I/O."""

import dataclasses
import hashlib
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from urllib.parse import quote

from quicrig.evidence import ROLES
from quicrig.planning.cell import Cell
from quicrig.planning.profiles import Attachment, Profile
from quicrig.planning.selection import Choice
from quicrig.planning.settings import SETTINGS, Choices, Settings, combinations, for_role, for_test
from quicrig.planning.shaping import DEFAULT_BANDWIDTH
from quicrig.planning.shards import cells_of
from quicrig.results.keys import CellKey
from quicrig.results.model import Collector
from quicrig.stacks.entries import Entry, Stack
from quicrig.testcase import GiB, TestCase

_MAX_FOLDER_NAME = 100
# A larger download is a file of the second size, repeated. That is still larger than any cache.
_LARGEST_FILE_BYTES, _REPEATED_FILE = 8 * GiB, "1GiB"
# What upstream's contract covers.
_EVERY_IMAGE = {("http", "0.9"), ("http", "3"), ("sink", "file"), ("version", "1")}


@dataclass(frozen=True)
class Plan:
    choice: Choice
    # Those of this shard, and the keys of those of all shards.
    cells: list[Cell]
    matrix: list[CellKey]

    @property
    def runnable(self) -> list[Cell]:
        return [cell for cell in self.cells if not (cell.skip_reason or cell.image_problem)]

    def skipping(self, obstacle: Callable[[Cell], str]) -> "Plan":
        """For what only the hosts can tell."""
        cells = [
            dataclasses.replace(cell, skip_reason=cell.skip_reason or obstacle(cell))
            for cell in self.cells
        ]
        return dataclasses.replace(self, cells=cells)

    def with_images(self, built: Mapping[str, Entry]) -> "Plan":
        """The same cells, with entries that know their images."""

        def renewed(stack: Stack) -> Stack:
            return Stack(built.get(stack.entry.name, stack.entry), stack.datapath)

        cells = [
            dataclasses.replace(cell, server=renewed(cell.server), client=renewed(cell.client))
            for cell in self.cells
        ]
        return Plan(self.choice.with_entries({**self.choice.entries, **built}), cells, self.matrix)


def make_plan(choice: Choice) -> Plan:
    matrix = cells_for(
        choice.lineup.pairs, choice.tests, choice.settings, choice.profile, choice.selection.collect
    )
    return Plan(choice, cells_of(choice.shard, matrix), [cell.key for cell in matrix])


def duration_s(cells: Sequence[Cell], jobs: int) -> float:
    """Simulated cells run side by side, and the others alone."""
    simulated = [cell for cell in cells if not (cell.is_direct or cell.skip_reason)]
    longest_s = max((cell.expected_s for cell in simulated), default=0)
    shared_s = max(longest_s, sum(cell.total_s for cell in simulated) / jobs)
    return shared_s + sum(cell.total_s for cell in cells if cell.is_direct)


def cells_for(
    pairs: Sequence[tuple[Stack, Stack]],
    tests: Iterable[TestCase],
    choices: Choices,
    profile: Profile,
    collect: tuple[Collector, ...] = (),
) -> list[Cell]:
    """`pairs` holds servers with their clients."""
    variants = [variant for test in tests for variant in _variants(test, choices)]
    cells = []
    for (server, client), pair_folder in zip(pairs, _pair_folders(pairs), strict=True):
        for test, settings, test_folder in variants:
            cell = Cell(server, client, test, settings, f"{pair_folder}/{test_folder}")
            cell = _with_repeated_file(_in_common_http(_with_implied_by_shape(cell)))
            reason = _protocol_obstacle(cell) or _ability_obstacle(cell)
            reason = reason or _link_obstacle(cell, profile) or _setting_obstacle(cell)
            is_at_rest = test.perf and test.perf.workload == "idle"
            collected = collect if cell.is_direct and not is_at_rest else ()
            cells.append(dataclasses.replace(cell, skip_reason=reason, collect=collected))
    return cells


def _variants(test: TestCase, choices: Choices) -> list[tuple[TestCase, Settings, str]]:
    """A sweep over a setting that does not concern the test leaves it one cell."""
    own = for_test(choices, test)
    swept = [key for key, values in own.items() if len(values) > 1]
    return [
        (test, settings, folder_name(",".join([test.name, *(f"{k}={settings[k]}" for k in swept)])))
        for settings in combinations(own)
    ]


def _pair_folders(pairs: Sequence[tuple[Stack, Stack]]) -> list[str]:
    """Upstream's `server_client`, unless underscores or letter case make two pairs alike."""
    names = [f"{folder_name(server.name)}_{folder_name(client.name)}" for server, client in pairs]
    counts = Counter(name.casefold() for name in names)
    return [
        name if counts[name.casefold()] == 1 else f"{name}~{_tag(repr((server.name, client.name)))}"
        for name, (server, client) in zip(names, pairs, strict=True)
    ]


def folder_name(text: str) -> str:
    escaped = quote(text, safe="=,+", errors="backslashreplace")
    if escaped.startswith((".", "-")):
        escaped = f"%{ord(escaped[0]):02X}{escaped[1:]}"
    if len(escaped) > _MAX_FOLDER_NAME:
        return f"{escaped[: _MAX_FOLDER_NAME - 9]}~{_tag(escaped)}"
    return escaped


def _tag(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:8]


def _in_common_http(cell: Cell) -> Cell:
    """HTTP/0.9 is the default for files, and `perf` for requests.

    A pair that lacks its default gets what it has, and the cell's settings say so.
    """
    entries = [cell.stack(role).entry for role in ROLES]
    has_old_http = all("0.9" in entry.http_versions for entry in entries)
    is_plain_server = not (cell.server.is_tuned or cell.server.can("perf"))
    lacks_default = is_plain_server if cell.test.perf else not has_old_http
    is_open = SETTINGS["http"].concerns(cell.test) and "http" not in cell.settings
    if is_open and lacks_default and not any(entry.is_tcp for entry in entries):
        http = "0.9" if has_old_http else "3"
        return dataclasses.replace(cell, settings={**cell.settings, "http": http})
    return cell


def _with_implied_by_shape(cell: Cell) -> Cell:
    """Every link has a rate, and a queue that marks needs endpoints that let it."""
    if cell.shape is None:
        return cell
    implied = {"bandwidth": DEFAULT_BANDWIDTH}
    is_ecn_open = not any("ecn" in for_role(cell.settings, role) for role in ROLES)
    if cell.shape.aqm == "ecn" and is_ecn_open:
        implied |= {"ecn": "on"} if all(cell.stack(r).understands("ecn") for r in ROLES) else {}
    return dataclasses.replace(cell, settings={**cell.settings, **implied, **cell.settings})


def _with_repeated_file(cell: Cell) -> Cell:
    is_large = sum(cell.file_sizes) > _LARGEST_FILE_BYTES and cell.sink != "file"
    if is_large and cell.can_repeat and "file_size" not in cell.settings:
        return dataclasses.replace(cell, settings={**cell.settings, "file_size": _REPEATED_FILE})
    return cell


def _ability_obstacle(cell: Cell) -> str:
    if cell.test.perf and not (cell.client.is_tuned and cell.client.can("perf")):
        return f"{cell.client.name} cannot be the client: that needs a tuned image with `perf`"
    if cell.speaks_perf and not cell.server.can("perf"):
        return f"{cell.server.name} does not declare the ability `perf`"
    if cell.test.perf and not cell.speaks_perf and cell.settings.get("request", "0") != "0":
        return "over HTTP a request is a GET, so it cannot have the size that `request` gives"
    for role in ROLES if cell.repeated_bytes else ():
        if not cell.stack(role).can("repeat"):
            return f"{cell.stack(role).name} does not declare `repeat`, which `file_size` needs"
    if cell.repeated_bytes and cell.sink == "file":
        return "a file that is repeated cannot be stored, so `file_size` needs another `sink`"
    return ""


def _protocol_obstacle(cell: Cell) -> str:
    http = cell.settings.get("http")
    for role in ROLES:
        stack = cell.stack(role)
        is_baseline = cell.is_direct and cell.server.entry.is_tcp == cell.client.entry.is_tcp
        if stack.entry.is_tcp and not is_baseline:
            return f"{stack.name} speaks TCP: it is a baseline for bulkgoodput, against itself"
        if http and (stack.entry.is_tcp or http not in stack.entry.http_versions):
            return f"{stack.name} cannot speak HTTP/{http}"
        if cell.settings.get("version") == "vreverso" and not stack.understands("version"):
            return f"{stack.name} cannot speak VReverso"
    return ""


def _link_obstacle(cell: Cell, profile: Profile) -> str:
    if cell.shape and profile.server.attachment != Attachment.VETH:
        kind = "cards" if profile.is_on_cards else "a memif"
        return f"only a veth can be shaped, and this profile joins the endpoints by {kind}"
    for role in ROLES:
        stack = cell.stack(role)
        offered = stack.entry.declared("datapaths") if stack.is_tuned else []
        if stack.entry.baseline_of and stack.datapath not in ("udp", *offered):
            return f"the baseline of {stack.judged_name} does not have that datapath"
        is_memif = cell.is_direct and profile.side(role).attachment == Attachment.MEMIF
        if is_memif and stack.datapath != "dpdk":
            return f"a memif joins DPDK endpoints only, and {stack.name} is not one"
        stall = cell.dpdk(role, profile.side(role).dpdk).why_memif_stalls if is_memif else ""
        if stall and role == "server":
            return stall
        mtu = profile.mtu_of(role)
        if profile.is_on_cards and int(cell.settings.get("mtu", mtu)) > mtu:
            return f"the profile gives the {role}'s card an MTU of {mtu}, and no more"
    return ""


def _setting_obstacle(cell: Cell) -> str:
    """A setting that would be ignored skips the cell, rather than mislabel its result."""
    for role in ROLES:
        stack, obeyed = cell.stack(role), {*cell.told(role), *cell.presumed_off(role)}
        for name, value in for_role(cell.settings, role).items():
            is_discarding = (name, value) == ("sink", "none") and stack.entry.discards
            if name in obeyed or is_discarding or value == "auto" or (name, value) in _EVERY_IMAGE:
                continue
            datapath = SETTINGS[name].datapath
            if datapath in (None, stack.datapath):
                return f"{stack.name} does not take the setting {name}={value}"
            is_for_peer = f"{role}.{name}" not in cell.settings and any(
                cell.told(other).get(name) == value for other in ROLES
            )
            if value != "off" and not is_for_peer:
                return f"{name}={value} needs the {datapath} datapath, which {stack.name} is not on"
    return ""
