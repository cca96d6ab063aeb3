"""The little that a site keeps of every run in order to draw its history and badges. No I/O."""

from dataclasses import dataclass
from typing import NamedTuple

from quicrig.reports.site.outline import (
    described_tests,
    identified,
    marks,
    stack_names,
    telling_settings,
)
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
    rates_mbps: list[float]
    link: str
    marks: list[str]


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
        rates = cell.rates_mbps if cell.outcome == Outcome.PASSED else []
        return Row(
            name,
            profile if is_direct else "",
            cell.server,
            cell.client,
            cell.test,
            telling_settings(cell),
            cell.outcome.value,
            rates,
            cell.link if rates else "",
            marks(run, cell, test),
        )

    images = {
        name: [info.image_id, info.version] if (info := run.stacks.get(name)) else ["", ""]
        for name in stack_names(run)
    }
    rows = [row(*item) for item in identified(run.cells).items()]
    return Digest(images, rows, is_complete=not run.lacking_cells)
