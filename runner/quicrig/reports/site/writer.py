"""Writes a site, or adds runs to one."""

import importlib.util
import itertools
import json
import re
import shutil
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from quicrig.basics.errors import HostError, UsageError
from quicrig.basics.outputs import Draft, changing, claimed, remove
from quicrig.basics.resources import WEB
from quicrig.reports.site.badges import badge, badge_file
from quicrig.reports.site.conversion import converted
from quicrig.reports.site.digest import Digest
from quicrig.reports.site.files import data_script, short_hash
from quicrig.reports.site.history import History
from quicrig.reports.site.manifest import (
    CONVERTED_FORMAT,
    MANIFEST_FILE,
    Manifest,
    RunEntry,
    load_manifest,
    require_site,
)
from quicrig.reports.site.namesakes import as_labelled, told_apart
from quicrig.reports.site.outline import remainder
from quicrig.reports.site.run_folder import read_digest, read_outline, up_to_date, write_run
from quicrig.reports.site.sources import LOGS, files_in
from quicrig.reports.site.standing import FirstView, Status
from quicrig.results.model import Run, folder_of, load_run, parts_of
from quicrig.results.redaction import Redactor, last_part

SITE_SCRIPT = "site.js"
# The first release swapped a folder in two steps, by way of these names.
_SWAPPED = re.compile(r"\.([0-9a-f]{12}|assets|badges|history)\.(old|new)")


@dataclass(frozen=True)
class Report:
    # One message for each run that could not be read.
    unreadable: list[str]
    # How many runs lost their logs.
    pruned: int


@dataclass(frozen=True)
class _Source:
    key: str
    run: Run
    folder: Path


def write_site(runs: Sequence[Path], site: Path, keep_logs: int | None = None) -> Report:
    """Adds the runs to the site. With `keep_logs`, only so many of the newest keep their logs."""
    unreadable: list[str] = []
    sources = _read_runs([part for run in runs for part in parts_of(run)], unreadable)
    first = next(sources, None)
    if first is None:
        raise UsageError("\n".join(unreadable) or "no run to report. Name a run's directory.")
    with _opened(site) as (manifest, draft):
        written = [_added(source, site, draft) for source in itertools.chain([first], sources)]
        entries = {entry.key: entry for entry in (*manifest.runs, *written)}.values()
        redactor = Redactor(folders=[*map(Path.absolute, runs)])
        problems = [*map(redactor.text, unreadable)]
        manifest = _publish(site, draft, entries, problems)
        unreadable += manifest.unreadable[len(problems) :]
        return Report(unreadable, _save(site, draft, manifest, keep_logs))


def _added(source: _Source, site: Path, draft: Draft) -> RunEntry:
    run, origin, folder = source.run, source.folder, site / "runs" / source.key
    # Many experiments have a part of the same name.
    is_part = run.experiment.endswith(f": {origin.name}")
    name = "/".join(last_part(str(path)) for path in (*[origin.parent] * is_part, origin))
    return write_run(run, name, origin, files_in(folder), folder, draft)


def start_site(site: Path) -> None:
    """Makes a site without runs, unless there is a site."""
    with _opened(site) as (manifest, draft):
        if not manifest.runs:
            _save(site, draft, _publish(site, draft, (), ()))


def prune_site(site: Path, keep_logs: int) -> int:
    """Removes the logs of all but the newest runs, and returns how many runs lost theirs."""
    require_site(site)
    with _opened(site) as (manifest, draft):
        return _save(site, draft, manifest, keep_logs)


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
def _opened(site: Path) -> Iterator[tuple[Manifest, Draft]]:
    """Two reports at once would each drop the other's runs from the manifest, so one waits."""
    with claimed(site, waits=True):
        try:
            manifest = load_manifest(site)
            if manifest.format == CONVERTED_FORMAT:
                _convert(site, manifest)
            with changing(site) as draft:
                yield load_manifest(site), draft
        except OSError as error:
            raise HostError(f"cannot write the site {site}: {error}") from None


def _convert(site: Path, manifest: Manifest) -> None:
    for path in (*site.glob(".*"), *site.glob("runs/.*")):
        if found := _SWAPPED.fullmatch(path.name):
            is_only_copy = found[2] == "old" and not path.with_name(found[1]).exists()
            if is_only_copy:
                path.rename(path.with_name(found[1]))
            remove(path)
    with changing(site) as draft:
        entries = [converted(entry, site / "runs" / entry.key, draft) for entry in manifest.runs]
        problems = map(Redactor().text, manifest.unreadable)
        _save(site, draft, _publish(site, draft, entries, problems))


def _publish(
    site: Path,
    draft: Draft,
    listed: Iterable[RunEntry],
    problems: Iterable[str],
) -> Manifest:
    """Works out everything from the runs' sources."""
    entries, damaged = [], {}
    for entry in sorted(listed, key=lambda entry: entry.start_time or 0):
        try:
            entry = up_to_date(entry, site / "runs" / entry.key, draft)
        except UsageError:
            damaged[entry.key] = f"the site's copy of {entry.name} is damaged. Report it again."
        entries.append(entry)

    def digests() -> Iterator[tuple[RunEntry, Digest]]:
        whole = (entry for entry in reversed(entries) if entry.key not in damaged)
        return ((entry, read_digest(site / "runs" / entry.key, draft)) for entry in whole)

    asked = digests() if any(entry.imported for entry in entries) else ()
    entries = told_apart(
        entries, {n for e, digest in asked for n in digest.images.keys() - e.imported}
    )
    history, first_view, status = History([entry.key for entry in entries]), FirstView(), Status()
    for entry, plain in digests():
        history.add(entry.key, digest := as_labelled(plain, entry))
        status.offer(digest)
        first_view.offer(entry.key, entry.experiment, digest)
    folder = draft.folder(site / "history")
    remainders = [
        (key, remainder(read_outline(site / "runs" / key, draft), ids))
        for key, ids in first_view.remainders.items()
    ]
    for name, part in itertools.chain(history.parts(), [("remainders", remainders)]):
        (folder / f"{name}.js").write_text(data_script(part), encoding="ascii")
    folder = draft.folder(site / "badges")
    for stack, outcomes in status.outcomes.items():
        picture = badge(stack, outcomes, stack not in status.incomplete)
        (folder / badge_file(stack)).write_text(picture, encoding="utf-8")
    _copy_page(site, draft)
    return Manifest(
        runs=tuple(entries),
        revision=short_hash([[entry.key, entry.revision] for entry in entries]),
        latest=tuple(reversed(first_view.keys)),
        partial=tuple(first_view.remainders),
        unreadable=(*problems, *damaged.values()),
        badges=tuple((stack, badge_file(stack)) for stack in status.outcomes),
    )


def _copy_page(site: Path, draft: Draft) -> None:
    # Importing plotly would take a second, and only its file is wanted.
    plotly = importlib.util.find_spec("plotly")
    if plotly is None or plotly.origin is None:
        raise HostError("the package plotly, which draws the charts, is missing. Install it.")
    assets = draft.folder(site / "assets")
    library = Path(plotly.origin).parent / "package_data" / "plotly.min.js"
    shutil.copyfile(library, assets / library.name)
    # Contents alone: an installed package's folders may be read-only.
    for file in filter(Path.is_file, (WEB / "assets").rglob("*")):
        shutil.copyfile(file, draft.file(site / file.relative_to(WEB)))
    shutil.copyfile(WEB / "index.html", draft.file(site / "index.html"))
    # Or GitHub Pages leaves out the logs of a stack whose name starts with an underscore.
    draft.file(site / ".nojekyll").touch()


def _save(site: Path, draft: Draft, manifest: Manifest, keep_logs: int | None = None) -> int:
    """Returns how many runs lose their logs. A run that is not listed goes whole."""
    old = manifest.runs[: 0 if keep_logs is None else max(0, len(manifest.runs) - keep_logs)]
    for entry in old:
        draft.remove(site / "runs" / entry.key / LOGS)
    listed = {entry.key for entry in manifest.runs}
    for folder in site.glob(f"runs/{'[0-9a-f]' * 12}"):
        if folder.name not in listed:
            draft.remove(folder)
    pruned = tuple(entry.model_copy(update={"has_logs": False}) for entry in old)
    data = manifest.model_copy(update={"runs": pruned + manifest.runs[len(old) :]}).model_dump()
    draft.file(site / MANIFEST_FILE).write_text(json.dumps(data, indent=1) + "\n", "ascii")
    draft.file(site / SITE_SCRIPT).write_text(data_script(data), "ascii")
    return sum(entry.has_logs for entry in old)
