"""What else differs between two runs, and might explain a difference in results. No I/O."""

from collections.abc import Iterator, Sequence

from quicrig.results.conditions import (
    changed_conditions,
    changed_image,
    differences,
    machine_of,
    method_of,
)
from quicrig.results.model import CellResult, Run, StackInfo

Matched = Sequence[tuple[CellResult, CellResult]]


def changed_circumstances(base: Run, new: Run, matched: Matched) -> list[str]:
    notes = (f"{what}: {'; '.join(how)}" for what, how in _changes(base, new, matched) if how)
    return [*dict.fromkeys(notes)]


def _changes(base: Run, new: Run, matched: Matched) -> Iterator[tuple[str, list[str]]]:
    for name in dict.fromkeys(name for _, cell in matched for name in (cell.server, cell.client)):
        old, now = (run.stacks.get(name, StackInfo()) for run in (base, new))
        yield f"the image of {name} changed", changed_image(old, now)
    yield "the conditions changed", changed_conditions(base, new)
    # Most cells have the same machines.
    for before, after in {
        (b.host, b.hardware, a.host, a.hardware): (b, a) for b, a in matched
    }.values():
        machines = machine_of(base.host, before), machine_of(new.host, after)
        yield "the hardware changed", differences(*machines)
    for before, after in matched:
        yield "the way of measuring changed", differences(method_of(before), method_of(after))
