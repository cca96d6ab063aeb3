"""Turns a selection into cells, and marks those that cannot run. No I/O."""

import dataclasses
import hashlib
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from urllib.parse import quote

from quicrig.basics.errors import UsageError, unknown
from quicrig.basics.units import parse_size
from quicrig.evidence import ROLES, Role
from quicrig.planning.profiles import Attachment, Profile
from quicrig.planning.settings import SETTINGS, Settings, for_role, for_test
from quicrig.results.estimates import MIN_SAMPLES_FOR_INTERVAL
from quicrig.results.model import Collector, Purpose
from quicrig.stacks.entries import Stack
from quicrig.testcase import TestCase

# Large enough for 25 Gbit/s at 1 ms, and small enough that a window fits a socket's buffer.
BULK_WINDOW = "3MiB"
_SLOWEST_EXPECTED_BPS = 100e6
# Upstream's images log every packet, and some are built without optimisation.
_SLOWEST_AWAITED_BPS = 5e6
_USUAL_BULK_BPS = 4e9
# To fetch both endpoints' symbols, and read perf's samples.
_PERF_S = 12
_MAX_FOLDER_NAME = 100
_MAX_REPETITIONS = 50
# What upstream's contract covers.
_EVERY_IMAGE = {("http", "0.9"), ("http", "3"), ("sink", "file"), ("version", "1")}

CellKey = tuple[str, str, str, tuple[tuple[str, str], ...]]


def cell_key(server: str, client: str, test: str, settings: Settings) -> CellKey:
    return server, client, test, tuple(sorted(settings.items()))


def key_name(key: CellKey) -> str:
    server, client, test, settings = key
    listed = f" [{' '.join(f'{name}={value}' for name, value in settings)}]" if settings else ""
    return f"{test}{listed}, server {server}, client {client}"


@dataclass(frozen=True)
class Cell:
    server: Stack
    client: Stack
    test: TestCase
    settings: Settings
    # Where its logs go, relative to the run's directory.
    folder: str = ""
    skip_reason: str = ""
    collect: tuple[Collector, ...] = ()

    @property
    def key(self) -> CellKey:
        return cell_key(self.server.name, self.client.name, self.test.name, self.settings)

    @property
    def is_direct(self) -> bool:
        return self.test.scenario is None

    @property
    def file_sizes(self) -> tuple[int, ...]:
        return (parse_size(self.settings["size"]),) if "size" in self.settings else self.test.files

    @property
    def repetitions(self) -> int:
        return int(self.settings.get("repetitions", self.test.repetitions or 1))

    @property
    def max_repetitions(self) -> int:
        """Where the quest for a `precision` ends."""
        return int(self.settings.get("max_repetitions", _MAX_REPETITIONS))

    @property
    def rounds(self) -> list[tuple[Purpose, int]]:
        """Each start of the endpoints that is sure to be needed, with its number among its kind."""
        is_thorough = self.is_direct and self.repetitions >= MIN_SAMPLES_FOR_INTERVAL
        counts: dict[Purpose, int] = {
            "warmup": int(self.settings.get("warmup", is_thorough)),
            "result": self.repetitions,
        }
        for collector in self.collect:
            counts[collector] = 1
        return [(purpose, n) for purpose, count in counts.items() for n in range(1, count + 1)]

    @property
    def total_s(self) -> float:
        reading_s = _PERF_S if "perf" in self.collect else 0
        return 0 if self.skip_reason else self.expected_s * len(self.rounds) + reading_s

    @property
    def most_further_s(self) -> float:
        """What the quest for a `precision` can add to `total_s`."""
        is_open = "precision" in self.settings and not self.skip_reason
        return self.expected_s * max(0, self.max_repetitions - self.repetitions) if is_open else 0

    @property
    def timeout_s(self) -> float:
        transfer_s = 8 * sum(self.file_sizes) / _SLOWEST_EXPECTED_BPS if self.is_direct else 0
        return float(self.settings.get("timeout", self.test.timeout_s + transfer_s))

    def overtime_s(self, waited_s: float, before_bytes: int, received_bytes: int) -> float:
        """How much longer a download is given, which has gone from one count to the other."""
        is_moving = 8 * (received_bytes - before_bytes) >= _SLOWEST_AWAITED_BPS * waited_s
        is_endless = received_bytes > 2 * sum(self.file_sizes)
        is_open = is_moving and not is_endless and "timeout" not in self.settings
        return self.test.timeout_s if is_open else 0

    @property
    def expected_s(self) -> float:
        """For one repetition, start-up included."""
        bulk_s = 8 * sum(self.file_sizes) / _USUAL_BULK_BPS
        return 1 + (bulk_s if self.is_direct else self.test.expected_s)

    @property
    def sink(self) -> str:
        default = "hash" if self.is_direct and self.client.understands("sink") else "file"
        return self.settings.get("sink", default)

    def stack(self, role: Role) -> Stack:
        return self.server if role == "server" else self.client

    def told(self, role: Role) -> dict[str, str]:
        """The settings that an endpoint is given, by bare name."""
        stack = self.stack(role)
        defaults = {"window": BULK_WINDOW, "sink": self.sink} if self.is_direct else {}
        return {
            name: value
            for name, value in for_role({**defaults, **self.settings}, role).items()
            if stack.understands(name) and SETTINGS[name].datapath in (None, stack.datapath)
        }


def select_stacks(
    role: Role, names: Sequence[str], stacks: Mapping[str, Stack], included: str = ""
) -> list[Stack]:
    """With no names, every stack that has the role. One that needs naming must be `included`."""
    able = {name: stack for name, stack in stacks.items() if role in stack.entry.roles}
    by_folded = {name.casefold(): name for name in stacks}
    chosen = {}
    for word in names:
        name = word if word in stacks else by_folded.get(word.casefold())
        if name is None:
            raise unknown("stack", word, able)
        if name not in able:
            raise UsageError(f"{name!r} cannot be a {role}. Choose from: {', '.join(able)}.")
        chosen[name] = able[name]
    return [*chosen.values()] or [
        stack
        for name, stack in able.items()
        if not stack.must_be_named or name.casefold() == included.casefold()
    ]


def plan(
    pairs: Sequence[tuple[Stack, Stack]],
    tests: Iterable[TestCase],
    combinations: Sequence[Settings],
    profile: Profile,
    collect: tuple[Collector, ...] = (),
) -> list[Cell]:
    """`pairs` holds servers with their clients."""
    variants = [variant for test in tests for variant in _variants(test, combinations)]
    cells = []
    for (server, client), pair_folder in zip(pairs, _pair_folders(pairs), strict=True):
        for test, settings, test_folder in variants:
            cell = Cell(server, client, test, settings, f"{pair_folder}/{test_folder}")
            cell = _in_common_http(cell)
            reason = (
                _protocol_obstacle(cell) or _link_obstacle(cell, profile) or _setting_obstacle(cell)
            )
            collected = collect if cell.is_direct else ()
            cells.append(dataclasses.replace(cell, skip_reason=reason, collect=collected))
    return cells


def _variants(
    test: TestCase, combinations: Sequence[Settings]
) -> list[tuple[TestCase, Settings, str]]:
    """A sweep over a setting that does not concern the test leaves it one cell."""
    distinct = [
        dict(s) for s in dict.fromkeys(tuple(for_test(c, test).items()) for c in combinations)
    ]
    swept = [key for key in distinct[0] if len({settings[key] for settings in distinct}) > 1]
    return [
        (test, settings, folder_name(",".join([test.name, *(f"{k}={settings[k]}" for k in swept)])))
        for settings in distinct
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
    """HTTP/0.9 is the default. A pair that lacks it gets HTTP/3, and the cell's settings say so."""
    entries = [cell.stack(role).entry for role in ROLES]
    lacks_default = any("0.9" not in entry.http_versions for entry in entries)
    is_quic = not any(entry.is_tcp for entry in entries)
    if cell.is_direct and is_quic and lacks_default and "http" not in cell.settings:
        return dataclasses.replace(cell, settings={**cell.settings, "http": "3"})
    return cell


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
    for role in ROLES:
        stack = cell.stack(role)
        is_memif = cell.is_direct and profile.side(role).attachment == Attachment.MEMIF
        if is_memif and stack.datapath != "dpdk":
            return f"a memif joins DPDK endpoints only, and {stack.name} is not one"
        mtu = profile.mtu_of(role)
        if profile.is_on_cards and int(cell.settings.get("mtu", mtu)) > mtu:
            return f"the profile gives the {role}'s card an MTU of {mtu}, and no more"
    return ""


def _setting_obstacle(cell: Cell) -> str:
    """A setting that would be ignored skips the cell, rather than mislabel its result."""
    for role in ROLES:
        stack, told = cell.stack(role), cell.told(role)
        for name, value in for_role(cell.settings, role).items():
            is_discarding = (name, value) == ("sink", "none") and stack.entry.discards
            if name in told or is_discarding or value == "auto" or (name, value) in _EVERY_IMAGE:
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
