"""Takes up a run again, unless that would mix results from different conditions."""

import shlex
from collections.abc import Mapping
from pathlib import Path

from quicrig.basics.errors import UsageError
from quicrig.basics.outputs import contents
from quicrig.results.conditions import changed_conditions, changed_image, differences, machine_of
from quicrig.results.model import RUN_FILE, CellResult, Outcome, Run, Selection, StackInfo, load_run


def resume_command(directory: Path) -> str:
    return shlex.join(["quicrig", "run", "--resume", "-l", str(directory)])


def was_cut_short(directory: Path, parts: Mapping[str, Selection]) -> bool:
    """Whether the directory holds just what these parts have begun, and not finished."""
    begun = {name: own for name in parts if (own := directory / name / RUN_FILE).is_file()}
    is_theirs = "" in parts or all(path.name in parts for path in contents(directory))
    try:
        runs = {name: load_run(file) for name, file in begun.items()}
    except UsageError:
        return False
    if not (is_theirs and runs):
        return False
    is_whole = len(runs) == len(parts) and all(map(_has_ended, runs.values()))
    return not is_whole and all(_is_same(run.selection, parts[n]) for n, run in runs.items())


def _has_ended(run: Run) -> bool:
    return run.end_time is not None and not run.lacking_cells


def _is_same(one: Selection | None, other: Selection) -> bool:
    return one is not None and one.model_dump() == other.model_dump()


def earlier_run(directory: Path, selection: Selection) -> Run:
    earlier = load_run(directory)
    if earlier.selection is None:
        raise UsageError(f"{directory} does not say what was selected, so it cannot be resumed.")
    if not (_is_same(earlier.selection, selection) or _is_same(Selection(), selection)):
        raise UsageError(
            f"the run in {directory} had another selection. Resume it with "
            f"`{resume_command(directory)}` alone."
        )
    return earlier


def require_same_conditions(earlier: Run, now: Run) -> None:
    """`now` may be an outline, which knows nothing yet of images and machines."""
    judged = [cell for cell in (*earlier.cells, *earlier.unfinished) if _has_result(cell)]
    changes = [*changed_conditions(earlier, now), *differences(earlier.apparatus, now.apparatus)]
    if any(cell.samples for cell in judged):
        changes += differences(machine_of(earlier.host), machine_of(now.host))
    for name in sorted({name for cell in judged for name in (cell.server, cell.client)}):
        old, new = (run.stacks.get(name, StackInfo()) for run in (earlier, now))
        is_lost = bool(now.stacks and old.image_id and not new.image_id)
        if told := ["it is missing"] * is_lost or changed_image(old, new):
            changes.append(f"the image of {name} has changed ({'; '.join(told)})")
    if judged and changes:
        raise UsageError(
            f"this run began under other conditions, and its results would be mixed: "
            f"{'; '.join(changes)}. Put that back, or start a new run."
        )


def _has_result(cell: CellResult) -> bool:
    return any(attempt.outcome != Outcome.ERROR for attempt in cell.attempts)


def continued(earlier: Run, now: Run) -> Run:
    """An error says nothing about a cell, so it is tried again, as is one that never ran."""
    require_same_conditions(earlier, now)
    tried = [cell for cell in earlier.cells if cell.attempts]
    if earlier.host != now.host:
        tried = [
            cell.model_copy(update={"host": cell.host or earlier.host})
            if cell.outcome != Outcome.ERROR and not cell.samples
            else cell
            for cell in tried
        ]
    is_measured = any(cell.samples for cell in (*tried, *earlier.unfinished))
    return now.model_copy(
        update={
            "id": earlier.id,
            "start_time": earlier.start_time,
            "seed": earlier.seed,
            "tcp_ceiling_mbps": earlier.tcp_ceiling_mbps if is_measured else None,
            "cells": tuple(cell for cell in tried if cell.outcome != Outcome.ERROR),
            "unfinished": (*earlier.unfinished, *(c for c in tried if c.outcome == Outcome.ERROR)),
        }
    )
