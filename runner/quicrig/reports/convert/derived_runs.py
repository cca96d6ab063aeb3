"""Writes the directory of a run that was imported or merged."""

import os
import shutil
from collections.abc import Iterable, Iterator
from pathlib import Path, PurePosixPath

from quicrig.basics.errors import HostError
from quicrig.reports.convert.merging import LogFolder
from quicrig.results.exports import write_exports
from quicrig.results.model import Run, folder_of
from quicrig.results.recorder import Recorder, require_unused


def write_run(run: Run, directory: Path, folders: Iterable[LogFolder] = ()) -> list[str]:
    """Returns a line for each log that could not be copied."""
    require_unused(directory)
    recorder = Recorder(directory, run)
    try:
        omitted = [
            line
            for folder in folders
            for line in _copy(folder_of(Path(folder.part)), folder.path, directory / folder.prefix)
        ]
        write_exports(run, directory)
        # Last, so that a directory with a run.json is complete.
        recorder.save()
    except (OSError, HostError) as error:
        cause = error if isinstance(error, OSError) else error.__context__
        raise HostError(
            f"cannot write to {directory}: {cause}. Remove it, and try again."
        ) from None
    finally:
        recorder.close()
    return omitted


def _copy(source_run: Path, folder: PurePosixPath, target: Path) -> Iterator[str]:
    """Runs come from other machines, so neither a path nor a link in one is trusted."""
    root = source_run.resolve()
    is_plain = not (folder.is_absolute() or ".." in folder.parts or "\0" in str(folder))
    if not (is_plain and Path(os.path.realpath(root / folder)).is_relative_to(root)):
        yield f"left out: {folder} of {source_run}: outside the run's folder"
        return
    for parent, folders, files in os.walk(root / folder):
        for entry in (Path(parent, name) for name in (*folders, *files)):
            relative = entry.relative_to(root)
            if entry.is_symlink() or not (entry.is_file() or entry.is_dir()):
                yield f"left out: {relative} of {source_run}: not a regular file"
            elif entry.is_file():
                (target / relative).parent.mkdir(parents=True, exist_ok=True)
                shutil.copyfile(entry, target / relative)
