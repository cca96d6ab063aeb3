"""Pools the samples that several runs took of one cell. No I/O."""

from collections.abc import Mapping, Sequence

from quicrig.basics.errors import UsageError
from quicrig.results.conditions import changed_image, differences, machine_of, method_of
from quicrig.results.model import CellResult, Run, StackInfo
from quicrig.results.summary import name_of, worst

# A cell, with the name of the part that has it.
Copy = tuple[str, CellResult]


def require_distinct(parts: Mapping[str, Run]) -> None:
    first_with: dict[str, str] = {}
    for name, run in parts.items():
        if run.id and first_with.setdefault(run.id, name) != name:
            raise UsageError(
                f"{first_with[run.id]} and {name} are one run, so its samples would count twice."
            )


def pooled(copies: Sequence[Copy], parts: Mapping[str, Run]) -> CellResult:
    """It has the worst of their outcomes, so that no failure is lost."""
    cells = [cell for _, cell in copies]
    # One that has no samples knows less of how they were taken.
    reference = max(copies, key=lambda copy: bool(copy[1].samples))
    for name, cell in copies:
        if cell.average or cell.figure:
            raise UsageError(f"{name} has no samples to pool for {name_of(cell)}, only a figure.")
        if changes := _changes(reference, (name, cell), parts):
            raise UsageError(
                f"{reference[0]} and {name} cannot be pooled for {name_of(cell)}: "
                f"{'; '.join(changes)}."
            )
    outcome = worst(cells)
    kept = next(cell for cell in cells if cell.outcome == outcome)
    joined = ("samples", "warmups", "set_aside", "attempts")
    return kept.model_copy(
        update={
            **{field: tuple(x for c in cells for x in getattr(c, field)) for field in joined},
            "settings": {
                key: value
                for key, value in kept.settings.items()
                if all(cell.settings.get(key) == value for cell in cells)
            },
            "warnings": tuple(dict.fromkeys(w for cell in cells for w in cell.warnings)),
            "flaky": any(cell.flaky for cell in cells),
            "duration_s": sum(cell.duration_s for cell in cells),
        }
    )


def _changes(before: Copy, after: Copy, parts: Mapping[str, Run]) -> list[str]:
    (old_run, old), (new_run, new) = ((parts[name], cell) for name, cell in (before, after))
    changes = differences(machine_of(old_run.host, old), machine_of(new_run.host, new))
    changes += differences(method_of(old), method_of(new))
    changes += differences(old_run.apparatus, new_run.apparatus)
    for name in dict.fromkeys((old.server, old.client)):
        images = (run.stacks.get(name, StackInfo()) for run in (old_run, new_run))
        changes += [f"{name} from {change}" for change in changed_image(*images)]
    return changes
