"""Folds a cell's attempts into its result, and says what the cell still needs. No I/O."""

import hashlib
import re
from collections import Counter, defaultdict
from dataclasses import dataclass
from typing import get_args

from quicrig.planning.cell import Cell
from quicrig.results.estimates import estimate
from quicrig.results.model import Attempt, CellResult, Outcome, Purpose
from quicrig.testcase import Verdict

# One start of the endpoints and its retries, as a key that sorts in running order.
Round = tuple[int, int]
_PURPOSES: tuple[Purpose, ...] = get_args(Purpose)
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
    return _PURPOSES.index(made.purpose), made.repetition


def blank_result(cell: Cell, outcome: Outcome = Outcome.PASSED, reason: str = "") -> CellResult:
    return CellResult(
        server=cell.server.name,
        client=cell.client.name,
        test=cell.test.name,
        settings=dict(cell.settings),
        outcome=outcome,
        reason=reason,
    )


class Tally:
    """Taking an attempt costs the same, however many went before."""

    def __init__(self, cell: Cell, retries: int, earlier: CellResult | None = None) -> None:
        """`earlier` is what another sitting recorded. Its errors use up no retries."""
        self.cell, self._retries = cell, retries
        self._base = earlier or blank_result(cell)
        self._samples, self._warmups = [*self._base.samples], [*self._base.warmups]
        self._warnings = self._base.warnings
        self._made: dict[Round, list[Attempt]] = defaultdict(list)
        for attempt in self._base.attempts:
            self._made[round_of(attempt)].append(attempt)
        self._forgiven = Counter(
            round_of(made) for made in self._base.attempts if made.outcome == Outcome.ERROR
        )
        # The next trial of each round that has not passed, and the attempts that ended one badly.
        self._open: dict[Round, Trial] = {}
        self._final: list[Attempt] = []
        for purpose, repetition in cell.rounds:
            self._consider(purpose, repetition)
        self._consider_precision()

    @property
    def is_decided(self) -> bool:
        """A repetition that fails for good ends a measurement."""
        return bool(self._final) or not self._open

    def trials_left(self) -> list[Trial]:
        return [] if self.is_decided else [self._open[key] for key in sorted(self._open)]

    def add(self, attempt: Attempt, verdict: Verdict, **facts: object) -> list[Trial]:
        """Returns the trials that it calls for. `facts` are further fields of the result."""
        self._made[round_of(attempt)].append(attempt)
        self._base = self._base.model_copy(update={k: v for k, v in facts.items() if v})
        self._warnings = _joined(self._warnings, verdict.warnings)
        if verdict.sample and verdict.outcome == Outcome.PASSED:
            kept = {"result": self._samples, "warmup": self._warmups}
            kept.get(attempt.purpose, []).append(verdict.sample)
        called = self._consider(attempt.purpose, attempt.repetition)
        if attempt.purpose == "result" and attempt.outcome == Outcome.PASSED:
            called += self._consider_precision()
        return [] if self.is_decided else called

    def result(self) -> CellResult:
        rounds = [self._made[key] for key in sorted(self._made)]
        attempts = tuple(attempt for made in rounds for attempt in made)
        not_passed = self._final or [m[-1] for m in rounds if m[-1].outcome != Outcome.PASSED]
        deciding = min(
            not_passed,
            key=lambda made: (made.outcome == Outcome.ERROR, made.unfaithful),
            default=Attempt(outcome=Outcome.PASSED),
        )
        has_passed, warnings = not not_passed, self._warnings
        if has_passed and self.is_decided and self._is_too_uncertain():
            warnings += (
                f"after {len(self._samples)} samples the interval is still wider than "
                f"±{self.cell.settings['precision']}. Raise `max_repetitions`, or quieten the host",
            )
        return self._base.model_copy(
            update={
                "attempts": attempts,
                "outcome": deciding.outcome,
                "reason": attempts[-1].reason if has_passed and attempts else deciding.reason,
                "flaky": has_passed and any(a.outcome == Outcome.FAILED for a in attempts),
                "warnings": warnings,
                "samples": tuple(self._samples),
                "warmups": tuple(self._warmups),
                "duration_s": round(sum(a.duration_s for a in attempts), 3),
            }
        )

    def _consider(self, purpose: Purpose, repetition: int) -> list[Trial]:
        key = _PURPOSES.index(purpose), repetition
        made = self._made.get(key, [])
        self._open.pop(key, None)
        if made and made[-1].outcome == Outcome.PASSED:
            return []
        # An unfaithful attempt earns one more, alone, that does not count as a retry.
        was_unfaithful = any(attempt.unfaithful for attempt in made)
        counted = len(made) - self._forgiven[key]
        is_spent = counted > self._retries + (was_unfaithful and not self._forgiven[key])
        if made and (made[-1].outcome == Outcome.UNSUPPORTED or is_spent):
            self._final.append(made[-1])
            return []
        self._open[key] = Trial(self.cell, purpose, repetition, len(made), was_unfaithful)
        return [self._open[key]]

    def _consider_precision(self) -> list[Trial]:
        is_wanted = len(self._samples) < self.cell.max_repetitions and self._is_too_uncertain()
        return self._consider("result", len(self._samples) + 1) if is_wanted else []

    def _is_too_uncertain(self) -> bool:
        precision = self.cell.settings.get("precision")
        if not precision or len(self._samples) < self.cell.repetitions:
            return False
        width = estimate([sample.goodput_mbps for sample in self._samples]).relative_half_width
        return width is None or 100 * width > float(precision.removesuffix("%"))


def _joined(earlier: tuple[str, ...], new: tuple[str, ...]) -> tuple[str, ...]:
    """A warning that only repeats an earlier attempt's, with other figures, is left out."""
    known = {_FIGURES.sub("", warning) for warning in earlier}
    return (*earlier, *dict.fromkeys(w for w in new if _FIGURES.sub("", w) not in known))
