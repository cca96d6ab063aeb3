"""Writes a site, or adds runs to one."""

import fcntl
import hashlib
import json
import os
import shutil
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from quicrig.errors import HostError, UsageError
from quicrig.resources import WEB
from quicrig.results import Run, load_run
from quicrig.site.logs import copy_log
from quicrig.site.manifest import MANIFEST_FILE, Manifest, RunEntry, load_manifest


@dataclass(frozen=True)
class _Source:
    run: Run
    folder: Path


def write_site(runs: Sequence[Path], site: Path) -> list[str]:
    """Adds the runs to the site, and returns one message for each run that could not be read."""
    sources, unreadable = _read_runs(runs)
    if not sources:
        raise UsageError("\n".join(unreadable) or "no run to report. Name a run's directory.")
    try:
        site.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise UsageError(
            f"cannot make the folder {site}: {error.strerror}. Name another with -o."
        ) from None
    try:
        with _locked(site):
            _update(site, sources, unreadable)
    except OSError as error:
        raise HostError(f"cannot write the site {site}: {error}") from None
    return unreadable


def _read_runs(locations: Sequence[Path]) -> tuple[dict[str, _Source], list[str]]:
    sources: dict[str, _Source] = {}
    unreadable = []
    for location in locations:
        try:
            run = load_run(location)
        except UsageError as error:
            unreadable.append(str(error))
            continue
        except OSError as error:
            unreadable.append(f"{location}: {error.strerror}.")
            continue
        folder = (location if location.is_dir() else location.parent).resolve()
        key = _digest(run.id or [str(folder), run.start_time])
        # Runs that are named together and differ, such as shards, both stay whatever their ids.
        while key in sources and sources[key].run != run:
            key = _digest(key)
        sources.setdefault(key, _Source(run, folder))
    return sources, unreadable


@contextmanager
def _locked(site: Path) -> Iterator[None]:
    """Two reports at once would each drop the other's runs from the manifest."""
    descriptor = os.open(site, os.O_RDONLY | os.O_DIRECTORY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield
    finally:
        os.close(descriptor)


def _update(site: Path, sources: dict[str, _Source], unreadable: list[str]) -> None:
    earlier = load_manifest(site)
    # First of all, so that a report that is interrupted leaves a folder that the next accepts.
    _replace_file(site / MANIFEST_FILE, _to_json(earlier))
    entries = {entry.key: entry for entry in earlier.runs}
    for key, source in sources.items():
        entries[key] = _write_run(site, key, source)
    with _replacing_folder(site / "assets") as assets:
        for file in (WEB / "assets").iterdir():
            shutil.copyfile(file, assets / file.name)
    _replace_file(site / "index.html", (WEB / "index.html").read_text(encoding="utf-8"))
    manifest = Manifest(
        runs=tuple(entries.values()), latest=tuple(sources), unreadable=tuple(unreadable)
    )
    _replace_file(site / "site.js", _script("receiveSite", manifest.model_dump()))
    _replace_file(site / MANIFEST_FILE, _to_json(manifest))


def _write_run(site: Path, key: str, source: _Source) -> RunEntry:
    run = source.run
    data = run.model_dump()
    with _replacing_folder(site / "runs" / key) as folder:
        for cell in data["cells"]:
            for attempt in cell["attempts"]:
                attempt["files"] = [
                    copy_log(source.folder, attempt["logs"], name, folder / "logs")
                    for name in attempt["files"]
                ]
        script = _script("receiveRun", {"key": key, "run": data})
        (folder / "run.js").write_text(script, encoding="ascii")
    in_cells = [name for cell in run.cells for name in (cell.server, cell.client)]
    return RunEntry(
        key=key,
        revision=_digest(script),
        name=source.folder.name,
        start_time=run.start_time,
        profile=run.profile,
        host=run.host,
        stacks=tuple(dict.fromkeys([*run.servers, *run.clients, *in_cells])),
        outcomes=Counter(cell.outcome.value for cell in run.cells),
    )


def _digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value).encode()).hexdigest()[:12]


def _to_json(manifest: Manifest) -> str:
    return json.dumps(manifest.model_dump(), indent=1) + "\n"


def _script(function: str, data: object) -> str:
    """Pages on file:// cannot fetch, so data comes as a call.

    JSON.parse keeps a key `__proto__` as data, where an object literal would not.
    """
    text = json.dumps(data, separators=(",", ":"))
    return f"{function}(JSON.parse({json.dumps(text)}));\n"


def _replace_file(file: Path, text: str) -> None:
    draft = file.with_name(f".{file.name}.new")
    draft.unlink(missing_ok=True)
    draft.write_text(text, encoding="utf-8")
    draft.replace(file)


@contextmanager
def _replacing_folder(folder: Path) -> Iterator[Path]:
    """Lends an empty folder, which takes the place of `folder` once it is complete."""
    draft = folder.with_name(f".{folder.name}.new")
    _remove_folder(draft)
    draft.mkdir(parents=True)
    try:
        yield draft
        _remove_folder(folder)
        draft.rename(folder)
    finally:
        _remove_folder(draft)


def _remove_folder(folder: Path) -> None:
    if folder.is_symlink():
        folder.unlink()
    elif folder.exists():
        shutil.rmtree(folder)
