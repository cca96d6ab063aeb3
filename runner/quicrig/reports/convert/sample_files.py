"""Reads a table with a row for each sample, as TUM's parser and spreadsheets write it. No I/O."""

import csv
import io
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from quicrig.basics.errors import UsageError
from quicrig.reports.convert.quantities import in_mbps, is_rate
from quicrig.results.keys import CellKey, cell_key
from quicrig.results.model import ROLES, CellResult, Outcome, Sample, TestInfo
from quicrig.results.summary import worst

MAX_VALUES = 5_000_000
MAX_ROWS = 200_000
_MAX_TITLE_ROWS = 20
_DELIMITERS = ",;\t|"
_GOODPUT = re.compile(r"goodput[\s_]*(?:in )?[(\[]?([^\s()\[\]]*)[)\]]?", re.IGNORECASE)
_SYNONYMS = {"sample": "repetition", "testcase": "test", "filesize": "bytes"}
_KNOWN = {"server", "client", "test", "outcome", "repetition", "goodput", "bytes"}
_SETTING = "settings."

# Each row's values by their column's name, with the row's line.
Rows = list[tuple[int, dict[str, str]]]


@dataclass(frozen=True)
class _Header:
    names: list[str]
    delimiter: str
    # Of the goodput. Empty if the table does not say.
    unit: str


def read_samples(file: Path, text: str) -> tuple[object, dict[str, object]]:
    """The table's content, and the fields of a run."""
    header = _find_header(file, text)
    if text.count("\n") > MAX_ROWS + _MAX_TITLE_ROWS or text.count(header.delimiter) > MAX_VALUES:
        raise UsageError(
            f"{file} has more than the limit of {MAX_ROWS:,} rows or {MAX_VALUES:,} values."
        )
    if not (rows := list(_rows(file, text, header))):
        raise UsageError(f"{file} has a header, and no samples below it.")
    _require_one_spelling(file, rows)
    others = [n for n in header.names if n and n not in _KNOWN and not n.startswith(_SETTING)]
    constant = {name for name in others if len({row[name] for _, row in rows}) == 1}
    varying = [name for name in others if name not in constant]
    groups: dict[CellKey, Rows] = defaultdict(list)
    for line, row in rows:
        settings = {
            n.removeprefix(_SETTING): v for n, v in row.items() if v and n.startswith(_SETTING)
        }
        test = row.get("test", "").casefold() or "goodput"
        groups[cell_key(row["server"], row["client"], test, settings)].append((line, row))
    cells = [_cell(file, key, own, header, varying) for key, own in groups.items()]
    return [row for _, row in rows], {
        "imported_from": "table",
        "servers": [*dict.fromkeys(cell.server for cell in cells)],
        "clients": [*dict.fromkeys(cell.client for cell in cells)],
        "tests": {c.test: TestInfo(abbreviation=c.test, is_measurement=True) for c in cells},
        "profile_values": {name: v for name, v in rows[0][1].items() if v and name in constant},
        "notes": [*_notes(header, varying)],
        "cells": cells,
    }


def _require_one_spelling(file: Path, rows: Rows) -> None:
    """A slip in one row would quietly take its sample out of a cell."""
    lines = {row[role]: line for line, row in reversed(rows) for role in ROLES}
    spellings: dict[str, str] = {}
    for name in sorted(lines, key=lines.__getitem__):
        plain = unicodedata.normalize("NFKC", name).casefold().rstrip(".")
        if (first := spellings.setdefault(plain, name)) != name:
            raise UsageError(
                f"{file}:{lines[name]}: {name!a} is nearly {first!a} of line {lines[first]}. Spell "
                "them alike, or give them clearly different names."
            )


def _notes(header: _Header, varying: Sequence[str]) -> Iterator[str]:
    if not header.unit:
        yield "the table names no unit, so its goodput is read as Mbit/s, as TUM's parser writes it"
    if varying:
        yield (
            f"these columns are kept with each sample, and part no cells: {', '.join(varying)}. "
            f"Name one `{_SETTING}NAME` if it is a condition"
        )


def _lines(file: Path, text: str, delimiter: str) -> Iterator[tuple[int, list[str]]]:
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True)
    try:
        yield from ((reader.line_num, [value.strip() for value in row]) for row in reader)
    except csv.Error as error:
        raise UsageError(f"{file}:{reader.line_num}: not a valid table: {error}.") from None


def _name_of(heading: str) -> str:
    match = _GOODPUT.fullmatch(heading)
    if match and (not match[1] or is_rate(match[1])):
        return "goodput"
    return _SYNONYMS.get(heading.casefold(), heading.casefold())


def _find_header(file: Path, text: str) -> _Header:
    start = "\n".join(text[: 1 << 16].splitlines()[:_MAX_TITLE_ROWS])
    for delimiter in _DELIMITERS:
        for line, headings in _lines(file, start, delimiter):
            names = [*map(_name_of, headings)]
            if {"server", "client", "goodput"} <= set(names):
                if twice := [n for n, count in Counter(names).items() if n and count > 1]:
                    raise UsageError(f"{file}:{line}: two columns hold the {twice[0]}. Keep one.")
                unit = _GOODPUT.sub(r"\1", headings[names.index("goodput")])
                return _Header(names, delimiter, unit)
    raise UsageError(
        f"{file} is neither a result.json nor a table of samples. A table needs the columns "
        "server, client and goodput, the last perhaps with a unit in bits, as in goodput_kbps."
    )


def _rows(file: Path, text: str, header: _Header) -> Iterator[tuple[int, dict[str, str]]]:
    has_begun, width = False, len(header.names)
    for line, values in _lines(file, text, header.delimiter):
        # Tables that were joined repeat their header.
        if "server" in map(str.casefold, values) and [*map(_name_of, values)] == header.names:
            has_begun = True
        elif has_begun and any(values):
            row = dict(zip(header.names, [*values, *[""] * width], strict=False))
            if any(values[width:]):
                raise UsageError(
                    f"{file}:{line}: this row has more values than the header has names. Put a "
                    f"value that holds {header.delimiter!r} in quotes."
                )
            if not (row["server"] and row["client"]):
                raise UsageError(f"{file}:{line}: this row names no server or no client.")
            yield line, row


def _cell(file: Path, key: CellKey, rows: Rows, header: _Header, kept: Sequence[str]) -> CellResult:
    server, client, test, settings = key
    blank = CellResult(
        server=server, client=client, test=test, settings=dict(settings), outcome=Outcome.PASSED
    )
    samples, outcomes = [], set()
    seen: dict[str, int] = {}
    for line, row in rows:
        try:
            if (repetition := row.get("repetition")) and seen.setdefault(repetition, line) != line:
                raise ValueError(
                    f"line {seen[repetition]} has this repetition of {server} and {client} too. "
                    f"If a column tells them apart, name it `{_SETTING}NAME`"
                )
            outcomes.add(Outcome(row.get("outcome", "").casefold() or Outcome.PASSED))
            if row["goodput"]:
                samples.append(_sample(row, header, kept))
        except ValueError as error:
            raise UsageError(f"{file}:{line}: {error}.") from None
    outcome = worst(blank.model_copy(update={"outcome": each}) for each in outcomes)
    told: dict[str, object] = {"outcome": outcome, "samples": tuple(samples)}
    if not samples and "outcome" not in header.names:
        told |= {"outcome": Outcome.SKIPPED, "reason": "the imported file has no result for it"}
    elif 0 < len(samples) < len(rows):
        told["warnings"] = (f"only {len(samples)} of {len(rows)} rows have a goodput",)
    return blank.model_copy(update=told)


def _sample(row: Mapping[str, str], header: _Header, kept: Sequence[str]) -> Sample:
    return Sample(
        goodput_mbps=in_mbps(_number(row["goodput"], header.delimiter), header.unit or "Mbps"),
        bytes=round(_number(row["bytes"], header.delimiter)) if row.get("bytes") else None,
        columns={name: row[name] for name in kept if row[name]},
    )


def _number(text: str, delimiter: str) -> float:
    """Where commas mark fractions, semicolons part the columns and points may group digits."""
    if re.fullmatch(rf"[1-9]\d{{0,2}}{'[.,]' if delimiter == ';' else ','}\d{{3}}", text):
        raise ValueError(f"{text} is ambiguous. Write numbers without a mark for thousands")
    if not re.fullmatch(r"\d{1,20}([.,]\d{0,30})?([eE][+-]?\d\d?)?", text, re.ASCII):
        raise ValueError(f"{text!r} is not a plain number, such as 4100.5")
    return float(text.replace(",", "."))
