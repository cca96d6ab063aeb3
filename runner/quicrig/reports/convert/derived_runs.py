"""Writes the directory of a run that was imported or merged."""

import os
import shutil
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path, PurePosixPath

from quicrig.basics.errors import HostError, UsageError
from quicrig.basics.outputs import claimed, filling, require_unused
from quicrig.reports.convert.merging import LogFolder
from quicrig.results.exports import write_exports
from quicrig.results.model import Run, folder_of, load_run
from quicrig.results.recorder import Recorder


def write_run(run: Run, directory: Path, folders: Iterable[LogFolder] = ()) -> list[str]:
    """Returns a line for each log that could not be copied."""
    with claimed(directory) as is_new:
        if _holds(directory, run):
            return []
        require_unused(directory)
        try:
            with filling(directory, is_new) as draft:
                omitted = [*_copy_all(folders, draft)]
                write_exports(run, draft, directory)
                Recorder(draft, run).save()
        except OSError as error:
            raise HostError(f"cannot write to {directory}: {error.strerror}.") from None
    return omitted


def _holds(directory: Path, run: Run) -> bool:
    """It does if the same command was stopped just before it could say that it was done."""
    try:
        return load_run(directory).model_dump() == run.model_dump()
    except UsageError:
        return False


def _copy_all(folders: Iterable[LogFolder], target: Path) -> Iterator[str]:
    """Runs come from other machines, so neither a path nor a link in one is trusted."""
    absent: dict[str, list[PurePosixPath]] = defaultdict(list)
    for folder in folders:
        root, path = folder_of(Path(folder.part)).resolve(), folder.path
        is_plain = not (path.is_absolute() or ".." in path.parts or "\0" in str(path))
        if not (is_plain and Path(os.path.realpath(root / path)).is_relative_to(root)):
            yield f"left out: {path} of {folder.part}: outside the run's folder"
            continue
        for relative, fault in _copy(root, path, target / folder.prefix):
            if isinstance(fault, FileNotFoundError) and relative == Path(path):
                absent[folder.part].append(path)
            else:
                yield f"left out: {relative} of {folder.part}: {fault.strerror}"
    # A job may well hand over its run.json alone.
    for part, (first, *more) in absent.items():
        others = f", and {len(more)} more folders of logs," * bool(more)
        yield f"left out: {first}{others} of {part}: not there"


def _copy(root: Path, folder: PurePosixPath, target: Path) -> Iterator[tuple[Path, OSError]]:
    """Yields what it cannot read. A fault in writing is raised."""
    unlisted: list[OSError] = []
    for parent, folders, files in os.walk(root / folder, onerror=unlisted.append):
        for entry in (Path(parent, name) for name in (*folders, *files)):
            relative = entry.relative_to(root)
            try:
                if entry.is_symlink() or not (entry.is_file() or entry.is_dir()):
                    raise OSError(0, "not a regular file")
                if entry.is_dir():
                    continue
                source = entry.open("rb")
            except OSError as fault:
                yield relative, fault
                continue
            (target / relative).parent.mkdir(parents=True, exist_ok=True)
            with source, (target / relative).open("wb") as copy:
                shutil.copyfileobj(source, copy)
    yield from ((Path(fault.filename).relative_to(root), fault) for fault in unlisted)
