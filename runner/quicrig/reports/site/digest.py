"""The little that a site keeps of every run in order to draw its history and badges. No I/O."""

from dataclasses import dataclass
from typing import NamedTuple

from quicrig.reports.site.files import short_hash
from quicrig.reports.site.outline import (
    Data,
    described_tests,
    identified,
    marks,
    stack_names,
    telling_settings,
)
from quicrig.results.conditions import footing_of
from quicrig.results.model import CellResult, Outcome, Run, StackInfo


class Row(NamedTuple):
    cell: str
    # Empty on our simulated link, which is the same under every profile.
    profile: str
    server: str
    client: str
    test: str
    settings: str
    outcome: str
    # Of the test's headline metric.
    values: list[float]
    link: str
    marks: list[str]
    # These two are empty if there are no values. The second is equal for figures that compare.
    metric: Data
    footing: str


@dataclass(frozen=True)
class Digest:
    # For each stack, its image's id and its version. Either may be empty.
    images: dict[str, list[str]]
    rows: list[Row]
    is_complete: bool = True


def digest_of(run: Run) -> Digest:
    tests = described_tests(run)

    def row(name: str, cell: CellResult) -> Row:
        test = tests[cell.test]
        is_direct = test["is_measurement"] and test["simulated_mbps"] is None
        profile = (cell.hardware and cell.hardware.profile) or run.profile
        if source := run.stacks.get(cell.server, StackInfo()).source:
            profile, is_direct = profile or f"an import ({source})", True
        # The samples of a cell that failed are no result.
        values = cell.values(run.headline_of(cell)) if cell.outcome == Outcome.PASSED else []
        return Row(
            name,
            profile if is_direct else "",
            cell.server,
            cell.client,
            cell.test,
            telling_settings(cell),
            cell.outcome.value,
            values,
            cell.link if values else "",
            marks(run, cell, test),
            test["metrics"][0] if values else {},
            short_hash(footing_of(run, cell)) if values else "",
        )

    images = {
        name: [info.image_id, info.version] if (info := run.stacks.get(name)) else ["", ""]
        for name in stack_names(run)
    }
    rows = [row(*item) for item in identified(run.cells).items()]
    return Digest(images, rows, is_complete=not run.lacking_cells)
