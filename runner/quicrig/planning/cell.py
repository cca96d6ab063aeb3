"""A cell of the matrix: a server, a client, a test and its settings. No I/O."""

from dataclasses import dataclass, replace
from functools import cached_property

from quicrig.basics.units import format_size, parse_size
from quicrig.evidence import Role
from quicrig.planning import shaping
from quicrig.planning.profiles import Dpdk
from quicrig.planning.settings import OF_WORKLOADS, SETTINGS, Settings, as_told, for_role
from quicrig.planning.workloads import parameters
from quicrig.results.estimates import MIN_SAMPLES_FOR_INTERVAL
from quicrig.results.keys import CellKey, cell_key
from quicrig.results.model import Collector, Purpose, Shape
from quicrig.stacks.entries import Stack
from quicrig.testcase import TestCase

# Large enough for 25 Gbit/s at 1 ms, and small enough that a window fits a socket's buffer.
BULK_WINDOW = "3MiB"
# What tuned endpoints give their sockets unless they are told.
_USUAL_BUFFER_BYTES = 32 * 212_992
_SLOWEST_EXPECTED_BPS = 100e6
# Upstream's images log every packet, and some are built without optimisation.
_SLOWEST_AWAITED_BPS = 5e6
_USUAL_BULK_BPS = 4e9
# On a shaped link, those two rates are at most these shares of what it should carry. Kernel BBR
# leaves some controllers a few percent.
_SLOWEST_EXPECTED_SHARE, _SLOWEST_AWAITED_SHARE = 0.1, 0.01
# To fetch both endpoints' symbols, and read perf's samples.
_PERF_S = 12
_MAX_REPETITIONS = 50
_GROWTHS = (2, 4)
_USUAL_HANDSHAKE_S, _SLOWEST_HANDSHAKE_S = 0.0005, 0.01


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
    # How many times the test's own size its file has, because that was too short to time.
    growth: int = 1

    @property
    def key(self) -> CellKey:
        return cell_key(self.server.name, self.client.name, self.test.name, self.settings)

    @property
    def couple(self) -> CellKey:
        """The key that it shares with the cell in which a baseline takes a stack's place."""
        names = self.server.judged_name, self.client.judged_name
        return cell_key(*names, self.test.name, self.settings)

    @property
    def is_baseline(self) -> bool:
        return bool(self.server.entry.baseline_of or self.client.entry.baseline_of)

    @property
    def image_problem(self) -> str:
        return self.server.entry.problem or self.client.entry.problem

    @property
    def is_direct(self) -> bool:
        return self.test.scenario is None

    @cached_property
    def shape(self) -> Shape | None:
        return shaping.shape_of(self.settings)

    @property
    def has_emulated_link(self) -> bool:
        return not self.is_direct or self.shape is not None

    @property
    def transfer_sizes(self) -> tuple[int, ...]:
        """Of the test's downloads, or of its upload."""
        if "size" in self.settings:
            return (parse_size(self.settings["size"]),)
        if self.shape and self.test.is_bulk:
            return (self.growth * shaping.transfer_bytes(self.shape),)
        return tuple(self.growth * size for size in self.test.files)

    @property
    def file_sizes(self) -> tuple[int, ...]:
        """Of the files that the server is given."""
        if self.test.perf:
            return () if self.speaks_perf else (int(as_told("response", self.perf["response"])),)
        if self.repeated_bytes:
            return (parse_size(self.settings["file_size"]),)
        return self.transfer_sizes

    @property
    def can_repeat(self) -> bool:
        is_download = self.test.is_bulk and not self.test.perf
        return is_download and self.server.can("repeat") and self.client.can("repeat")

    @property
    def repeated_bytes(self) -> int:
        """The size up to which the server repeats its file, or 0."""
        file_size, size = self.settings.get("file_size"), sum(self.transfer_sizes)
        return size if file_size and parse_size(file_size) < size else 0

    @property
    def perf(self) -> dict[str, str]:
        """What the client's workload is given, by the names of the settings."""
        if not self.test.perf:
            return {}
        upload = {"request": str(self.transfer_sizes[0])} if self.test.is_bulk else {}
        chosen = {"response": "1", **parameters(self.test.perf, self.settings), **upload}
        return chosen if self.speaks_perf else chosen | {"request": "0"}

    @property
    def speaks_perf(self) -> bool:
        """The protocol of that name. Otherwise a request is a GET for one file."""
        return self.test.perf is not None and "http" not in self.settings

    @property
    def receiver(self) -> Role:
        return "server" if self.test.perf and self.test.perf.workload == "upload" else "client"

    @property
    def connections(self) -> int:
        return int(self.perf.get("connections", 1))

    @property
    def duration_s(self) -> float:
        """For how long its workload is timed. A transfer takes as long as it needs, and has 0."""
        return float(self.perf.get("duration", 0))

    @property
    def may_grow(self) -> bool:
        return self.test.is_bulk and "size" not in self.settings

    @property
    def grown(self) -> list["Cell"]:
        """The same cell with each larger file that it may have, the smallest first."""
        return [replace(self, growth=n) for n in _GROWTHS if self.may_grow and n > self.growth]

    @property
    def repetitions(self) -> int:
        return int(self.settings.get("repetitions", self.test.repetitions or 1))

    @property
    def max_repetitions(self) -> int:
        """Where the quest for a `precision` ends, or for a verdict against a baseline."""
        return int(self.settings.get("max_repetitions", _MAX_REPETITIONS))

    @property
    def retakes(self) -> int:
        """How many further repetitions may take the place of disturbed ones."""
        return int(self.settings.get("retakes", self.repetitions))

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
        """What a `precision` or a baseline can add to `total_s`. A baseline counts for both."""
        cells = 2 * (self.is_baseline and self.test.is_measurement) + ("precision" in self.settings)
        further = 0 if self.skip_reason else max(0, self.max_repetitions - self.repetitions)
        return self.expected_s * further * cells

    @property
    def timeout_s(self) -> float:
        slowest_bps = self._rate_bps(_SLOWEST_EXPECTED_BPS, _SLOWEST_EXPECTED_SHARE)
        transfer_s = 8 * sum(self.transfer_sizes) / slowest_bps if self.is_direct else 0
        perf_s = self.duration_s + (self.connections - 1) * _SLOWEST_HANDSHAKE_S
        return float(self.settings.get("timeout", self.test.timeout_s + transfer_s + perf_s))

    def overtime_s(self, waited_s: float, before_bytes: int, received_bytes: int) -> float:
        """How much longer a download is given, which has gone from one count to the other."""
        slowest_bps = self._rate_bps(_SLOWEST_AWAITED_BPS, _SLOWEST_AWAITED_SHARE)
        is_moving = 8 * (received_bytes - before_bytes) >= slowest_bps * waited_s
        is_endless = received_bytes > 2 * sum(self.transfer_sizes)
        is_open = is_moving and not is_endless and "timeout" not in self.settings
        return self.test.timeout_s if is_open else 0

    def _rate_bps(self, unshaped_bps: float, share_of_link: float = 1) -> float:
        if self.shape is None:
            return unshaped_bps
        return min(unshaped_bps, share_of_link * shaping.expected_bps(self.shape))

    @property
    def expected_s(self) -> float:
        """For one repetition, start-up included."""
        bulk_s = 8 * sum(self.transfer_sizes) / self._rate_bps(_USUAL_BULK_BPS)
        perf_s = self.duration_s + (self.connections - 1) * _USUAL_HANDSHAKE_S
        return 1 + (bulk_s + perf_s if self.is_direct else self.test.expected_s)

    @property
    def sink(self) -> str:
        if self.test.perf:
            return ""
        default = "hash" if self.test.is_bulk and self.client.understands("sink") else "file"
        return self.settings.get("sink", default)

    def stack(self, role: Role) -> Stack:
        return self.server if role == "server" else self.client

    def told(self, role: Role) -> dict[str, str]:
        """The settings that an endpoint is given, by bare name."""
        stack = self.stack(role)
        defaults = {**self._room_for_flight, "sink": self.sink} if self.is_direct else {}
        return {
            name: value
            for name, value in for_role({**defaults, **self.settings, **self.perf}, role).items()
            if (stack.can("perf") if name in OF_WORKLOADS else stack.understands(name))
            and SETTINGS[name].datapath in (None, stack.datapath)
        }

    @property
    def _room_for_flight(self) -> dict[str, str]:
        window = max(parse_size(BULK_WINDOW), shaping.window_bytes(self.shape) if self.shape else 0)
        buffer = shaping.buffer_bytes(self.shape) if self.shape else 0
        buffers = ("rcvbuf", "sndbuf") if buffer > _USUAL_BUFFER_BYTES else ()
        return {"window": format_size(window), **dict.fromkeys(buffers, format_size(buffer))}

    def logs_congestion(self, role: Role) -> bool:
        """A series is that of the sender's one connection."""
        has_many = self.connections > 1 or "resume" in self.perf
        return self.shape is not None and role != self.receiver and not has_many

    def presumed_off(self, role: Role) -> list[str]:
        """Offloads that are to be off, and that a tuned image has no switch for. It may well lack
        them, which the kernel's counts of a download then confirm."""
        stack, asked = self.stack(role), for_role(self.settings, role)
        is_checked = stack.is_tuned and self.is_direct and not self.test.perf
        undeclared = (name for name in ("gso", "gro") if is_checked and not stack.understands(name))
        return [name for name in undeclared if asked.get(name) == "off"]

    def dpdk(self, role: Role, of_profile: Dpdk) -> Dpdk:
        """The profile's parameters, as the settings change them."""
        told = self.told(role)
        given = {name: told.get(f"dpdk_{name}") for name in Dpdk.model_fields}
        return of_profile.model_copy(update={name: int(n) for name, n in given.items() if n})
