"""Whose fault a failure is, and which failures are one. No I/O."""

import re
from collections import defaultdict
from collections.abc import Iterable

from quicrig.results.model import ROLES, Cause, CellResult, Outcome

# These say how a failure showed. Whichever side they name, the other may be at fault.
_SYMPTOM = re.compile(
    r"client (did not (finish|download)|exited with (?!127 because|\d+, after a crash))"
    r"|client received [\d,]+ bytes of a file|(client|server) closed with|(the )?download "
)
_SIDE = re.compile(r"(server|client)\b(?! and\b)")
_SOURCES = re.compile(r" \((?:[^()]*capture, frame|RFC )[^()]*\)")
_PARTICULARS = re.compile(r"(?<!\w)'[^']*'|\b(?!0x)[0-9a-f]{8,}\b|\b(?!0x)\d[\d,.]*|0x[0-9a-f]{8,}")


def is_symptom(reason: str) -> bool:
    return bool(_SYMPTOM.match(reason))


def cause_in(reason: str) -> Cause:
    """The reason of a check begins with the side that broke the rule."""
    named = None if is_symptom(reason) else _SIDE.match(reason)
    side = next((role for role in ROLES if named and named[1] == role), None)
    return Cause(side=side, summary=_SOURCES.sub("", reason))


def cause_of(cell: CellResult) -> Cause:
    if cell.outcome != Outcome.FAILED:
        return Cause(summary=_SOURCES.sub("", cell.reason))
    return cell.cause or cause_in(cell.reason)


def culprit_of(cell: CellResult) -> str:
    """The name of the stack at fault, or nothing."""
    side = cause_of(cell).side
    return getattr(cell, side) if side else ""


def likeness_of(cell: CellResult) -> str:
    """Equal for the cells that have one cause, if they have one outcome and one culprit."""
    return _PARTICULARS.sub("#", cause_of(cell).summary) or f"{cell.test} gave no reason"


def by_cause(cells: Iterable[CellResult]) -> list[list[CellResult]]:
    """The largest group first."""
    groups = defaultdict(list)
    for cell in cells:
        groups[cell.outcome, cell.known_failure, culprit_of(cell), likeness_of(cell)].append(cell)
    return sorted(groups.values(), key=len, reverse=True)
