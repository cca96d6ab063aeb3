"""What a site keeps of a run for good: its record without private details, and its files."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from pydantic import Field, RootModel

from quicrig.basics.errors import UsageError
from quicrig.basics.inputs import load_json, validated
from quicrig.reports.site.files import compact_json, short_hash
from quicrig.reports.site.flame_graphs import inert_svg
from quicrig.reports.site.logs import Listing, LogCopier
from quicrig.reports.site.opening import RefusedError, open_inside
from quicrig.reports.site.outline import identified
from quicrig.results.model import (
    FORMAT,
    MAX_RESULT_BYTES,
    RUN_FILE,
    CellResult,
    Record,
    Run,
    load_run,
)
from quicrig.results.redaction import Redactor

LOGS = "logs"
CATALOGUE_FILE = "files.json"

# Either a "file" in the run's folder, or the "problem" with the original.
Picture = dict[str, str]


class CellFiles(Record):
    # One for each attempt.
    attempts: tuple[Listing, ...] = ()
    # By role. They are figures, so they lie outside the logs and outlive them.
    flame_graphs: dict[str, Picture] = Field(default_factory=dict)


# By the cells' ids.
Catalogue = RootModel[dict[str, CellFiles]]


@dataclass(frozen=True)
class Sources:
    run: Run
    files: Mapping[str, CellFiles]


def read_sources(folder: Path) -> Sources:
    return Sources(load_run(folder), _catalogue(folder / CATALOGUE_FILE))


def files_in(folder: Path) -> Mapping[str, CellFiles]:
    """It is empty if the site does not have the run, or has lost its list of them."""
    try:
        return _catalogue(folder / CATALOGUE_FILE)
    except UsageError:
        return {}


def _catalogue(file: Path) -> dict[str, CellFiles]:
    return validated(file, load_json(file, MAX_RESULT_BYTES), Catalogue).root


def write_sources(
    private: Run, origin: Path | None, earlier: Path, before: Mapping[str, CellFiles], draft: Path
) -> Sources:
    """Takes each file from the run's own directory, or else from the site's `earlier` folder."""
    redactor = Redactor([private], [origin] if origin else [])
    run, copier = redactor.run(private), _Copier(origin, earlier, draft, redactor)
    # Only the cells as they were recorded still have the paths of their files.
    cells = zip(
        identified((*run.cells, *run.unfinished)),
        (*private.cells, *private.unfinished),
        strict=True,
    )
    files = {
        name: copier.files_of(cell, before.get(name, CellFiles()))
        for name, cell in cells
        if cell.attempts or cell.cpu_profiles
    }
    record = {"format": FORMAT, **run.model_dump(mode="json", exclude_defaults=True)}
    (draft / RUN_FILE).write_text(compact_json(record), encoding="ascii")
    (draft / CATALOGUE_FILE).write_text(
        compact_json(Catalogue(files).model_dump()), encoding="ascii"
    )
    return Sources(run, files)


class _Copier:
    def __init__(self, origin: Path | None, earlier: Path, draft: Path, redactor: Redactor) -> None:
        self._origin, self._earlier, self._draft, self._redactor = origin, earlier, draft, redactor
        self._logs = LogCopier(origin, earlier / LOGS, draft / LOGS, redactor)

    def files_of(self, cell: CellResult, before: CellFiles) -> CellFiles:
        listed = {self._redactor.text(listing["logs"]): listing for listing in before.attempts}
        pictures = {
            role: self._flame_graph(profile.flame_graph, before.flame_graphs.get(role, {}))
            for role, profile in cell.cpu_profiles.items()
        }
        # They are sound already, and a large run has tens of thousands.
        return CellFiles.model_construct(
            attempts=tuple(
                self._logs.attempt(own.logs, own.files, listed.get(self._redactor.text(own.logs)))
                for own in cell.attempts
            ),
            flame_graphs={role: picture for role, picture in pictures.items() if picture},
        )

    def _flame_graph(self, relative: str, before: Picture) -> Picture:
        found = self._drawing(self._origin, relative) if self._origin and relative else {}
        if "file" in before and "file" not in found:
            found = self._drawing(self._earlier, before["file"])
        return found or before

    def _drawing(self, folder: Path, relative: str) -> Picture:
        try:
            with open_inside(folder, PurePosixPath(relative)) as file:
                drawing = inert_svg(file, self._redactor.log)
        except RefusedError as refusal:
            return {"problem": str(refusal)}
        name = f"flames-{short_hash(drawing)}.svg"
        (self._draft / name).write_text(drawing, encoding="utf-8")
        return {"file": name}
