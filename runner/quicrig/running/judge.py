"""From how the endpoints ended, and the evidence, to a verdict. No I/O."""

import dataclasses
import re
import traceback
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from quicrig.basics.units import format_size
from quicrig.evidence import ROLES, Evidence, Role
from quicrig.planning.cell import Cell
from quicrig.planning.limits import limits_of
from quicrig.results.model import Outcome
from quicrig.running import crashes, in_effect
from quicrig.testcase import Inconclusive, Judgement, Verdict

UNSUPPORTED_STATUS = 127
HOST_LACKS_STATUS = 69
_ESCAPES = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]|[\x00-\x08\x0b-\x1f\x7f]")
# A shell's or the dynamic loader's last words before status 127.
_NOT_FOUND = re.compile(r"(not found|no such file or directory)\W*$|symbol lookup error", re.I)
_DECLINES = re.compile(r"unsupported|not supported|unknown test", re.I)


@dataclass(frozen=True)
class Ending:
    """How one endpoint ended."""

    # Its exit status, if it exited before the runner stopped it.
    status: int | None = None
    output: str = ""
    # The engine's reason, if the image's program could not be run at all.
    start_error: str = ""
    # Its exit status, if the runner stopped it.
    stopped_status: int | None = None
    ran_out_of_memory: bool = False
    was_refused_a_process: bool = False
    # By name, the start and the end of its text files in /logs. They are read only when needed.
    logs: Mapping[str, str] = dataclasses.field(default_factory=dict)

    @property
    def plain_output(self) -> str:
        return _ESCAPES.sub("", self.output)

    @property
    def last_line(self) -> str:
        return _last_line(self.output)


def _last_line(text: str) -> str:
    """A shell's trace of its own `exit` says nothing."""
    lines = map(str.strip, _ESCAPES.sub("", text[-4000:].replace("\r", "\n")).split("\n"))
    said = [line for line in lines if line and not re.fullmatch(r"\++ exit( \d+)?", line)]
    return said[-1][-300:] if said else ""


def judge_endings(
    cell: Cell, endings: Mapping[Role, Ending], is_server_ready: bool, waited_s: float
) -> Verdict | None:
    """The verdict, if the way in which the endpoints ended settles it without the test's check."""
    # An endpoint that passes a limit takes its peer with it, so it is named first.
    judged = (judge(cell, r, endings[r]) for judge in (_judge_limits, _judge_exit) for r in ROLES)
    verdicts = [verdict for verdict in judged if verdict]
    if verdicts:
        return min(verdicts, key=lambda verdict: verdict.outcome != Outcome.UNSUPPORTED)
    server, client = endings["server"], endings["client"]
    if not is_server_ready and server.status is not None:
        return Verdict(Outcome.FAILED, _with_output("server exited before it was ready", server))
    if not is_server_ready:
        probe = "TCP" if cell.server.entry.is_tcp else "Version Negotiation"
        reason = f"server did not answer a {probe} probe on port 443 in {waited_s:.0f} s"
        return Verdict(Outcome.FAILED, _with_output(reason, server))
    if client.status is None and not cell.test.client_may_fail:
        return _unfinished(server, client, waited_s)
    return None


def with_endings(verdict: Verdict, endings: Mapping[Role, Ending], waited_s: float) -> Verdict:
    """Adds to a check's verdict what `judge_endings` left open."""
    server, client = endings["server"], endings["client"]
    # The check goes first, since a client rightly waits on if the server has got it wrong.
    if client.status is None and verdict.outcome != Outcome.FAILED:
        return _unfinished(server, client, waited_s)
    warnings = [
        f"{role} showed a crash in its output: {line}"
        for role in ROLES
        if (line := crashes.sign_in(endings[role].plain_output))
    ]
    if cause := crashes.cause_after_stop(server.stopped_status):
        warnings.append(f"server crashed ({cause}) when it was stopped after the test")
    return dataclasses.replace(verdict, warnings=(*verdict.warnings, *warnings))


def _unfinished(server: Ending, client: Ending, waited_s: float) -> Verdict:
    reason = (
        f"client did not finish within {waited_s:g} s"
        if server.status is None
        else "server exited, and the client did not finish"
    )
    return Verdict(Outcome.FAILED, _with_output(reason, client))


def _judge_limits(cell: Cell, role: Role, ending: Ending) -> Verdict | None:
    limits = limits_of(cell)
    if ending.ran_out_of_memory:
        limit = f"{format_size(limits.memory_bytes)} of memory (the setting `max_memory`)"
    elif ending.was_refused_a_process:
        limit = f"{limits.processes:,} processes and threads (the setting `max_processes`)"
    else:
        return None
    return Verdict(Outcome.FAILED, f"{role} passed its limit of {limit}")


def _judge_exit(cell: Cell, role: Role, ending: Ending) -> Verdict | None:
    if ending.start_error:
        return Verdict(Outcome.FAILED, f"{role} image cannot start: {ending.start_error}")
    if ending.status == UNSUPPORTED_STATUS:
        logged = () if _DECLINES.search(ending.last_line) else map(_last_line, ending.logs.values())
        if line := next(filter(_NOT_FOUND.search, (ending.last_line, *logged)), ""):
            reason = f"{role} exited with 127 because a command is missing; its last output: {line}"
            return Verdict(Outcome.FAILED, reason)
        return Verdict(Outcome.UNSUPPORTED, f"{role} does not support this test (exit status 127)")
    if ending.status == HOST_LACKS_STATUS and cell.stack(role).is_tuned:
        return Verdict(
            Outcome.ERROR, _with_output(f"this host lacks what the {role} needs", ending)
        )
    may_fail = role == "client" and cell.test.client_may_fail
    if ending.status and not may_fail:
        return Verdict(Outcome.FAILED, _with_output(f"{role} exited with {ending.status}", ending))
    # It must still give up in good order.
    has_given_up = may_fail and ending.status is not None
    if has_given_up and (cause := crashes.cause_of(ending.status or 0, ending.plain_output)):
        reason = f"{role} exited with {ending.status}, after a crash ({cause})"
        return Verdict(Outcome.FAILED, _with_output(reason, ending))
    return None


def _with_output(reason: str, ending: Ending) -> str:
    return f"{reason}; its last output: {ending.last_line}" if ending.last_line else reason


def judge_evidence(cell: Cell, evidence: Evidence) -> Verdict:
    try:
        in_effect.require_reported(cell, evidence)
        verdict = cell.test.check(evidence)
        if not isinstance(verdict, Verdict):
            raise Inconclusive(f"the check returned {type(verdict).__name__}, not a Verdict")
        if verdict.outcome == Outcome.PASSED:
            in_effect.require_seen(cell, evidence)
        if cell.test.is_measurement and verdict.outcome == Outcome.PASSED and not verdict.sample:
            raise Inconclusive("the measurement's check returned no sample")
        for metric in cell.test.metrics if verdict.sample else ():
            if verdict.sample and verdict.sample.value(metric) is None:
                raise Inconclusive(f"the check's sample lacks its test's metric {metric.name}")
    except Judgement as judgement:
        return Verdict(judgement.outcome, str(judgement))
    except (Exception, SystemExit) as error:
        frame = traceback.extract_tb(error.__traceback__)[-1]
        place = f"{Path(frame.filename).name}:{frame.lineno}"
        return Verdict(Outcome.ERROR, f"the check crashed at {place}: {error!r}")
    return verdict
