"""Keeps a run's directory valid from its first moment, whatever becomes of the runner."""

import fcntl
import json
import os
from collections.abc import Iterator
from pathlib import Path

from quicrig.basics.errors import FatalHostError, UsageError
from quicrig.results.keys import CellKey, key_of
from quicrig.results.model import RUN_FILE, CellResult, Run


def cannot_write(error: OSError, directory: Path) -> FatalHostError:
    return FatalHostError(
        f"cannot write to {directory}: {error.strerror}. Mend that, and continue with "
        f"`quicrig run --resume -l {directory}`."
    )


def require_unused(directory: Path, other_way: str = "") -> None:
    if directory.exists() and (not directory.is_dir() or any(directory.iterdir())):
        raise UsageError(f"{directory} already exists. Name a new directory with -l{other_way}.")


def write_whole(file: Path, text: str) -> None:
    """A reader finds the old content or the new, never a part of either."""
    draft = file.with_name(f".{file.name}.part")
    try:
        # A link in the draft's place must not be written through.
        draft.unlink(missing_ok=True)
        draft.write_text(text, encoding="utf-8")
        draft.replace(file)
    finally:
        draft.unlink(missing_ok=True)


class Recorder:
    def __init__(self, directory: Path, run: Run) -> None:
        """`run` holds the cells of an earlier sitting, if there was one."""
        self.directory = directory
        self.unfinished = {key_of(cell): cell for cell in run.unfinished}
        # As text, which is a tenth the size of the objects.
        self._finished = {key_of(cell): cell.model_dump_json() for cell in run.cells}
        self.header = run.model_copy(update={"cells": (), "unfinished": ()})
        try:
            directory.mkdir(parents=True, exist_ok=True)
            self._lock = os.open(directory, os.O_RDONLY)
            fcntl.flock(self._lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise UsageError(f"another run is writing to {directory}. Wait for it.") from None
        except OSError as error:
            raise UsageError(
                f"cannot make {directory}: {error.strerror}. Choose another -l."
            ) from None

    def close(self) -> None:
        os.close(self._lock)

    def has_finished(self, key: CellKey) -> bool:
        return key in self._finished

    def cells(self) -> Iterator[CellResult]:
        return map(CellResult.model_validate_json, self._finished.values())

    def add(self, cell: CellResult, *, is_finished: bool = True) -> None:
        if is_finished:
            self.unfinished.pop(key_of(cell), None)
            self._finished[key_of(cell)] = cell.model_dump_json()
        else:
            self.unfinished[key_of(cell)] = cell

    def arrange(self, keys: list[CellKey]) -> None:
        """Puts the cells in the plan's order, not that in which parallel lanes finished them."""
        self._finished = {
            k: self._finished[k] for k in keys if k in self._finished
        } | self._finished

    def save(self) -> None:
        header = self.header.model_dump(mode="json", exclude={"cells", "unfinished"})
        unfinished = (cell.model_dump_json() for cell in self.unfinished.values())
        text = (
            json.dumps(header, indent=1).removesuffix("\n}")
            + ',\n "cells": [\n'
            + ",\n".join(self._finished.values())
            + '\n ],\n "unfinished": ['
            + ",\n".join(unfinished)
            + "]\n}\n"
        )
        try:
            write_whole(self.directory / RUN_FILE, text)
        except OSError as error:
            raise cannot_write(error, self.directory) from None
