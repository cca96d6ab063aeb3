"""Folds a cell's attempts into its result, and says what the cell still needs. No I/O."""

import hashlib
import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from typing import get_args

from quicrig.planning.cell import Cell
from quicrig.results.estimates import estimate
from quicrig.results.model import DISTURBED, SHORT, Attempt, CellResult, Outcome, Purpose, Sample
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
        shape=cell.shape,
        outcome=outcome,
        reason=reason,
    )


class Tally:
    """Taking an attempt costs the same, however many went before."""

    def __init__(
        self,
        cell: Cell,
        retries: int,
        earlier: CellResult | None = None,
        *,
        is_paired: bool = False,
    ) -> None:
        """`earlier` is what another sitting recorded. Its errors use up no retries.

        A paired cell calls for no further repetition by itself, since its partner needs it too.
        """
        self.cell, self._retries, self._is_paired = cell, retries, is_paired
        self._base = earlier or blank_result(cell)
        self._sound: list[Sample] = []
        self._doubtful: list[Sample] = []
        # At a size that the user has chosen, a short transfer would only be short again.
        self._spoiling = {DISTURBED, SHORT} if cell.may_grow else {DISTURBED}
        for sample in (*self._base.samples, *self._base.set_aside):
            self._keep(sample)
        self._warmups = [*self._base.warmups]
        doubts = {warning for sample in self._doubtful for warning in sample.warnings}
        self._warnings = tuple(each for each in self._base.warnings if each not in doubts)
        self._made: dict[Round, list[Attempt]] = defaultdict(list)
        for attempt in self._base.attempts:
            self._made[round_of(attempt)].append(attempt)
        self._forgiven = Counter(
            round_of(made) for made in self._base.attempts if made.outcome == Outcome.ERROR
        )
        # The next trial of each round that has not passed, and the attempts that ended one badly.
        self._open: dict[Round, Trial] = {}
        self._final: list[Attempt] = []
        # The number of the last repetition that has been called for.
        self.repetitions = 0
        made = ((attempt.purpose, attempt.repetition) for attempt in self._base.attempts)
        for purpose, repetition in dict.fromkeys((*cell.rounds, *made)):
            self._consider(purpose, repetition)
        self._consider_more()

    @property
    def is_decided(self) -> bool:
        """A repetition that fails for good ends a measurement."""
        return bool(self._final) or not self._open

    @property
    def has_passed(self) -> bool:
        return not (self._final or self._open)

    @property
    def samples(self) -> list[Sample]:
        """The doubtful ones too."""
        return [*self._sound, *self._doubtful]

    def repeat_until(self, last: int) -> list[Trial]:
        numbers = range(self.repetitions + 1, last + 1)
        return [trial for number in numbers for trial in self._consider("result", number)]

    def trials_left(self) -> list[Trial]:
        return [] if self.is_decided else [self._open[key] for key in sorted(self._open)]

    def add(self, attempt: Attempt, verdict: Verdict, **facts: object) -> list[Trial]:
        """Returns the trials that it calls for. `facts` are further fields of the result."""
        self._made[round_of(attempt)].append(attempt)
        self._base = self._base.model_copy(update={k: v for k, v in facts.items() if v})
        sample = verdict.sample if verdict.outcome == Outcome.PASSED else None
        is_doubted = sample and (self._is_spoilt(sample) or attempt.purpose != "result")
        doubts = sample.warnings if sample and is_doubted else ()
        self._warnings = _joined(self._warnings, [w for w in verdict.warnings if w not in doubts])
        if sample and attempt.purpose == "result":
            self._keep(sample.model_copy(update={"repetition": attempt.repetition}))
        elif sample and attempt.purpose == "warmup":
            self._warmups.append(sample)
        called = self._consider(attempt.purpose, attempt.repetition)
        if attempt.purpose == "result" and attempt.outcome == Outcome.PASSED:
            called += self._consider_more()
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
        has_passed, samples = not not_passed, self._sound or self._doubtful
        warnings = _joined(self._warnings, [w for sample in samples for w in sample.warnings])
        if has_passed and self.is_decided and self._is_too_uncertain():
            warnings += (
                f"after {len(samples)} samples the interval is still wider than "
                f"±{self.cell.settings['precision']}. Raise `max_repetitions`, or quieten the host",
            )
        return self._base.model_copy(
            update={
                "attempts": attempts,
                "outcome": deciding.outcome,
                "reason": attempts[-1].reason if has_passed and attempts else deciding.reason,
                "cause": deciding.cause,
                "flaky": has_passed and any(a.outcome == Outcome.FAILED for a in attempts),
                "warnings": warnings,
                "samples": tuple(samples),
                "set_aside": tuple(self._doubtful if self._sound else ()),
                "warmups": tuple(self._warmups),
                "duration_s": round(sum(a.duration_s for a in attempts), 3),
            }
        )

    def _keep(self, sample: Sample) -> None:
        (self._doubtful if self._is_spoilt(sample) else self._sound).append(sample)

    def _is_spoilt(self, sample: Sample) -> bool:
        return not self._spoiling.isdisjoint(sample.marks)

    def _consider(self, purpose: Purpose, repetition: int) -> list[Trial]:
        if purpose == "result":
            self.repetitions = max(self.repetitions, repetition)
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
        needs_quiet = was_unfaithful and not self.cell.is_direct
        self._open[key] = Trial(self.cell, purpose, repetition, len(made), needs_quiet)
        return [self._open[key]]

    def _consider_more(self) -> list[Trial]:
        """In the place of a doubtful sample, or for a narrower interval."""
        if self._is_paired or not self.cell.test.is_measurement:
            return []
        retaken = min(len(self._doubtful), self.cell.retakes)
        is_idle = len(self._sound) + len(self._doubtful) >= self.repetitions
        is_wanted = is_idle and self.repetitions - retaken < self.cell.max_repetitions
        is_wanted = is_wanted and self._is_too_uncertain()
        return self.repeat_until(max(self.cell.repetitions + retaken, self.repetitions + is_wanted))

    def _is_too_uncertain(self) -> bool:
        if not (precision := self.cell.settings.get("precision")):
            return False
        values = (
            sample.value(self.cell.test.metrics[0]) for sample in self._sound or self._doubtful
        )
        known = [value for value in values if value is not None]
        width = estimate(known).relative_half_width if known else None
        return width is None or 100 * width > float(precision.removesuffix("%"))


def _joined(earlier: tuple[str, ...], new: Iterable[str]) -> tuple[str, ...]:
    """A warning that only repeats an earlier attempt's, with other figures, is left out."""
    known = {_FIGURES.sub("", warning) for warning in earlier}
    return (*earlier, *dict.fromkeys(w for w in new if _FIGURES.sub("", w) not in known))
