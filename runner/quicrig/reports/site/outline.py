"""What the page needs of a run to draw its views. The rest waits until a cell is opened. No I/O."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

from quicrig.results.conditions import setup_of
from quicrig.results.metrics import GOODPUT
from quicrig.results.model import CellResult, Run, TestInfo

Data = dict[str, Any]

_UPSTREAM_MEASUREMENTS = ("goodput", "crosstraffic")
_UPSTREAM_LINK_MBPS = 10
_BANDWIDTH = re.compile(r"--bandwidth=(\d+(?:\.\d+)?)([kmg])bps", re.IGNORECASE)
_MBPS_PER_UNIT = {"k": 0.001, "m": 1, "g": 1000}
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
            "columns",
            "repetition",
            "warnings",
        }
    },
}


def telling_settings(cell: CellResult) -> str:
    linked = {key: value for key, value in cell.settings.items() if key in _IN_PERMALINKS}
    return " ".join(f"{k}={v}" for k, v in sorted((cell.essential_settings | linked).items()))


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


def described_tests(run: Run) -> dict[str, Data]:
    """In running order. A run need not describe its tests; then their cells must tell."""
    cells: dict[str, list[CellResult]] = defaultdict(list, {name: [] for name in run.tests})
    for cell in (*run.cells, *run.unfinished):
        cells[cell.test].append(cell)
    tests, may_simulate = {}, run.imported_from in ("", "upstream")
    for name, own in cells.items():
        is_known = name in ("bulkgoodput", *_UPSTREAM_MEASUREMENTS)
        has_rates = any(cell.samples or cell.average for cell in own)
        guess = TestInfo(abbreviation=name, is_measurement=is_known or has_rates)
        info = run.tests.get(name, guess)
        has_goodput = info.is_measurement and info.metrics[0] == GOODPUT
        link_mbps = _simulated_mbps(name, own) if has_goodput and may_simulate else None
        tests[name] = {**info.model_dump(), "name": name, "simulated_mbps": link_mbps}
    return tests


def _simulated_mbps(test: str, cells: Sequence[CellResult]) -> float | None:
    for cell in cells:
        if found := _BANDWIDTH.search(cell.link):
            return float(found[1]) * _MBPS_PER_UNIT[found[2].lower()]
    # Upstream records no link. Its forks keep the test's name on links that are far faster.
    fits = all(rate <= _UPSTREAM_LINK_MBPS for cell in cells for rate in cell.values(GOODPUT))
    return _UPSTREAM_LINK_MBPS if test in _UPSTREAM_MEASUREMENTS and fits else None


def marks(run: Run, cell: CellResult, test: Data) -> list[str]:
    """What a reader must know before comparing the cell's figure with another."""
    if not cell.values(metric := run.headline_of(cell)):
        return []
    stacks = filter(None, map(run.stacks.get, (cell.server, cell.client)))
    applies = {
        "stock": any(stack.tier == "stock" for stack in stacks),
        "unverified": metric == GOODPUT and not all(sample.verified for sample in cell.samples),
        "link-limited": test["simulated_mbps"] is not None
        or any(sample.limit == "link" for sample in cell.samples),
        "mean only": cell.average is not None,
    }
    return [*(mark for mark in applies if applies[mark]), *cell.marks]


def outline(run: Run, cells: Mapping[str, CellResult]) -> Data:
    """`cells` holds the finished cells and then the others. Cells leave out their defaults."""
    header = run.model_dump(exclude=_NOT_IN_HEADER)
    tests, rows = described_tests(run), []
    for name, cell in cells.items():
        rows.append({**cell.model_dump(exclude=_ONLY_IN_DETAIL, exclude_defaults=True), "id": name})
        if found := marks(run, cell, tests[cell.test]):
            rows[-1]["marks"] = found
    for row in rows[len(run.cells) :]:
        row["outcome"] = "unfinished"
    stacks = [
        {**(run.stacks[name].model_dump() if name in run.stacks else {}), "name": name}
        for name in stack_names(run)
    ]
    header["setup"] = [*setup_of(run).items()]
    return {**header, "stacks": stacks, "tests": list(tests.values()), "cells": rows}
