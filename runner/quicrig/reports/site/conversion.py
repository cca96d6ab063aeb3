"""Recovers the runs of a site of format 2, which kept only the page's scripts of each."""

from pathlib import Path

from quicrig.basics.outputs import Draft
from quicrig.reports.site.files import script_data
from quicrig.reports.site.manifest import RunEntry
from quicrig.reports.site.outline import Data
from quicrig.reports.site.run_folder import write_run
from quicrig.reports.site.sources import CellFiles
from quicrig.results.model import Outcome, Run


def converted(entry: RunEntry, folder: Path, draft: Draft) -> RunEntry:
    """The key and the cells' ids stay, and so every permalink. A damaged run stays as it is."""
    try:
        outline = script_data(folder / "run.js")
        details = {
            cell["id"]: cell for file in folder.glob("cells-*.js") for cell in script_data(file)
        }
        cells = [row | details[row["id"]] for row in outline["cells"]]
        run, files = _run_of(outline, cells), {cell["id"]: _files_of(cell) for cell in cells}
    except (OSError, ValueError, KeyError, TypeError, RecursionError):
        return entry
    written = write_run(run, entry.name, None, files, folder, draft)
    return written.model_copy(update={"has_logs": entry.has_logs})


def _run_of(outline: Data, rows: list[Data]) -> Run:
    cells: dict[str, list[Data]] = {"cells": [], "unfinished": []}
    for cell in rows:
        is_finished = cell["outcome"] != "unfinished"
        profiles = cell.get("cpu_profiles", {}).items()
        plain = {
            "outcome": cell["outcome"] if is_finished else Outcome.PASSED,
            "attempts": [attempt | {"files": ()} for attempt in cell["attempts"]],
            "cpu_profiles": {role: own | {"flame_graph": ""} for role, own in profiles},
        }
        cells["cells" if is_finished else "unfinished"].append(cell | plain)
    described = {
        # A stack that the run did not describe has a name alone.
        "stacks": {stack["name"]: stack for stack in outline["stacks"] if "tier" in stack},
        "tests": {test["name"]: test for test in outline["tests"]},
    }
    return Run.model_validate(outline | described | cells)


def _files_of(cell: Data) -> CellFiles:
    profiles = cell.get("cpu_profiles", {}).items()
    pictures = {role: own["flame_graph"] for role, own in profiles if own.get("flame_graph")}
    return CellFiles(attempts=cell["attempts"], flame_graphs=pictures)
