"""Joins the shards of a matrix into one run. No I/O."""

import hashlib
import itertools
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import PurePosixPath

from quicrig.basics.errors import UsageError
from quicrig.planning.known_failures import KnownFailure, marked, stale_entries
from quicrig.reports.convert.pooling import Copy, pooled, require_distinct
from quicrig.results.conditions import changed_conditions
from quicrig.results.keys import CellKey, Shard, cell_key, key_name, key_of, parse_shard
from quicrig.results.model import CellResult, Run, StackInfo
from quicrig.results.summary import FAILS_EVERYWHERE, notes, run_status, shows_nothing, worst

# They describe where the figures were measured.
_SETTING_FIELDS = ("host", "profile", "profile_values", "tcp_ceiling_mbps")
_MAX_NOTED_PROBLEMS = 20


@dataclass(frozen=True)
class LogFolder:
    """A cell's folder in a part. It has the same path in the merged run, below the prefix."""

    part: str
    path: PurePosixPath
    prefix: str = ""


@dataclass(frozen=True)
class Merged:
    run: Run
    # One line for each cell that is missing or came twice.
    problems: tuple[str, ...]
    folders: tuple[LogFolder, ...]

    @property
    def exit_status(self) -> int:
        """Whether the matrix is whole. A failure is a result like any other here."""
        if self.problems:
            return 1
        return 3 if run_status(self.run) == 3 or shows_nothing(self.run) else 0


def merge(
    parts: Mapping[str, Run], known: Sequence[KnownFailure] = (), *, pools: bool = False
) -> Merged:
    """`parts` are by name. Unless it `pools`, every cell comes whole from one of them."""
    runs, numbers = list(parts.values()), {name: n for n, name in enumerate(parts, 1)}
    setting = _setting(parts, pools)
    _require_distinct_stacks(parts)
    if pools:
        require_distinct(parts)
    chosen, duplicates = _chosen(parts, pools)
    matrix = tuple(dict.fromkeys(name for run in runs for name in run.matrix))
    places = {name: index for index, name in enumerate(matrix)}
    folders: dict[PurePosixPath, LogFolder] = {}
    cells = []
    for copies in sorted(chosen, key=lambda c: places.get(key_name(key_of(c[0][1])), len(places))):
        moved = [(name, _moved(cell, name, numbers[name], folders)) for name, cell in copies]
        name, cell = moved[0][0], pooled(moved, parts) if moved[1:] else moved[0][1]
        host = cell.host or parts[name].host
        cell = cell.model_copy(update={"host": None if host == setting.get("host") else host})
        cells.append(marked(cell, known) if known else cell)

    present = {key_name(key_of(cell)) for copies in chosen for _, cell in copies}
    missing = [f"missing: {name}" for name in matrix if name not in present]
    lacking = {name: count for name, run in parts.items() if (count := _unnamed_gaps(run)) > 0}
    unfinished = [f"missing: {count} cells that {name} planned" for name, count in lacking.items()]
    problems = (*(_absent_shards(runs) if missing else ()), *missing, *unfinished, *duplicates)
    remarks = [
        *notes(cells),
        *stale_entries(cells, known),
        *_disagreements(parts, cells),
        *_own_notes(runs),
        *problems[:_MAX_NOTED_PROBLEMS],
    ]
    if len(problems) > _MAX_NOTED_PROBLEMS:
        remarks.append(f"{len(problems) - _MAX_NOTED_PROBLEMS} more cells are missing or duplicate")
    identity = repr(sorted((run.id or name) for name, run in parts.items())).encode()
    fields = _agreed(runs, Run.model_fields.keys() - {"cells", "unfinished", *_SETTING_FIELDS}) | {
        **setting,
        "id": f"merged-{hashlib.sha256(identity).hexdigest()[:12]}",
        "start_time": min((run.start_time for run in runs if run.start_time), default=None),
        "end_time": max((run.end_time for run in runs if run.end_time), default=None),
        "planned_cells": len(cells) + len(missing) + sum(lacking.values()),
        "matrix": matrix,
        "servers": _union(*(r.servers for r in runs), (cell.server for cell in cells)),
        "clients": _union(*(r.clients for r in runs), (cell.client for cell in cells)),
        "stacks": _stacks(runs),
        "tests": {name: test for run in runs for name, test in run.tests.items()},
        "notes": _union(remarks),
        # Resuming it would add this machine's cells under another's name.
        "selection": None,
        "options": None,
        "cells": cells,
    }
    return Merged(Run.model_validate(fields), problems, tuple(folders.values()))


def _union(*groups: Iterable[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(name for group in groups for name in group))


def _agreed(runs: Sequence[Run], fields: Iterable[str]) -> dict[str, object]:
    first = {field: getattr(runs[0], field) for field in fields}
    return {f: value for f, value in first.items() if all(getattr(r, f) == value for r in runs)}


def _is_measured(cell: CellResult) -> bool:
    return bool(cell.samples or cell.average or cell.figure)


def _setting(parts: Mapping[str, Run], pools: bool) -> dict[str, object]:
    """The merged run claims a machine or a profile only if all its figures come from that."""
    bound = {n: run for n, run in parts.items() if pools or any(map(_is_measured, run.cells))}
    for (name, run), (other, next_run) in itertools.pairwise(bound.items()):
        if changes := changed_conditions(run, next_run):
            raise UsageError(
                f"{name} and {other} measured under different conditions, so their figures cannot "
                f"share one run: {'; '.join(changes)}. `quicrig report` shows them side by side."
            )
    setting = _agreed([*(bound or parts).values()], _SETTING_FIELDS)
    # They may differ in what is no condition, such as the profile's description.
    setting |= {"profile_values": next(iter(bound.values())).profile_values} if bound else {}
    return setting if "host" in setting else setting | {"tcp_ceiling_mbps": None}


def _require_distinct_stacks(parts: Mapping[str, Run]) -> None:
    first_with: dict[str, tuple[str, str]] = {}
    for part, run in parts.items():
        for name in (*run.servers, *run.clients):
            source = run.stacks.get(name, StackInfo()).source
            other_part, other_source = first_with.setdefault(name, (part, source))
            if other_source != source:
                raise UsageError(
                    f"{other_part} and {part} come from different runners, so their two stacks "
                    f"named {name} cannot share one run. `quicrig report` shows them side by side."
                )


def _chosen(parts: Mapping[str, Run], pools: bool) -> tuple[list[list[Copy]], list[str]]:
    """Of duplicates the first with the worst outcome stays, so that no failure is lost."""
    found: dict[CellKey, list[Copy]] = defaultdict(list)
    for name, run in parts.items():
        for cell in run.cells:
            settings = cell.essential_settings if pools else cell.settings
            found[cell_key(cell.server, cell.client, cell.test, settings)].append((name, cell))
    if pools:
        return [*found.values()], []
    chosen, duplicates = [], []
    for key, copies in found.items():
        outcome = worst(cell for _, cell in copies)
        chosen.append([kept := next(copy for copy in copies if copy[1].outcome == outcome)])
        if len(copies) > 1:
            names = " and ".join(name for name, _ in copies)
            advice = ". --pool keeps the samples of all" * bool(kept[1].samples)
            duplicates.append(f"duplicate: {key_name(key)} is in {names}; kept {kept[0]}'s{advice}")
    return chosen, duplicates


def _moved(
    cell: CellResult, part: str, number: int, folders: dict[PurePosixPath, LogFolder]
) -> CellResult:
    """Claims the cell's folders. Cells of separate runs can have the same one."""

    def moved(path: str) -> str:
        if not path:
            return path
        source = PurePosixPath(*PurePosixPath(path).parts[:2])
        if folders.setdefault(source, LogFolder(part, source)).part == part:
            return path
        folders[f"part-{number}" / source] = LogFolder(part, source, f"part-{number}")
        return f"part-{number}/{path}"

    attempts = tuple(a.model_copy(update={"logs": moved(a.logs)}) for a in cell.attempts)
    profiles = {
        role: profile.model_copy(update={"flame_graph": moved(profile.flame_graph)})
        for role, profile in cell.cpu_profiles.items()
    }
    return cell.model_copy(update={"attempts": attempts, "cpu_profiles": profiles})


def _unnamed_gaps(run: Run) -> int:
    """A run that is no shard knows only how many cells it lacks."""
    return 0 if run.matrix else run.lacking_cells


def _absent_shards(runs: Sequence[Run]) -> list[str]:
    shards = [parse_shard(run.selection.shard) for run in runs if run.selection and run.matrix]
    if len({shard.count for shard in shards}) != 1 or len(shards) != len(runs):
        return []
    expected = (Shard(index + 1, shards[0].count) for index in range(shards[0].count))
    return [f"missing: shard {shard}" for shard in expected if shard not in shards]


def _stacks(runs: Sequence[Run]) -> dict[str, StackInfo]:
    """A shard knows the image only of the built-in stacks that it needed."""
    stacks: dict[str, StackInfo] = {}
    for run in runs:
        stacks |= {n: s for n, s in run.stacks.items() if n not in stacks or not stacks[n].image_id}
    return stacks


def _own_notes(runs: Sequence[Run]) -> Iterator[str]:
    """But for those that held only within the part."""
    whole_runs = (run for run in runs if not run.matrix)
    return (note for run in whole_runs for note in run.notes if FAILS_EVERYWHERE not in note)


def _disagreements(parts: Mapping[str, Run], cells: Sequence[CellResult]) -> Iterator[str]:
    hosts = {cell.host: None for cell in cells if cell.host and _is_measured(cell)}
    if len(hosts) > 1:
        described = (", ".join(str(fact) for _, fact in host if fact) for host in hosts)
        yield (
            "the figures come from different hardware and cannot be ranked together; each cell "
            f"records its own: {'; '.join(described)}"
        )
    for name, kept in _stacks([*parts.values()]).items():
        ids = {part: run.stacks.get(name, kept).image_id for part, run in parts.items()}
        if others := [part for part, found in ids.items() if found not in ("", kept.image_id)]:
            yield f"{name} had another image than the recorded one in {', '.join(others)}"
    if len({frozenset(run.matrix) for run in parts.values() if run.matrix}) > 1:
        yield "the shards divided different matrices"
