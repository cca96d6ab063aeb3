"""Keeps a run's directory valid from its first moment, whatever becomes of the runner."""

import json
from collections.abc import Iterator
from pathlib import Path

from quicrig.basics.outputs import write_whole
from quicrig.results.keys import CellKey, key_of
from quicrig.results.model import RUN_FILE, CellResult, Run


class Recorder:
    def __init__(self, directory: Path, run: Run) -> None:
        """`run` holds the cells of an earlier sitting, if there was one."""
        self.directory = directory
        # As text, which is a tenth the size of the objects.
        self._finished = {key_of(cell): cell.model_dump_json() for cell in run.cells}
        self._unfinished = {key_of(cell): cell.model_dump_json() for cell in run.unfinished}
        self.header = run.model_copy(update={"cells": (), "unfinished": ()})

    def begun(self, key: CellKey) -> CellResult | None:
        text = self._unfinished.get(key)
        return CellResult.model_validate_json(text) if text else None

    def has_finished(self, key: CellKey) -> bool:
        return key in self._finished

    def cells(self) -> Iterator[CellResult]:
        return map(CellResult.model_validate_json, self._finished.values())

    def add(self, cell: CellResult, *, is_finished: bool = True) -> None:
        self._unfinished.pop(key_of(cell), None)
        (self._finished if is_finished else self._unfinished)[key_of(cell)] = cell.model_dump_json()

    def arrange(self, keys: list[CellKey]) -> None:
        """Puts the cells in the plan's order, not that in which parallel lanes finished them."""
        self._finished = {
            k: self._finished[k] for k in keys if k in self._finished
        } | self._finished

    def save(self) -> None:
        header = self.header.model_dump(mode="json", exclude={"cells", "unfinished"})
        text = (
            json.dumps(header, indent=1).removesuffix("\n}")
            + ',\n "cells": [\n'
            + ",\n".join(self._finished.values())
            + '\n ],\n "unfinished": ['
            + ",\n".join(self._unfinished.values())
            + "]\n}\n"
        )
        write_whole(self.directory / RUN_FILE, text)
