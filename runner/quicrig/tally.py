"""Folds a cell's attempts into its result, and says what the cell still needs. No I/O."""

import hashlib
from dataclasses import dataclass

from quicrig.plan import Cell
from quicrig.results import Attempt, CellResult, Outcome
from quicrig.testcase import Verdict


@dataclass(frozen=True)
class Trial:
    """An attempt that is yet to be made."""

    cell: Cell
    repetition: int = 1
    # Attempts at this repetition that went before.
    retry: int = 0
    # The simulator could not keep up beside other lanes.
    needs_quiet: bool = False

    @property
    def folder(self) -> str:
        repetition = f"/{self.repetition}" if self.cell.test.is_measurement else ""
        return self.cell.folder + repetition + (f"/retry-{self.retry}" if self.retry else "")

    def seed(self, run_seed: int) -> int:
        """`--set seed` is the seed of a cell's first attempt; all others derive from it."""
        first = int(self.cell.settings.get("seed", run_seed))
        if (self.repetition, self.retry) == (1, 0):
            return first
        digest = hashlib.sha256(f"{first} {self.repetition} {self.retry}".encode()).digest()
        return int.from_bytes(digest[:4])


def blank_result(cell: Cell, outcome: Outcome = Outcome.PASSED, reason: str = "") -> CellResult:
    return CellResult(
        server=cell.server.name,
        client=cell.client.name,
        test=cell.test.name,
        settings=dict(cell.settings),
        outcome=outcome,
        reason=reason,
    )


def with_attempt(result: CellResult, attempt: Attempt, verdict: Verdict) -> CellResult:
    attempts = tuple(sorted((*result.attempts, attempt), key=lambda made: made.repetition))
    latest = {made.repetition: made for made in attempts}
    not_passed = [made for made in latest.values() if made.outcome != Outcome.PASSED]
    deciding = min(not_passed, key=lambda made: made.unfaithful, default=attempt)
    passed = deciding.outcome == Outcome.PASSED
    is_sample = verdict.sample is not None and verdict.outcome == Outcome.PASSED
    return result.model_copy(
        update={
            "attempts": attempts,
            "outcome": deciding.outcome,
            "reason": deciding.reason,
            "flaky": passed and any(a.outcome == Outcome.FAILED for a in attempts),
            "warnings": tuple(dict.fromkeys((*result.warnings, *verdict.warnings))),
            "samples": (*result.samples, verdict.sample) if is_sample else result.samples,
            "duration_s": round(sum(a.duration_s for a in attempts), 3),
        }
    )


def trials_left(cell: Cell, result: CellResult, retries: int) -> list[Trial]:
    """Nothing once the cell is decided. A repetition that fails for good ends a measurement."""
    trials = []
    for repetition in range(1, cell.repetitions + 1):
        made = [attempt for attempt in result.attempts if attempt.repetition == repetition]
        if made and made[-1].outcome == Outcome.PASSED:
            continue
        # An unfaithful attempt earns one more, alone, that does not count as a retry.
        was_unfaithful = any(attempt.unfaithful for attempt in made)
        if made and (
            made[-1].outcome == Outcome.UNSUPPORTED or len(made) > retries + was_unfaithful
        ):
            return []
        trials.append(Trial(cell, repetition, len(made), was_unfaithful))
    return trials
