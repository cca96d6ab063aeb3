"""Parts a run that was made with `--baseline` into its two sides. No I/O."""

from collections.abc import Iterable

from quicrig.results.model import CellResult, Run

# Within the directory of a run that has baselines.
BASELINE_FOLDER = "baseline"


def has_baselines(run: Run) -> bool:
    return any(stack.baseline_of for stack in run.stacks.values())


def judged_side(run: Run) -> Run:
    names = _judged_names(run)
    return _with_cells(run, (c for c in run.cells if names.keys().isdisjoint((c.server, c.client))))


def baseline_side(run: Run) -> Run:
    """As if it were an earlier run. A cell that no baseline concerns is its own base."""
    names = _judged_names(run)
    judged = set(names.values())
    cells = (
        cell.model_copy(
            update={
                "server": names.get(cell.server, cell.server),
                "client": names.get(cell.client, cell.client),
            }
        )
        for cell in run.cells
        if judged.isdisjoint((cell.server, cell.client))
    )
    stacks = run.stacks | {name: run.stacks[baseline] for baseline, name in names.items()}
    return _with_cells(run, cells).model_copy(update={"stacks": stacks})


def baseline_run(run: Run) -> Run:
    """That side as a run of its own. The logs stay with the run that it was part of."""
    side, added = baseline_side(run), _judged_names(run)
    without_logs: dict[str, object] = {"attempts": (), "cpu_profiles": {}}
    own = {
        "stacks": {
            name: stack.model_copy(update={"baseline_of": ""})
            for name, stack in side.stacks.items()
            if name not in added
        },
        "servers": tuple(name for name in run.servers if name not in added),
        "clients": tuple(name for name in run.clients if name not in added),
        "cells": tuple(cell.model_copy(update=without_logs) for cell in side.cells),
        "selection": None,
    }
    return side.model_copy(update=own)


def baseline_cells(run: Run) -> list[CellResult]:
    """Under the names of the cells that are judged against them."""
    judged = set(_judged_names(run).values())
    cells = baseline_side(run).cells if judged else ()
    return [cell for cell in cells if not judged.isdisjoint((cell.server, cell.client))]


def _judged_names(run: Run) -> dict[str, str]:
    return {name: stack.baseline_of for name, stack in run.stacks.items() if stack.baseline_of}


def _with_cells(run: Run, cells: Iterable[CellResult]) -> Run:
    kept = tuple(cells)
    return run.model_copy(update={"cells": kept, "planned_cells": len(kept) + run.lacking_cells})
