"""Runs one attempt of one cell on a lane."""

import dataclasses
import threading
import time
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from quicrig.basics.errors import Interrupted
from quicrig.evidence import ROLES, Content, Endpoint, Evidence, LinkCounters, LinkReport, Role
from quicrig.lanes import collect
from quicrig.lanes.attach import Wiring
from quicrig.lanes.carrier import Carrier
from quicrig.lanes.lane import Lane
from quicrig.lanes.shaper import Shaper
from quicrig.planning.workloads import in_bytes
from quicrig.results.model import Cause, HardwareInfo, Outcome
from quicrig.running.endpoints import Endpoints, received_by, with_logs
from quicrig.running.explaining import explained
from quicrig.running.judge import (
    UNSUPPORTED_STATUS,
    Ending,
    judge_endings,
    judge_evidence,
    with_endings,
)
from quicrig.running.measuring.costs import with_costs
from quicrig.running.measuring.instruments import Collected, Instruments, period_s
from quicrig.running.measuring.passage import with_passage
from quicrig.running.tally import Trial
from quicrig.testcase import Verdict
from quicrig.trace.keylog import logged_secrets

# What is still on its way when a server exits may complete the client's download.
LAST_PACKETS_S = 3
STOCK_SETUP_TIMEOUT_S = 10
# A stock client's clock is these readings; a tuned client's report is only checked against them.
SAMPLING_PERIOD_S = {True: 0.005, False: 0.002}
_SIMULATOR_FELL_BEHIND = "the simulator could not emulate the link"


@dataclass(frozen=True)
class Conditions:
    """What all attempts of a run share."""

    saves_files: bool
    stop: threading.Event


@dataclass(frozen=True)
class Result:
    verdict: Verdict
    link: str = ""
    judging_s: float = 0
    diagnosing_s: float = 0
    cause: Cause | None = None
    # The simulated or shaped link fell behind, so the attempt says nothing about the endpoints.
    is_unfaithful: bool = False
    hardware: HardwareInfo | None = None
    cores: Mapping[Role, tuple[int, ...]] = dataclasses.field(default_factory=dict)
    collected: Collected = dataclasses.field(default_factory=Collected)


class Execution:
    def __init__(
        self, lane: Lane, trial: Trial, seed: int, directory: Path, conditions: Conditions
    ) -> None:
        """`directory` is the run's."""
        self._lane, self._trial, self._cell, self._seed = lane, trial, trial.cell, seed
        self._directory, self._folder = directory, directory / trial.folder
        self._conditions = conditions
        self._exited = threading.Event()
        self._ended_unix_s = 0.0
        self._endpoints = Endpoints(lane, trial.cell, self._exited)
        self._containers = self._endpoints.containers
        self._shaper: Shaper | None = None

    def run(self, carrier: Carrier) -> Result:
        cell, lane = self._cell, self._lane
        carrier.require_proved(cell, lane)
        with (
            carrier.wired(cell, lane, self._folder) as wiring,
            Instruments(lane, cell, self._trial.purpose, wiring) as instruments,
        ):
            result = self._run_on(wiring, instruments)
        cores = {role: needs.cores for role, needs in wiring.needs.items() if needs.cores}
        return dataclasses.replace(result, hardware=wiring.hardware, cores=cores)

    def _run_on(self, wiring: Wiring, instruments: Instruments) -> Result:
        files = self._lane.furnish(self._cell, wiring)
        with ThreadPoolExecutor(len(ROLES)) as beside:
            try:
                created = [
                    beside.submit(self._create, role, wiring, files, instruments) for role in ROLES
                ]
                try:
                    self._prepare_link(wiring)
                finally:
                    for creation in created:
                        creation.result()
                is_server_ready, waited_s = self._let_endpoints_run(wiring, instruments)
                self._ended_unix_s = time.time()
                endings = self._endpoints.stop()
                if self._conditions.stop.is_set():
                    raise Interrupted
                instruments.stop({role: each.name for role, each in self._containers.items()})
            finally:
                removals = [beside.submit(each.remove) for each in self._containers.values()]
            result = self._judge(wiring, instruments, files, endings, is_server_ready, waited_s)
            for removal in removals:
                removal.result()
        return result

    def _create(
        self, role: Role, wiring: Wiring, files: Mapping[str, Content], instruments: Instruments
    ) -> None:
        times_gaps = role == "server" and instruments.gaps_source == "datapath"
        further = {"QUICRIG_GAPS": "on"} if times_gaps else {}
        self._endpoints.create(role, wiring.needs[role], files, further)

    def _prepare_link(self, wiring: Wiring) -> None:
        self._lane.take(wiring.steps)
        if shape := self._cell.shape:
            self._shaper = Shaper(self._lane.holders["sim"], self._cell, shape, wiring)
            self._shaper.let_through()
        elif not self._cell.is_direct:
            command = [
                "quicrig-sim",
                f"--scenario={wiring.link}",
                f"--seed={self._seed}",
                "--logs=/logs",
            ]
            command += ["--kernel-tcp"] if self._cell.test.kernel_tcp else []
            self._lane.holders["sim"].call("start_service", command=command)

    def _let_endpoints_run(self, wiring: Wiring, instruments: Instruments) -> tuple[bool, float]:
        """Returns whether the server became ready, and how long it or the client was given."""
        cell, holders = self._cell, self._lane.holders
        server, client = self._containers["server"], self._containers["client"]
        self._endpoints.watch()
        server.start()
        # A stock client that finds the gate closed sleeps for a second, so it starts later.
        starts_early = cell.client.is_tuned and not wiring.attendant
        if starts_early:
            client.start()
        are_done = self._endpoints.are_done
        patience_s = min(wiring.start_timeout_s, cell.timeout_s)
        if not self._wait_for(lambda: self._is_server_ready(wiring), patience_s, unless=are_done):
            return False, patience_s
        if wiring.attendant:
            wiring.attendant.hand_over("client")
        if not cell.client.is_tuned:
            self._start_sampling(wiring)
        if cell.is_direct and not starts_early:
            # A client tries the gate once its setup script is through, or its datapath is open.
            before = self._client_tcp_attempts()
            client.start()
            self._wait_for(
                lambda: self._client_tcp_attempts() > before,
                patience_s if cell.client.is_tuned else STOCK_SETUP_TIMEOUT_S,
                unless=are_done,
            )
        self._lane.take(wiring.after_setup)
        if self._shaper:
            self._shaper.shape(self._seed)
        if cell.is_direct:
            irq_files = wiring.attendant.steer_interrupts() if wiring.attendant else {}
            instruments.start({role: each.id for role, each in self._containers.items()}, irq_files)
        if cell.client.is_tuned:
            # Any sooner, and its many knocks at the gate would count as the transfer's start.
            self._start_sampling(wiring)
        holders[wiring.gate].call("open_gate")
        if not cell.is_direct and not cell.client.is_tuned:
            client.start()
        given_s = self._await_download(wiring)
        if server.status == 0:
            self._wait_for(lambda: client.status is not None, LAST_PACKETS_S)
        return True, given_s

    def _start_sampling(self, wiring: Wiring) -> None:
        if wiring.counted_at:
            receiver = self._lane.holders[self._cell.receiver]
            receiver.call("start_sampling", period_s=self._period_s, layer=wiring.counted_at)

    @property
    def _period_s(self) -> float:
        return period_s(self._cell, SAMPLING_PERIOD_S[self._cell.client.is_tuned])

    def _await_download(self, wiring: Wiring) -> float:
        """Returns how long it was given. One that is slow, but under way, gets overtime."""
        cell, receiver = self._cell, self._lane.holders[self._cell.receiver]
        given_s, patience_s, received = 0.0, cell.timeout_s, 0
        while patience_s:
            given_s += patience_s
            has_ended = self._wait_for(self._endpoints.are_done, patience_s, period_s=0.25)
            if has_ended or not wiring.counted_at:
                break
            before, received = received, receiver.call("sampled_bytes")
            patience_s = cell.overtime_s(patience_s, before, received)
        return given_s

    def _is_server_ready(self, wiring: Wiring) -> bool:
        if wiring.probe_from is None:
            return True
        address = wiring.addresses["server"].ipv4
        probe = "probe_tcp_server" if self._cell.server.entry.is_tcp else "probe_server"
        prober = self._lane.holders[wiring.probe_from]
        return bool(prober.call(probe, address=address, timeout_s=0.1))

    def _client_tcp_attempts(self) -> int:
        return int(self._lane.holders["client"].call("protocol_counters")["TcpActiveOpens"])

    def _wait_for(
        self,
        condition: Callable[[], bool],
        timeout_s: float,
        unless: Callable[[], bool] = lambda: False,
        period_s: float = 0.005,
    ) -> bool:
        deadline = time.monotonic() + timeout_s
        while True:
            self._exited.clear()
            if self._conditions.stop.is_set():
                raise Interrupted
            if condition():
                return True
            if unless() or time.monotonic() > deadline:
                return False
            self._exited.wait(period_s)

    def _judge(
        self,
        wiring: Wiring,
        instruments: Instruments,
        files: Mapping[str, Content],
        endings: Mapping[Role, Ending],
        is_server_ready: bool,
        waited_s: float,
    ) -> Result:
        cell, holders, folder = self._cell, self._lane.holders, self._folder
        readings = holders[cell.receiver].call("stop_sampling")
        notes = [
            f"{role}: {note}"
            for role in ROLES
            for note in (
                *self._endpoints.logged[role].notes,
                *collect.copy_logs(holders[role], folder / role),
            )
        ]
        endings = {
            role: with_logs(ending, folder / role)
            if ending.status == UNSUPPORTED_STATUS
            else ending
            for role, ending in endings.items()
        }
        settled = judge_endings(cell, endings, is_server_ready, waited_s)
        output = "".join(f"===== {role} =====\n{endings[role].output}\n" for role in ROLES)
        (folder / "output.txt").write_text(output, encoding="utf-8")
        keylog = collect.read_keylog(folder)
        link = self._stop_link(keylog)
        if link.unfaithful and not (settled and settled.outcome == Outcome.UNSUPPORTED):
            what = "the shaped link could not keep up" if cell.shape else _SIMULATOR_FELL_BEHIND
            reason = f"{what}: {link.unfaithful}"
            return Result(Verdict(Outcome.ERROR, reason), wiring.link, is_unfaithful=True)

        began = time.monotonic()
        downloads = collect.digest_downloads(self._lane, files)
        verdict, collected = settled, Collected()
        counters = LinkCounters(self._period_s, tuple(map(tuple, readings))) if readings else None
        evidence = Evidence(
            files=files,
            downloads=downloads,
            has_keys="HANDSHAKE_TRAFFIC_SECRET" in keylog,
            secrets=logged_secrets(keylog),
            link=link,
            link_counters=counters,
            settings={**cell.settings, **(in_bytes(cell.perf) or {"sink": cell.sink})},
            is_one_image=len({self._endpoints.image_id(role) for role in ROLES}) == 1,
        )
        if verdict is None:
            server, client = (self._endpoint(role, wiring, instruments) for role in ROLES)
            evidence = dataclasses.replace(evidence, server=server, client=client)
            if not cell.is_direct:
                evidence = collect.with_traces(
                    evidence, holders["sim"], cell.test.skims_right_capture
                )
            verdict = with_endings(judge_evidence(cell, evidence), endings, waited_s)
            if cell.is_direct and verdict.sample:
                duration_s, logs = verdict.sample.duration_s or 0, self._trial.folder
                collected = instruments.collected(evidence, duration_s, self._directory, logs)
                if self._trial.purpose not in cell.collect:
                    verdict = with_passage(verdict, evidence, cell)
                    verdict = with_costs(verdict, evidence, wiring.hardware, cell.shape)
        told = explained(
            cell, verdict, endings, evidence, self._ended_unix_s, holders.get("sim"), folder
        )
        verdict, judging_s = told.verdict, time.monotonic() - began
        if self._conditions.saves_files and verdict.outcome == Outcome.FAILED:
            requested = {
                n: c
                for n, c in downloads.items()
                if c and n in files and c.size <= 2 * files[n].size
            }
            collect.copy_files(holders["server"], "/www", files, folder / "server_www")
            collect.copy_files(
                holders["client"], "/downloads", requested, folder / "client_downloads"
            )
        return Result(
            dataclasses.replace(verdict, warnings=(*verdict.warnings, *collected.warnings, *notes)),
            wiring.link,
            judging_s,
            told.diagnosing_s,
            told.cause,
            collected=collected,
        )

    def _stop_link(self, keylog: str) -> LinkReport:
        if self._shaper:
            return self._shaper.stop(self._folder / "sim")
        if self._cell.is_direct:
            return LinkReport()
        return collect.stop_simulator(self._lane.holders["sim"], keylog, self._folder / "sim")

    def _endpoint(self, role: Role, wiring: Wiring, instruments: Instruments) -> Endpoint:
        stack, counting = self._cell.stack(role), wiring.counting[role]
        is_counted = {"ring": counting.counts_ring_drops, "nic": counting.drops_lag_s is not None}
        is_tuned = stack.is_tuned
        report, problem = collect.read_report(self._folder / role) if is_tuned else (None, "")
        counters = self._lane.holders[role].call("protocol_counters")
        return Endpoint(
            is_tuned=is_tuned,
            lifetime_s=self._containers[role].lifetime_s,
            report=report,
            report_problem=problem,
            kernel_datagrams=counters["UdpInDatagrams"] + counters["UdpOutDatagrams"],
            kernel_sends=counters["UdpOutDatagrams"] + counters["Udp6OutDatagrams"],
            received=None if stack.entry.is_tcp else received_by(counters),
            log_bytes=self._endpoints.log_bytes(role),
            socket_drops=counters["UdpRcvbufErrors"],
            tcp_retransmissions=counters["TcpRetransSegs"] if stack.entry.is_tcp else None,
            polls=stack.datapath != "udp",
            busy_polls=self._cell.told(role).get("busy_poll") == "on",
            hosts_link=not {*wiring.link_cores}.isdisjoint(wiring.needs[role].cores),
            own_cores=len(instruments.own_cores(role)),
            readings=instruments.readings[role],
            is_steered=bool(counting.irq_cores),
            uncounted_drops=tuple(place for place, is_so in is_counted.items() if not is_so),
        )
