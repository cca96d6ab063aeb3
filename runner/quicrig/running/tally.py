"""Folds a cell's attempts into its result, and says what the cell still needs. No I/O."""

import hashlib
import re
from dataclasses import dataclass
from typing import get_args

from quicrig.planning.cell import Cell
from quicrig.results.estimates import estimate
from quicrig.results.model import Attempt, CellResult, Outcome, Purpose
from quicrig.testcase import Verdict

# One start of the endpoints and its retries, as a key that sorts in running order.
Round = tuple[int, int]
_FIGURES = re.compile(r"\d[\d,.]*")


@dataclass(frozen=True)
class Trial:
    """An attempt that is yet to be made."""

    cell: Cell
    purpose: Purpose = "result"
    repetition: int = 1
    # Attempts at this repetition that went before.
    retry: int = 0
    # The simulator could not keep up beside other lanes.
    needs_quiet: bool = False

    @property
    def folder(self) -> str:
        prefix = "" if self.purpose == "result" else f"{self.purpose}-"
        repetition = f"/{prefix}{self.repetition}" if self.cell.test.is_measurement else ""
        return self.cell.folder + repetition + (f"/retry-{self.retry}" if self.retry else "")

    def seed(self, run_seed: int) -> int:
        """`--set seed` is the seed of a cell's first attempt; all others derive from it."""
        first = int(self.cell.settings.get("seed", run_seed))
        if (self.repetition, self.retry) == (1, 0):
            return first
        digest = hashlib.sha256(f"{first} {self.repetition} {self.retry}".encode()).digest()
        return int.from_bytes(digest[:4])


def round_of(made: Attempt | Trial) -> Round:
    return get_args(Purpose).index(made.purpose), made.repetition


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
    attempts = tuple(sorted((*result.attempts, attempt), key=round_of))
    latest = {round_of(made): made for made in attempts}
    not_passed = [made for made in latest.values() if made.outcome != Outcome.PASSED]
    deciding = min(not_passed, key=lambda made: made.unfaithful, default=attempt)
    passed = deciding.outcome == Outcome.PASSED
    taken = (verdict.sample,) if verdict.sample and verdict.outcome == Outcome.PASSED else ()
    return result.model_copy(
        update={
            "attempts": attempts,
            "outcome": deciding.outcome,
            "reason": deciding.reason,
            "flaky": passed and any(a.outcome == Outcome.FAILED for a in attempts),
            "warnings": _joined(result.warnings, verdict.warnings),
            "samples": result.samples + (taken if attempt.purpose == "result" else ()),
            "warmups": result.warmups + (taken if attempt.purpose == "warmup" else ()),
            "duration_s": round(sum(a.duration_s for a in attempts), 3),
        }
    )


def _joined(earlier: tuple[str, ...], new: tuple[str, ...]) -> tuple[str, ...]:
    """A warning that only repeats an earlier attempt's, with other figures, is left out."""
    known = {_FIGURES.sub("", warning) for warning in earlier}
    return (*earlier, *dict.fromkeys(w for w in new if _FIGURES.sub("", w) not in known))


def trials_left(cell: Cell, result: CellResult, retries: int) -> list[Trial]:
    """Nothing once the cell is decided. A repetition that fails for good ends a measurement."""
    rounds = cell.rounds
    if len(result.samples) < cell.max_repetitions and _is_too_uncertain(cell, result):
        rounds.append(("result", len(result.samples) + 1))
    trials = []
    for purpose, repetition in rounds:
        made = [a for a in result.attempts if (a.purpose, a.repetition) == (purpose, repetition)]
        if made and made[-1].outcome == Outcome.PASSED:
            continue
        # An unfaithful attempt earns one more, alone, that does not count as a retry.
        was_unfaithful = any(attempt.unfaithful for attempt in made)
        if made and (
            made[-1].outcome == Outcome.UNSUPPORTED or len(made) > retries + was_unfaithful
        ):
            return []
        trials.append(Trial(cell, purpose, repetition, len(made), was_unfaithful))
    return trials


def concluded(cell: Cell, result: CellResult) -> CellResult:
    if result.outcome != Outcome.PASSED or not _is_too_uncertain(cell, result):
        return result
    warning = (
        f"after {len(result.samples)} samples the interval is still wider than "
        f"±{cell.settings['precision']}. Raise `max_repetitions`, or quieten the host"
    )
    return result.model_copy(update={"warnings": (*result.warnings, warning)})


def _is_too_uncertain(cell: Cell, result: CellResult) -> bool:
    if "precision" not in cell.settings or len(result.samples) < cell.repetitions:
        return False
    width = estimate(result.sampled_mbps).relative_half_width
    return width is None or 100 * width > float(cell.settings["precision"].removesuffix("%"))
