"""The little that a site keeps of every run in order to draw its history and badges. No I/O."""

from dataclasses import dataclass
from typing import NamedTuple

from quicrig.reports.shown import Shown, shown_cells
from quicrig.reports.site.files import short_hash
from quicrig.reports.site.outline import Data, identified, stack_names, telling_settings
from quicrig.results.causes import cause_of
from quicrig.results.conditions import footing_of
from quicrig.results.model import Outcome, Run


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
    slot: str
    # Of a failure: the side at fault, if that is known.
    side: str
    # What it has besides samples, which a later cell may lack.
    collected: str


@dataclass(frozen=True)
class Digest:
    # For each stack, its image's id and its version. Either may be empty.
    images: dict[str, list[str]]
    rows: list[Row]
    is_complete: bool = True


def digest_of(run: Run) -> Digest:
    def row(name: str, shown: Shown) -> Row:
        cell, profile, is_direct = shown.cell, shown.profile, shown.is_direct
        if source := shown.stack("server").source:
            profile, is_direct = profile or f"an import ({source})", True
        values = shown.values.get(shown.headline.name, [])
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
            shown.marks,
            shown.headline.model_dump() if values else {},
            short_hash(footing_of(run, cell)) if values else "",
            shown.slot,
            (cell.outcome == Outcome.FAILED and cause_of(cell).side) or "",
            "perf" * bool(cell.cpu_profiles) + "gaps" * bool(cell.gaps),
        )

    images = {
        name: [info.image_id, info.version] if (info := run.stacks.get(name)) else ["", ""]
        for name in stack_names(run)
    }
    rows = [*map(row, identified(run.cells), shown_cells(run))]
    return Digest(images, rows, is_complete=not run.lacking_cells)
