"""Works through a run's cells: simulated ones side by side, measurements alone."""

import dataclasses
import errno
import math
import os
import shutil
import threading
import time
from collections import Counter, deque
from collections.abc import Callable, Sequence
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path

from quicrig.basics.errors import FatalHostError, HostError, Interrupted
from quicrig.basics.progress import Progress
from quicrig.hosts.sharing import Sharing
from quicrig.lanes.carrier import Carrier, Carriers
from quicrig.lanes.lane import Lane
from quicrig.planning.cell import Cell
from quicrig.results.keys import CellKey
from quicrig.results.metrics import Metric
from quicrig.results.model import SHORT, Attempt, CellResult, Outcome, Sample
from quicrig.results.recorder import Recorder
from quicrig.results.summary import name_of
from quicrig.running.execute import Conditions, Execution, Result
from quicrig.running.measuring.ceiling import tcp_ceiling_mbps
from quicrig.running.tally import Tally, Trial, blank_result, round_of
from quicrig.running.turns import further_turns, in_turns, partners_in
from quicrig.testcase import Verdict

# Starting a lane costs a few seconds, so it must have at least this much to do.
_LEAST_WORK_PER_LANE_S = 6
_MAX_LISTED_FILES = 12
# Saving takes longer as the record grows. Beyond this, it gets a fixed share of the time.
_NEGLIGIBLE_SAVE_S = 0.02
_REST_PER_SAVE = 50
_DISK_FAULTS = (errno.ENOSPC, errno.EDQUOT, errno.EROFS)

# The line that tells of an attempt, and its style.
Wording = Callable[[CellResult, Attempt, Sample | None, Metric], tuple[str, str]]


@dataclass(frozen=True)
class Policy:
    jobs: int
    retries: int
    seed: int
    # The command line that runs a cell again with a seed.
    command_for: Callable[[Cell, int], str]
    wording: Wording
    # The gate judges the cells of all shards together.
    shards: int = 1


def lanes_worth_starting(trials: Sequence[Trial], jobs: int) -> int:
    times_s = [trial.cell.expected_s for trial in trials]
    # Nothing ends before the longest cell, and more lanes would only slow that one down.
    busy_throughout = math.ceil(sum(times_s) / max(times_s))
    worth_their_start = math.ceil(sum(times_s) / _LEAST_WORK_PER_LANE_S)
    return min(jobs, len(trials), busy_throughout + 1, worth_their_start)


class Scheduler:
    def __init__(
        self,
        recorder: Recorder,
        progress: Progress,
        conditions: Conditions,
        policy: Policy,
        sharing: Sharing,
    ) -> None:
        self._recorder, self._progress, self._sharing = recorder, progress, sharing
        self._conditions, self._policy = conditions, policy
        self._lock = threading.Lock()
        self._queue: deque[Trial] = deque()
        self._deferred: list[Trial] = []
        self._running: Counter[CellKey] = Counter()
        self._tallies: dict[CellKey, Tally] = {}
        self._partners: dict[CellKey, CellKey] = {}
        # By couple, since an image and its baseline are to fetch the same.
        self._growths: dict[CellKey, int] = {}
        # The cells that the recorder has not been told the latest of.
        self._changed: set[CellKey] = set()
        self._next_save = 0.0
        self._has_tried_ceiling = False
        # Lanes that all start at once are all late, and the longest cells with them.
        self._turns_to_start = threading.Semaphore(os.cpu_count() or 1)

    def run(self, cells: Sequence[Cell], carriers: Carriers) -> None:
        self._partners = partners_in(cells)
        for cell in cells:
            earlier, is_paired = self._recorder.begun(cell.key), cell.key in self._partners
            self._tallies[cell.key] = Tally(
                cell, self._policy.retries, earlier, is_paired=is_paired
            )
        for key in self._partners:
            self._further_turns(key)
        self._changed = {key for key, tally in self._tallies.items() if tally.is_decided}
        try:
            self._phases(
                [t for tally in self._tallies.values() for t in tally.trials_left()], carriers
            )
        finally:
            self._tell_recorder()

    def _phases(self, trials: Sequence[Trial], carriers: Carriers) -> None:
        (simulated, direct), seed = carriers, self._policy.seed
        self._deferred = [t for t in trials if t.needs_quiet]
        longest_first = sorted(
            in_turns([t for t in trials if not (t.cell.is_direct or t.needs_quiet)], seed),
            key=lambda trial: -trial.cell.expected_s,
        )
        self._phase("Simulated link", longest_first, simulated, self._policy.jobs)
        deferred = [*filter(self._is_wanted, self._deferred)]
        self._phase("Again, alone", deferred, simulated, 1)
        if measured := in_turns([t for t in trials if t.cell.is_direct], seed):
            with self._sharing.measuring(), direct.borrowed():
                self._phase("Direct link", measured, direct, 1)

    def _further_turns(self, key: CellKey) -> list[Trial]:
        if key not in self._partners:
            return []
        both = self._tallies[key], self._tallies[self._partners[key]]
        couples = len(self._partners) // 2 * self._policy.shards
        return further_turns(*both, couples, self._policy.seed)

    def _is_wanted(self, trial: Trial) -> bool:
        return not self._tallies[trial.cell.key].is_decided

    def _phase(self, title: str, trials: Sequence[Trial], carrier: Carrier, jobs: int) -> None:
        if not trials:
            return
        self._queue = deque(trials)
        total_s = sum(trial.cell.expected_s for trial in trials)
        with self._progress.phase(title, len(trials), total_s, lanes_worth_starting(trials, jobs)):
            while self._queue and not self._conditions.stop.is_set():
                with nullcontext() if trials[0].cell.is_direct else self._sharing.testing():
                    self._work_side_by_side(carrier, lanes_worth_starting(self._queue, jobs))

    def _work_side_by_side(self, carrier: Carrier, lanes: int) -> None:
        with ThreadPoolExecutor(lanes) as pool:
            try:
                workers = [pool.submit(self._work, carrier, lanes == 1) for _ in range(lanes)]
                for worker in wait(workers, return_when=FIRST_EXCEPTION).done:
                    worker.result()
            except BaseException:
                self._conditions.stop.set()
                # This frees the workers that wait for a container. Each removes its own volumes:
                # one removed from under it would be made again by Docker, without our labels.
                carrier.remove_containers()
                raise

    def _has_work(self) -> bool:
        with self._lock:
            if not self._queue or self._conditions.stop.is_set():
                return False
            is_measuring = self._queue[0].cell.is_direct
        return is_measuring or not self._sharing.is_wanted_for_measuring()

    def _work(self, carrier: Carrier, is_alone: bool) -> None:
        while self._has_work():
            lane = carrier.new_lane()
            try:
                with self._turns_to_start:
                    if not self._has_work():
                        return
                    lane.start()
                is_sound = True
                if self._queue and self._queue[0].cell.is_direct:
                    is_sound = self._measure_ceiling(carrier, lane, self._queue[0].cell)
                while is_sound and self._has_work() and (trial := self._take()):
                    is_sound = self._attempt(carrier, lane, trial, is_alone)
            finally:
                lane.close()

    def _measure_ceiling(self, carrier: Carrier, lane: Lane, like: Cell) -> bool:
        """Returns whether the lane can still be used. No cell depends on the ceiling."""
        if self._has_tried_ceiling or (header := self._recorder.header).tcp_ceiling_mbps:
            return True
        self._has_tried_ceiling = True
        try:
            ceiling = {"tcp_ceiling_mbps": tcp_ceiling_mbps(carrier, lane, like)}
        except FatalHostError:
            raise
        except HostError as error:
            self._progress.say(f"warning: TCP's ceiling is not measured: {error}", "yellow")
            return False
        self._recorder.header = header.model_copy(update=ceiling)
        return True

    def _take(self) -> Trial | None:
        with self._lock:
            if not self._queue or self._conditions.stop.is_set():
                return None
            trial = self._queue.popleft()
            self._drop_unwanted()
            self._running[trial.cell.key] += 1
            if growth := self._growths.get(trial.cell.couple):
                return dataclasses.replace(
                    trial, cell=dataclasses.replace(trial.cell, growth=growth)
                )
            return trial

    def _drop_unwanted(self) -> None:
        """The trials of a decided cell go when their turn comes."""
        while self._queue and not self._is_wanted(self._queue[0]):
            self._progress.add(-1, -self._queue.popleft().cell.expected_s)

    def _attempt(self, carrier: Carrier, lane: Lane, trial: Trial, is_alone: bool) -> bool:
        """Returns whether the lane can be used again."""
        cell, began, is_sound = trial.cell, time.monotonic(), True
        directory = self._recorder.directory
        folder, seed = directory / trial.folder, trial.seed(self._policy.seed)
        try:
            # An interrupted attempt may have left some of its logs.
            shutil.rmtree(folder, ignore_errors=True)
            name = name_of(blank_result(cell))
            with self._progress.under_way(name, cell.expected_s, cell.timeout_s):
                result = Execution(lane, trial, seed, directory, self._conditions).run(carrier)
        except (FatalHostError, Interrupted):
            raise
        except Exception as error:
            if isinstance(error, OSError) and error.errno in _DISK_FAULTS:
                raise FatalHostError(f"cannot write to {directory}: {error.strerror}.") from None
            if self._conditions.stop.is_set():
                raise Interrupted from None
            for engine in set(lane.engines.values()):
                engine.docker.engine_version()
            reason = str(error) if isinstance(error, HostError) else f"quicrig crashed: {error!r}"
            result, is_sound = Result(Verdict(Outcome.ERROR, reason)), False
        attempt = Attempt(
            outcome=result.verdict.outcome,
            reason=result.verdict.reason,
            cause=result.cause,
            purpose=trial.purpose,
            repetition=trial.repetition,
            seed=seed if cell.has_emulated_link else None,
            unfaithful=result.is_unfaithful,
            duration_s=round(time.monotonic() - began, 3),
            judging_s=round(result.judging_s, 3),
            diagnosing_s=round(result.diagnosing_s, 3),
            logs=trial.folder if folder.exists() else "",
            files=_main_files(folder),
        )
        with self._lock:
            is_short = result.verdict.sample and SHORT in result.verdict.sample.marks
            if is_short and (larger := next(filter(lane.has_room_for, cell.grown), None)):
                self._growths[cell.couple] = larger.growth
            self._record(trial, attempt, result, is_alone)
        return is_sound

    def _record(self, trial: Trial, attempt: Attempt, result: Result, is_alone: bool) -> None:
        cell, collected = self._tallies[trial.cell.key].cell, result.collected
        called = self._tallies[cell.key].add(
            attempt,
            result.verdict,
            link=result.link,
            hardware=result.hardware,
            cores=result.cores,
            cpu_profiles=collected.cpu_profiles,
            gaps=collected.gaps,
        )
        for further in (*called, *self._further_turns(cell.key)):
            if further.needs_quiet and not is_alone:
                self._deferred.append(further)
                continue
            # A repetition that is called for anew waits behind those of the other cells.
            is_retry = round_of(further) == round_of(trial)
            (self._queue.appendleft if is_retry else self._queue.append)(further)
            self._progress.add(1, cell.expected_s)
        self._drop_unwanted()
        self._running -= Counter([cell.key])
        self._changed |= {cell.key, self._partners.get(cell.key, cell.key)}
        if time.monotonic() >= self._next_save:
            self._save()

        sample, metric = result.verdict.sample, cell.test.metrics[0]
        line, style = self._policy.wording(blank_result(cell), attempt, sample, metric)
        self._progress.finished(line, cell.expected_s, style)

    def _save(self) -> None:
        began = time.thread_time()
        self._tell_recorder()
        self._recorder.save()
        if (took_s := time.thread_time() - began) > _NEGLIGIBLE_SAVE_S:
            self._next_save = time.monotonic() + _REST_PER_SAVE * took_s

    def _tell_recorder(self) -> None:
        for key in self._changed:
            tally = self._tallies[key]
            if not (result := tally.result()).attempts:
                continue
            # A cell may yet have to go on for its partner's sake.
            both = (key, self._partners.get(key, key))
            is_idle = all(self._tallies[k].is_decided and not self._running[k] for k in both)
            # The command is to show a failure again, so it takes the seed of the first.
            telling = min(result.attempts, key=lambda made: made.outcome != Outcome.FAILED)
            command = self._policy.command_for(tally.cell, telling.seed or 0)
            self._recorder.add(result.model_copy(update={"command": command}), is_finished=is_idle)
        self._changed.clear()


def _main_files(folder: Path) -> tuple[str, ...]:
    files = [path.relative_to(folder) for path in folder.rglob("*") if path.is_file()]
    logs = [file for file in files if file.parts[0] in ("output.txt", "server", "client", "sim")]
    logs.sort(key=lambda file: (len(file.parts), file))
    return tuple(file.as_posix() for file in logs[:_MAX_LISTED_FILES])
