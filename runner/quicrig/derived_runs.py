"""Writes the directory of a run that was imported or merged."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path, PurePosixPath

from quicrig.errors import HostError
from quicrig.exports import write_exports
from quicrig.merging import LogFolder
from quicrig.recorder import Recorder, require_unused
from quicrig.results import Run, folder_of
from quicrig.site.logs import copy_log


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
    if "\0" in str(folder) or not (root / folder).resolve().is_relative_to(root):
        yield f"left out: {folder} of {source_run}: outside the run's folder"
        return
    for parent, _, files in os.walk(root / folder):
        for file in files:
            name = str(Path(parent, file).relative_to(root))
            if problem := copy_log(root, "", name, target).get("problem"):
                yield f"left out: {name} of {source_run}: {problem}"
