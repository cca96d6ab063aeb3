"""Turns the result files of upstream and of TUM's framework into runs, and adds nothing to them."""

import hashlib
import html
import itertools
import json
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, Field, JsonValue, model_validator

from quicrig.basics.errors import UsageError
from quicrig.basics.inputs import folded, load_json, validated
from quicrig.results.model import (
    MAX_RESULT_BYTES,
    Average,
    CellResult,
    Outcome,
    Record,
    Run,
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
_AVERAGE = re.compile(
    r"(\d{1,12}(?:\.\d+)?)\s*\(\s*±\s*(\d{1,12}(?:\.\d+)?)\s*\)\s*([kmg])bps", re.IGNORECASE
)
_KBPS_PER_UNIT = {"k": 1, "m": 1000, "g": 1_000_000}
# What TUM's framework was told about its hosts and its link.
_TUM_CONDITIONS = re.compile(r"bandwidth|(server|client)_.+|disable_.+|use_client_timestamps")

_TestName = Annotated[str, BeforeValidator(folded)]


class _Entry(Record):
    name: _TestName
    abbr: str
    result: Annotated[Literal["succeeded", "failed", "unsupported"] | None, BeforeValidator(folded)]


class _UpstreamMeasurement(_Entry):
    details: str = ""


class _TumMeasurement(_Entry):
    details: tuple[Annotated[float, Field(ge=0, strict=True)], ...] = ()
    # The only place that names the unit.
    average: str = ""
    filesize: int | None = None
    server: str | None = None
    client: str | None = None

    @model_validator(mode="after")
    def _require_unit(self) -> Self:
        if self.details and not _AVERAGE.fullmatch(self.average.strip()):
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
    node_image: str | None = None
    args: dict[str, JsonValue] = Field(default_factory=dict)
    measurements: tuple[tuple[_TumMeasurement, ...], ...] = ()


def import_run(file: Path) -> Run:
    data = load_json(file, MAX_RESULT_BYTES)
    if isinstance(data, dict) and "format" in data and "cells" in data:
        raise UsageError(f"{file} is a quicrig run already. Name it to `report` or `compare`.")
    if not (isinstance(data, dict) and "results" in data):
        raise UsageError(f"{file} is not a result.json of upstream's or TUM's: it has no results.")
    try:
        content = json.dumps(data, ensure_ascii=False).encode()
    except UnicodeEncodeError:
        raise UsageError(f"{file} holds an escape that stands for half a character.") from None
    parsed: _UpstreamFile | _TumFile
    if "server_implementations" in data:
        parsed = _in_running_order(validated(file, data, _TumFile))
        own = _tum_fields(parsed)
    else:
        parsed = validated(file, data, _UpstreamFile)
        own = _upstream_fields(parsed)
    try:
        cells = tuple(_cells(parsed))
    except ValueError as error:
        raise UsageError(f"{file}: {error}.") from None
    fields = {
        # Importing a file twice gives one run, which a site then holds once.
        "id": f"imported-{hashlib.sha256(content).hexdigest()[:12]}",
        "start_time": parsed.start_time,
        "end_time": parsed.end_time,
        "servers": tuple(parsed.servers),
        "clients": tuple(parsed.clients),
        "tests": _tests(parsed),
        "notes": (*notes(cells), *_caveats(parsed, cells)),
        "cells": cells,
    }
    return validated(file, fields | own, Run)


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


def _upstream_fields(parsed: _UpstreamFile) -> dict[str, object]:
    names = (*parsed.servers, *parsed.clients)
    stacks = {name: StackInfo(url=parsed.urls.get(name, "")) for name in names}
    return {"imported_from": "upstream", "stacks": stacks}


def _tum_fields(parsed: _TumFile) -> dict[str, object]:
    stacks = {}
    for name in (*parsed.servers, *parsed.clients):
        versions = dict.fromkeys(filter(None, (parsed.servers.get(name), parsed.clients.get(name))))
        stacks[name] = StackInfo(version=" as server, and as client ".join(versions))
    nodes = filter(None, (parsed.server_node_name, parsed.client_node_name))
    told = {key: value for key, value in parsed.args.items() if _TUM_CONDITIONS.fullmatch(key)}
    conditions = {"node_image": parsed.node_image, **told}
    return {
        "imported_from": "tum",
        "stacks": stacks,
        "profile": " to ".join(nodes),
        "profile_values": {key: value for key, value in conditions.items() if value},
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
        _require_distinct(f"the row of {server} and {client}", [entry.name for entry in entries])
        for entry in entries:
            cell = CellResult(
                server=server,
                client=client,
                test=entry.name,
                outcome=_OUTCOMES[entry.result],
                reason="" if entry.result else "the imported file has no result for it",
            )
            if isinstance(entry, _UpstreamMeasurement):
                cell = _with_average(cell, entry.details.strip())
            elif isinstance(entry, _TumMeasurement) and isinstance(parsed, _TumFile):
                cell = _with_samples(cell, entry, parsed.args.get("repetitions"))
            yield cell


def _require_distinct(where: str, names: Sequence[str]) -> None:
    for name, count in Counter(names).items():
        if count > 1:
            raise ValueError(f"{name!r} appears twice in {where}")


def _with_average(cell: CellResult, details: str) -> CellResult:
    if match := _AVERAGE.fullmatch(details):
        mean, deviation = (_in_mbps(float(match[group]), match[3]) for group in (1, 2))
        return cell.model_copy(
            update={"average": Average(mean_mbps=mean, deviation_mbps=deviation)}
        )
    warnings = (f"its figure is not one mean goodput, and stays text: {details}",)
    return cell.model_copy(update={"warnings": warnings}) if details else cell


def _with_samples(cell: CellResult, entry: _TumMeasurement, repetitions: object) -> CellResult:
    if (entry.server or cell.server, entry.client or cell.client) != (cell.server, cell.client):
        raise ValueError(
            f"the measurement of {entry.server} and {entry.client} stands in the row of "
            f"{cell.server} and {cell.client}"
        )
    if not (match := _AVERAGE.fullmatch(entry.average.strip())):
        return cell
    if not entry.details:
        return _with_average(cell, match[0])
    samples = tuple(
        Sample(goodput_mbps=_in_mbps(value, match[3]), bytes=entry.filesize)
        for value in entry.details
    )
    # The framework leaves out failed repetitions, and still calls the measurement a success.
    is_short = isinstance(repetitions, int | float) and len(samples) < repetitions
    warnings = (
        (f"only {len(samples)} of {repetitions:g} repetitions succeeded",) if is_short else ()
    )
    return cell.model_copy(update={"samples": samples, "warnings": warnings})


def _in_mbps(value: float, prefix: str) -> float:
    kbps_per_unit = _KBPS_PER_UNIT[prefix.casefold()]
    # Multiplying and dividing by 1000 could alter the last digit.
    return value if kbps_per_unit == 1000 else value * kbps_per_unit / 1000


def _tests(parsed: _UpstreamFile | _TumFile) -> dict[str, TestInfo]:
    # Upstream's descriptions are HTML.
    described = {test.name: html.unescape(test.desc) for test in parsed.tests.values()}
    found = {
        entry.name: (entry.abbr, rows is parsed.measurements)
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
