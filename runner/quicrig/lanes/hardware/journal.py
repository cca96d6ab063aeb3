"""Takes steps on a host, having first written there how to undo them.

The journal is a file of JSON lines: a header, an entry for each step, and a mark for each step
that has been undone. It lies in /run, because a reboot undoes every step as well.
"""

import json
from collections.abc import Callable, Collection, Iterable
from contextlib import suppress
from typing import Any

from pydantic import ValidationError

from quicrig.basics.errors import FatalHostError, HostError
from quicrig.basics.typed_files import Strict
from quicrig.lanes.hardware.changes import Change
from quicrig.lanes.hardware.files import Gone
from quicrig.lanes.hardware.steps import Step
from quicrig.lanes.hardware.system import OWN_FOLDER, System

FORMAT = 1
FILE = f"{OWN_FOLDER}/journal"


class Header(Strict):
    format: int = FORMAT
    run: str
    # The runner's process, as `ownership.Owner` labels it.
    owner: str
    devices: tuple[str, ...]


class Entry(Strict):
    step: int
    text: str
    undo: tuple[Change, ...]


class Journal:
    def __init__(
        self, system: System, header: Header, require_lock: Callable[[], None] = lambda: None
    ) -> None:
        self.header = header
        # The steps that may be in effect, oldest first.
        self.open: dict[int, Entry] = {}
        # Raises if the host is no longer ours to change.
        self.require_lock = require_lock
        self._system = system
        self._count = 0

    def begin(self) -> None:
        self._system.write(f"{FILE}.new", self.header.model_dump_json())
        self._system.run("mv", f"{FILE}.new", FILE)

    @classmethod
    def found_on(cls, system: System) -> "Journal | None":
        if "journal" not in system.names_in(OWN_FOLDER):
            return None
        where = f"{FILE} on {system.name}"
        header, *records = [*_records(system.run("cat", FILE))] or [{}]
        if isinstance(version := header.get("format"), int) and version > FORMAT:
            raise HostError(
                f"{where} has format {version}; this quicrig reads {FORMAT}. Upgrade it."
            )
        try:
            journal = cls(system, Header.model_validate(header))
            for record in records:
                if "undone" in record:
                    journal.open.pop(record["undone"], None)
                else:
                    entry = Entry.model_validate(record)
                    journal.open[entry.step] = entry
        except ValidationError:
            raise HostError(f"{where} is damaged. Undo what it lists, and remove it.") from None
        return journal

    def take(self, step: Step) -> int:
        """Returns the step's number. If the step fails, it stays open, to be undone."""
        self.require_lock()
        self._count += 1
        entry = Entry(step=self._count, text=step.text, undo=tuple(step.undo))
        self._append(entry.model_dump_json(exclude_none=True))
        self.open[entry.step] = entry
        try:
            for change in step.do:
                change.reach(self._system)
        except FatalHostError:
            raise
        except HostError as error:
            raise HostError(f"cannot {step.text}: {error}") from None
        return entry.step

    def undo(self, numbers: Collection[int]) -> None:
        """Newest first. It goes on past a failure, and then reports them all."""
        self.require_lock()
        problems: list[str] = []
        for entry in [entry for entry in reversed(self.open.values()) if entry.step in numbers]:
            problems += [f"cannot undo '{entry.text}': {p}" for p in self._reach_all(entry.undo)]
            # An undo that is tried again later must be followed again by those of older steps.
            if not problems:
                del self.open[entry.step]
                # Without the mark, the step is merely undone twice.
                self._despite_failure(self._append, json.dumps({"undone": entry.step}))
        if problems:
            raise FatalHostError("\n".join(problems))

    def close(self) -> None:
        """Undoes all that is open, and then removes the journal."""
        self.undo(list(self.open))
        self._system.run("rm", "--force", FILE, f"{FILE}.new")

    def _reach_all(self, changes: Iterable[Change]) -> list[str]:
        problems = (self._despite_failure(change.reach, self._system) for change in changes)
        return list(dict.fromkeys(filter(None, problems)))

    @staticmethod
    def _despite_failure(action: Callable[[Any], None], argument: object) -> str:
        try:
            action(argument)
        except FatalHostError:
            raise
        except HostError as error:
            return "" if isinstance(error, Gone) else str(error)
        return ""

    def _append(self, line: str) -> None:
        # The line before may have been cut short.
        self._system.run("tee", "--append", FILE, stdin=f"\n{line}\n")


def _records(text: str) -> Iterable[dict[str, Any]]:
    for line in text.splitlines():
        # A line that was cut short belongs to a step that was never begun.
        with suppress(ValueError):
            if isinstance(record := json.loads(line), dict):
                yield record
