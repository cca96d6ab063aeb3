"""What the page needs of a run to draw its views. The rest waits until a cell is opened. No I/O."""

from collections.abc import Collection, Sequence
from typing import Any

from quicrig.reports.datapaths import way_of
from quicrig.reports.shown import Shown, settings_text, shown_cells, tests_of
from quicrig.results.causes import cause_of, likeness_of
from quicrig.results.conditions import setup_of
from quicrig.results.estimates import Estimate
from quicrig.results.model import ROLES, CellResult, Outcome, Run

Data = dict[str, Any]

# They make no other cell, but published links have them in their cells' ids.
_IN_PERMALINKS = ("warmup", "precision", "max_repetitions")
_NOT_IN_HEADER = {
    "cells",
    "unfinished",
    "stacks",
    "tests",
    "selection",
    "matrix",
    "options",
    "apparatus",
}
_ONLY_IN_DETAIL: Data = {
    "attempts": True,
    "cause": True,
    "command": True,
    "duration_s": True,
    "warmups": True,
    "set_aside": True,
    "samples": {
        "__all__": {
            "server",
            "client",
            "checks",
            "bytes",
            "duration_s",
            "latencies_us",
            "series",
            "columns",
            "repetition",
            "warnings",
        }
    },
}


def telling_settings(cell: CellResult) -> str:
    linked = {key: value for key, value in cell.settings.items() if key in _IN_PERMALINKS}
    return settings_text(cell.essential_settings | linked)


def identified(cells: Sequence[CellResult]) -> dict[str, CellResult]:
    """By an id that the same cell has in every run, and that permalinks carry."""
    by_id: dict[str, CellResult] = {}
    for cell in cells:
        base = "/".join(filter(None, (cell.server, cell.client, cell.test, telling_settings(cell))))
        name, count = base, 1
        while name in by_id:
            count += 1
            name = f"{base}~{count}"
        by_id[name] = cell
    return by_id


def stack_names(run: Run) -> list[str]:
    in_cells = (name for c in (*run.cells, *run.unfinished) for name in (c.server, c.client))
    return list(dict.fromkeys((*run.servers, *run.clients, *in_cells)))


def outline(run: Run, ids: Sequence[str]) -> Data:
    """`ids` name the finished cells and then the others. Cells leave out their defaults."""
    header = run.model_dump(exclude=_NOT_IN_HEADER)
    described, cells = tests_of(run), zip(ids, shown_cells(run), strict=True)
    rows = [_row(name, shown, described[shown.cell.test][1]) for name, shown in cells]
    for row in rows[len(run.cells) :]:
        row["outcome"] = "unfinished"
    stacks = [
        {**(run.stacks[name].model_dump() if name in run.stacks else {}), "name": name}
        for name in stack_names(run)
    ]
    tests = [
        {**info.model_dump(), "name": name, "simulated_mbps": capacity_mbps}
        for name, (info, capacity_mbps) in described.items()
    ]
    return {
        **header,
        "setup": [*setup_of(run).items()],
        "stacks": stacks,
        "tests": tests,
        "cells": rows,
    }


def remainder(whole: Data, ids: Collection[str]) -> Data:
    """An outline of only these cells. The run's notes and its count are of the others too."""
    rows = [row for row in whole["cells"] if row["id"] in ids]
    names, tests = {row[role] for row in rows for role in ROLES}, {row["test"] for row in rows}
    return whole | {
        "cells": rows,
        "stacks": [stack for stack in whole["stacks"] if stack["name"] in names],
        "tests": [test for test in whole["tests"] if test["name"] in tests],
        "notes": [],
        "planned_cells": None,
    }


def _row(name: str, shown: Shown, usual_mbps: float | None) -> Data:
    cell = shown.cell
    worked_out: Data = {"variant": shown.variant, "slot": shown.slot != cell.test and shown.slot}
    if cell.outcome in (Outcome.FAILED, Outcome.ERROR):
        cause = cause_of(cell)
        worked_out["cause"] = [cause.side, cause.summary, likeness_of(cell)]
    if shown.test.is_measurement:
        worked_out |= {
            "capacity": shown.capacity_mbps != usual_mbps and shown.capacity_mbps,
            "figures": {metric: _figure(found) for metric, found in shown.figures.items()},
            "marks": shown.marks,
            "latency_tail": [(us, float(f"{share:.3g}")) for us, share in shown.latency_tail],
            "series": shown.series and shown.series.model_dump(),
            "way": (way := way_of(shown)) and way._asdict(),
        }
    recorded = cell.model_dump(exclude=_ONLY_IN_DETAIL, exclude_defaults=True)
    return {**recorded, "id": name, **{key: value for key, value in worked_out.items() if value}}


def _figure(found: Estimate) -> Data:
    return {
        "count": found.count,
        "min": found.extremes[0],
        "lower": found.quartiles[0],
        "median": found.median,
        "upper": found.quartiles[1],
        "max": found.extremes[1],
        "mean": found.mean,
        **({"interval": found.interval, "confidence": found.confidence} if found.interval else {}),
    }
