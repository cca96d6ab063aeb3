"""What follows an attempt's verdict: the diagnosis of a failure, and the list of its packets."""

import dataclasses
import time
from collections.abc import Mapping
from pathlib import Path

from quicrig.basics.errors import FatalHostError, HostError
from quicrig.evidence import Evidence, Role
from quicrig.lanes import collect
from quicrig.lanes.holder import Holder, HolderLost
from quicrig.planning.cell import Cell
from quicrig.results.model import Cause, Outcome
from quicrig.running.diagnosis import Scene, diagnose
from quicrig.running.endpoints import with_logs
from quicrig.running.judge import Ending
from quicrig.testcase import Verdict
from quicrig.trace.ladder import LADDER_FILE, Ladder, ladder_of
from quicrig.trace.passages import passages_between


@dataclasses.dataclass(frozen=True)
class Explained:
    verdict: Verdict
    cause: Cause | None = None
    diagnosing_s: float = 0


def explained(
    cell: Cell,
    verdict: Verdict,
    endings: Mapping[Role, Ending],
    evidence: Evidence,
    ended_unix_s: float,
    simulator: Holder | None,
    folder: Path,
) -> Explained:
    """Only the reason changes, and never the outcome."""
    if verdict.outcome != Outcome.FAILED:
        _save(ladder_of(passages_between(evidence.left, evidence.right), verdict.reason), folder)
        return Explained(verdict)
    began, lack = time.monotonic(), "a direct link has no capture" if cell.is_direct else ""
    is_read_whole = bool(evidence.left) and not cell.test.skims_right_capture
    if simulator and not (lack or is_read_whole):
        try:
            evidence = collect.with_traces(evidence, simulator, skims_right=False)
        except (HolderLost, FatalHostError):
            raise
        except HostError as error:
            lack = str(error)
    passages = passages_between(evidence.left, evidence.right)
    endings = {role: with_logs(ending, folder / role) for role, ending in endings.items()}
    scene = Scene(cell.test.testcase, endings, evidence, passages, ended_unix_s, lack)
    try:
        reason, cause = diagnose(verdict.reason, scene)
    except Exception as error:
        # A fault of ours must not make an endpoint's failure an error.
        reason, cause = f"{verdict.reason} (its diagnosis crashed: {error!r})", None
    _save(ladder_of(passages, reason, ended_unix_s), folder)
    return Explained(dataclasses.replace(verdict, reason=reason), cause, time.monotonic() - began)


def _save(ladder: Ladder, folder: Path) -> None:
    if ladder.rows:
        (folder / LADDER_FILE).write_text(ladder.model_dump_json(), encoding="utf-8")
