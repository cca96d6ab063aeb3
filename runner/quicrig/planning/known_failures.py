"""The file that lists the failures which should not stop a CI job."""

import difflib
import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Annotated

from pydantic import BeforeValidator, Field, StringConstraints, field_validator

from quicrig.basics.typed_files import FormatNumber, Strict, as_words, load_yaml
from quicrig.planning.settings import read_section
from quicrig.results.model import CellResult, Outcome


def _at_least_one(value: object) -> object:
    if (words := as_words(value)) == []:
        raise ValueError("expected a name. Leave the key out to mean every one")
    return words


Names = Annotated[tuple[str, ...], BeforeValidator(_at_least_one)]


class KnownFailure(Strict):
    server: Names = ("*",)
    client: Names = ("*",)
    test: Names
    settings: dict[str, str] = Field(default_factory=dict)
    reason: Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]
    # Searched for in the cell's own reason, so that another fault in the same cell still counts.
    when: re.Pattern[str] | None = None
    # Its cells may well pass.
    sometimes: bool = False

    never_empty = ("server", "client", "when")

    @field_validator("settings")
    @classmethod
    def _in_standard_spelling(cls, settings: dict[str, str]) -> dict[str, str]:
        read = read_section({key: [text] for key, text in settings.items()})
        return {key: value for key, [value] in read.items()}

    def covers(self, cell: CellResult) -> bool:
        fields = ((cell.server, self.server), (cell.client, self.client), (cell.test, self.test))
        return self.settings.items() <= cell.settings.items() and all(
            any(_matches(name.casefold(), pattern) for pattern in patterns)
            for name, patterns in fields
        )

    def excuses(self, cell: CellResult) -> bool:
        return self.covers(cell) and bool(self.when is None or self.when.search(cell.reason))


def _matches(name: str, pattern: str) -> bool:
    # A bracket is part of a name, and opens no set of characters.
    return fnmatchcase(name, pattern.replace("[", "[[]"))


class _File(Strict):
    format: FormatNumber
    failures: tuple[KnownFailure, ...] = ()


def load_known_failures(file: Path | str | None) -> tuple[KnownFailure, ...]:
    return load_yaml(Path(file), _File).failures if file else ()


def misspelt_names(
    known: Sequence[KnownFailure], stacks: Collection[str], tests: Collection[str]
) -> Iterator[str]:
    """A list may well name what only other runs have, so only a near miss gets a note."""
    written = {
        (kind, name): None
        for entry in known
        for kind, names in (("stack", entry.server + entry.client), ("test", entry.test))
        for name in names
    }
    for kind, pattern in written:
        names = [name.casefold() for name in (stacks if kind == "stack" else tests)]
        is_idle = not any(_matches(name, pattern) for name in names)
        if is_idle and (nearest := difflib.get_close_matches(pattern, names, 1, cutoff=0.8)):
            yield (
                f"a known failure names the {kind} {pattern!r}, and so excuses nothing. "
                f"Did you mean {nearest[0]!r}?"
            )


def excuse_for(cell: CellResult, known: Sequence[KnownFailure]) -> str:
    return next((entry.reason for entry in known if entry.excuses(cell)), "")


def marked(
    cell: CellResult, known: Sequence[KnownFailure], baselines: Collection[str] = ()
) -> CellResult:
    """The outcome stays. An `error` is no fault of an endpoint's, so nothing excuses it."""
    is_excusable = cell.outcome in (Outcome.FAILED, Outcome.UNSUPPORTED)
    is_earlier = cell.server in baselines or cell.client in baselines
    excuse = "it is the baseline's" if is_earlier else excuse_for(cell, known)
    return cell.model_copy(update={"known_failure": excuse if is_excusable else ""})


def stale_entries(cells: Iterable[CellResult], known: Sequence[KnownFailure]) -> Iterator[str]:
    """A note for each entry whose cells all passed, lest it hide a later failure."""
    outcomes: list[set[Outcome]] = [set() for _ in known]
    for cell in cells:
        for entry, seen in zip(known, outcomes, strict=True):
            if entry.covers(cell) and cell.outcome != Outcome.SKIPPED:
                seen.add(Outcome.FAILED if cell.flaky else cell.outcome)
    for entry, seen in zip(known, outcomes, strict=True):
        if seen == {Outcome.PASSED} and not entry.sometimes:
            yield f"a known failure of {', '.join(entry.test)} passes here: {entry.reason}"
