"""The two endpoints of one attempt: their containers, and what their holders see of them."""

import dataclasses
import os
import re
import threading
import time
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

from quicrig.basics.errors import HostError
from quicrig.evidence import ROLES, Received, Role
from quicrig.hosts.docker import MEMLOCK_OPTION
from quicrig.lanes import contract
from quicrig.lanes.attach import Needs
from quicrig.lanes.container import Container
from quicrig.lanes.lane import CAPTURE_FILE, Lane
from quicrig.planning.cell import Cell
from quicrig.planning.limits import MAX_LOG_BYTES, kept_log_bytes, limits_of
from quicrig.running.judge import Ending
from quicrig.testcase import KiB, MiB

# What verdicts and measurements rest on.
_NEVER_CUT = (f"/logs/{contract.KEYLOG_FILE}", f"/logs/{contract.REPORT_FILE}", CAPTURE_FILE)
_LIMIT_PERIOD_S = 1
_LOG_END_BYTES = 128 * KiB
_MAX_READ_LOGS = 20
_NO_WORDS = re.compile(rf"^qlog/|\.s?qlog|^{contract.KEYLOG_FILE}$|^{contract.REPORT_FILE}$")


@dataclass(frozen=True)
class Logged:
    kept_bytes: int
    dropped_bytes: int

    @property
    def notes(self) -> list[str]:
        written, kept = (self.kept_bytes + self.dropped_bytes) / MiB, self.kept_bytes / MiB
        note = (
            f"of {written:,.0f} MiB in /logs, {kept:,.0f} MiB are kept: the largest files are cut"
        )
        return [note] if self.dropped_bytes else []


class Endpoints:
    def __init__(self, lane: Lane, cell: Cell, on_exit: threading.Event) -> None:
        self._lane, self._cell = lane, cell
        self.containers = {
            role: Container(lane.engines[role].docker, f"{lane.name}-{role}", on_exit)
            for role in ROLES
        }
        # Known once they have been stopped.
        self.logged: dict[Role, Logged] = {}
        self._next_look = time.monotonic() + _LIMIT_PERIOD_S

    def image_id(self, role: Role) -> str:
        image = self._cell.stack(role).entry.found
        assert image is not None, "a cell whose image is missing is never run"
        return image.id

    def create(
        self, role: Role, needs: Needs, files: Iterable[str], further: Mapping[str, str]
    ) -> None:
        """`further` holds more variables."""
        lane, limits = self._lane, limits_of(self._cell)
        variables = {**contract.variables(self._cell, role, files, needs, os.environ), **further}
        options = contract.container_options(lane.name, role, needs, limits, variables, lane.labels)
        options += [*needs.options, *([MEMLOCK_OPTION] if lane.grants_memlock(role) else [])]
        image = lane.engines[role].image(self.image_id(role))
        self.containers[role].create(options, image, contract.resources(needs, limits))

    def watch(self) -> None:
        for role, container in self.containers.items():
            self._lane.holders[role].call(
                "start_watch", container=container.id, kept_bytes=MAX_LOG_BYTES, spared=_NEVER_CUT
            )

    def are_done(self) -> bool:
        """One has exited, or forks without end and takes the CPU from the other lanes."""
        self._lane.require_holders()
        if any(container.status is not None for container in self.containers.values()):
            return True
        if not self._cell.has_emulated_link or time.monotonic() < self._next_look:
            return False
        if (simulator := self._lane.holders["sim"]).call("has_service_ended"):
            link = "shaped link" if self._cell.shape else "simulator"
            raise HostError(f"the {link} has stopped: {simulator.call('stop_service')}")
        if not self._cell.is_direct and any(map(self._was_refused_a_process, ROLES)):
            return True
        self._next_look = time.monotonic() + _LIMIT_PERIOD_S
        return False

    def stop(self) -> dict[Role, Ending]:
        endings = {}
        self._lane.require_holders()
        for role in reversed(ROLES):
            container = self.containers[role]
            container.stop()
            # Asking also shows up an engine that has gone, and has taken the endpoint with it.
            start_error, ran_out_of_memory = container.faults()
            endings[role] = Ending(
                status=None if container.was_signalled else container.status,
                output=container.console.text(),
                start_error=start_error,
                stopped_status=container.status if container.was_signalled else None,
                ran_out_of_memory=ran_out_of_memory,
                was_refused_a_process=self._was_refused_a_process(role),
            )
            kept_bytes = kept_log_bytes(self._cell)
            sizes = self._lane.holders[role].call("stop_watch", kept_bytes=kept_bytes)
            self.logged[role] = Logged(*sizes)
        return endings

    def log_bytes(self, role: Role) -> int:
        logged = self.logged[role]
        return logged.kept_bytes + logged.dropped_bytes + self.containers[role].console.size

    def _was_refused_a_process(self, role: Role) -> bool:
        return bool(self._lane.holders[role].call("was_refused_a_process"))


def with_logs(ending: Ending, folder: Path) -> Ending:
    """A crash, or a shell's "not found", may have gone to a file."""
    files = [path.relative_to(folder) for path in folder.rglob("*") if path.is_file()]
    texts = [file for file in files if not _NO_WORDS.search(file.as_posix())]
    logs = {}
    for file in sorted(texts, key=lambda file: (len(file.parts), file))[:_MAX_READ_LOGS]:
        with (folder / file).open("rb") as opened:
            start = opened.read(_LOG_END_BYTES)
            opened.seek(max(len(start), (folder / file).stat().st_size - _LOG_END_BYTES))
            logs[file.as_posix()] = (start + opened.read()).decode(errors="replace")
    return dataclasses.replace(ending, logs=logs)


def received_by(counters: Mapping[str, int]) -> Received:
    """`counters` are a holder's. A datagram counts even if no socket took it."""
    kinds = ("InDatagrams", "NoPorts", "InErrors")
    datagrams = sum(counters[family + kind] for family in ("Udp", "Udp6") for kind in kinds)
    marks = ("InECT0Pkts", "InECT1Pkts", "InCEPkts")
    marked = sum(counters[family + mark] for family in ("IpExt", "Ip6") for mark in marks)
    return Received(datagrams, max(0, counters["TcpInSegs"] - counters["LoInPackets"]), marked)
