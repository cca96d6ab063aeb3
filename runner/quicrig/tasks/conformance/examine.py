"""Runs an image against known good peers in each role, and gathers what it did."""

import dataclasses
import filecmp
import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from quicrig.basics.errors import UsageError
from quicrig.basics.inputs import as_text
from quicrig.basics.progress import Progress
from quicrig.evidence import ROLES, Role
from quicrig.hosts.docker import Docker
from quicrig.lanes.contract import KEYLOG_FILE
from quicrig.planning.settings import SETTINGS
from quicrig.reports.tables import attempt_line
from quicrig.results.causes import cause_of
from quicrig.results.model import CellResult, Options, Outcome, Selection, load_run
from quicrig.running.run import Request, perform
from quicrig.stacks.entries import MANIFEST_FILE, ROLES_BY_WORD, Entry, built_in_entries, stacks_of
from quicrig.stacks.images import INFRASTRUCTURE, Builder, recipe_of
from quicrig.stacks.pulling import inspected
from quicrig.stacks.stack_files import is_own_stack, own_entry, require_image_name
from quicrig.tasks.conformance import cases
from quicrig.tasks.conformance.findings import (
    BASIC_CASES,
    WORKLOAD_CASES,
    Seen,
    direct_points,
    further_point,
    simulated_points,
)
from quicrig.tasks.conformance.labels import labels_point
from quicrig.tasks.conformance.points import Point, Status
from quicrig.tasks.conformance.rights import unchecked

# They share no QUIC or TLS code, and an image that suits one may well fail with the other.
PEERS = ("quiche", "picoquic")
# What the image is called in the runs.
SUBJECT = "checked"
# Values that are no default, and that any library which takes the setting can honour.
_TRIAL_SETTINGS = {
    **dict.fromkeys(("gso", "gro", "batch", "ecn", "zerocopy", "hugepages"), "off"),
    "window": "2MiB",
}
# No figure is kept, so noise does no harm.
_ONCE = ("warmup=0", "retakes=0")
# A clock is checked only loosely in less than 0.4 s, and a short trial understates the rate.
_CLOCK_S, _CLOCK_MIB = 1.5, (4, 2048)
_MAX_KEYLOG_BYTES = 1 << 20


def named_entry(word: str) -> Entry:
    """A stack's folder or manifest, a built-in stack, or else any image."""
    path = Path(word)
    if path.is_file() and is_own_stack(path):
        return own_entry(path)
    if word and (path / MANIFEST_FILE).is_file():
        return own_entry(path / MANIFEST_FILE)
    if word.startswith((".", "/")):
        raise UsageError(f"{word} is not a folder with a {MANIFEST_FILE}. Check the path.")
    require_image_name(word, "stack check")
    return built_in_entries().get(word.removeprefix("quicrig/"), Entry(SUBJECT, word))


def obtain(entry: Entry, docker: Docker, progress: Progress) -> Entry:
    """Builds or pulls the image, and reads its labels."""
    if entry.is_built_in:
        Builder(docker, progress).ensure([INFRASTRUCTURE["base"], recipe_of(entry)])
    found = inspected({SUBJECT: Entry(SUBJECT, entry.image)}, docker, pull=[SUBJECT])[SUBJECT]
    if found.problem:
        raise UsageError(f"{found.problem.rstrip('.')}. Check the name, or build the image first.")
    if found.is_tcp:
        raise UsageError(f"{entry.image} speaks TCP, and the contract is about QUIC.")
    roles = entry.roles if entry.is_built_in else ROLES_BY_WORD.get(found.label("role"), ROLES)
    return dataclasses.replace(found, roles=roles)


def names_by_datapath(entry: Entry) -> dict[str, str]:
    """The stacks that the image offers, kernel sockets first."""
    return {stack.datapath: name for name, stack in stacks_of({SUBJECT: entry}).items()}


@dataclass(frozen=True)
class Examination:
    entry: Entry
    # Those to be tried, of the ones that it offers.
    datapaths: Sequence[str]
    directory: Path
    timeout_s: float
    docker: Docker
    progress: Progress

    def points(self) -> list[Point]:
        self._implementations.write_text(json.dumps({SUBJECT: {"image": self.entry.image}}))
        # With no datapath that quicrig knows, there is nothing to run.
        roles = self.entry.roles if self._stacks else ()
        return [
            labels_point(self.entry),
            *(point for role in roles for point in self._in_role(role)),
            *unchecked(d for d in names_by_datapath(self.entry) if d not in self.datapaths),
        ]

    @property
    def _implementations(self) -> Path:
        return self.directory.absolute() / "implementations.json"

    @property
    def _stacks(self) -> dict[str, str]:
        return {d: name for d, name in names_by_datapath(self.entry).items() if d in self.datapaths}

    def _in_role(self, role: Role) -> list[Point]:
        stacks = list(self._stacks.values())
        tests = [*BASIC_CASES, "ipv6", f"unknown-{role}"]
        tests += ["unknown-without-urls"] if role == "client" else []
        cells = self._run(role, role, stacks[:1], PEERS, tests)[stacks[0]]
        points, peer = simulated_points(role, cells, self.entry.is_tuned)
        if not peer:
            return [
                *points,
                Point("bulk", Status.SKIPPED, "an earlier point must hold first", role),
            ]
        declared = self.entry.declared("settings") if self.entry.is_tuned else []
        settings = [
            f"{name}={value}"
            for name, value in _TRIAL_SETTINGS.items()
            if name in declared and SETTINGS[name].datapath in (None, *self._stacks)
        ]
        prefixed = [f"{role}.{item}" for item in settings]
        seen = self._run(f"{role}-direct", role, stacks, [peer], ["direct"], prefixed)
        by_datapath = {datapath: seen[name][0] for datapath, name in self._stacks.items()}
        working = {d: each for d, each in by_datapath.items() if each.outcome == Outcome.PASSED}
        return [
            *points,
            *direct_points(role, by_datapath, settings),
            *self._on_other_links(role, peer, working),
            *(self._in_measurements(role, peer, *next(iter(working.items()))) if working else ()),
        ]

    def _on_other_links(
        self, role: Role, peer: str, working: Mapping[str, Seen]
    ) -> Iterator[Point]:
        if bypassing := {d: self._stacks[d] for d in working if d != "udp"}:
            seen = self._run(f"{role}-ipv6", role, [*bypassing.values()], [peer], ["direct6"])
            for datapath, stack in bypassing.items():
                yield further_point("ipv6", datapath, seen[stack][0], "IPv6 works too")
        if stack := bypassing.get("dpdk", ""):
            peers = [f"{peer}-dpdk"]
            seen = self._run(f"{role}-memif", role, [stack], peers, ["direct"], (), "local-memif")
            yield further_point("memif", "", seen[stack][0], "DPDK works over shared memory too")

    def _in_measurements(
        self, role: Role, peer: str, datapath: str, trial: Seen
    ) -> Iterator[Point]:
        stack, abilities = self._stacks[datapath], self.entry.declared("abilities")

        def run(name: str, tests: Sequence[str], *settings: str) -> list[Seen]:
            return self._run(f"{role}-{name}", role, [stack], [peer], tests, (*_ONCE, *settings))[
                stack
            ]

        if role == "client" and self.entry.is_tuned:
            least, most = _CLOCK_MIB
            mebibytes = min(most, max(least, round(_CLOCK_S * trial.goodput_mbps / 8)))
            [seen] = run("clock", ["bulkgoodput"], f"size={mebibytes}MiB")
            yield further_point("clock", "", seen, f"its time for {mebibytes} MiB is the link's")
        if "repeat" in abilities:
            [seen] = run("repeat", ["bulkgoodput"], "size=4MiB", "file_size=1MiB")
            yield further_point("repeat", "", seen, "a repeated file arrives intact")
        for seen in run("workloads", WORKLOAD_CASES) if "perf" in abilities else ():
            yield further_point("workload", seen.case, seen, "both sides' counts agree")

    def _run(
        self,
        name: str,
        role: Role,
        stacks: Sequence[str],
        peers: Sequence[str],
        tests: Sequence[str],
        settings: Sequence[str] = (),
        profile: str = "local",
    ) -> dict[str, list[Seen]]:
        """By stack."""
        selection = Selection(
            servers=tuple(stacks if role == "server" else peers),
            clients=tuple(stacks if role == "client" else peers),
            tests=tuple(f"contract-{test}" for test in tests),
            settings=(f"timeout={self.timeout_s:g}", *settings),
            profile=profile,
            implementations=str(self._implementations),
            testcases=tuple(cases.__path__),
        )
        request = Request(selection, self.directory / name, Options(saves_files=True))
        perform(request, self.docker, self.progress, attempt_line)
        cells = load_run(request.directory).cells
        return {
            stack: [_seen(role, c, request.directory) for c in cells if getattr(c, role) == stack]
            for stack in stacks
        }


def _seen(role: Role, cell: CellResult, directory: Path) -> Seen:
    [peer] = set(ROLES) - {role}
    case = cell.test.removeprefix("contract-")
    seen = Seen(
        role, cell.outcome, cell.reason, case, getattr(cell, peer), symptom=cause_of(cell).symptom
    )
    if not (cell.attempts and cell.attempts[-1].logs):
        return seen
    folder = directory / cell.attempts[-1].logs
    return dataclasses.replace(
        seen,
        goodput_mbps=next((sample.goodput_mbps or 0 for sample in cell.samples), 0),
        has_downloads=cell.outcome == Outcome.PASSED or _has_downloads(folder),
        keylog=_keylog(folder / role),
        peer_keylog=_keylog(folder / peer),
        has_qlog=any(file.stat().st_size for file in (folder / role).glob("qlog/*")),
    )


def _has_downloads(folder: Path) -> bool:
    """A failed cell has kept both sides' files."""
    served = [file.name for file in folder.glob("server_www/*")]
    same, _, _ = filecmp.cmpfiles(folder / "server_www", folder / "client_downloads", served, False)
    return bool(served) and same == served


def _keylog(logs: Path) -> str:
    if not (logs / KEYLOG_FILE).is_file():
        return ""
    with (logs / KEYLOG_FILE).open("rb") as file:
        return as_text(file.read(_MAX_KEYLOG_BYTES), "replace")
