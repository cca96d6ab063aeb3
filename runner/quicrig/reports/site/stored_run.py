"""Reads back what a site holds of a run."""

from dataclasses import dataclass, field
from pathlib import Path

from quicrig.reports.site.files import read_script
from quicrig.reports.site.outline import Data
from quicrig.results.model import Outcome, Run


@dataclass(frozen=True)
class StoredRun:
    outline: Data = field(default_factory=dict)
    # By their ids, each with its details.
    cells: dict[str, Data] = field(default_factory=dict)

    def as_run(self) -> Run:
        """Its attempts list no files: those that the site has are in `cells`."""
        cells: dict[str, list[Data]] = {"cells": [], "unfinished": []}
        for cell in self.cells.values():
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
            "stacks": {stack["name"]: stack for stack in self.outline["stacks"] if "tier" in stack},
            "tests": {test["name"]: test for test in self.outline["tests"]},
        }
        return Run.model_validate(self.outline | described | cells)


def read_stored_run(folder: Path) -> StoredRun:
    """It is empty if the folder is missing or damaged."""
    try:
        outline = read_script(folder / "run.js")
        details = {
            cell["id"]: cell for file in folder.glob("cells-*.js") for cell in read_script(file)
        }
        return StoredRun(outline, {row["id"]: row | details[row["id"]] for row in outline["cells"]})
    except (OSError, ValueError, KeyError, TypeError, RecursionError):
        return StoredRun()
