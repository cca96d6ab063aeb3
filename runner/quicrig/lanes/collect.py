"""Brings a cell's logs out of its lane, and turns what was left there into evidence."""

import dataclasses
import json
import time
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from pydantic import ValidationError

from quicrig.basics.errors import HostError
from quicrig.evidence import ROLES, Content, EndpointReport, Evidence, LinkReport
from quicrig.lanes.contract import KEYLOG_FILE, REPORT_FILE
from quicrig.lanes.holder import Holder
from quicrig.lanes.lane import Lane, time_for
from quicrig.planning.limits import MAX_LOG_BYTES
from quicrig.testcase import MiB
from quicrig.trace import Trace, TraceParser, superseded_frames, tshark_command, with_second_reading
from quicrig.trace.keylog import clean_keylog, with_lacking_secrets

MAX_LOG_FILES = 1000
MAX_LOG_DEPTH = 8
CAPTURES = ("trace_node_left.pcap", "trace_node_right.pcap")
# Only from a link that damages datagrams. Damaged headers would make tshark lose its keys.
_UNDAMAGED_CAPTURES = ("trace_node_left_undamaged.pcap", "trace_node_right_undamaged.pcap")
LINK_FILE = "link.json"
_MAX_PARSED_BYTES = 4 * MiB
_DISSECTION_TIMEOUT_S = 300
_SKIMMED_FRAMES = 500
# The kernel holds dumpcap's last packets for up to two of its timeouts of 250 ms.
_CAPTURE_LAG_S = 0.75


def copy_logs(holder: Holder, folder: Path) -> list[str]:
    """Copies the regular files of /logs, up to the caps. Returns a note on what was left out."""
    listing: dict[str, int | None] = holder.call("list_logs", max_depth=MAX_LOG_DEPTH)
    folder.mkdir(parents=True, exist_ok=True)
    notes = []
    if odd := [name for name, size in listing.items() if size is None or not name.isprintable()]:
        notes.append(f"left out {len(odd)} links or odd files in /logs, such as {odd[0]!a}")
    # What verdicts rest on goes first, and then the smallest, so a flood spoils only itself.
    regular = sorted(
        (name not in (KEYLOG_FILE, REPORT_FILE), size, name)
        for name, size in listing.items()
        if size is not None and name.isprintable()
    )
    room = MAX_LOG_BYTES
    for _, size, name in regular[:MAX_LOG_FILES]:
        _copy(holder, f"/logs/{name}", min(size, room), folder / name)
        room -= min(size, room)
    if len(regular) > MAX_LOG_FILES or room < MiB:
        notes.append(
            f"/logs reached its cap of {MAX_LOG_FILES} files or {MAX_LOG_BYTES // MiB} MiB"
        )
    return notes


def copy_files(
    holder: Holder, source: str, files: Mapping[str, Content | None], folder: Path
) -> None:
    for name, content in files.items():
        if content is not None:
            _copy(holder, f"{source}/{name}", content.size, folder / name)


def _copy(holder: Holder, path: str, size: int, target: Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    with target.open("wb") as file:
        for chunk in holder.chunks(path, size):
            file.write(chunk)


def digest_downloads(lane: Lane, files: Mapping[str, Content]) -> dict[str, Content | None]:
    sizes = {name: content.size for name, content in files.items()}
    found = lane.holders["client"].call(
        "digest_downloads", sizes=sizes, extra_s=time_for(sizes.values())
    )
    return {name: Content(*content) if content else None for name, content in found.items()}


def read_report(logs: Path) -> tuple[EndpointReport | None, str]:
    """A tuned endpoint's report, or what is wrong with it."""
    try:
        return EndpointReport.model_validate(json.loads(_head(logs / REPORT_FILE))), ""
    except ValidationError as error:
        first = error.errors()[0]
        problem = f"{'.'.join(map(str, first['loc']))}: {first['msg']}"
        return None, f"wrote an invalid /logs/{REPORT_FILE} ({problem})"
    except (ValueError, RecursionError):
        return None, f"wrote no readable /logs/{REPORT_FILE}, as a tuned image must"


def read_keylog(folder: Path) -> str:
    """Both endpoints' secrets together, since either may have been cut short."""
    return clean_keylog(*(_head(folder / role / KEYLOG_FILE) for role in ROLES))


def _head(file: Path) -> bytes:
    if not file.is_file():
        return b""
    with file.open("rb") as opened:
        return opened.read(_MAX_PARSED_BYTES)


def stop_capture(holder: Holder) -> None:
    time.sleep(_CAPTURE_LAG_S)
    if problem := holder.call("stop_service"):
        raise HostError(f"the capture failed: {problem}")


def stop_simulator(simulator: Holder, keylog: str, folder: Path) -> LinkReport:
    """Saves the captures, with the secrets in them, and the simulator's report."""
    if problem := simulator.call("stop_service"):
        raise HostError(f"the simulator failed: {problem}")
    for name in simulator.call("list_logs", max_depth=1) if keylog else ():
        if name in (*CAPTURES, *_UNDAMAGED_CAPTURES):
            simulator.call("embed_secrets", capture=f"/logs/{name}", keylog=keylog)
    copy_logs(simulator, folder)
    return LinkReport.model_validate_json((folder / LINK_FILE).read_bytes())


def with_traces(evidence: Evidence, simulator: Holder, skims_right: bool) -> Evidence:
    traces = dissect(simulator, skims_right)
    left, right = (with_lacking_secrets(trace, evidence.secrets) for trace in traces)
    return dataclasses.replace(evidence, left=left, right=right)


def dissect(simulator: Holder, skims_right: bool) -> list[Trace]:
    """The left and the right capture."""
    sizes = simulator.call("list_logs", max_depth=1)
    if sum(sizes.values()) > MAX_LOG_BYTES:
        raise HostError(f"the captures exceed {MAX_LOG_BYTES // MiB} MiB, too much to judge")
    names = _UNDAMAGED_CAPTURES if _UNDAMAGED_CAPTURES[0] in sizes else CAPTURES
    paths = [f"/logs/{name}" for name in names]
    limits = (None, _SKIMMED_FRAMES if skims_right else None)

    def commands(hidden: Iterable[Sequence[int]]) -> list[list[str]]:
        return [
            tshark_command(path, max_frames=limit, without=frames)
            for path, limit, frames in zip(paths, limits, hidden, strict=True)
        ]

    traces = _traces(simulator, commands([(), ()]))
    if not any(hidden := [superseded_frames(trace) for trace in traces]):
        return traces
    return list(map(with_second_reading, traces, hidden, _traces(simulator, commands(hidden))))


def _traces(simulator: Holder, tsharks: Sequence[list[str]]) -> list[Trace]:
    commands = {f"/logs/{number}.txt": command for number, command in enumerate(tsharks)}
    parsers = {path: TraceParser() for path in commands}
    # Parsing keeps pace with tshark, so little of it is left when tshark ends.
    for path, chunk in simulator.outputs(commands, _DISSECTION_TIMEOUT_S):
        parsers[path].feed(chunk)
    return [parser.finish() for parser in parsers.values()]
