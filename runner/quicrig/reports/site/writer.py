"""Writes a site, or adds runs to one."""

import importlib.util
import itertools
import json
import shutil
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from quicrig.basics.errors import HostError, UsageError
from quicrig.basics.resources import WEB
from quicrig.reports.site.badges import badge, badge_file
from quicrig.reports.site.conversion import converted
from quicrig.reports.site.files import (
    data_script,
    locked,
    remove_folder,
    replacing_folder,
    short_hash,
)
from quicrig.reports.site.history import History
from quicrig.reports.site.manifest import (
    CONVERTED_FORMAT,
    MANIFEST_FILE,
    Manifest,
    RunEntry,
    load_manifest,
    require_site,
)
from quicrig.reports.site.run_folder import read_digest, up_to_date, write_run
from quicrig.reports.site.sources import LOGS, files_in
from quicrig.reports.site.standing import FirstView, Status
from quicrig.results.model import RUN_FILE, Run, folder_of, load_run
from quicrig.results.recorder import write_whole
from quicrig.results.redaction import Redactor, last_part

SITE_SCRIPT = "site.js"


@dataclass(frozen=True)
class _Source:
    key: str
    run: Run
    folder: Path


def write_site(runs: Sequence[Path], site: Path) -> list[str]:
    """Adds the runs to the site, and returns one message for each run that could not be read."""
    unreadable: list[str] = []
    sources = _read_runs(with_parts(runs), unreadable)
    first = next(sources, None)
    if first is None:
        raise UsageError("\n".join(unreadable) or "no run to report. Name a run's directory.")
    with _opened(site) as manifest:
        written = [_added(source, site) for source in itertools.chain([first], sources)]
        entries = {entry.key: entry for entry in (*manifest.runs, *written)}.values()
        redactor = Redactor(folders=[*map(Path.absolute, runs)])
        problems = [*map(redactor.text, unreadable)]
        unreadable += _publish(site, entries, {entry.key for entry in written}, problems)
    return unreadable


def _added(source: _Source, site: Path) -> RunEntry:
    run, origin, folder = source.run, source.folder, site / "runs" / source.key
    # Many experiments have a part of the same name.
    is_part = run.experiment.endswith(f": {origin.name}")
    name = "/".join(last_part(str(path)) for path in (*[origin.parent] * is_part, origin))
    return write_run(run, name, origin, files_in(folder), folder)


def start_site(site: Path) -> None:
    """Makes a site without runs, unless there is a site."""
    with _opened(site) as manifest:
        if not manifest.runs:
            _publish(site, (), (), ())


def prune_site(site: Path, keep_logs: int) -> int:
    """Removes the logs of all but the newest runs, and returns how many runs lost theirs."""
    require_site(site)
    with _opened(site) as manifest:
        old = manifest.runs[: max(0, len(manifest.runs) - keep_logs)]
        pruned = tuple(entry.model_copy(update={"has_logs": False}) for entry in old)
        # The page must stop linking to the logs before they go.
        _save(site, manifest.model_copy(update={"runs": pruned + manifest.runs[len(old) :]}))
        for entry in old:
            remove_folder(site / "runs" / entry.key / LOGS)
    return sum(entry.has_logs for entry in old)


def with_parts(locations: Sequence[Path]) -> list[Path]:
    """An experiment's directory stands for its parts, each of which is a run."""

    def parts(location: Path) -> list[Path]:
        try:
            files = [] if (location / RUN_FILE).exists() else location.glob(f"*/{RUN_FILE}")
            return sorted(file.parent for file in files)
        except OSError:
            # Reading it as a run will name the fault.
            return []

    return [part for location in locations for part in parts(location) or [location]]


def _read_runs(locations: Sequence[Path], unreadable: list[str]) -> Iterator[_Source]:
    """One at a time, since a hundred large runs do not fit in memory."""
    taken: dict[str, Path] = {}
    for location in locations:
        try:
            run = load_run(location)
            folder = folder_of(location).resolve()
            key = short_hash(run.id or [str(folder), run.start_time])
            # Runs that are named together and differ, such as shards, stay whatever their ids.
            while key in taken and load_run(taken[key]) != run:
                key = short_hash(key)
        except UsageError as error:
            unreadable.append(str(error))
        except OSError as error:
            unreadable.append(f"{location}: {error.strerror}.")
        else:
            if key not in taken:
                taken[key] = location
                yield _Source(key, run, folder)


@contextmanager
def _opened(site: Path) -> Iterator[Manifest]:
    try:
        site.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise UsageError(
            f"cannot make the folder {site}: {error.strerror}. Name another."
        ) from None
    try:
        with locked(site):
            manifest = load_manifest(site)
            if manifest.format == CONVERTED_FORMAT:
                entries = [converted(entry, site / "runs" / entry.key) for entry in manifest.runs]
                _publish(site, entries, manifest.latest, map(Redactor().text, manifest.unreadable))
                manifest = load_manifest(site)
            # First of all, so that an interrupted report leaves a folder that the next accepts.
            _save(site, manifest)
            yield manifest
    except OSError as error:
        raise HostError(f"cannot write the site {site}: {error}") from None


def _publish(
    site: Path, listed: Iterable[RunEntry], reported: Collection[str], problems: Iterable[str]
) -> list[str]:
    """Works out everything from the runs' sources. Returns a message for each that is damaged."""
    entries, damaged = sorted(listed, key=lambda entry: entry.start_time or 0), []
    history, first_view, status = History([entry.key for entry in entries]), FirstView(), Status()
    for position, entry in reversed(list(enumerate(entries))):
        folder = site / "runs" / entry.key
        try:
            entries[position] = up_to_date(entry, folder)
        except UsageError:
            damaged.append(f"the site's copy of {entry.name} is damaged. Report it again.")
            continue
        digest = read_digest(folder)
        history.add(entry.key, digest)
        status.offer(digest)
        if entry.key in reported:
            first_view.offer(entry.key, entry.experiment, digest)
    with replacing_folder(site / "history") as folder:
        for name, part in history.parts():
            (folder / f"{name}.js").write_text(data_script(part), encoding="ascii")
    with replacing_folder(site / "badges") as folder:
        for stack, outcomes in status.outcomes.items():
            picture = badge(stack, outcomes, stack not in status.incomplete)
            (folder / badge_file(stack)).write_text(picture, encoding="utf-8")
    _copy_page(site)
    manifest = Manifest(
        runs=tuple(entries),
        revision=short_hash([[entry.key, entry.revision] for entry in entries]),
        latest=tuple(reversed(first_view.keys)),
        unreadable=(*problems, *damaged),
        badges=tuple((stack, badge_file(stack)) for stack in status.outcomes),
    )
    _save(site, manifest)
    return damaged


def _copy_page(site: Path) -> None:
    # Importing plotly would take a second, and only its file is wanted.
    plotly = importlib.util.find_spec("plotly")
    if plotly is None or plotly.origin is None:
        raise HostError("the package plotly, which draws the charts, is missing. Install it.")
    with replacing_folder(site / "assets") as assets:
        library = Path(plotly.origin).parent / "package_data" / "plotly.min.js"
        shutil.copyfile(library, assets / library.name)
        # Contents alone: an installed package's folders may be read-only.
        for file in filter(Path.is_file, (WEB / "assets").rglob("*")):
            copy = assets / file.relative_to(WEB / "assets")
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(file, copy)
    write_whole(site / "index.html", (WEB / "index.html").read_text(encoding="utf-8"))
    # Or GitHub Pages leaves out the logs of a stack whose name starts with an underscore.
    write_whole(site / ".nojekyll", "")


def _save(site: Path, manifest: Manifest) -> None:
    write_whole(site / MANIFEST_FILE, json.dumps(manifest.model_dump(), indent=1) + "\n")
    write_whole(site / SITE_SCRIPT, data_script(manifest.model_dump()))
