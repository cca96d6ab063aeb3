"""What a recorded run adds up to: its exit status, its notes and upstream's `result.json`."""

import html
import statistics
from collections import defaultdict
from collections.abc import Iterable, Sequence

from quicrig.results.causes import cause_of
from quicrig.results.conditions import is_simulated
from quicrig.results.keys import parse_shard
from quicrig.results.metrics import GOODPUT, Metric, format_value
from quicrig.results.model import ROLES, CellResult, Outcome, Role, Run

_WORST_LAST = (Outcome.SKIPPED, Outcome.PASSED, Outcome.UNSUPPORTED, Outcome.FAILED, Outcome.ERROR)
# Upstream has no word for a fault of the runner's, and shows nothing for null.
_UPSTREAM_RESULTS = {
    Outcome.PASSED: "succeeded",
    Outcome.UNSUPPORTED: "unsupported",
    Outcome.FAILED: "failed",
    Outcome.ERROR: "failed",
    Outcome.SKIPPED: None,
}
_SLOW_LINK_MBPS = 100
_MAX_NAMED_PAIRS = 8
FAILS_EVERYWHERE = "fails with every peer"


def worst(cells: Iterable[CellResult]) -> Outcome:
    return max((cell.outcome for cell in cells), key=_WORST_LAST.index, default=Outcome.SKIPPED)


def run_status(run: Run) -> int:
    """0 only if every cell was judged, none failed but for known failures, and one passed."""
    if run.lacking_cells or worst(run.cells) == Outcome.ERROR:
        return 3
    if any(cell.outcome == Outcome.FAILED and not cell.known_failure for cell in run.cells):
        return 1
    return 3 if shows_nothing(run) else 0


def shows_nothing(run: Run) -> bool:
    """No cell passed. The first shard has work if any has, so a later one may be idle."""
    is_later_shard = run.selection and parse_shard(run.selection.shard or "1/1").index > 1
    baselines = {name for name, stack in run.stacks.items() if stack.baseline_of}
    outcomes = {c.outcome for c in run.cells if baselines.isdisjoint((c.server, c.client))}
    return Outcome.PASSED not in outcomes and not (is_later_shard and outcomes <= {Outcome.SKIPPED})


def notes(cells: Iterable[CellResult]) -> tuple[str, ...]:
    """Upstream relabels a stack that fails everywhere as unsupported. We point it out instead."""
    # By a stack in a role and a test, and then by peer: the side named in each of their failures.
    blamed: dict[tuple[Role, str, str], dict[str, set[Role | None]]] = defaultdict(dict)
    passing: set[tuple[Role, str, str]] = set()
    for cell in cells:
        pairs = ((cell.server, cell.client), (cell.client, cell.server))
        for role, (own, peer) in zip(ROLES, pairs, strict=True):
            sides = blamed[role, own, cell.test].setdefault(peer, set())
            if cell.outcome == Outcome.FAILED:
                sides.add(cause_of(cell).side)
            elif cell.outcome == Outcome.PASSED:
                passing.add((role, own, cell.test))
    found = []
    for (role, name, test), peers in blamed.items():
        other: Role = "client" if role == "server" else "server"
        # Where no side is named, the peer must have shown that it can pass.
        failed = sum(
            role in sides or (None in sides and (other, peer, test) in passing)
            for peer, sides in peers.items()
        )
        if failed > 1 and (role, name, test) not in passing:
            which = "" if failed == len(peers) else f" that was judged, {failed} of {len(peers)}"
            found.append(f"{test}: {role} {name} {FAILS_EVERYWHERE}{which}")
    return tuple(found)


def is_slow_link(cell: CellResult) -> bool:
    return cell.average.mean_mbps < _SLOW_LINK_MBPS if cell.average else is_simulated(cell)


def mean_figure(cell: CellResult, metric: Metric) -> str:
    """Mean and standard deviation, in upstream's form. Empty if the cell has no figure."""
    if not (values := cell.values(metric)):
        return _without_tags(cell.figure.text) if cell.figure else ""
    deviation: float | None = statistics.stdev(values) if values[1:] else 0
    deviation = cell.average.deviation_mbps if cell.average else deviation
    scale, unit = (1000, "kbps") if is_slow_link(cell) else (1, "Mbps")

    def spelt(value: float) -> str:
        return f"{value * scale:.0f}" if metric == GOODPUT else f"{value:g}"

    spread = "" if deviation is None else f" (± {spelt(deviation)})"
    unit = unit if metric == GOODPUT else _without_tags(metric.unit)
    return ", ".join((f"{spelt(statistics.mean(values))}{spread} {unit}", *cell.marks))


def upstream_result(run: Run, log_dir: str) -> dict[str, object]:
    by_pair_and_test: dict[tuple[str, str, str], list[CellResult]] = defaultdict(list)
    for cell in run.cells:
        by_pair_and_test[cell.server, cell.client, cell.test].append(cell)

    def row(server: str, client: str, measurements: bool) -> list[dict[str, object]]:
        entries = []
        for name, test in run.tests.items():
            cells = by_pair_and_test[server, client, name]
            result = _UPSTREAM_RESULTS[worst(cells)]
            abbr, shown = _without_tags(test.abbreviation), _without_tags(name)
            entry: dict[str, object] = {"abbr": abbr, "name": shown, "result": result}
            if not measurements and not test.is_measurement:
                entries.append(entry)
            elif measurements and test.is_measurement and result:
                entries.append({**entry, "details": _details(cells, test.metrics[0])})
        return entries

    pairs = [(server, client) for client in run.clients for server in run.servers]
    return {
        "start_time": run.start_time,
        "end_time": run.end_time,
        "log_dir": log_dir,
        "servers": [*map(_without_tags, run.servers)],
        "clients": [*map(_without_tags, run.clients)],
        "urls": {_without_tags(name): stack.url for name, stack in run.stacks.items()},
        # Upstream's page takes a description for HTML.
        "tests": {
            _without_tags(test.abbreviation): {
                "name": _without_tags(name),
                "desc": html.escape(test.description, quote=False),
            }
            for name, test in run.tests.items()
        },
        "quic_version": "0x1",
        "results": [row(*pair, measurements=False) for pair in pairs],
        "measurements": [row(*pair, measurements=True) for pair in pairs],
    }


def _without_tags(name: str) -> str:
    """Upstream's page takes names for HTML too, but also makes links of them, so the rest stays."""
    return name.replace("<", "&lt;")


def _details(cells: Sequence[CellResult], metric: Metric) -> str:
    """Upstream has one place for all the cells of a sweep."""
    return "; ".join(
        figure + (f" with {describe_settings(cell)}" if len(cells) > 1 else "")
        for cell in cells
        if cell.outcome == Outcome.PASSED and (figure := mean_figure(cell, metric))
    )


def with_settings(cell: CellResult) -> str:
    return f"{cell.test} [{describe_settings(cell)}]" if cell.settings else cell.test


def describe_settings(cell: CellResult) -> str:
    return " ".join(f"{key}={value}" for key, value in cell.settings.items())


def median_figure(cell: CellResult, metric: Metric) -> str:
    median = cell.median(metric) or 0
    if metric == GOODPUT and is_slow_link(cell):
        return f"{median * 1000:,.0f} kbit/s"
    return f"{format_value(median)} {metric.unit}"


def name_of(cell: CellResult) -> str:
    return f"{with_settings(cell)}, server {cell.server}, client {cell.client}"


def name_cells(cells: Iterable[CellResult]) -> str:
    """The tests of each pair."""
    tests = defaultdict(list)
    for cell in cells:
        tests[cell.server, cell.client].append(with_settings(cell))
    named = [f"{', '.join(own)}, server {s}, client {c}" for (s, c), own in tests.items()]
    rest = len(named) - _MAX_NAMED_PAIRS
    return "; ".join(named[:_MAX_NAMED_PAIRS]) + (f"; and {rest} more pairs" if rest > 0 else "")
