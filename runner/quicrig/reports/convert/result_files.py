"""Reads the `result.json` of upstream, of its forks and of TUM's framework. No I/O."""

import html
import itertools
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, Field, JsonValue, model_validator

from quicrig.basics.errors import UsageError
from quicrig.basics.inputs import validated
from quicrig.basics.typed_files import folded
from quicrig.reports.convert.quantities import in_mbps, is_rate, read_figure
from quicrig.results.model import (
    Average,
    CellResult,
    Figure,
    Outcome,
    Record,
    Sample,
    StackInfo,
    TestInfo,
)
from quicrig.results.summary import notes

_OUTCOMES = {
    "succeeded": Outcome.PASSED,
    "failed": Outcome.FAILED,
    "unsupported": Outcome.UNSUPPORTED,
    None: Outcome.SKIPPED,
}
# Whatever else a file has at its top or in its `args` is taken for a condition. These say what was
# run or where it was put, or have a place of their own.
_NO_CONDITION = re.compile(
    r"results|measurements|tests?|args|urls|images|servers?|clients?|.*_implementations|debug"
    r"|.*_node_name|(.*_)?(id|time|timestamp|date|dir|directory)|config|testbed|json|save_files"
    r"|repetitions|filesize|continue_on_error|only_same_implementation|manual_mode"
)
_APPARATUS = ("interop_commit_hash", "quic_draft", "quic_version")
# TUM's framework writes these twice, under two names.
_NAMES_IN_ARGS = {"bandwidth_limit": "bandwidth", "reorder_packets": "reorder"}

_Values = tuple[Annotated[float, Field(strict=True)], ...]
_TestName = Annotated[str, BeforeValidator(folded)]


class _Entry(Record):
    # Some forks give it only in `tests`.
    name: _TestName = ""
    abbr: str
    result: Annotated[Literal["succeeded", "failed", "unsupported"] | None, BeforeValidator(folded)]
    error_code: str | int | None = None


class _UpstreamMeasurement(_Entry):
    details: str | None = None
    # A fork's, in the unit of the details.
    values: _Values | None = None

    @property
    def figure(self) -> Figure:
        return read_figure(self.details or "", self.values or ())


class _TumMeasurement(_Entry):
    details: tuple[Annotated[float, Field(ge=0, strict=True)], ...] = ()
    # The only place that names the unit.
    average: str = ""
    filesize: int | None = None
    server: str | None = None
    client: str | None = None

    @property
    def figure(self) -> Figure:
        return read_figure(self.average, self.details)

    @model_validator(mode="after")
    def _require_unit(self) -> Self:
        if self.details and not self.figure.unit:
            raise ValueError(f"the average {self.average!r} does not give the values' unit")
        return self


class _Test(Record):
    name: _TestName
    desc: str = ""


class _File(Record):
    tests: dict[str, _Test] = Field(default_factory=dict)
    results: tuple[tuple[_Entry, ...], ...]


class _UpstreamFile(_File):
    start_time: float | None = None
    end_time: float | None = None
    servers: tuple[str, ...]
    clients: tuple[str, ...]
    urls: dict[str, str] = Field(default_factory=dict)
    measurements: tuple[tuple[_UpstreamMeasurement, ...], ...] = ()


class _TumFile(_File):
    start_time: float | None = Field(None, alias="interop_start_time_unix_timestamp")
    end_time: float | None = Field(None, alias="interop_end_time_unix_timestamp")
    # Each name with its version.
    servers: dict[str, str | None] = Field(alias="server_implementations")
    clients: dict[str, str | None] = Field(alias="client_implementations")
    server_node_name: str | None = None
    client_node_name: str | None = None
    args: dict[str, JsonValue] = Field(default_factory=dict)
    measurements: tuple[tuple[_TumMeasurement, ...], ...] = ()


def read_results(file: Path, data: object) -> dict[str, object]:
    """The fields of a run."""
    if isinstance(data, dict) and "format" in data and "cells" in data:
        raise UsageError(f"{file} is a quicrig run already. Name it to `report` or `compare`.")
    if not (isinstance(data, dict) and "results" in data):
        raise UsageError(f"{file} is not a result.json of upstream's or TUM's: it has no results.")
    parsed: _UpstreamFile | _TumFile
    if "server_implementations" in data:
        parsed = _in_running_order(validated(file, data, _TumFile))
        own = _tum_fields(parsed, data)
    else:
        parsed = validated(file, data, _UpstreamFile)
        own = _upstream_fields(parsed, data)
    try:
        cells = tuple(_cells(parsed))
    except ValueError as error:
        raise UsageError(f"{file}: {error}.") from None
    return own | {
        "apparatus": {key: str(data[key]) for key in _APPARATUS if data.get(key)},
        "start_time": parsed.start_time,
        "end_time": parsed.end_time,
        "servers": tuple(parsed.servers),
        "clients": tuple(parsed.clients),
        "tests": _tests(parsed),
        "notes": (*notes(cells), *_caveats(parsed, cells)),
        "cells": cells,
    }


def _in_running_order(parsed: _TumFile) -> _TumFile:
    """A tool that sorts keys loses the stacks' order, but each measurement names its pair."""
    entries = [entry for row in parsed.measurements for entry in row]
    orders = {
        "servers": (parsed.servers, [entry.server for entry in entries]),
        "clients": (parsed.clients, [entry.client for entry in entries]),
    }
    reordered = {
        field: {name: versions[name] for name in seen if name}
        for field, (versions, seen) in orders.items()
        if set(seen) == versions.keys()
    }
    return parsed.model_copy(update=reordered)


def _conditions(*layers: Mapping[str, object]) -> dict[str, object]:
    """Python's `None` may have been written as text."""
    return {
        _NAMES_IN_ARGS.get(key, key): value
        for layer in layers
        for key, value in layer.items()
        if not (_NO_CONDITION.fullmatch(key) or key in _APPARATUS)
        and not (value is False or value in (None, "None", "", [], {}))
    }


def _upstream_fields(parsed: _UpstreamFile, data: Mapping[str, object]) -> dict[str, object]:
    names = (*parsed.servers, *parsed.clients)
    stacks = {name: StackInfo(url=parsed.urls.get(name, "")) for name in names}
    return {"imported_from": "upstream", "stacks": stacks, "profile_values": _conditions(data)}


def _tum_fields(parsed: _TumFile, data: Mapping[str, object]) -> dict[str, object]:
    stacks = {}
    for name in (*parsed.servers, *parsed.clients):
        versions = dict.fromkeys(filter(None, (parsed.servers.get(name), parsed.clients.get(name))))
        stacks[name] = StackInfo(version=" as server, and as client ".join(versions))
    nodes = filter(None, (parsed.server_node_name, parsed.client_node_name))
    # A stack may cap its file's size, so the largest is the one that was asked for.
    sizes = [entry.filesize for row in parsed.measurements for entry in row if entry.filesize]
    size = {"file_bytes": max(sizes, default=None)}
    return {
        "imported_from": "tum",
        "stacks": stacks,
        "profile": " to ".join(nodes),
        "profile_values": _conditions(data, parsed.args, size),
    }


def _cells(parsed: _UpstreamFile | _TumFile) -> Iterator[CellResult]:
    """Nothing but its place says which pair a row is for, so a wrong count would shift them all."""
    _require_distinct("servers", [*parsed.servers])
    _require_distinct("clients", [*parsed.clients])
    count = len(parsed.servers) * len(parsed.clients)
    measurements = parsed.measurements or [()] * len(parsed.results)
    for key, rows in (("results", parsed.results), ("measurements", measurements)):
        if len(rows) != count:
            raise ValueError(
                f"{key} has {len(rows)} rows, but {len(parsed.servers)} servers and "
                f"{len(parsed.clients)} clients make {count} pairs"
            )
    pairs = itertools.product(parsed.clients, parsed.servers)
    for (client, server), tests, measured in zip(pairs, parsed.results, measurements, strict=True):
        entries = (*tests, *measured)
        names = [_name_of(entry, parsed) for entry in entries]
        _require_distinct(f"the row of {server} and {client}", names)
        for name, entry in zip(names, entries, strict=True):
            cell = CellResult(
                server=server,
                client=client,
                test=name,
                outcome=_OUTCOMES[entry.result],
                reason=_reason(entry),
            )
            if isinstance(entry, _UpstreamMeasurement):
                cell = _with_figure(cell, entry.figure)
            elif isinstance(entry, _TumMeasurement) and isinstance(parsed, _TumFile):
                cell = _with_samples(cell, entry, parsed.args.get("repetitions"))
            yield cell


def _name_of(entry: _Entry, parsed: _File) -> str:
    if not (entry.name or entry.abbr in parsed.tests):
        raise ValueError(f"the test {entry.abbr!r} has no name, in its entry or in `tests`")
    return entry.name or parsed.tests[entry.abbr].name


def _reason(entry: _Entry) -> str:
    if entry.error_code is not None:
        return str(entry.error_code)
    return "" if entry.result else "the imported file has no result for it"


def _require_distinct(where: str, names: Sequence[str]) -> None:
    for name, count in Counter(names).items():
        if count > 1:
            raise ValueError(f"{name!r} appears twice in {where}")


def _with_figure(cell: CellResult, figure: Figure, size: int | None = None) -> CellResult:
    if figure.mean is None or not is_rate(unit := figure.unit):
        return cell.model_copy(update={"figure": figure}) if figure.text or figure.values else cell
    if figure.values:
        samples = (Sample(goodput_mbps=in_mbps(value, unit), bytes=size) for value in figure.values)
        return cell.model_copy(update={"samples": tuple(samples)})
    deviation = None if figure.deviation is None else in_mbps(figure.deviation, unit)
    average = Average(mean_mbps=in_mbps(figure.mean, unit), deviation_mbps=deviation)
    return cell.model_copy(update={"average": average})


def _with_samples(cell: CellResult, entry: _TumMeasurement, repetitions: object) -> CellResult:
    if (entry.server or cell.server, entry.client or cell.client) != (cell.server, cell.client):
        raise ValueError(
            f"the measurement of {entry.server} and {entry.client} stands in the row of "
            f"{cell.server} and {cell.client}"
        )
    cell, count = _with_figure(cell, entry.figure, entry.filesize), len(entry.details)
    # The framework leaves out failed repetitions, and still calls the measurement a success.
    if isinstance(repetitions, int | float) and 0 < count < repetitions:
        warning = f"only {count} of {repetitions:g} repetitions succeeded"
        return cell.model_copy(update={"warnings": (warning,)})
    return cell


def _tests(parsed: _UpstreamFile | _TumFile) -> dict[str, TestInfo]:
    # Upstream's descriptions are HTML.
    described = {test.name: html.unescape(test.desc) for test in parsed.tests.values()}
    found = {
        _name_of(entry, parsed): (entry.abbr, rows is parsed.measurements)
        for rows in (parsed.results, parsed.measurements)
        for row in rows
        for entry in row
    }
    return {
        name: TestInfo(abbreviation=abbr, description=described.get(name, ""), is_measurement=is_it)
        for name, (abbr, is_it) in found.items()
    }


def _caveats(parsed: _UpstreamFile | _TumFile, cells: Sequence[CellResult]) -> Iterator[str]:
    has_unsupported = any(cell.outcome == Outcome.UNSUPPORTED for cell in cells)
    if isinstance(parsed, _UpstreamFile) and has_unsupported and len(parsed.results) > 1:
        yield "upstream may have written `unsupported` for a test that failed with every peer"
